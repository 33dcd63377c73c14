// Package speed measures the built binary, each figure beside a
// baseline from the same run. docs/performance.md has the results.
package speed
