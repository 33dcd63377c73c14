// Package task is a Task's life, as the Agent who works on it knows it.
//
// A Task is a plain value with no clock, goroutine or I/O. Its methods take what
// has happened and return what the Room must be told, in order. Its JSON form is
// part of the store's format. The stories in testdata show the rules at work.
package task

import (
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/scope"
)

// Task outlives its scope. Room chat, which is no Task but has a conversation
// and settings too, is one with no ID.
type Task struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title,omitempty"`
	// Asker is the kind of participant who asked this Agent. It is empty where
	// the Agent is a guest, or is itself the one who asked.
	Asker room.Kind `json:"asker,omitempty"`
	// Step is the latest that was sent or seen; empty until the Task is traced.
	Step   room.CollabKind `json:"step,omitempty"`
	Choice handoff.Choice  `json:"choice,omitzero"`
	Where  Where           `json:"where,omitempty"`
	Heard  Marks           `json:"heard,omitzero"`
	// LastTurn is when its latest turn ended.
	LastTurn time.Time `json:"lastTurn,omitzero"`

	// Session is that of its scope, while the Task has none.
	Session scope.Session `json:"session,omitzero"`

	HadSession   bool `json:"hadSession,omitempty"` // its latest session was prompted
	Replaced     bool `json:"replaced,omitempty"`   // an earlier one was lost
	LoadFailures int  `json:"loadFailures,omitempty"`
	Orphaned     bool `json:"orphaned,omitempty"` // what was handed to it is lost for good

	Availability string `json:"availability,omitempty"`
	LastOutcome  string `json:"lastOutcome,omitempty"`
	Failure      string `json:"failure,omitempty"` // the class of the last failed attempt

	AppLetter uint64 `json:"appLetter,omitempty"` // that of the App in its latest reply to have one
	AppFault  string `json:"appFault,omitempty"`  // why the last reply's App was not published

	// Result is what the facts show. It has no Outcome while there is none to tell.
	Result room.Result `json:"result,omitzero"`
	// Watched says that the effects of all its turns are known, and Inherited that
	// some of its change is that of another Agent, or of a session that was lost.
	Watched   bool `json:"watched,omitempty"`
	Inherited bool `json:"inherited,omitempty"`
	// Cause is that of a failure that stands until a turn changes something.
	Cause string `json:"cause,omitempty"`
	// Ending and Told are the verdict and the Result of its last closing step.
	Ending Verdict     `json:"ending,omitzero"`
	Told   room.Result `json:"told,omitzero"`
	// Halted says that the facts of the turn that is marked as running are in.
	Halted bool `json:"halted,omitempty"`
	// Wrote says that the Harness has reported a file written in the running turn.
	Wrote bool `json:"wrote,omitempty"`
	// HandOver is what came with the Task, until a session has been given it.
	HandOver *room.HandOver `json:"handOver,omitempty"`
	Usage    room.Usage     `json:"usage,omitzero"`

	// Acceptance is the letter that last showed it as Working. It is not stored,
	// because a crash may leave the Room knowing more than the store does.
	Acceptance uint64 `json:"-"`
}

// Where says whose files a Task works on. It is empty before its first instruction.
type Where string

// The places.
const (
	InPlace Where = "place" // the operator's own
	InCopy  Where = "copy"
)

// Place returns where a Task is to work. That is settled for good by its first
// instruction, and one that had a conversation before there were copies goes on
// where that was. Room chat never ends, and so goes by the flags of each run.
func (t *Task) Place(wanted Where) Where {
	switch {
	case t.ID == "":
	case t.Where != "":
		return t.Where
	case t.HadSession:
		return InPlace
	}
	return wanted
}

// Marks are the last sequences of speech that a conversation has been told of.
type Marks struct {
	Transcript int64 `json:"transcript,omitempty"`
	Notes      int64 `json:"notes,omitempty"`
}

// Instruction is what the rules need to know of an addressed message.
type Instruction struct {
	Human   bool
	Command bool   // it starts with a slash command of the Harness
	Quote   string // names it in a notice
}

// Effect is something to tell the Room: a Step or a Notice.
type Effect interface{ effect() }

// Step is a step of the Task.
type Step struct {
	room.CollabArgs
	Reopens bool   // it returns the Task to Working
	News    string // its Result in words, where that is new and the step alone would mislead
}

