// Package speed measures the built binary, each figure beside a
// baseline from the same run. docs/dev/performance.md has the results.
package speed
