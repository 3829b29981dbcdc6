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
        - { pattern: "^(engine\\.DB|store\\.Store)\\.(Update.*|Write|Sweep)$", msg: a use case writes through commit }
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
          files:
            - "**/internal/hook/**"
            - "**/internal/version/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
        rules:
          files:
            - "**/internal/auth/**"
            - "**/internal/expr/**"
            - "**/internal/format/**"
            - "**/internal/render/**"
            - "**/internal/engine/limit/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/render/profile
        destination:
          files:
            - "**/internal/destination/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/destination
        db:
          files:
            - "**/internal/db/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/db
        store:
          files:
            - "**/internal/store/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: the store holds SQL and no policy }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/db
            - github.com/arauto-webhooks/arauto/internal/store/seal
        engine:
          files:
            - "**/internal/engine/**"
            - "**/internal/telemetry/**"
            - "!**/internal/engine/limit/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/destination$
            - github.com/arauto-webhooks/arauto/internal/db$
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/engine
            - github.com/arauto-webhooks/arauto/internal/telemetry
        service:
          files:
            - "**/internal/service/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: imports point down }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/auth
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/destination$
            - github.com/arauto-webhooks/arauto/internal/store
            - github.com/arauto-webhooks/arauto/internal/engine
            - github.com/arauto-webhooks/arauto/internal/telemetry
        sources:
          files:
            - "**/internal/source/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: a source reaches the store through the service }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/destination
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/telemetry
            - github.com/arauto-webhooks/arauto/internal/service
            - github.com/arauto-webhooks/arauto/internal/source
        front-ends:
          files:
            - "**/internal/api/**"
            - "**/internal/console/**"
            - "**/internal/importer/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: a front end reaches the store through the service }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/auth
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/expr
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/engine/limit
            - github.com/arauto-webhooks/arauto/internal/service
            - github.com/arauto-webhooks/arauto/internal/api
        cli:
          files:
            - "**/internal/cli/**"
            - "!$test"
          list-mode: lax
          deny:
            - { pkg: github.com/arauto-webhooks/arauto, desc: the command line reaches the store through the server }
          allow:
            - github.com/arauto-webhooks/arauto/internal/hook
            - github.com/arauto-webhooks/arauto/internal/version
            - github.com/arauto-webhooks/arauto/internal/auth
            - github.com/arauto-webhooks/arauto/internal/format
            - github.com/arauto-webhooks/arauto/internal/render
            - github.com/arauto-webhooks/arauto/internal/destination/httppost
            - github.com/arauto-webhooks/arauto/internal/service
            - github.com/arauto-webhooks/arauto/internal/source
            - github.com/arauto-webhooks/arauto/internal/importer
            - github.com/arauto-webhooks/arauto/internal/server
            - github.com/arauto-webhooks/arauto/internal/cli
            - github.com/arauto-webhooks/arauto/client
            - github.com/arauto-webhooks/arauto/receiver
            - github.com/arauto-webhooks/arauto/signature
        server:
          files: ["**/internal/server/**", "!$test"]
          deny: [{ pkg: github.com/arauto-webhooks/arauto/internal/cli, desc: imports point down }]
        http:
          files: ["**/internal/engine/**", "!$test"]
          deny: [{ pkg: net/http, desc: only a destination knows HTTP }]
        sql:
          files: ["**/internal/**", "!**/internal/store/**", "!**/internal/db/**", "!**/receiver/**", "!**/internal/testbed/**", "!$test"]
          deny: [{ pkg: database/sql, desc: SQL belongs in the store }]
  exclusions:
    rules:
      - { linters: [forbidigo], path-except: ^internal/service/ }
      - { linters: [forbidigo], path: ^internal/service/change\.go$ }
      - { linters: [forbidigo], path: _test\.go$ }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
