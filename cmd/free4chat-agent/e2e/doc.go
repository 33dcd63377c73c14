// Package e2e tests the main job against the built binary: a Task from a
// person becomes a reviewed, approved and verified change.
package e2e
