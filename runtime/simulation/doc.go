// Package simulation has only tests. They run the real Room server, Room client
// and resident against scripted people and a scripted Harness, on virtual time
// and a network in memory, break whatever can break, and hold each history
// against the Runtime's promises. docs/dev/testing.md tells how to replay one.
package simulation
