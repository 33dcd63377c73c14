package task

import (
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
	Status      room.CollabKind // room.Completed or room.Failed
	Summary     string
	Interrupted bool
	Evidenced   bool // the status is the built-in Harness's own, drawn from receipts
}

// End settles the Task as the turn has ended, where that is the Runtime's to say.
func (t *Task) End(turn Turn, v Verdict) []Effect {
	if v.Interrupted {
		t.LastOutcome = room.OutcomeInterrupted
	}
	switch {
	case t.Asker == room.Agent && t.Open() && (v.Status == room.Failed || v.Evidenced):
		// The Harness answers an Agent itself, unless it has failed or, like the
		// built-in one, does not let its model declare a result.
	case !t.decides(turn.Instruction) || turn.More:
		return nil
	case t.Step == room.Failed || t.Step == v.Status:
		return nil // the Harness has reported it already
	}
	return t.conclude(v)
}

func (t *Task) conclude(v Verdict) []Effect {
	t.Step = v.Status
	return []Effect{Step{CollabArgs: room.CollabArgs{RequestID: t.ID, Status: v.Status, Summary: v.Summary, Interrupted: v.Interrupted}}}
}

func failure(summary string) Verdict { return Verdict{Status: room.Failed, Summary: summary} }

func interruption(summary string) Verdict {
	return Verdict{Status: room.Failed, Summary: summary, Interrupted: true}
}

func after(notice string, effects []Effect) []Effect {
	return append([]Effect{Notice(notice)}, effects...)
}

// Fail ends a turn that failed and must not be tried again. acted says that the
// Harness had shown a tool call.
func (t *Task) Fail(turn Turn, cause string, acted bool) []Effect {
	if !acted {
		return after(cause, t.End(turn, failure(cause)))
	}
	return after(fmt.Sprintf("%s\n\nThat interrupted my work on %s. %s", cause, turn.Quote, unknownEffects),
		t.End(turn, interruption("Interrupted, with unknown effects. "+cause)))
}

// Stop ends a turn that a person interrupted. By now it really has stopped.
func (t *Task) Stop(turn Turn) []Effect { return t.End(turn, interruption("Interrupted.")) }

// Crash owns up to a turn that the Runtime's own end cut short.
func (t *Task) Crash(turn Turn) []Effect {
	t.HadSession = true
	return after(fmt.Sprintf("My Runtime stopped while I was working on %s. %s", turn.Quote, unknownEffects),
		t.End(turn, interruption("Interrupted: the Runtime stopped. The effects are unknown.")))
}

// Abandon gives up instructions that will never run.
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

// Leave ends what the Agent still owes when it leaves the Room.
func (t *Task) Leave(running bool) []Effect {
	if t.Asker == "" || !t.Open() {
		return nil
	}
	return t.conclude(Verdict{Status: room.Failed, Summary: "The Agent left the Room before this Task was done.", Interrupted: running})
}
