// Command free4chat-agent lets a team supervise coding agents on a developer's
// machine from a shared browser Room.
//
// This package is wiring: it turns flags into calls and results into output.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"free4chat-agent/cmd/free4chat-agent/boot"
)

func main() {
	boot.ResumeGC()
	os.Exit(execute(untilSignal(), newRoot(), arguments(os.Args)))
}

// arguments drops the program's name. Under the name of a program that it
// stands in for, the binary is the matching command.
func arguments(argv []string) []string {
	switch filepath.Base(argv[0]) {
	case "proto-cli":
		return append([]string{"code"}, argv[1:]...)
	case "runtime":
		return append([]string{"agentdir"}, argv[1:]...)
	}
	return argv[1:]
}

// untilSignal returns a context that the first interrupt, termination or
// hang-up cancels, so that the command can clean up. The same signal again
// ends the process at once.
func untilSignal() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // respect nohup
		signals = append(signals, syscall.SIGHUP)
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, signals...)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		// A closing terminal sends its hang-up twice, and means it once.
		if sig := <-caught; sig != syscall.SIGHUP {
			signal.Reset(sig)
		}
		cancel()
	}()
	return ctx
}
