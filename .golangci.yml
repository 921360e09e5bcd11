version: "2"
run:
  timeout: 20m
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        pure:
          files: ["${config-path}/stats/**", "${config-path}/judge/**", "${config-path}/steps/**", "!$test"]
          deny:
            - {pkg: k8s.io, desc: the pure packages know nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: the pure packages know nothing of Kubernetes}
            - {pkg: net/http, desc: the pure packages do no I/O}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
