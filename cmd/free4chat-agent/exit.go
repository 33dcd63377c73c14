package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// Exit codes shared by all commands.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// maxErrorLine bounds the error line, in characters. It leaves room for a
// cause, the end of a Harness's own output and the next step.
const maxErrorLine = 600

// exitError ends the process with a chosen code. With a nil err nothing is
// printed, which suits a command that has already reported its outcome.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError is a mistake on the command line. It is printed with the
// command's usage, and exits 2.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// execute runs the command that args name and returns the exit code.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	started := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}

	stderr := cmd.ErrOrStderr()
	// Whatever cobra refuses before the command starts is a matter of usage.
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(stderr, "%s\n\n%s", errorLine(err), cmd.UsageString())
		return exitUsage
	}
	code := exitFailure
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		code, err = exitInterrupted, errors.New("interrupted")
	}
	if err != nil {
		if os.Getenv("FREE4CHAT_DEBUG") == "1" {
			fmt.Fprintf(stderr, "[debug] %s\n", plain.Text(err.Error()))
		}
		fmt.Fprintln(stderr, errorLine(err))
	}
	return code
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// errorLine renders err as one line, without credentials or control characters.
func errorLine(err error) string {
	text := redact.New(redact.FromEnv(os.Environ())...).String(err.Error())
	text = strings.Join(strings.Fields(redact.Labelled(text)), " ")
	return "free4chat-agent: " + plain.Cut(plain.Line(text), maxErrorLine)
}
