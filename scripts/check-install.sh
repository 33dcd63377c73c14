#!/bin/sh
# Installs as a user would, outside this checkout, and runs the main job in
# Chromium with each result: once from this machine's archive in dist/, and once
# from a clone of a git URL (by default, this repository's HEAD).
#
#   make dist && scripts/check-install.sh [GIT_URL]
set -eu
cd "$(dirname "$0")/.."
url=${1:-file://$PWD}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

main_job() {
	CI=true CGO_ENABLED=0 FREE4CHAT_TEST_BINARY=$1 \
		go test -trimpath -count=1 -run TestTaskFromTheBrowser ./cmd/free4chat-agent/e2e
}

echo "From the archive:"
[ -f dist/SHA256SUMS ] || { echo "there is no archive; run: make dist" >&2; exit 1; }
(cd dist && if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi)
tar -C "$scratch" --strip-components=1 -xzf dist/*_"$(go env GOHOSTOS)_$(go env GOHOSTARCH)".tar.gz
main_job "$scratch/free4chat-agent"

echo "From $url:"
git clone --quiet --depth=1 "$url" "$scratch/clone"
GOBIN=$scratch/gobin make --silent -C "$scratch/clone" install
rm -rf "$scratch/clone" # the binary must need nothing from it
main_job "$scratch/gobin/free4chat-agent"
