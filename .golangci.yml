version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: empty-block # draining a channel is an empty loop
          disabled: true
    testifylint:
      disable:
        - float-compare # determinism means equal bits
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: ^examples/hello/ # the README's snippet, as short as it can be
        linters: [revive]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/shoal-ecs/shoal]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
