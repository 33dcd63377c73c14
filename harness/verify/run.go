package verify

import (
	"context"
	"errors"
	"sync"
	"time"

	"free4chat-agent/internal/proc"
)

const (
	killGrace = 2 * time.Second
	// notStarted is the exit code that a shell gives a program it cannot run.
	notStarted = 127
)

// Result is how a command ended. Long output keeps its start and its end.
type Result struct {
	ExitCode        int     `json:"exit_code"` // minus the signal's number, if one ended it
	Stdout          string  `json:"stdout"`
	Stderr          string  `json:"stderr"`
	TimedOut        bool    `json:"timed_out"`
	Canceled        bool    `json:"canceled"`
	Truncated       bool    `json:"truncated"`
	DurationSeconds float64 `json:"duration_seconds"`
	BudgetExceeded  bool    `json:"budget_exceeded"` // the context's deadline came first

	clues clues // from all of the output, kept or not
}

// Run runs a prepared command on the host, with stdin closed, and returns once
// it and everything it started have ended. onOutput, which may be nil, gets
// the text of "stdout" and "stderr" as it comes, one call at a time.
func Run(ctx context.Context, c Command, onOutput func(stream, text string)) Result {
	var r Result
	var mu sync.Mutex // the two streams are copied side by side
	watch := func(stream string) *capture {
		return &capture{limit: c.MaxOutputBytes, onText: func(text string) {
			mu.Lock()
			defer mu.Unlock()
			if onOutput != nil {
				onOutput(stream, text)
			}
		}, onLine: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			r.clues.read(stream, line)
		}}
	}
	stdout, stderr := watch("stdout"), watch("stderr")
	spec := proc.Spec{Argv: c.Argv, Dir: c.Cwd, Env: c.environ(), Stdout: stdout, Stderr: stderr, Ledger: c.Ledger, Grace: killGrace}

	errTimeout := errors.New("timed out")
	limited, cancel := context.WithTimeoutCause(ctx, time.Duration(c.TimeoutSeconds)*time.Second, errTimeout)
	defer cancel()
	began := time.Now()
	err := limited.Err()
	var tree *proc.Tree
	if err == nil {
		tree, err = proc.Start(spec)
	}
	if err == nil {
		err = tree.Finish(limited)
	}
	r.DurationSeconds = time.Since(began).Round(time.Millisecond).Seconds()

	r.ExitCode = -1
	if tree != nil {
		r.ExitCode = tree.ExitCode()
	}
	switch {
	case errors.Is(err, errTimeout):
		r.TimedOut = true
	case err != nil && ctx.Err() != nil:
		r.BudgetExceeded = errors.Is(ctx.Err(), context.DeadlineExceeded)
		r.Canceled = !r.BudgetExceeded
	case tree == nil:
		r.ExitCode, r.clues.unstarted = notStarted, true
		_, _ = stderr.Write([]byte("could not start: " + err.Error()))
	}

	stdout.flush()
	stderr.flush()
	// Each stream gets half of the limit, and whatever the other leaves.
	forStderr := min(stderr.total, max(c.MaxOutputBytes/2, c.MaxOutputBytes-stdout.total))
	r.Stdout, r.Stderr = stdout.text(c.MaxOutputBytes-forStderr), stderr.text(forStderr)
	r.Truncated = stdout.total+stderr.total > c.MaxOutputBytes
	return r
}
