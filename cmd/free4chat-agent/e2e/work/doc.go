// Package work tests that the built-in agent does a day's real work: the built
// binary, on a copy of spf13/cobra, with a model that is played by the test.
package work
