version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # Closing what was only read can lose nothing.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (io.ReadCloser).Close
        - (*database/sql.Rows).Close
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: ^store\.Store\.Update$, msg: a use case writes through commit }
    misspell:
      ignore-rules: [cancelled]
    # Imports point down the list in docs/architecture.md, never up.
    depguard:
      rules:
        signature:
          files: ["**/signature/**", "!$test"]
          allow: [$gostd]
        client:
          files: ["**/client/**", "!$test"]
          allow: [$gostd]
        receiver:
          files: ["**/receiver/*.go", "!$test"]
          allow: [$gostd, github.com/arauto-webhooks/arauto/signature]
        inboxes:
          files: ["**/receiver/*/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: github.com/arauto-webhooks/arauto/internal, desc: a customer's program must not pull in the server }]
          allow: [github.com/arauto-webhooks/arauto/internal/db/pgurl]
        base:
          files: ["**/internal/hook/**", "**/internal/store/seal/**", "**/internal/version/**", "**/internal/format/textfile/**", "**/internal/format/hostname/**", "**/internal/db/pgurl/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
        formats:
          files: ["**/internal/format/strictjson/**", "**/internal/engine/limit/**", "**/internal/format/locale/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
        render:
          files: ["**/internal/render/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/render/profile
            - github.com/arauto-webhooks/arauto/internal/expr
        destination:
          files: ["**/internal/destination/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/format/hostname
            - github.com/arauto-webhooks/arauto/internal/destination
        rules:
          files: ["**/internal/expr/**", "**/internal/format/schema/**", "**/internal/format/intake/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/format/strictjson
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store/seal
            - github.com/arauto-webhooks/arauto/internal/db/pgurl
            - github.com/arauto-webhooks/arauto/internal/format/intake
        telemetry:
          files: ["**/internal/telemetry/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/version
        ingest:
          files: ["**/internal/engine/ingest/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/format/schema
            - github.com/arauto-webhooks/arauto/internal/telemetry
        background:
          files: ["**/internal/engine/janitor/**", "**/internal/engine/job/**", "**/internal/engine/alert/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/engine/ingest
            - github.com/arauto-webhooks/arauto/internal/engine/alert
            - github.com/arauto-webhooks/arauto/internal/format/locale
            - github.com/arauto-webhooks/arauto/internal/telemetry
            - github.com/arauto-webhooks/arauto/internal/format/hostname
        dispatch:
          files: ["**/internal/engine/dispatch/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
            - { pkg: net/http, desc: only a destination knows HTTP }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/engine/alert
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/destination$
            - github.com/arauto-webhooks/arauto/internal/telemetry
        service:
          files: ["**/internal/service/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/engine/ingest
            - github.com/arauto-webhooks/arauto/internal/format/intake
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/destination$
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/format/schema
            - github.com/arauto-webhooks/arauto/internal/telemetry
        api:
          files: ["**/internal/api/**", "**/internal/importer/fromfile/**", "**/internal/importer/fromsvix/**", "**/internal/source/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/service
            - github.com/arauto-webhooks/arauto/internal/format/strictjson
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/api/rest
            - github.com/arauto-webhooks/arauto/internal/engine/alert
            - github.com/arauto-webhooks/arauto/internal/format/textfile
            - github.com/arauto-webhooks/arauto/internal/format/hostname
            - github.com/arauto-webhooks/arauto/internal/source$
            - github.com/arauto-webhooks/arauto/internal/format/intake
            - github.com/arauto-webhooks/arauto/internal/destination
            - github.com/arauto-webhooks/arauto/internal/telemetry
        console:
          files: ["**/internal/console/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/service
            - github.com/arauto-webhooks/arauto/internal/render/profile
            - github.com/arauto-webhooks/arauto/internal/format/locale
            - github.com/arauto-webhooks/arauto/internal/api/rest
        top:
          files: ["**/internal/server/**", "**/internal/cli/demo/**", "**/internal/cli/doctor/**", "**/internal/cli/forward/**", "**/internal/cli/diagnose/**", "!$test"]
          deny: [{ pkg: github.com/arauto-webhooks/arauto/internal/cli, desc: imports point down }]
        sql:
          files: ["**/internal/**", "!**/internal/store/**", "!**/receiver/**", "!**/internal/testbed/**", "!$test"]
          deny: [{ pkg: database/sql, desc: SQL belongs in the store }]
  exclusions:
    rules:
      - { linters: [forbidigo], path-except: ^internal/(service|api|console|source|importfile)/ }
      - { linters: [forbidigo], path: ^internal/service/change\.go$ }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
