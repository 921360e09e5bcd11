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
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # The layers, from the lowest up. Each imports only those below it, and the leaves.
        leaves:
          files: ["${config-path}/internal/finding/**", "${config-path}/internal/formats/**", "!$test"]
          list-mode: lax
          allow: [github.com/gavel-judge/gavel/internal/formats]
          deny: &higher
            - {pkg: github.com/gavel-judge/gavel/, desc: imports point down the layers in docs/architecture.md}
        stats:
          files: ["${config-path}/stats/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/stats
          deny: *higher
        judge:
          files: ["${config-path}/judge/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/stats
            - github.com/gavel-judge/gavel/judge
            - github.com/gavel-judge/gavel/internal/formats
          deny: *higher
        steps:
          files: ["${config-path}/steps/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/stats
            - github.com/gavel-judge/gavel/judge
            - github.com/gavel-judge/gavel/internal/formats
          deny: *higher
        core:
          files: ["${config-path}/experiments/rollout/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/stats
            - github.com/gavel-judge/gavel/judge
            - github.com/gavel-judge/gavel/steps
            - github.com/gavel-judge/gavel/experiments/rollout
            - github.com/gavel-judge/gavel/internal/formats
          deny: *higher
        adapters:
          files: ["${config-path}/providers/**", "${config-path}/routing/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/judge
            - github.com/gavel-judge/gavel/steps
            - github.com/gavel-judge/gavel/providers
            - github.com/gavel-judge/gavel/routing
            - github.com/gavel-judge/gavel/internal/finding
            - github.com/gavel-judge/gavel/internal/formats
          deny: *higher
        experiments:
          files: ["${config-path}/experiments/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gavel-judge/gavel/judge
            - github.com/gavel-judge/gavel/steps
            - github.com/gavel-judge/gavel/providers
            - github.com/gavel-judge/gavel/routing
            - github.com/gavel-judge/gavel/experiments
            - github.com/gavel-judge/gavel/internal/finding
            - github.com/gavel-judge/gavel/internal/formats
          deny: *higher
        features:
          files: ["${config-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/gavel-judge/gavel/cmd, desc: imports point down the layers in docs/architecture.md}
        stores:
          # The demo runs a Prometheus of its own.
          files: ["!${config-path}/providers/**", "!${config-path}/cmd/**", "!${config-path}/internal/demo/**", "!$test"]
          deny:
            - {pkg: github.com/gavel-judge/gavel/providers/, desc: only cmd/ chooses the metrics store}
            - {pkg: github.com/DataDog/, desc: only providers/ speaks to a metrics store}
        pure:
          files:
            - "${config-path}/stats/**"
            - "${config-path}/judge/**"
            - "${config-path}/steps/**"
            - "${config-path}/experiments/rollout/**"
            - "!$test"
          deny:
            - {pkg: k8s.io, desc: the pure packages know nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: the pure packages know nothing of Kubernetes}
            - {pkg: net, desc: the pure packages do no I/O}
            - {pkg: os, desc: the pure packages do no I/O}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$', msg: the pure packages read no clock}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: '^(stats|judge|steps|experiments/rollout)/'}
      - {linters: [forbidigo], path: '_test\.go$'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
