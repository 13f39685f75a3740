version: "2"
run:
  build-tags: [multinode, netns, interop, shared, scale, xa, chaos, upgrade, faults, security, ldap, oidc, service, administer, openapi, prometheus]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^os\.Rename$
          msg: use atomicfile.Rename, which survives a crash
    gocritic:
      enabled-checks: [initClause] # A statement that always runs has a line of its own.
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go$|^test/)
        linters: [forbidigo]
formatters:
  enable: [gofmt]
