version: "2"

run:
  allow-serial-runners: true
  build-tags: [interop]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [free4chat-agent]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocognit
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  exclusions:
    presets: [std-error-handling]
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    # The import rules of docs/dev/architecture.md. They bind product code; a test
    # may import whatever real part it runs against.
    depguard:
      rules:
        slow-to-start:
          files: [$all]
          deny:
            - {pkg: charm.land/glamour, desc: its init parses every lexer and style}
            - {pkg: github.com/alecthomas/chroma/v2, desc: its init takes 12 ms; use v3}
            - {pkg: github.com/alecthomas/chroma/v3/styles, desc: its init parses every style}
            - {pkg: google.golang.org/grpc, desc: connect speaks gRPC at half the cost}
        model-sdks:
          files: [$all, "!**/harness/model/**"]
          deny:
            - {pkg: github.com/openai/openai-go, desc: only harness/model talks to providers}
            - {pkg: github.com/anthropics/anthropic-sdk-go, desc: only harness/model talks to providers}
        wire:
          files: ["${base-path}/room/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, free4chat-agent/internal]
          deny:
            - {pkg: net/http, desc: package room does no I/O}
            - {pkg: os, desc: package room does no I/O}
        room-client:
          files: ["${base-path}/room/client/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/room$, free4chat-agent/room/client]
          deny: &layering
            - {pkg: free4chat-agent, desc: see the import rules in docs/dev/architecture.md}
        room-server:
          files: ["${base-path}/room/server/**", "${base-path}/room/web/**", "${base-path}/room/sfu/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/room$, free4chat-agent/room/server, free4chat-agent/room/web, free4chat-agent/room/sfu]
          deny: *layering
        scope:
          files: ["${base-path}/scope/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/scope]
          deny: *layering
        acp:
          files: ["${base-path}/acp/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/acp]
          deny: *layering
        adapter:
          files: ["${base-path}/adapter/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/adapter, free4chat-agent/room$]
          deny: *layering
        runtime:
          files: ["${base-path}/runtime/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/runtime, free4chat-agent/room$, free4chat-agent/room/client, free4chat-agent/scope, free4chat-agent/acp, free4chat-agent/adapter]
          deny: *layering
        harness:
          files: ["${base-path}/harness/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal, free4chat-agent/harness, free4chat-agent/acp, free4chat-agent/docs]
          deny: *layering
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          allow: [free4chat-agent/internal]
          deny: *layering

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
