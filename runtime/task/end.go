package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/room"
)

const unknownEffects = "The effects of that turn are unknown, and I will not run it again by myself. Check the project, then tell me how to go on."

// Turn is a turn that is over.
type Turn struct {
	Instruction
	More bool // another instruction of a Human waits, and will decide in its place
}

// Verdict is how a turn ended, as a Task shows it.
type Verdict struct {
	Status      room.CollabKind `json:"status"`  // room.Completed or room.Failed
	Summary     string          `json:"summary"` // of a failure, its one cause
	Interrupted bool            `json:"interrupted,omitempty"`
	Unstarted   bool            `json:"unstarted,omitempty"` // it was stopped before the Task's first turn began

	// Evidenced says that the status is the built-in Harness's own, drawn from receipts.
	Evidenced bool `json:"-"`
	// Untried says that the Harness did not answer at all, for want of a login, say.
	// Such a failure is not the work's, and ends with the next turn.
	Untried bool `json:"-"`
	// App says that the reply ended with one, which keeps the Task open for an answer.
	App bool `json:"-"`
}

// End settles the Task as the turn has ended, where that is the Runtime's to say.
// Call Learn first.
func (t *Task) End(turn Turn, v Verdict) []Effect {
	decides := t.decides(turn.Instruction)
	switch {
	case v.Interrupted:
		t.LastOutcome = room.OutcomeInterrupted
	case v.App && v.Status == room.Completed:
		t.Cause = ""
		return nil
	case !decides || turn.Command:
	case v.Status == room.Failed && !v.Untried:
		t.Cause = v.Summary
	case v.Status == room.Completed && t.Cause != "":
		v = failure(t.Cause)
	}
	switch {
	case t.Asker == room.Agent && t.Open() && (v.Status == room.Failed || v.Evidenced):
		// The Harness answers an Agent itself, unless it has failed or, like the
		// built-in one, does not let its model declare a result.
	case decides && turn.More:
		return nil
	case !decides, t.Step == room.Failed, t.Step == v.Status: // the latter two, if the Harness has reported it
		return t.amend()
	}
	return t.conclude(v)
}

// Report notes a step that the Harness has sent itself.
func (t *Task) Report(step room.CollabArgs) {
	if t.Step = cmp.Or(step.Decision, step.Status); step.Status != "" {
		t.Ending, t.Told, t.Cause = Verdict{Status: step.Status, Summary: step.Summary}, step.Result, ""
	}
	if step.Status == room.Failed {
		t.Cause = step.Summary
	}
}

func (t *Task) conclude(v Verdict) []Effect {
	step := Step{CollabArgs: room.CollabArgs{RequestID: t.ID, Status: v.Status, Summary: v.Summary, Interrupted: v.Interrupted, Result: t.Shown(v)}}
	words := sentence(step.Result.Outcome)
	if words != "" && v.Status == room.Completed {
		step.Summary = words
	}
	if step.Result != t.Told && !t.reviewed() && (v.Status == room.Completed || step.Result.Outcome == room.Reverted) {
		step.News = words
	}
	t.Step, t.Ending, t.Told = v.Status, v, step.Result
	return []Effect{step}
}

func failure(summary string) Verdict { return Verdict{Status: room.Failed, Summary: summary} }

func interruption(summary string) Verdict {
	return Verdict{Status: room.Failed, Summary: summary, Interrupted: true}
}

func after(notice string, effects []Effect) []Effect {
	return append([]Effect{Notice(notice)}, effects...)
}

// Fail ends a turn that must not be tried again. acted says that it may have had
// effects. The notice goes before the effects.
func (t *Task) Fail(turn Turn, cause string, acted bool) (notice string, _ []Effect) {
	if !acted {
		return cause, t.End(turn, Verdict{Status: room.Failed, Summary: cause, Untried: true})
	}
	return fmt.Sprintf("%s\n\nThat interrupted my work on %s. %s", cause, turn.Quote, unknownEffects),
		t.End(turn, interruption("Interrupted, with unknown effects. "+cause))
}

