#!/bin/sh
# Runs every fuzz target in turn, for the time given or for 10 seconds. An input
# that fails is saved in its package's testdata, where "make test" finds it.
set -eu
cd "$(dirname "$0")/.."

status=0
for target in $(git grep --only-matching '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | sed 's/func //'); do
	echo "$target"
	output=$(go test "./${target%/*}" -run='^$' -fuzz="^${target#*:}\$" -fuzztime="${1:-10s}" 2>&1) ||
		{ echo "$output"; status=1; }
done
exit $status
