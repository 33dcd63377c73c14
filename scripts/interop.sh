#!/bin/sh
# Runs the tests against real coding agents, clients and speech models. It installs
# their pinned packages (about 4 GB) into .tools/interop, then runs the tests in a
# network namespace that has only loopback, with none of your variables.
#
#   scripts/interop.sh                               every test
#   scripts/interop.sh -test.run 'TestAgents/codex'  one agent
#   scripts/interop.sh -test.run '^$' -test.bench . -test.benchtime 3x
set -eu

cd "$(dirname "$0")/.."
tools=$PWD/.tools/interop

need() {
	command -v "$1" >/dev/null || { echo "interop: $1 is missing; install $2" >&2; exit 1; }
}
[ "$(uname -s)" = Linux ] || { echo "interop: the network namespace needs Linux" >&2; exit 1; }
need go Go
need npm Node.js
need unshare util-linux
need ip iproute2
need rg ripgrep # or opencode would try to download it
unshare --map-root-user --net true ||
	{ echo "interop: cannot make a network namespace; allow unprivileged user namespaces" >&2; exit 1; }

case $(uname -m) in
aarch64) arch=arm64 ;;
*) arch=x64 ;;
esac

# The bridges' versions are those of acp/launcher.go; the tests fail on any other.
packages="node-linux-$arch@24.24.0
opencode-ai@1.19.5
@agentclientprotocol/claude-agent-acp@0.101.0
@agentclientprotocol/codex-acp@2.13.0
pi-acp@0.0.34
@earendil-works/pi-coding-agent@1.10.0
acpx@0.19.1
@modelcontextprotocol/client@2.3.1"
clis="@google/gemini-cli@0.72.0
@github/copilot@1.0.102
@qwen-code/qwen-code@0.24.4
@aaif/goose-binary-linux-$arch@0.20.1"
hermes='hermes-agent[acp]==0.19.0'

# installed FOLDER PINS succeeds if FOLDER was completely installed from PINS.
installed() { [ "$(cat "$tools/$1/.pins" 2>/dev/null)" = "$2" ]; }

# from_npm FOLDER PINS
from_npm() {
	installed "$1" "$2" && return
	echo "interop: installing npm packages into $tools/$1" >&2
	mkdir -p "$tools/$1"
	# shellcheck disable=SC2086 # one argument for each package
	npm install --prefix "$tools/$1" --ignore-scripts --save-exact --no-audit --no-fund --loglevel=error $2
	echo "$2" >"$tools/$1/.pins"
}

from_npm npm "$packages"
from_npm clis "$clis"
# opencode's install script would do this.
ln -sf "../opencode-linux-$arch/bin/opencode" "$tools/npm/node_modules/.bin/opencode"

if ! installed hermes "$hermes"; then
	echo "interop: installing $hermes" >&2
	if python3 -m venv "$tools/hermes" && "$tools/hermes/bin/pip" install --quiet "$hermes"; then
		echo "$hermes" >"$tools/hermes/.pins"
	else
		echo "interop: hermes did not install (it needs Python 3.11 or later); its test will be skipped" >&2
	fi
fi

if ! command -v grpcurl >/dev/null && ! installed grpcurl grpcurl; then
	need micromamba "it, or grpcurl itself"
	micromamba create --quiet --yes --prefix "$tools/grpcurl" --channel conda-forge grpcurl
	echo grpcurl >"$tools/grpcurl/.pins"
fi

# The baseline of the sandbox's benchmark.
baseline=@anthropic-ai/sandbox-runtime@0.0.78
if ! installed sandbox-runtime "$baseline"; then
	mkdir -p "$tools/sandbox-runtime"
	npm install --prefix "$tools/sandbox-runtime" --ignore-scripts --save-exact --no-audit --no-fund --loglevel=error "$baseline"
	echo "$baseline" >"$tools/sandbox-runtime/.pins"
fi

whisper=whisper.cpp=1.8.3
piper='piper-tts==1.8.0 huggingface_hub==2.8.0 safetensors==0.8.0'
voice=en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx

install_speech() (
	scripts=$PWD/scripts
	mkdir -p "$tools/speech" && cd "$tools/speech" || exit
	# shellcheck disable=SC2086 # one argument for each package
	micromamba create --yes --quiet --prefix "$PWD/whisper" --channel conda-forge "$whisper" &&
		python3 -m venv piper && piper/bin/pip install --quiet $piper &&
		piper/bin/hf download rhasspy/piper-voices "$voice" "$voice.json" --local-dir . &&
		piper/bin/hf download openai/whisper-base model.safetensors config.json preprocessor_config.json vocab.json --local-dir base &&
		piper/bin/python "$scripts/whisper-ggml.py" base base/model.bin &&
		whisper/bin/whisper-quantize base/model.bin base-q8_0.bin q8_0 >/dev/null 2>&1 &&
		rm -r base
)

if ! installed speech "$whisper $piper"; then
	echo "interop: installing whisper.cpp, Piper and their models" >&2
	if install_speech; then
		echo "$whisper $piper" >"$tools/speech/.pins"
	else
		echo "interop: speech did not install (it needs micromamba and Python); its test will be skipped" >&2
	fi
fi

export CGO_ENABLED=0

# These fill your own caches outside the sandbox, as a developer would, so they
# keep your network and variables. They run as root and as an ordinary user.
if [ $# -eq 0 ]; then
	go test -trimpath -tags interop -c -o bin/suites.test ./internal/sandbox
	for id in 0 1000; do
		(cd internal/sandbox && unshare --map-user=$id --map-group=$id ../../bin/suites.test -test.v -test.run RealSuites)
	done
fi

package=./cmd/free4chat-agent/interop
go test -trimpath -tags interop -c -o bin/interop.test $package
go mod download # the tests build the binary, and cannot fetch anything then

binary=$PWD/bin/interop.test
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
cd $package
env -i HOME="$home" INTEROP_TOOLS="$tools" \
	PATH="$tools/npm/node_modules/.bin:$tools/clis/node_modules/.bin:$(go env GOROOT)/bin:$PATH:$tools/hermes/bin:$tools/grpcurl/bin" \
	GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)" GOFLAGS="$(go env GOFLAGS)" GOPROXY=off \
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
	"$binary" -test.v -test.timeout 60m "$@"
