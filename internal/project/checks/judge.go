package checks

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/internal/plain"
)

// Status is what is known about a check, or about all of a run's checks.
type Status string

// The statuses. Judge gives the first four; the others are for a caller that
// knows more about the run.
const (
	Passed      Status = "passed"
	Failed      Status = "failed"
	NotRun      Status = "unverified"
	Unavailable Status = "unavailable"
	Stale       Status = "stale"
	Deferred    Status = "deferred"
	Uncertain   Status = "uncertain"
)

// The codes that say why a check has not passed.
const (
	CheckFailed           = "check_failed"
	CheckTimedOut         = "check_timed_out"
	NoTestsRan            = "no_tests_ran"
	CheckNotRun           = "check_not_run"
	NoChecks              = "no_checks"
	CheckStale            = "check_stale"
	RunnerUnavailable     = "runner_unavailable"
	DependencyUnavailable = "dependency_unavailable"
)

// Outcome is what is known about one check.
type Outcome struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail"`
	// Failures names the failing tests or packages, where the output gives them.
	Failures []string `json:"failures,omitempty"`
}

// Verdict is what is known about a run's checks: the worst of their outcomes.
type Verdict struct {
	Status Status    `json:"status"`
	Code   string    `json:"code,omitempty"`
	Detail string    `json:"detail"`
	Checks []Outcome `json:"checks,omitempty"`
}

// Line returns the verdict as the one line that people read.
func (v Verdict) Line() string {
	status := string(v.Status)
	if v.Status == NotRun {
		status = "not run"
	}
	if v.Detail != "" {
		status += " (" + plain.Cut(plain.Line(v.Detail), 300) + ")"
	}
	return "Verification: " + status + ". Details: /trace."
}

// Judge says what a result proves about the files that the check ran on. changed
// lists the paths that the run has changed. A check that is Missing needs no result.
func (s Shell) Judge(c Check, r Result, changed []string) Outcome {
	outcome := func(status Status, code, format string, args ...any) Outcome {
		o := Outcome{ID: c.ID, Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
		if status == Failed {
			o.Failures = r.clues.failures
		}
		return o
	}
	const emptySuite = 5 // the exit code of pytest and unittest
	exit := r.ExitCode
	empty := r.clues.testedNothing() && (exit == 0 || exit == emptySuite) || exit == 0 && r.clues.quietGoPass() && c.ranNoGoTest()
	switch code, lacking := setupProblem(s.Root, c.Command, r, changed); {
	case c.Missing != "":
		return outcome(Unavailable, RunnerUnavailable, "missing %s", c.Missing)
	case r.Canceled || r.BudgetExceeded:
		return outcome(NotRun, CheckNotRun, "%s was interrupted", c.ID)
	case r.TimedOut:
		return outcome(Failed, CheckTimedOut, "%s timed out after %d s", c.ID, c.TimeoutSeconds)
	case exit != 0 && code != "":
		return outcome(Unavailable, code, "missing %s", lacking)
	case empty && (c.untested || c.AwaitsTests()):
		return outcome(NotRun, NoChecks, "%s has no tests", c.ID)
	case empty:
		return outcome(Failed, NoTestsRan, "%s ran no tests", c.ID)
	case exit < 0:
		return outcome(Failed, CheckFailed, "%s was ended by signal %d", c.ID, -exit)
	case exit > 0:
		return outcome(Failed, CheckFailed, "%s exited with %d", c.ID, exit)
	}
	return outcome(Passed, "", "%s", c.ID)
}

// Combine ranks a failure above a missing tool, which must never hide one.
func Combine(outcomes []Outcome) Verdict {
	if len(outcomes) == 0 {
		return Verdict{Status: NotRun, Code: NoChecks, Detail: "no check is available"}
	}
	worstFirst := []Status{Uncertain, Stale, Failed, Unavailable, Deferred, NotRun, Passed}
	worst := slices.MinFunc(outcomes, func(a, b Outcome) int {
		return slices.Index(worstFirst, a.Status) - slices.Index(worstFirst, b.Status)
	})
	v := Verdict{Status: worst.Status, Code: worst.Code, Checks: outcomes}
	var details []string
	for _, o := range outcomes {
		if o.Status == worst.Status && !slices.Contains(details, o.Detail) {
			details = append(details, o.Detail)
		}
	}
	v.Detail = strings.Join(details, ", ")
	return v
}
