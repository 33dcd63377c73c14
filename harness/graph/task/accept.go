package task

import (
	"fmt"
	"slices"

	"free4chat-agent/harness/graph/contract"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/verify"
)

const (
	// MaxRepairs is how often failing checks reopen editing.
	MaxRepairs       = 2
	maxContinuations = 2
)

// Evidence is what the receipts of a run show.
type Evidence struct {
	Written []string // every path that an applied change touched
	Applied bool     // such a change is still in the files
	// Checks is the verdict on the selected checks.
	Checks      verify.Verdict
	RanFinal    bool // a final check ran, in any attempt
	RanCommands bool // any command ran
	Deferred    bool // a person took the checks over
	// Stop is Canceled, Failed or Blocked if the run was cut short.
	Stop response.Status
}

// NeedsChecks reports whether the graph must see to the final checks itself:
// files have changed, or Architect has begun them.
func (r *Record) NeedsChecks(e Evidence) bool {
	return r.IsChange() && r.handoff() == "" && (r.closed || e.Applied && !r.docsOnly(e.Written))
}

// Node is a step of the workflow. Each but End runs Architect.
type Node string

// The nodes that may follow an attempt.
const (
	Repair   Node = "repair"
	Continue Node = "continue"
	End      Node = ""
)

// Next picks what follows an attempt that nothing stopped, and enters it.
func (r *Record) Next(e Evidence) Node {
	switch {
	case !r.IsChange() || r.uncertain:
		return End
	case r.closed && e.Checks.Repairable && len(r.OpenReports()) == 0 && r.repairs < MaxRepairs:
		r.repairs++
		r.closed = false
		return Repair
	case !r.closed && e.Applied && r.handoff() == TurnLimit && r.continuations < maxContinuations:
		r.continuations++
		return Continue
	}
	return End
}

// Repairs returns how many repairs have begun.
func (r *Record) Repairs() int { return r.repairs }

// Outcome is what a run amounts to.
type Outcome struct {
	Status       response.Status
	Completion   response.Completion
	Verification *response.Verification // nil if there was nothing to verify
	DocsOnly     bool
}

// Judge decides how the run ended.
func (r *Record) Judge(e Evidence) Outcome {
	o := Outcome{DocsOnly: r.docsOnly(e.Written)}
	wanted := r.contract.Kind == contract.Verification || r.IsChange() && (e.RanFinal || len(e.Written) > 0 && !o.DocsOnly)
	checks := r.verdict(e)
	if o.DocsOnly && !wanted && !r.uncertain && !e.Deferred {
		checks = verify.Verdict{Status: verify.NotRun, Code: verify.CheckNotRun, Detail: "documentation only"}
	}
	if wanted || o.DocsOnly || e.RanFinal || r.uncertain || e.Deferred {
		o.Verification = &response.Verification{Status: string(checks.Status), Code: checks.Code, Detail: checks.Detail, Line: checks.Line()}
	}

	var missing []string
	if r.IsChange() && !e.Applied {
		missing = append(missing, "no change of this run is in the files")
	}
	for _, report := range r.OpenReports() {
		missing = append(missing, fmt.Sprintf("%s reported %s", Role(report.Role).Title(), report.Status))
	}
	onlyChecks := len(missing) == 0
	if wanted && checks.Status != verify.Passed {
		missing = append(missing, "the checks have not passed")
	}
	// Asked to run something other than the checks, the run did just that.
	otherCommand := !r.IsChange() && checks.Status == verify.NotRun && e.RanCommands

	switch {
	case r.uncertain:
		o.Status = response.Uncertain
	case e.Stop != "":
		o.Status = e.Stop
	case len(missing) == 0 && !e.Deferred:
		o.Status = response.Completed
	case onlyChecks && (checks.Status == verify.Unavailable || checks.Status == verify.Deferred || otherCommand):
		o.Status = response.Unverified
	case r.unanswered() && len(e.Written) == 0:
		o.Status = response.InputRequired
	default:
		o.Status = response.Incomplete
	}
	done, verified := o.Status == response.Completed, checks.Status == verify.Passed
	o.Completion = response.Completion{
		Applied: e.Applied, Verified: verified, Satisfied: done, CriteriaSupported: done && verified, Missing: missing,
	}
	return o
}

// verdict is the verdict on the checks, with what their receipts cannot know.
func (r *Record) verdict(e Evidence) verify.Verdict {
	stale := slices.ContainsFunc(e.Checks.Checks, func(c verify.Outcome) bool { return c.Status == verify.Stale })
	switch {
	case r.uncertain:
		return verify.Verdict{Status: verify.Uncertain, Detail: "an effect needs inspection"}
	case e.Deferred && !stale:
		return verify.Verdict{Status: verify.Deferred, Detail: "left to you"}
	}
	return e.Checks
}

// unanswered reports whether the last question got no answer.
func (r *Record) unanswered() bool {
	return len(r.answers) > 0 && r.answers[len(r.answers)-1].Answer == ""
}