// Stop ends a turn that a person interrupted. By now it really has stopped.
func (t *Task) Stop(turn Turn) []Effect { return t.End(turn, t.stopped("Interrupted.")) }

func (t *Task) stopped(summary string) Verdict {
	v := interruption(summary)
	if v.Unstarted = !t.HadSession && !t.Replaced; v.Unstarted {
		v.Summary = "Cancelled before it started."
	}
	return v
}

// Cancel reports the instructions that a person took out of the queue, and ends
// the Task if it is left with nothing to do. handedTo names the Agent that has
// them instead, if that is why.
func (t *Task) Cancel(dropped []Instruction, by, handedTo string, busy bool) []Effect {
	v, notice := t.stopped("Cancelled."), fmt.Sprintf("%s I will not act on %s.", By("Cancelled", by), quotes(dropped))
	if handedTo != "" {
		v.Summary, notice = "Handed over.", fmt.Sprintf("I will not act on %s myself: that has gone to %s, with the rest of the conversation.", quotes(dropped), handedTo)
	}
	var end []Effect
	if t.Asker != "" && t.Open() && !busy {
		end = t.conclude(v)
	}
	return after(notice, end)
}

// By returns the sentence that records what a person did, whose name may be unknown.
func By(deed, name string) string {
	if name == "" {
		return deed + "."
	}
	return deed + " by " + name + "."
}

// Crash owns up to a turn that the Runtime's own end cut short.
func (t *Task) Crash(turn Turn) []Effect {
	// A Runtime that was halted in order has already told what the turn did.
	next, summary := `I will not run it again by myself. Write "go on" to carry on from there.`, "Interrupted: the Runtime stopped."
	if !t.Halted {
		t.Learn(turn.Instruction, Facts{Files: Unknown})
		if t.Where != InCopy {
			next, summary = unknownEffects, summary+" The effects are unknown."
		} else {
			next = "Whatever I had written in my copy is kept as a Change. " + next
		}
	}
	t.HadSession, t.Halted = true, false
	return after(fmt.Sprintf("My Runtime stopped while I was working on %s. %s", turn.Quote, next), t.End(turn, interruption(summary)))
}

// Abandon gives up instructions that will never run. People are to send them
// again, so this failure ends with the next turn.
func (t *Task) Abandon(dropped []Instruction, cause, availability string) []Effect {
	t.Availability, t.Orphaned = availability, t.Orphaned || availability == room.SessionLost
	var end []Effect
	if t.Asker != "" && (t.Open() || slices.ContainsFunc(dropped, t.decides) && t.Step != room.Failed) {
		end = t.conclude(failure(cause))
	}
	return after(fmt.Sprintf("%s\n\nI have given up on %s.", cause, quotes(dropped)), end)
}

func quotes(all []Instruction) string {
	var each []string
	for _, in := range all {
		each = append(each, in.Quote)
	}
	return strings.Join(each, ", ")
}

// RefuseApp fails the Task whose App the Room would not take, unless it is busy
// with something newer.
func (t *Task) RefuseApp(why string, busy bool) []Effect {
	if t.AppFault = why; t.Asker != room.Human || !t.Open() || busy {
		return nil
	}
	return t.conclude(failure("The App could not be published."))
}

// Displace gives up an Agent's request that has lain idle, for another Task.
func (t *Task) Displace() []Effect {
	return t.conclude(failure("Given up: my Harness reported no result, and another Task needed its place."))
}

// Leave ends what the Agent still owes when it leaves the Room. Call Learn first
// for a turn that was running. It owes nothing where it has delivered an App and
// been asked for no more.
func (t *Task) Leave(running, queued bool) []Effect {
	switch {
	case t.Asker == "" || !t.Open():
		return nil
	case !queued && t.Asker == room.Human && t.AppLetter != 0 && t.AppFault == "":
		return t.conclude(Verdict{Status: room.Completed, Summary: "The App was delivered."})
	}
	return t.conclude(Verdict{Status: room.Failed, Summary: "The Agent left the Room before this Task was done.", Interrupted: running})
}
