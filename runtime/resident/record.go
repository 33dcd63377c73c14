package resident

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/task"
	"free4chat-agent/scope"
)

const (
	maxFormerIDs = 8
	maxTasks     = 128 // beyond them, one goes to the shelf
	maxTitle     = 60
	// neglectedAfter is how long a request between Agents may lie idle and still
	// keep its slot from a new Task.
	neglectedAfter = 10 * time.Minute
)

// record is the state that survives a crash. Its JSON is part of the store's
// format.
type record struct {
	ParticipantID string   `json:"participantId"`
	FormerIDs     []string `json:"formerIds,omitempty"`
	Resumable     bool     `json:"resumable,omitempty"`
	Since         int64    `json:"since"`
	Capabilities  []string `json:"capabilities,omitempty"`
	Approvers     []string `json:"approvers,omitempty"` // where they are limited
	Commands      []string `json:"commands,omitempty"`  // that the Harness has advertised

	Scopes   *scope.Table `json:"scopes"`
	Chat     task.Task    `json:"chat,omitzero"`   // Room chat, which is no Task but has settings too
	Tasks    []*task.Task `json:"tasks,omitempty"` // oldest first
	Shelf    shelf        `json:"shelf,omitzero"`
	Refusals []*refusal   `json:"refusals,omitempty"`

	LastLetter uint64 `json:"lastLetter,omitempty"`
	LastSent   int64  `json:"lastSent,omitempty"` // the sequence of the last letter delivered
	LastNote   int64  `json:"lastNote,omitempty"` // of Meeting Notes
	// ModeForTasks says that Room chat's mode was chosen for new Tasks too.
	ModeForTasks bool `json:"modeForTasks,omitempty"`
}

func (r *record) isSelf(participantID string) bool {
	return participantID == r.ParticipantID || slices.Contains(r.FormerIDs, participantID)
}

// decodeEvent reads back the Room event that the resident put in e.
func decodeEvent(e scope.Event) room.Event {
	var event room.Event
	_ = json.Unmarshal(e.Body, &event)
	return event
}

// findTask returns the record of a scope, or nil if there is none but on the shelf.
func (r *record) findTask(name string) *task.Task {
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
func (r *record) task(name string) *task.Task {
	if t := r.findTask(name); t != nil {
		return t
	}
	t := r.Shelf.take(room.TaskID(name))
	if len(r.Tasks) >= maxTasks {
		// A Task for which something was chosen is the last to go, since the Room
		// shows its mode only until then.
		unused := func(t *task.Task) bool { return r.Scopes.Find(t.Scope()) == nil }
		i := slices.IndexFunc(r.Tasks, func(t *task.Task) bool { return unused(t) && t.Choice.IsZero() })
		if i < 0 {
			i = slices.IndexFunc(r.Tasks, unused)
		}
		r.Shelf.put(r.Tasks[i])
		r.Tasks = slices.Delete(r.Tasks, i, i+1)
	}
	r.Tasks = append(r.Tasks, t)
	return t
}

// backs reports whether a session is that of any conversation.
func (r *record) backs(sessionID string) bool {
	has := func(t *task.Task) bool {
		s := r.Scopes.Find(t.Scope())
		return !t.Orphaned && (s != nil && s.Session.ID == sessionID || t.Session.ID == sessionID || t.Choice.SessionID == sessionID)
	}
	return has(&r.Chat) || slices.ContainsFunc(r.Tasks, has)
}

// commandIn returns the advertised slash command with which a request starts.
func (r *record) commandIn(e room.Event) string {
	if e.ReviewOf != "" || e.ChangeID != "" {
		return "" // a review is words about a card or a Change, however it starts
	}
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

// instructed reports whether a Human's instruction waits in a Task's queue.
func (r *record) instructed(t *task.Task) bool {
	s := r.Scopes.Find(t.Scope())
	return s != nil && slices.ContainsFunc(s.Waiting(), func(q scope.Trigger) bool {
		return q.Event.Human && r.commandIn(decodeEvent(q.Event)) == ""
	})
}

// neglected returns the Task that should give its slot to the named scope, or nil.
func (r *record) neglected(name string, now time.Time) (earliest *task.Task) {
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

// instruction returns what a Task's rules need to know of a trigger.
func (r *record) instruction(e room.Event) task.Instruction {
	return task.Instruction{Human: e.Participant.Kind == room.Human || e.Decision != nil, Command: r.commandIn(e) != "", Quote: quote(e)}
}

func (r *record) instructions(triggers []scope.Event) (all []task.Instruction) {
	for _, e := range triggers {
		all = append(all, r.instruction(decodeEvent(e)))
	}
	return all
}

// ended describes the turn of a trigger that has left a Task's queue.
func (r *record) ended(t *task.Task, trigger room.Event) task.Turn {
	return task.Turn{Instruction: r.instruction(trigger), More: r.instructed(t)}
}

// sessionLost notes that a scope's conversation cannot be continued.
func (r *record) sessionLost(s *scope.Scope) {
	if t := r.task(s.Name); s.Session.Used {
		t.LoseSession(s.Session.Adopted)
	}
}

func title(e room.Event) string {
	return headline(prompt.Request(e))
}

func headline(text string) string {
	return plain.Cut(strings.Join(strings.Fields(text), " "), maxTitle)
}

// quote names a message in a notice.
func quote(e room.Event) string { return reply.Code(title(e)) }
