#!/bin/sh
# Runs the tests with the race detector, in the binary that they start as well.
# It needs a C compiler. Arguments replace ./... for "go test".
set -eu
cd "$(dirname "$0")/.."
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT

# Nobody reads a daemon's stderr, so every process reports to a file.
export CGO_ENABLED=1 GORACE="log_path=$reports/race atexit_sleep_ms=0"
export FREE4CHAT_TEST_BINARY="$PWD/bin/race/free4chat-agent"
go build -race -o "$FREE4CHAT_TEST_BINARY" ./cmd/free4chat-agent

status=0
go test -race -count=1 -timeout=90m "${@:-./...}" || status=$?
for report in "$reports"/race.*; do
	[ -e "$report" ] && cat "$report" && status=1
done
exit $status
