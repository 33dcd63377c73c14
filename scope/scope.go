// Package scope decides which Room event becomes which turn of a Harness.
//
// A scope is one conversation: the Room's own, or a Task's. A trigger is an
// addressed event, and a lane is a slot for one running turn. A Table holds
// them all and promises that
//
//   - each trigger is queued once or refused, and gets a turn of its own unless
//     the running one absorbs it;
//   - a turn conveys events of its own scope only, and each of them once;
//   - a scope runs one turn at a time;
//   - a turn that may have had effects is never started again.
//
// A Table is a plain value with no clock, goroutine or I/O. Its methods take
// what has happened and return what must be done about it, and its JSON form
// is all that is needed to carry on after a crash.
package scope

import (
	"encoding/json"
	"slices"
)

// Room names the Room's own conversation. Any other name is a Task's.
const Room = "room"

// The bounds of a Table.
const (
	MaxQueue    = 8 // triggers in a scope, the running one included
	MaxLive     = 8 // Task scopes that can take turns
	MaxReleased = 8 // Task scopes that are kept whole without a slot

	// AgentScopesPerTurn times Config.MaxAgentTurns is how many scopes Agents may
	// open before a Human must speak in any. A loop of new requests never stays
	// in one scope long enough to be paused there.
	AgentScopesPerTurn = 4

	maxContext      = 50 // unclaimed events, in all scopes together
	maxContextBytes = 32_000
)

// Config is the fixed policy of a Table.
type Config struct {
	// Lanes is how many Tasks may run at once. With one, Room chat shares it.
	// With more, Room chat has lane 0 to itself and Tasks have 1 to Lanes.
	Lanes int
	// Pinned keeps a Task in the lane of its first turn, as is needed when each
	// lane is a process of its own.
	Pinned bool
	// Loadable says that a session can be opened again by its id.
	Loadable bool
	// MaxAgentTurns is how many turns Agents may trigger in a scope before a
	// Human must speak there. Zero sets no limit.
	MaxAgentTurns int
}

// Event is what a Table needs to know of a Room event.
type Event struct {
	Seq       int64           `json:"seq"`
	Scope     string          `json:"scope"`
	Addressed bool            `json:"addressed,omitempty"`
	Human     bool            `json:"human,omitempty"`
	Urgent    bool            `json:"urgent,omitempty"` // goes before the triggers that wait
	Body      json.RawMessage `json:"body"`
}

// Trigger is an addressed event with the context that it claimed.
type Trigger struct {
	Event    Event   `json:"event"`
	Context  []Event `json:"context,omitempty"`  // oldest first
	Omitted  int     `json:"omitted,omitempty"`  // context events that did not fit
	Failures int     `json:"failures,omitempty"` // attempts that failed without effects
}

// Session is the Harness's side of a scope.
type Session struct {
	ID         string `json:"id"`
	Generation int    `json:"generation"`        // 1 for the scope's first session
	Adopted    bool   `json:"adopted,omitempty"` // handed over by a person, so irreplaceable
	Used       bool   `json:"used,omitempty"`    // holds a conversation worth loading
	Primed     bool   `json:"primed,omitempty"`  // has had the bootstrap
}

// Phase is what the head of a scope's queue is doing.
type Phase string

// The phases.
const (
	Ready        Phase = ""             // waits for a lane, if there is a trigger
	Running      Phase = "running"      // from Schedule until Finish
	Interrupting Phase = "interrupting" // running, and asked to stop
	BackingOff   Phase = "backing-off"  // waits for Wake
	Parked       Phase = "parked"       // waits for the next trigger
)

// Scope is one conversation. Outside this package it is only read.
type Scope struct {
	Name    string    `json:"name"`
	Queue   []Trigger `json:"queue,omitempty"`
	Phase   Phase     `json:"phase,omitempty"`
	Lane    int       `json:"lane,omitempty"`
	Session Session   `json:"session,omitzero"`
	Closed  bool      `json:"closed,omitempty"` // its Task has ended, so its slot may be taken

	// Delivered is the mark up to which every trigger is done with. It trails
	// Finished while a trigger that was overtaken still waits.
	Delivered int64 `json:"delivered,omitempty"`
	Finished  int64 `json:"finished,omitempty"`

	Omitted    int  `json:"omitted,omitempty"`    // context evicted since the last trigger
	AgentTurns int  `json:"agentTurns,omitempty"` // since a Human last spoke
	Paused     bool `json:"paused,omitempty"`
}

// Current returns the sequence of the running turn, or 0.
func (s *Scope) Current() int64 {
	if s.Phase == Running || s.Phase == Interrupting {
		return s.Queue[0].Event.Seq
	}
	return 0
}

// Waiting returns the triggers that are not running, next first.
func (s *Scope) Waiting() []Trigger {
	if s.Current() != 0 {
		return s.Queue[1:]
	}
	return s.Queue
}

// Table is the state of all scopes of one participant. Outside this package
// its fields are only read.
type Table struct {
	Config Config `json:"-"`

	Cursor   int64    `json:"cursor"`             // the highest sequence seen
	Context  []Event  `json:"context,omitempty"`  // what no trigger has claimed, oldest first
	Live     []*Scope `json:"live"`               // Room, then Tasks in order of admission
	Released []*Scope `json:"released,omitempty"` // oldest first

	AgentScopes int `json:"agentScopes,omitempty"` // opened by Agents since a Human last spoke
}

// New returns a Table that takes the events above cursor.
func New(config Config, cursor int64) *Table {
	return &Table{Config: config, Cursor: cursor, Live: []*Scope{{Name: Room}}}
}

// Find returns the live or released scope of that name, or nil.
func (t *Table) Find(name string) *Scope {
	if s := find(t.Live, name); s != nil {
		return s
	}
	return find(t.Released, name)
}

// Advance raises the cursor past events that are none of the Table's business.
func (t *Table) Advance(cursor int64) { t.Cursor = max(t.Cursor, cursor) }

// Opened records the session that a live scope now has. Another id than before
// means a new conversation, which needs the bootstrap.
func (t *Table) Opened(name, sessionID string, adopted bool) {
	if s := find(t.Live, name); s != nil && s.Session.ID != sessionID {
		s.Session = Session{ID: sessionID, Generation: s.Session.Generation + 1, Adopted: adopted, Used: adopted}
	}
}

// Restore gives a scope that was forgotten, and is live again, the session that it had.
func (t *Table) Restore(name string, session Session) {
	if s := find(t.Live, name); s != nil && s.Session.ID == "" {
		s.Session = session
	}
}

// SetClosed records whether a scope's Task has ended. A closed scope still
// takes turns, but may be released once it is idle.
func (t *Table) SetClosed(name string, closed bool) {
	if s := t.Find(name); s != nil && name != Room {
		s.Closed = closed
	}
}

func find(scopes []*Scope, name string) *Scope {
	if i := slices.IndexFunc(scopes, func(s *Scope) bool { return s.Name == name }); i >= 0 {
		return scopes[i]
	}
	return nil
}

func without(scopes []*Scope, s *Scope) []*Scope {
	return slices.DeleteFunc(scopes, func(other *Scope) bool { return other == s })
}
