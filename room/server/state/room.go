// Package state is one Room as a plain value: no goroutine, lock, clock or
// socket. Its owner calls Advance with the time, then any operation, then
// looks at what is owed: Stream.Pending for Agents, Version for Humans,
// TakeNews for those elsewhere, Media.TakeCuts for the SFU, TakeChanges for the disk
// and Deadline for its own timer.
//
// An operation that returns an error has changed nothing that anyone can see.
// A value that an operation returns is never written to again, so it may be
// encoded after the owner has let go of the Room.
package state

import (
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/room"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state/apps"
	"free4chat-agent/room/server/state/changes"
	"free4chat-agent/room/server/state/fair"
	"free4chat-agent/room/server/state/media"
)

const (
	never = 4102444800000 // the expiresAt of an occupied Room

	emptyLife      = 30 * time.Minute
	ownedEmptyLife = 24 * time.Hour
)

// Room is the whole state of one Room.
type Room struct {
	id     string
	rules  rules.Rules
	random io.Reader // the source of every id and secret

	now        int64
	version    int64
	redrafts   int64 // how often it rose only for the text of a draft
	emptySince int64 // 0 while occupied
	expired    bool
	held       bool // it does not end, even when empty

	seats     seats
	owner     *digest // of the owner's key; nil in a Room with no owner
	invites   []*invite
	hostCount int64 // orders the Agents' claims to their hosts

	log    log
	tasks  []*task // oldest first
	byID   map[string]*task
	cards  []*card // the open ones, oldest first
	closed memory[string]
	files  fair.Shelf[*file]
	news   News

	changes changes.Changes
	apps    *apps.Apps
	Media   *media.Media
	ledger  ledger
}

// New returns an empty Room with no owner.
func New(id string, rules rules.Rules, random io.Reader, now time.Time) *Room {
	ms := now.UnixMilli()
	r := &Room{id: id, rules: rules, random: random, now: ms, emptySince: ms, byID: map[string]*task{}}
	r.apps, r.Media = apps.New(id, asRoom{r}, &r.rules), media.New(asRoom{r}, &r.rules)
	return r
}

// Advance moves the clock and ends whatever has run out. A Room is found
// empty only now, however long ago its leases ran out, so that one on a laptop
// outlives a night's sleep.
func (r *Room) Advance(now time.Time) {
	r.now = now.UnixMilli()
	if r.expired || r.now < r.deadline() {
		return
	}
	for _, c := range slices.Clone(r.cards) {
		if r.now >= c.ExpiresAt {
			r.endCard(c, room.CardExpired, "")
		}
	}
	for _, s := range slices.Clone(r.seats) {
		if s.call != nil && r.now >= s.call.deadline {
			s.abandonCall()
		}
		if s.leased() && r.now >= s.deadline {
			s.lapse()
		}
	}
	r.apps.Expire()
	r.expired = r.now >= r.ExpiresAt()
}

// Deadline returns when Advance next has something to do.
func (r *Room) Deadline() time.Time { return time.UnixMilli(r.deadline()) }

func (r *Room) deadline() int64 {
	next := r.apps.Deadline(r.ExpiresAt())
	for _, c := range r.cards {
		next = min(next, c.ExpiresAt)
	}
	for _, s := range r.seats {
		if s.leased() {
			next = min(next, s.deadline)
		}
		if s.call != nil {
			next = min(next, s.call.deadline)
		}
	}
	return next
}

// ExpiresAt returns when the Room ends if nobody comes.
func (r *Room) ExpiresAt() int64 {
	switch {
	case r.emptySince == 0, r.held:
		return never
	case r.Owned():
		return r.emptySince + ownedEmptyLife.Milliseconds()
	}
	return r.emptySince + emptyLife.Milliseconds()
}

// Hold keeps the Room from ending until it is next restored.
func (r *Room) Hold() { r.held = true }

// Expired reports whether the Room has ended. Its owner must then drop it.
func (r *Room) Expired() bool { return r.expired }

// Version rises with every change that a Human could see.
func (r *Room) Version() int64 { return r.version }

// Bytes estimates the memory that the Room's content takes.
func (r *Room) Bytes() int {
	n := r.log.Bytes() + r.files.Bytes() + r.changes.Bytes() + r.Media.Segments.Bytes()
	for _, p := range r.apps.All {
		n += p.BundleBytes + len(p.State)
	}
	for _, t := range r.tasks {
		if t.view != nil {
			n += room.MaxViewBytes // which spares measuring it
		}
	}
	for _, s := range r.seats {
		n += len(s.snapshot) + s.infoBytes
		for _, p := range s.progress {
			n += len(p.Text) + workBytes(p.Work)
		}
	}
	return n
}

// rosterChanged tells everyone that a participant came, went or changed.
func (r *Room) rosterChanged() {
	r.Media.Review()
	r.version++
	for _, s := range r.seats {
		s.wake()
	}
	if r.seats.occupants() > 0 {
		r.emptySince = 0
	} else if r.emptySince == 0 {
		r.emptySince = r.now
	}
}

func (r *Room) newID() string { return uuid.Must(uuid.NewRandomFromReader(r.random)).String() }

// memory remembers the values of the newest keys.
type memory[V any] struct {
	values    map[string]V
	order     []string
	forgotten int64 // keys before those of order
}

const remembered = 1024

// put ignores an empty key, so that looking one up finds nothing.
func (m *memory[V]) put(key string, value V) {
	if key == "" {
		return
	}
	if m.values == nil {
		m.values = map[string]V{}
	}
	if _, known := m.values[key]; !known {
		m.order = append(m.order, key)
	}
	m.values[key] = value
	if len(m.order) > remembered {
		delete(m.values, m.order[0])
		m.order, m.forgotten = m.order[1:], m.forgotten+1
	}
}

func (m *memory[V]) get(key string) (V, bool) {
	value, ok := m.values[key]
	return value, ok
}
