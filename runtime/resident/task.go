package resident

import (
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/scope"
)

const (
	maxTasks = 128
	maxTitle = 60
	// neglectedAfter is how long a request between Agents may lie idle and still
	// keep its slot from a new Task.
	neglectedAfter = 10 * time.Minute
)

// task is what the resident knows of a Task. It outlives the Task's scope.
type task struct {
	ID    string `json:"id,omitempty"` // empty for Room chat
	Title string `json:"title,omitempty"`
	// Asker is the kind of participant who asked this Agent. It is empty where
	// the Agent is a guest, or is itself the one who asked.
	Asker room.Kind `json:"asker,omitempty"`
	// Step is the latest that was sent or seen; empty until the Task is traced.
	Step   room.CollabKind `json:"step,omitempty"`
	Choice handoff.Choice  `json:"choice,omitzero"`
	Heard  marks           `json:"heard,omitzero"`
	// LastTurn is when its latest turn ended.
	LastTurn time.Time `json:"lastTurn,omitzero"`

	HadSession   bool `json:"hadSession,omitempty"` // its latest session was prompted
	Replaced     bool `json:"replaced,omitempty"`   // an earlier one was lost
	LoadFailures int  `json:"loadFailures,omitempty"`
	Orphaned     bool `json:"orphaned,omitempty"` // what was handed to it is lost for good

	Availability string `json:"availability,omitempty"`
	LastOutcome  string `json:"lastOutcome,omitempty"`
	Failure      string `json:"failure,omitempty"` // the class of the last failed attempt

	AppLetter uint64 `json:"appLetter,omitempty"` // that of the App in its latest reply to have one
	AppFault  string `json:"appFault,omitempty"`  // why the last reply's App was not published

	// acceptance is the letter that last showed it as Working. It is not stored,
	// because a crash may leave the Room knowing more than the store does.
	acceptance uint64
}

func (t *task) scope() string { return room.Scope(t.ID) }

func (t *task) open() bool { return t.Step == room.Requested || t.Step == room.Accepted }

