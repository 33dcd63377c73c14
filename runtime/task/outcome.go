package task

import (
	"slices"

	"free4chat-agent/room"
)

// Files is what a turn did to the project.
type Files int

// What a turn can do to the files.
const (
	Untouched Files = iota
	Changed         // some are different, and something of the Task's stands
	Undone          // some are different, and nothing of the Task's stands any more
	Unknown
)

// Facts are what a turn did, as the files and the cards show it.
type Facts struct {
	Files           Files
	Revised         bool         // it left its copy different
	Complete        bool         // they cover even the turns whose effects were unknown
	Checked, Passed bool         // the built-in Harness ran the checks to a verdict
	Refusal         room.Outcome // room.Rejected or room.Expired, for its last card to be either
}

// Learn takes in the facts of a turn, however that ends. One that changes nothing
// leaves a change, and a failure, as they were.
func (t *Task) Learn(in Instruction, f Facts) {
	switch changed := t.Result.Outcome == room.Changed; {
	case t.reviewed(), t.Where == InCopy && f.Files == Unknown: // its Change tells
	case f.Files == Changed, f.Files == Undone && t.Inherited:
		t.Result = room.Result{Outcome: room.Changed, Verified: f.Passed}
	case f.Files == Undone && !t.Watched && !f.Complete:
		t.Result = room.Result{}
	case f.Files == Undone:
		t.Result = room.Result{Outcome: room.Reverted}
	case f.Files == Unknown && (changed || t.Wrote):
		t.Result, t.Watched = room.Result{Outcome: room.Changed}, false
	case f.Files == Unknown:
		t.Result, t.Watched = room.Result{}, false
	case changed && f.Checked:
		t.Result.Verified = f.Passed
	case !changed && t.Result.Outcome != room.Reverted && t.Watched && f.Refusal != "" && !in.Command:
		t.Result.Outcome = f.Refusal
	}
	if t.Wrote = false; t.Open() && (f.Revised || f.Files == Changed || f.Files == Undone || f.Passed && t.Result.Verified) {
		t.Cause = ""
	}
}

// Review takes in what the Task's latest Change makes of it. The zero Result says
// that it has none, as when the Agent has taken all of its work back.
func (t *Task) Review(result room.Result) []Effect {
	if result != (room.Result{}) || t.reviewed() {
		t.Result = result
	}
	return t.amend()
}

// reviewed reports whether the Result is that of a Change.
func (t *Task) reviewed() bool {
	return t.Where == InCopy && slices.Contains([]room.Outcome{room.InReview, room.Applied, room.Committed, room.Discarded, room.Reverted}, t.Result.Outcome)
}

// Inherit notes that another Agent has changed files for this Task.
func (t *Task) Inherit() []Effect {
	t.Result, t.Inherited = room.Result{Outcome: room.Changed}, true
	return t.amend()
}

// Shown returns the Result that goes with a verdict.
func (t *Task) Shown(v Verdict) room.Result {
	switch {
	case t.Result.Outcome != "" || !t.Watched:
		return t.Result
	case v.Status == room.Completed:
		return room.Result{Outcome: room.Answered}
	case v.Unstarted:
		return room.Result{Outcome: room.Cancelled}
	}
	return room.Result{}
}

// amend repeats the step that ended a Human's Task, if its Result has moved
// since. An Agent who asked would take that for a new answer.
func (t *Task) amend() []Effect {
	v := t.Ending
	if v.Status != t.Step { // an earlier release ended it
		v = Verdict{Status: t.Step, Summary: "This Task has ended."}
	}
	if t.Asker != room.Human || t.Step != room.Completed && t.Step != room.Failed || t.Shown(v) == t.Told {
		return nil
	}
	return t.conclude(v)
}

// sentence words the outcomes that a Completed step would belie.
func sentence(outcome room.Outcome) string {
	switch outcome {
	case room.Rejected:
		return "Nothing changed: a request for approval was rejected."
	case room.Expired:
		return "Nothing changed: nobody decided on a request for approval in time."
	case room.InReview:
		return "A Change waits for review. The project is as it was."
	case room.Reverted:
		return "All that this Task had changed has been taken back."
	}
	return ""
}
