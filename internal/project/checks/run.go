package checks

import (
	"context"
	"errors"
	"sync"
	"time"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
)

const (
	killGrace = 2 * time.Second
	// notStarted is the exit code that a shell gives a program it cannot run.
	notStarted = 127
)

var errTimedOut = errors.New("timed out")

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

// Run runs a prepared command, with stdin closed, and returns once
// it and everything it started have ended. onOutput, which may be nil, gets
// the text of "stdout" and "stderr" as it comes, one call at a time. The
// operator's credentials are redacted from all output.
func (s Shell) Run(ctx context.Context, c Command, onOutput func(stream, text string)) Result {
	r := Result{ExitCode: -1}
	var mu sync.Mutex // the two streams are copied side by side
	secrets := s.secrets()
	watch := func(name string) *stream {
		return newStream(c.MaxOutputBytes, secrets, func(text string, lines []string) {
			mu.Lock()
			defer mu.Unlock()
			for _, line := range lines {
				r.clues.read(name, line)
			}
			if onOutput != nil && text != "" {
				onOutput(name, text)
			}
		})
	}
	stdout, stderr := watch("stdout"), watch("stderr")

	limited, cancel := context.WithTimeoutCause(ctx, time.Duration(c.TimeoutSeconds)*time.Second, errTimedOut)
	defer cancel()
	began := time.Now()
	var tree *proc.Tree
	err := limited.Err()
	if err == nil {
		start := s.Start
		if start == nil {
			start = proc.Start
		}
		tree, err = start(proc.Spec{
			Argv: c.Argv, Dir: c.Cwd, Env: env.List(c.Env), Stdout: stdout, Stderr: stderr, Ledger: s.Ledger, Grace: killGrace,
		})
	}
	if err == nil {
		err = tree.Finish(limited)
		r.ExitCode = tree.ExitCode()
	}
	r.DurationSeconds = time.Since(began).Round(time.Millisecond).Seconds()
	switch {
	case errors.Is(err, errTimedOut):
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
	forStderr := min(stderr.kept.Len(), max(c.MaxOutputBytes/2, c.MaxOutputBytes-stdout.kept.Len()))
	r.Stdout, r.Stderr = stdout.text(c.MaxOutputBytes-forStderr), stderr.text(forStderr)
	r.Truncated = stdout.kept.Len()+stderr.kept.Len() > c.MaxOutputBytes
	return r
}
