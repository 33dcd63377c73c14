package state

import (
	"cmp"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/fair"
)

// losses is what a Room no longer keeps, so that it can say so.
type losses struct {
	// Evicted is the newest event that made way for being the oldest: in a
	// hosted Room, or in a file of format 1.
	Evicted int64 `json:"evicted,omitempty"`
	// Of the others: how many, the newest, and the newest in the Room conversation.
	Events int64 `json:"lostEvents,omitempty"`
	Newest int64 `json:"lostNewest,omitempty"`
	Chat   int64 `json:"lostChat,omitempty"`

	Tasks int `json:"lostTasks,omitempty"`
}

// lost returns the newest sequence that may be missing from a scope, or for ""
// from any.
func (r *Room) lost(scope string) int64 {
	if t := r.byID[room.TaskID(scope)]; t != nil {
		return r.log.lostOf(t)
	}
	if scope == room.RoomScope {
		return max(r.log.Evicted, r.log.Chat)
	}
	return max(r.log.Evicted, r.log.Newest)
}

func (l *losses) lostOf(t *task) int64 {
	if t.first <= l.Evicted {
		return max(l.Evicted, t.lost)
	}
	return t.lost
}

// retention is what a Room lets go of when it is full.
type retention interface {
	trimEvents()
	trimFiles()
	fitsCard(*card) bool
	// spareTask returns the Task that must make way for a new one, if any must.
	spareTask(asker *seat) (*task, error)
}

func (r *Room) retention() retention {
	if r.rules.OneRecord {
		return oneRecord{r}
	}
	return fairShares{r}
}

func (r *Room) evict(e *entry) {
	for _, s := range r.seats {
		if s.Kind == room.Agent && s.receives(e) {
			s.lost = max(s.lost, e.Sequence)
		}
	}
	if r.log.Remove(e); e.Sequence <= r.log.saved {
		r.log.unsaved = append(r.log.unsaved, e.Sequence)
	}
}

// fairShares is ours. Each limit of the rules is a share, as in package fair.
type fairShares struct{ *Room }

func (r fairShares) trimEvents() {
	l, share := &r.log, fair.Load{Count: r.rules.Events, Bytes: r.rules.EventBytes}
	for e, full := l.Excess(share); full; e, full = l.Excess(share) {
		r.evict(e)
		l.Events, l.Newest = l.Events+1, max(l.Newest, e.Sequence)
		if t := r.byID[room.TaskID(e.ScopeID)]; t != nil {
			t.lost = max(t.lost, e.Sequence)
		} else if e.ScopeID == "" {
			l.Chat = max(l.Chat, e.Sequence)
		}
	}
}

func (r fairShares) trimFiles() {
	share := fair.Load{Count: r.rules.Files, Bytes: r.rules.FileBytes}
	for f, full := r.files.Excess(share); full; f, full = r.files.Excess(share) {
		r.files.Remove(f)
	}
}

func (fairShares) fitsCard(*card) bool { return true }

// spareTask takes the longest-finished Task of the asker, if their share is
// full, or in a full Room of whoever has asked for the most.
func (r fairShares) spareTask(asker *seat) (spare *task, err error) {
	asked := map[*seat]int{}
	for _, t := range r.tasks {
		asked[t.from]++
	}
	own := asked[asker] >= r.rules.Tasks
	if !own && len(r.tasks) < fair.Shares*r.rules.Tasks {
		return nil, nil
	}
	for _, t := range r.tasks {
		switch {
		case own && t.from != asker, asked[t.from] < asked[asker], t.state().Open(), len(r.changes.Waiting(t.id)) > 0:
		case spare == nil, cmp.Or(asked[t.from]-asked[spare.from], cmp.Compare(spare.last, t.last)) > 0:
			spare = t
		}
	}
	if spare == nil {
		return nil, room.Refuse("too_many_tasks", "Too many Tasks are unfinished: the limit is %d of your own, and %d in the Room. Wait for some, or cancel them.",
			r.rules.Tasks, fair.Shares*r.rules.Tasks)
	}
	return spare, nil
}

// oneRecord is a hosted Room's. It keeps an attachment's event exactly as long
// as its file.
type oneRecord struct{ *Room }

func (r oneRecord) trimEvents() {
	messages := slices.DeleteFunc(slices.Clone(r.log.All()), func(e *entry) bool { return e.Type == room.TypeAttachment })
	for ; len(messages) > r.rules.Events || len(messages) > 1 && r.log.Bytes()+r.reserved() > r.rules.EventBytes; messages = messages[1:] {
		r.drop(messages[0])
	}
}

func (r oneRecord) trimFiles() {
	if files := r.files.All(); len(files) > r.rules.Files {
		r.drop(r.log.at(files[0].Sequence))
		r.files.Remove(files[0])
	}
}

func (r oneRecord) drop(e *entry) {
	r.evict(e)
	r.log.Evicted = max(r.log.Evicted, e.Sequence)
	if t := r.byID[room.TaskID(e.ScopeID)]; t != nil && t.first == e.Sequence {
		t.dead = true
		t.hideStatus()
	}
}

// reserved returns the part of the record that messages cannot use.
func (r oneRecord) reserved() int {
	const seatBytes = 300 // roughly
	n := seatBytes * len(r.seats)
	for _, c := range r.cards {
		n += c.size
	}
	return n
}

func (r oneRecord) fitsCard(c *card) bool { return r.reserved()+2*c.size <= r.rules.EventBytes }

func (r oneRecord) spareTask(*seat) (*task, error) {
	if len(r.tasks) < r.rules.Tasks {
		return nil, nil
	}
	return r.tasks[0], nil
}
