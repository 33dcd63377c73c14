package verify

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
)

// Status is what is known about a check, or about all of a run's checks.
type Status string

// The statuses. Judge gives the first five; the last two are for a caller that
// knows more about the run.
const (
	Passed      Status = "passed"
	Failed      Status = "failed"
	NotRun      Status = "unverified"
	Stale       Status = "stale"
	Unavailable Status = "unavailable"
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
}

// Verdict is what is known about a run's checks: the worst of their outcomes.
type Verdict struct {
	Status Status    `json:"status"`
	Code   string    `json:"code,omitempty"`
	Detail string    `json:"detail"`
	Checks []Outcome `json:"checks,omitempty"`
	// Repairable is set when every check ran to its end on the current files,
	// and an edit could mend those that failed.
	Repairable bool `json:"-"`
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

// Judge weighs the latest final receipt of each required check against the
// project as it is now. changed lists the paths that the run has changed.
func Judge(p *workspace.Project, required []Check, receipts []Receipt, changed []string) Verdict {
	if len(required) == 0 {
		return Verdict{Status: NotRun, Code: NoChecks, Detail: "no check is available"}
	}
	outcomes := make([]Outcome, len(required))
	for i, check := range required {
		outcomes[i] = judge(p, check, receipts, changed)
		outcomes[i].ID = check.ID
	}
	return combine(outcomes)
}

func judge(p *workspace.Project, check Check, receipts []Receipt, changed []string) Outcome {
	for _, r := range slices.Backward(receipts) {
		if r.Phase != Final || !r.Command.Same(check.Command) {
			continue
		}
		if r.Result.Canceled || r.Result.BudgetExceeded {
			return Outcome{Status: NotRun, Code: CheckNotRun, Detail: check.ID + " was interrupted"}
		}
		if rel := r.Revisions.outdated(p, changed); rel != "" {
			return Outcome{Status: Stale, Code: CheckStale, Detail: rel + " changed after " + check.ID}
		}
		return classify(p, check.ID, r, changed)
	}
	if check.Missing != "" {
		return Outcome{Status: Unavailable, Code: RunnerUnavailable, Detail: "missing " + check.Missing}
	}
	return Outcome{Status: NotRun, Code: CheckNotRun, Detail: check.ID}
}

func classify(p *workspace.Project, id string, r Receipt, changed []string) Outcome {
	exit := r.Result.ExitCode
	if r.Result.TimedOut {
		return Outcome{Status: Failed, Code: CheckTimedOut, Detail: fmt.Sprintf("%s timed out after %d s", id, r.Command.TimeoutSeconds)}
	}
	if code, name := setupProblem(p.Root(), r, changed); exit != 0 && code != "" {
		return Outcome{Status: Unavailable, Code: code, Detail: "missing " + name}
	}
	const emptySuite = 5 // the exit code of pytest and unittest
	switch {
	case r.Result.clues.testedNothing() && (exit == 0 || exit == emptySuite),
		exit == 0 && r.Result.clues.quietGoPass() && skipsEveryGoTest(p):
		return Outcome{Status: Failed, Code: NoTestsRan, Detail: id + " ran no tests"}
	case exit < 0:
		return Outcome{Status: Failed, Code: CheckFailed, Detail: fmt.Sprintf("%s was ended by signal %d", id, -exit)}
	case exit > 0:
		return Outcome{Status: Failed, Code: CheckFailed, Detail: fmt.Sprintf("%s exited with %d", id, exit)}
	}
	return Outcome{Status: Passed, Detail: id}
}

// combine ranks a failure above a missing tool, which must never hide one.
func combine(outcomes []Outcome) Verdict {
	worstFirst := []Status{Stale, Failed, Unavailable, NotRun, Passed}
	worst := slices.MinFunc(outcomes, func(a, b Outcome) int {
		return slices.Index(worstFirst, a.Status) - slices.Index(worstFirst, b.Status)
	})
	v := Verdict{Status: worst.Status, Code: worst.Code, Checks: outcomes, Repairable: worst.Status == Failed}
	var details []string
	for _, o := range outcomes {
		if o.Status == worst.Status && !slices.Contains(details, o.Detail) {
			details = append(details, o.Detail)
		}
		if o.Status != Passed && o.Code != CheckFailed && o.Code != NoTestsRan {
			v.Repairable = false
		}
	}
	v.Detail = strings.Join(details, ", ")
	return v
}