// Notice is the Runtime's own words in the Task.
type Notice string

func (Step) effect()   {}
func (Notice) effect() {}

// Scope returns the name of the Task's scope.
func (t *Task) Scope() string { return room.Scope(t.ID) }

// Open reports whether a result is still owed. Only then does it need its scope.
func (t *Task) Open() bool { return t.Step == room.Requested || t.Step == room.Accepted }

// Request begins the Task.
func (t *Task) Request(title string, asker room.Kind) {
	*t = Task{ID: t.ID, Title: title, Asker: asker, Step: room.Requested, Choice: t.Choice, Watched: true}
}

// TakeOver makes the Agent the holder of a Task that a Human has passed to it.
// One that is finished stays so, and is not done again.
func (t *Task) TakeOver(title string, over *room.HandOver) []Effect {
	t.Title, t.Asker, t.Step, t.HandOver = title, room.Human, room.Requested, over
	t.Cause, t.Result = "", over.Result
	// One that ended with no outcome may have changed anything.
	t.Watched = over.Result.Outcome != "" || over.State != room.TaskCompleted && over.State != room.TaskInterrupted
	if t.Inherited = t.Result.Outcome == room.Changed; t.Result.Outcome == room.Answered || t.Result.Outcome == room.Cancelled {
		t.Result = room.Result{} // Shown knows whether they still hold
	}
	if !over.Finished() {
		return nil
	}
	return after("I have taken this Task over. It was finished, so I am not doing it again. Write here if there is more to do.",
		t.conclude(Verdict{Status: room.Completed, Summary: "Finished before it was handed over."}))
}

// Resume shows a Task as Working again after a restart, if it is open with
// nothing to do, as it is while people try its App.
func (t *Task) Resume() []Effect {
	if t.Step != room.Accepted {
		return nil
	}
	return t.Begin(Instruction{Human: true})
}

// Queue notes that an instruction waits for its turn.
func (t *Task) Queue(in Instruction) {
	if t.LastOutcome = ""; in.Human && t.Availability == room.NeedsAttention {
		t.Availability = ""
	}
}

// Trace notes the request of a Task that the Agent was brought into, or has
// forgotten. asker is empty unless the Agent is to report on it. Only of
// one that nobody had begun are all the effects known.
func (t *Task) Trace(title string, asker room.Kind, unbegun bool) {
	// A crash may have cut its first turn short before the Room heard of that.
	t.Watched = unbegun && !t.HadSession && !t.Replaced
	t.Title, t.Asker, t.Step = title, asker, room.Declined // whatever it was, nothing is owed on it yet
}

// Disown ends the Agent's part in a Task that only its former self could end.
func (t *Task) Disown() {
	if t.Asker = ""; t.Open() {
		t.Step = room.Failed
	}
}

// LoseSession notes that the conversation cannot be continued.
func (t *Task) LoseSession(adopted bool) {
	t.Availability, t.Orphaned = room.SessionLost, t.Orphaned || adopted
}

// ReplaceSession notes that a new conversation stands in for an earlier one.
// heldChange says that only that one knew what the Task has changed.
func (t *Task) ReplaceSession(heldChange bool) []Effect {
	t.HadSession, t.Replaced = false, true
	t.Inherited = t.Inherited || heldChange && t.Result.Outcome == room.Changed
	return []Effect{Notice("I could not continue our earlier conversation, so I am starting a new one and do not remember it.")}
}

// decides reports whether an instruction's turn determines the Task's state.
// Only a Human's does, and a slash command cannot reopen a Task.
func (t *Task) decides(in Instruction) bool {
	return t.Asker == room.Human && in.Human && (t.Open() || !in.Command)
}

// Begin shows the Task as Working, if the instruction makes it so. The Room must
// have that before the Harness gets the prompt.
func (t *Task) Begin(in Instruction) []Effect {
	if !t.decides(in) || t.Step == room.Accepted && t.Acceptance != 0 {
		return nil
	}
	reopens := t.Step != room.Requested
	t.Step = room.Accepted
	return []Effect{Step{room.CollabArgs{RequestID: t.ID, Decision: room.Accepted}, reopens, ""}}
}
