package server

import (
	"context"
	"sync"
	"time"

	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/store"
)

// hub owns one Room: it serialises operations, keeps the Room's timer, and
// wakes whoever has something to fetch.
type hub struct {
	server *Server
	id     string

	mu      sync.Mutex // guards the fields below
	room    *state.Room
	ended   error // why the Room is gone
	readers map[*reader]struct{}
	timer   *time.Timer
	due     time.Time     // of the timer; zero once it has fired
	version int64         // the last that readers were woken for
	bytes   int           // as counted in the server's total
	commit  *store.Commit // that has the Room's latest change

	connections map[string]*connection // by session id
}

func (s *Server) newHub(roomID string, r *state.Room) *hub {
	return &hub{server: s, id: roomID, room: r, connections: map[string]*connection{}}
}

// reader is a connection that waits for a Room to change. It fetches for
// itself, so the Room never waits for it and queues nothing on its behalf.
type reader struct {
	signal func()        // must not block
	stream *state.Stream // nil for a reader of every change
	owed   func() bool   // if set, says when there is something for this reader alone
}

// subscribe adds a reader. It must be called within do.
func (h *hub) subscribe(r reader) *reader {
	if h.readers == nil {
		h.readers = map[*reader]struct{}{}
	}
	h.readers[&r] = struct{}{}
	return &r
}

// unsubscribe removes a reader, and runs last unless the Room has ended.
func (h *hub) unsubscribe(r *reader, last func()) {
	_ = h.do(func(*state.Room) error { // an ended Room has no readers
		delete(h.readers, r)
		last()
		return nil
	})
}

// do runs f on the Room as it is now, then delivers what that caused. It
// returns only once all that f could see is on disk, even if f changed nothing:
// so nobody acts on a decision or an event that a crash would take back.
func (h *hub) do(f func(*state.Room) error) error {
	news, commit, err := h.locked(f)
	if commit.Wait() != nil {
		return ErrPaused
	}
	if notify := h.server.config.Notify; notify != nil {
		for _, alert := range news.Alerts {
			notify(alert)
		}
	}
	for _, p := range news.Pushes {
		h.push(p)
	}
	return err
}

func (h *hub) locked(f func(*state.Room) error) (state.News, *store.Commit, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	news, err := h.run(f)
	return news, h.commit, err
}

func (h *hub) run(f func(*state.Room) error) (state.News, error) {
	if h.ended != nil {
		return state.News{}, h.ended
	}
	now := h.server.config.Now()
	h.room.Advance(now)
	switch {
	case h.server.closing.Err() != nil:
		return state.News{}, h.end(h.server.whyClosing())
	case h.room.Expired():
		h.unsave()
		return state.News{}, h.end(errNoRoom)
	}
	err := f(h.room)
	h.save()
	h.cut(h.room.Media.TakeCuts())

	changed := h.version != h.room.Version()
	for r := range h.readers {
		if (r.stream == nil && changed) || (r.stream != nil && r.stream.Pending()) || (r.owed != nil && r.owed()) {
			r.signal()
		}
	}
	if changed {
		h.version = h.room.Version()
		h.account(h.room.Bytes())
	}
	h.schedule(now)
	return h.room.TakeNews(), err
}

func (h *hub) tick() {
	_ = h.do(func(*state.Room) error { // that the Room has ended is no news to anyone here
		h.due = time.Time{}
		return nil
	})
}

// schedule makes sure that the timer fires by the Room's deadline. Leases are
// renewed all the time, so a timer that is early is left to fire for nothing.
func (h *hub) schedule(now time.Time) {
	due := h.room.Deadline()
	if !h.due.IsZero() && !due.Before(h.due) {
		return
	}
	h.due = due
	if h.timer == nil {
		h.timer = time.AfterFunc(due.Sub(now), h.tick)
	} else {
		h.timer.Reset(due.Sub(now))
	}
}

func (h *hub) account(bytes int) {
	h.server.bytes.Add(int64(bytes - h.bytes))
	h.bytes = bytes
}

func (h *hub) end(reason error) error {
	for r := range h.readers {
		r.signal()
	}
	if h.timer != nil {
		h.timer.Stop()
	}
	for _, c := range h.connections {
		c.Close()
	}
	h.account(0)
	h.ended, h.room, h.readers = reason, nil, nil

	h.server.mu.Lock()
	defer h.server.mu.Unlock()
	delete(h.server.hubs, h.id)
	return reason
}

// bell is the signal of a reader that has a goroutine to wait with. Rings merge.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// until calls ready, at once and after each ring, until it says so, fails or
// ctx ends. The end of ctx is no error.
func (b bell) until(ctx context.Context, ready func() (bool, error)) error {
	for {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		select {
		case <-b:
		case <-ctx.Done():
			return nil
		}
	}
}
