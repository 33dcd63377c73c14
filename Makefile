# One set of flags for every target, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

BINARY := bin/free4chat-agent
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
WEB_TOOLS := room/web/node_modules/.package-lock.json

.PHONY: build up demo install test race fuzz soak lint bench interop dist clean

build:
	go build -ldflags='-s -w' -o $(BINARY) ./cmd/free4chat-agent

# make up PROJECT=~/src/app ARGS='--agent claude'
up: build
	$(BINARY) up $(if $(PROJECT),--project $(PROJECT)) $(ARGS)

demo: build
	$(BINARY) up --demo $(ARGS)

install:
	go install -ldflags='-s -w' ./cmd/free4chat-agent

# Tests build and run the real binary, which Go's test cache cannot see. They
# often wait for it, so one package more than there are cores keeps those busy.
test:
	go test -count=1 -timeout=40m -p=$$(($$(getconf _NPROCESSORS_ONLN) + 1)) ./...

race:
	scripts/race.sh

fuzz:
	scripts/fuzz.sh

# The fault tests of docs/dev/testing.md, at length.
soak:
	go test -count=1 -timeout=4h ./runtime/simulation -seeds=20000
	go test -count=1 -timeout=4h ./cmd/free4chat-agent/e2e/kill -rounds=200

lint: $(LINT) $(WEB_TOOLS)
	$(LINT) run
	GOOS=darwin go vet ./internal/...
	cd room/web && npm run --silent check

bench:
	go test -p=1 -run='^$$' -bench=. -timeout=40m ./...

interop:
	scripts/interop.sh

dist:
	scripts/dist.sh $(PLATFORMS)

clean:
	rm -rf bin dist .tools room/web/node_modules

$(LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(WEB_TOOLS): room/web/package-lock.json
	cd room/web && npm ci --ignore-scripts --no-audit --no-fund