// findTask returns the record of a scope, or nil.
func (r *record) findTask(name string) *task {
	if name == scope.Room {
		return &r.Chat
	}
	id := room.TaskID(name)
	for _, t := range slices.Backward(r.Tasks) {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// task returns the record of a scope, making one if need be.
func (r *record) task(name string) *task {
	if t := r.findTask(name); t != nil {
		return t
	}
	if len(r.Tasks) >= maxTasks {
		// A Task for which something was chosen is the last to be forgotten,
		// since it would go on without that.
		unused := func(t *task) bool { return r.Scopes.Find(t.scope()) == nil }
		i := slices.IndexFunc(r.Tasks, func(t *task) bool { return unused(t) && t.Choice.IsZero() })
		if i < 0 {
			i = slices.IndexFunc(r.Tasks, unused)
		}
		r.Tasks = slices.Delete(r.Tasks, i, i+1)
	}
	t := &task{ID: room.TaskID(name)}
	r.Tasks = append(r.Tasks, t)
	return t
}

// setStep records where a Task stands. One that has ended may lose its scope.
func (r *record) setStep(t *task, step room.CollabKind) {
	t.Step = step
	r.Scopes.SetClosed(t.scope(), !t.open())
}

// commandIn returns the advertised slash command with which a request starts.
func (r *record) commandIn(e room.Event) string {
	for word := range strings.FieldsSeq(prompt.Request(e)) {
		if name, ok := strings.CutPrefix(word, "/"); ok && slices.Contains(r.Commands, name) {
			return word
		}
		break
	}
	return ""
}

// commandAfter returns what follows a leading mention, if that is a command. It
// is how a person says which of several Agents a command is for.
func (r *record) commandAfter(mention, text string) (command string, ok bool) {
	if len(text) <= len(mention) || !strings.EqualFold(text[:len(mention)], mention) || text[len(mention)] != ' ' {
		return "", false
	}
	command = strings.TrimSpace(text[len(mention):])
	return command, r.commandIn(room.Event{Text: command}) != ""
}

// decides reports whether a trigger's turn determines the state of its Task.
// Only a Human's instruction does, and a slash command cannot reopen a Task.
func (r *record) decides(t *task, trigger room.Event) bool {
	return t.Asker == room.Human && trigger.Participant.Kind == room.Human && (t.open() || r.commandIn(trigger) == "")
}

// accept shows a Task as Working, if the trigger makes it so. It returns the
// letter to wait for, or 0.
func (r *Resident) accept(t *task, trigger room.Event) (letter uint64) {
	switch {
	case !r.decides(t, trigger):
		return 0
	case t.Step == room.Accepted && t.acceptance != 0:
		return t.acceptance
	}
	first := t.Step == room.Requested
	r.setStep(t, room.Accepted)
	if !first && !r.has(room.ExtTasks) {
		return 0 // a hosted Task cannot return to Working
	}
	t.acceptance = r.sendStep(room.CollabArgs{RequestID: t.ID, Decision: room.Accepted})
	return t.acceptance
}

// verdict is how a turn ended, as a Task shows it.
type verdict struct {
	status      room.CollabKind
	summary     string
	interrupted bool
	evidenced   bool // the status is the built-in Harness's own, drawn from receipts
}

// settle ends a Task as the trigger's turn has ended, where that is the
// Runtime's to say and no further instruction is waiting.
func (r *Resident) settle(t *task, trigger room.Event, v verdict) {
	switch {
	case t.Asker == room.Agent && t.open() && (v.status == room.Failed || v.evidenced):
		// The Harness answers an Agent itself, unless it has failed or, like the
		// built-in one, does not let its model declare a result.
	case !r.decides(t, trigger) || r.instructed(t):
		return
	case t.Step == room.Failed || t.Step == v.status:
		return // the Harness has reported it already
	}
	r.conclude(t, v)
}

// instructed reports whether a Human's instruction waits in a Task's queue.
func (r *record) instructed(t *task) bool {
	s := r.Scopes.Find(t.scope())
	return s != nil && slices.ContainsFunc(s.Waiting(), func(q scope.Trigger) bool {
		return q.Event.Human && r.commandIn(decodeEvent(q.Event)) == ""
	})
}

func (r *Resident) conclude(t *task, v verdict) {
	r.setStep(t, v.status)
	r.sendStep(room.CollabArgs{RequestID: t.ID, Status: v.status, Summary: v.summary, Interrupted: v.interrupted})
	r.changed = true
}

// vacate makes room for the named scope, if it needs a slot and none can be
// released, by giving up a request between Agents that has been neglected.
func (r *Resident) vacate(name string, now time.Time) {
	t := r.neglected(name, now)
	switch {
	case t == nil:
	case t.Asker == room.Agent:
		r.conclude(t, verdict{status: room.Failed, summary: "Given up: my Harness reported no result, and another Task needed its place."})
	default:
		r.Scopes.SetClosed(t.scope(), true) // its result still gets a turn
	}
}

// neglected returns the Task that should give its slot to the named scope, or nil.
func (r *record) neglected(name string, now time.Time) (earliest *task) {
	tasks := r.Scopes.Live[1:]
	if len(tasks) < scope.MaxLive || slices.Contains(r.Scopes.Live, r.Scopes.Find(name)) {
		return nil
	}
	for _, s := range slices.Backward(tasks) {
		switch t := r.findTask(s.Name); {
		case len(s.Queue) > 0:
		case s.Closed:
			return nil
		case t != nil && t.Asker != room.Human && now.Sub(t.LastTurn) >= neglectedAfter:
			earliest = t
		}
	}
	return earliest
}

// sessionLost notes that a scope's conversation cannot be continued.
func (r *Resident) sessionLost(s *scope.Scope) {
	if t := r.task(s.Name); s.Session.Used {
		t.Availability = room.SessionLost
		t.Orphaned = t.Orphaned || s.Session.Adopted
	}
}

func title(e room.Event) string {
	return plain.Cut(strings.Join(strings.Fields(prompt.Request(e)), " "), maxTitle)
}

// quote names a message in a notice.
func quote(e room.Event) string { return reply.Code(title(e)) }
