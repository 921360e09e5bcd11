# `make release` runs this, and then adds the image and the chart.
version: 2
project_name: gavel
builds:
  - main: ./cmd/gavel
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]
archives:
  - files: [README.md, CHANGELOG.md]
checksum:
  name_template: checksums.txt
snapshot:
  version_template: "{{ incpatch .Version }}-dev-{{ .ShortCommit }}"
changelog:
  disable: true
