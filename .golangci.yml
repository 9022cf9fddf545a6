version: "2"

run:
  build-tags: [chaos, kube, runtimes, scale, screenshots, terraform]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G104 # errcheck does this
        - G101 # it takes every name with "secret" in it for one
        - G117 # likewise
        # Launching processes and opening files by computed paths is what Stoker is for.
        - G122
        - G204
        - G304
        - G703
        - G710 # it cannot see that a redirect's target has been checked
    # Imports run down the table in docs/architecture.md.
    depguard:
      rules:
        handlers:
          files: ["**/handlers/**", "!$test"]
          deny:
            - { pkg: stoker/store, desc: handlers go through use cases }
            - { pkg: stoker/provisioner/reconcile, desc: handlers go through use cases }
        views:
          files: ["**/web/**", "**/static/**"]
          deny:
            - { pkg: stoker/handlers, desc: imports run downward }
            - { pkg: stoker/store, desc: views do no I/O }
        service:
          files: ["**/provisioner/**"]
          deny:
            - { pkg: stoker/handlers, desc: imports run downward }
            - { pkg: stoker/web, desc: imports run downward }
            - { pkg: stoker/static, desc: imports run downward }
        plan:
          files: ["**/provisioner/plan/**"]
          list-mode: lax
          allow: [stoker/internal, stoker/provisioner/node$]
          deny:
            - { pkg: stoker/, desc: a plan is a pure function }
        store:
          files: ["**/store/*.go"]
          list-mode: lax
          allow: [stoker/internal]
          deny:
            - { pkg: stoker/, desc: imports run downward }
        leaves:
          files: ["**/internal/*/*.go", "!$test"]
          list-mode: lax
          allow: [stoker/internal]
          deny:
            - { pkg: stoker/, desc: imports run downward }
            - { pkg: os, desc: leaves do no I/O }
            - { pkg: net/http, desc: leaves do no I/O }
        providers:
          files: ["$all", "!$test", "!**/cmd/**", "!**/provisioner/rig/**"]
          deny:
            - { pkg: stoker/provisioner/node/kube, desc: only cmd picks a provider }
            - { pkg: stoker/provisioner/node/local, desc: only cmd picks a provider }
        simulation:
          files: ["$all", "!$test", "!**/provisioner/rig/**"]
          deny:
            - { pkg: stoker/provisioner/node/sim, desc: users never see made-up nodes }
            - { pkg: stoker/provisioner/rig, desc: it is for tests }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { path: _test\.go, linters: [gosec, noctx] }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [stoker]
