package keeper

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"free4chat-agent/internal/sandbox"
	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
)

const (
	maxClosed    = 50 // Changes of one place
	maxWithdrawn = 16
	// keepUnused is how long a place with no Change keeps its sandbox's files, and
	// with them the sessions of some Harnesses.
	keepUnused = 30 * 24 * time.Hour
)

// record is what the store holds of a place.
type record struct {
	ID         string  `json:"id"`
	Project    string  `json:"project"`
	InstanceID string  `json:"instanceId"`
	RoomID     string  `json:"roomId,omitempty"`
	TaskID     string  `json:"taskRequestId,omitempty"`
	Options    Options `json:"options,omitzero"`

	Used     time.Time `json:"used,omitzero"`      // at the end of its last turn
	Made     bool      `json:"made,omitempty"`     // its copy is on disk
	Folder   string    `json:"folder,omitempty"`   // there
	Overlaid bool      `json:"overlaid,omitempty"` // and is for a sandbox
	// Live says that a Harness may have written to the copy since it was read.
	Live bool `json:"live,omitempty"`
	// Defined are the project's checks, as they were at the copy's start.
	Defined definition `json:"defined,omitzero"`
	Title   string     `json:"title,omitempty"`
	Request string     `json:"request,omitempty"`
	Asker   string     `json:"asker,omitempty"`

	Changes []review.Change `json:"changes,omitempty"` // oldest first; at most one waits
	// Withdrawn are the Changes that the Room must no longer show.
	Withdrawn []string `json:"withdrawn,omitempty"`
	Told      string   `json:"told,omitempty"`    // the last news that the Agent got
	Carried   string   `json:"carried,omitempty"` // the last Change that was handed to it
	Hosts     []string `json:"hosts,omitempty"`   // that people have let its sandbox reach

	// The rest is not stored.
	agent     *Agent // nil while there is none
	visitor   *Agent // the command whose decision is being carried out
	turn      bool
	workplace room.Workplace
	policy    sandbox.Policy // of its Harness
	lent      string         // the stamp of the folders that its Harness was lent
	versions  map[string]int // by Change; it rises with each edit
}

// edit returns a Change for changing, or nil.
func (r *record) edit(id string) *review.Change {
	i := slices.IndexFunc(r.Changes, func(c review.Change) bool { return c.ID == id })
	if i < 0 {
		return nil
	}
	r.versions[id]++
	return &r.Changes[i]
}

func (r *record) find(match func(review.Change) bool) (review.Change, bool) {
	if i := slices.IndexFunc(r.Changes, match); i >= 0 {
		return r.Changes[i], true
	}
	return review.Change{}, false
}

func (r *record) change(id string) (review.Change, bool) {
	return r.find(func(c review.Change) bool { return c.ID == id })
}

func (r *record) waiting() (review.Change, bool) {
	return r.find(func(c review.Change) bool { return c.State.Waits() })
}

func (r *record) landing() (review.Change, bool) {
	return r.find(func(c review.Change) bool { return c.Landing != nil })
}

// latest returns the Change that waits, or else the one that was closed last.
func (r *record) latest() (review.Change, bool) {
	if c, ok := r.waiting(); ok || len(r.Changes) == 0 {
		return c, ok
	}
	return slices.MaxFunc(r.Changes, func(a, b review.Change) int { return a.Ending.At.Compare(b.Ending.At) }), true
}

// committed returns the Change that a Task's further work builds on. The project
// lacks it, so the copy does not follow the project. Room chat, which never ends,
// does so all the same.
func (r *record) committed() (last review.Change, ok bool) {
	for _, c := range r.Changes {
		if c.State == room.ChangeApplied || c.State == room.ChangeCommitted {
			last = c
		}
	}
	return last, last.State == room.ChangeCommitted && r.TaskID != ""
}

// drop forgets a Change. One that has landed stays on show in its Room.
func (r *record) drop(c review.Change) {
	r.Changes = slices.DeleteFunc(r.Changes, func(other review.Change) bool { return other.ID == c.ID })
	if r.versions[c.ID]++; c.State.Waits() || c.State == room.ChangeDiscarded {
		r.Withdrawn = append(slices.Clone(r.Withdrawn[max(0, len(r.Withdrawn)+1-maxWithdrawn):]), c.ID)
	}
}

// state guards a record. Edits are made on a copy of it, so that what was read
// stays as it was, and an edit that cannot be stored has not happened.
type state struct {
	store Store

	writing sync.Mutex // held through an edit, which includes its write
	stored  string

	mu      sync.Mutex
	current record
	moved   chan struct{} // closed and replaced at each edit
}

func (s *state) read() record {
	r, _ := s.watch()
	return r
}

func (s *state) watch() (record, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.moved
}

// update edits the record. If that cannot be stored, it is kept only with anyway,
// which is for what has already happened.
func (s *state) update(anyway bool, edit func(*record)) (record, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	r := s.read()
	r.Changes, r.versions = slices.Clone(r.Changes), maps.Clone(r.versions)
	edit(&r)
	var data json.RawMessage
	var err error
	if !r.Used.IsZero() && r.Options.Temporary == "" {
		data, _ = json.Marshal(r) // plain data
	}
	if string(data) != s.stored {
		if err = s.store.PutCopy(r.ID, data); err == nil {
			s.stored = string(data)
		} else if !anyway {
			return s.read(), err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.moved)
	s.current, s.moved = r, make(chan struct{})
	return r, err
}
