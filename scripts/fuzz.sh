#!/bin/sh
# Runs every fuzz target in turn, for the time given or for 10 seconds. An input
# that fails is saved in its package's testdata, where "make test" finds it.
set -eu
cd "$(dirname "$0")/.."
time=${1:-10s}

# Left alone, Go would spend up to a minute shrinking each new input.
fuzz() {
	output=$(go test "./${1%/*}" -run='^$' -fuzz="^${1#*:}\$" -fuzztime="$time" -fuzzminimizetime=200x 2>&1)
}

# Go 1.26 sometimes reports the end of -fuzztime as a failure.
only_out_of_time() {
	echo "$output" | grep -qx ' *context deadline exceeded' && ! echo "$output" | grep -q 'Failing input'
}

status=0
for target in $(git grep --only-matching '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | sed 's/func //'); do
	echo "$target"
	fuzz "$target" || { only_out_of_time && fuzz "$target"; } || { echo "$output"; status=1; }
done
exit $status
