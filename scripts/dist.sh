#!/bin/sh
# Builds an archive for each OS/ARCH given, and their checksums, into dist/.
set -eu
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 COPYFILE_DISABLE=1 # the second keeps macOS's metadata out of archives

version=$(sed -n 's/^const Number = "\(.*\)"$/\1/p' internal/version/version.go)
rm -rf dist
for platform in "$@"; do
	name=free4chat-agent_${version}_${platform%/*}_${platform#*/}
	mkdir -p "dist/$name"
	GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -ldflags='-s -w' -o "dist/$name/" ./cmd/free4chat-agent
	cp -R README.md CHANGELOG.md docs "dist/$name/"
	rm "dist/$name"/docs/*.go
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum ./*.tar.gz; else shasum -a 256 ./*.tar.gz; fi >SHA256SUMS
cat SHA256SUMS
