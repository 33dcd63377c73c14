package task

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/checks"
)

// MaxRepairs is how often failing checks are given back to the model.
const MaxRepairs = 2

// Facts is what the files and the receipts show at the end of a run.
type Facts struct {
	Changed   bool // the run left some file different
	Present   bool // and that is still so
	NeedsTest bool // the conversation's changes touch more than prose

	Meant      bool // a write was planned, tried or expected
	Refused    bool // a person, or their mode, refused something
	Unanswered bool // the last question got no answer
	// Unfinished is Coder's report that work remains, if nothing was done since.
	Unfinished string

	Checks      checks.Verdict
	Checked     bool // some check ran
	CheckedLate bool // one did so after the reply was written
	// Before holds the outcomes of checks on the files as they were.
	Before   []checks.Outcome
	Repairs  int
	Deferred bool // a person, or the Runtime, took the checks over

	Uncertain bool // an effect may or may not have happened
	// Stop is Canceled, Failed or Blocked if the run was cut short.
	Stop response.Status
}

// NeedsTest reports whether any of the files is more than prose.
func NeedsTest(files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		return !slices.Contains([]string{".md", ".rst", ".adoc"}, strings.ToLower(path.Ext(file)))
	})
}

// Failing returns the outcomes of the checks that fail.
func (f Facts) Failing() []checks.Outcome {
	return slices.DeleteFunc(slices.Clone(f.Checks.Checks), func(o checks.Outcome) bool { return o.Status != checks.Failed })
}

// Status is how the run ended.
func (f Facts) Status() response.Status {
	switch {
	case f.Uncertain:
		return response.Uncertain
	case f.Stop != "":
		return f.Stop
	case f.Changed && (!f.Present || f.Unfinished != ""):
		return response.Incomplete
	case f.Deferred:
		return response.Unverified
	case f.Changed && (!f.NeedsTest || f.Checks.Status == checks.Passed):
		return response.Completed
	case f.Changed && len(f.Failing()) > 0:
		return response.Incomplete
	case f.Changed:
		return response.Unverified
	case !f.Meant:
		return response.Completed
	case f.Refused:
		return response.Blocked
	case f.Unanswered:
		return response.InputRequired
	}
	return response.Incomplete
}

// Verification is what the checks showed, or nil if there was nothing to verify.
func (f Facts) Verification() *response.Verification {
	v := f.Checks
	switch {
	case f.Uncertain:
		v = checks.Verdict{Status: checks.Uncertain, Detail: "an effect needs inspection"}
	case f.Deferred:
		v = checks.Verdict{Status: checks.Deferred, Detail: "left to you"}
	case !f.Changed && !f.Checked:
		return nil
	case !f.NeedsTest && !f.Checked:
		v = checks.Verdict{Status: checks.NotRun, Code: checks.CheckNotRun, Detail: "documentation only"}
	}
	return &response.Verification{Status: string(v.Status), Code: v.Code, Detail: v.Detail, Line: v.Line()}
}

// Completion is the evidence behind the status.
func (f Facts) Completion() response.Completion {
	done, verified := f.Status() == response.Completed, f.Checks.Status == checks.Passed && !f.Uncertain && !f.Deferred
	c := response.Completion{Applied: f.Changed && f.Present, Verified: verified, Satisfied: done, CriteriaSupported: done && verified}
	if f.Meant && !c.Applied {
		c.Missing = append(c.Missing, "no change of this run is in the files")
	}
	if f.Unfinished != "" {
		c.Missing = append(c.Missing, "Coder did not finish")
	}
	if f.Changed && f.NeedsTest && !verified {
		c.Missing = append(c.Missing, "the checks have not passed")
	}
	return c
}

// Note says what the summary of the change and the verification line do not.
func (f Facts) Note() string {
	var parts []string
	say := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	status := f.Status()
	say(status == response.Completed && !f.Changed, "Answered.")
	say(status == response.InputRequired, "A question went unanswered.")
	say(f.Uncertain, "An effect of this run is uncertain, so inspect it before you try again.")
	say(f.Unfinished != "", "Coder did not finish (%s).", plain.Cut(strings.TrimRight(f.Unfinished, ". "), 300))
	say(!f.Changed && !f.Uncertain, "No files changed.")
	say(f.Changed && !f.Present, "None of this run's changes is still in the files.")
	say(f.Changed && f.Stop != "", "The change may be only part of what was meant. /diff shows it, and /undo all takes it back.")
	say(f.CheckedLate && f.Stop == "", "Checks ran after this reply was written.")
	say(status == response.Unverified && f.Checks.Code == checks.NoChecks, "The project has no check that could verify this: add one in %s.", checks.File)
	if failing := f.Failing(); status == response.Incomplete && f.Changed {
		say(len(failing) > 0 && f.Repairs > 0, "The checks still fail after %d of %d repairs.", f.Repairs, MaxRepairs)
		for _, o := range failing {
			history := f.History(o)
			say(history != "", "%s", history)
		}
	}
	return strings.Join(parts, " ")
}

// History compares a failing check with its outcome before the change, if known.
func (f Facts) History(now checks.Outcome) string {
	i := slices.IndexFunc(f.Before, func(o checks.Outcome) bool { return o.ID == now.ID })
	if i < 0 {
		return ""
	}
	then := f.Before[i]
	fresh := slices.DeleteFunc(slices.Clone(now.Failures), func(name string) bool { return slices.Contains(then.Failures, name) })
	switch {
	case then.Status == checks.Passed:
		return now.ID + " passed before this change."
	case then.Status != checks.Failed:
		return ""
	case len(fresh) > 0:
		return fmt.Sprintf("%s failed before this change too, but these failures are new: %s.", now.ID, plain.Cut(plain.Line(List(fresh, "")), 600))
	case len(now.Failures) > 0:
		return now.ID + " failed before this change too, and no failure is new."
	}
	return now.ID + " failed before this change too."
}
