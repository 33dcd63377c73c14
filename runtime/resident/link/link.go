// Package link keeps one participant in its Room. It holds the seat, renews
// the lease, notices a dead connection, reconnects from the cursor, and takes a
// seat again when the lease has lapsed.
//
// Frames are delivered in order and at least once.
package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"free4chat-agent/internal/backoff"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

const leaveTimeout = 3 * time.Second

// Listener hears what happens on a Link. Its methods are called one at a time,
// and the stream is not read meanwhile.
type Listener interface {
	// Connected comes before the frames of each connection. The seat may be a
	// new one, even that of a new participant.
	Connected(seat *Seat)
	Frame(frame room.ServerFrame)
	Disconnected(cause error)
}

// Past is what is known of an earlier seat in the same Room.
type Past struct {
	Cursor    int64
	Resumable bool // the server granted room.ExtResume
}

// Link is a participant's hold on a Room. It is safe for concurrent use.
type Link struct {
	server Server

	// Used by Enter, then by Run.
	first  Stream
	past   Past
	ponged bool // the server is known to answer pings

	mu      sync.Mutex // guards the fields below
	args    room.JoinArgs
	seat    *Seat
	conn    *Conn         // nil while disconnected
	changed chan struct{} // closed and replaced when conn is set
}

// Enter takes a seat and opens its stream; call Run next. With a past it never
// creates the Room, and fails with room.CodeRoomExpired if that is gone.
func Enter(ctx context.Context, server Server, args room.JoinArgs, past *Past) (*Link, error) {
	l := &Link{server: server, args: args, changed: make(chan struct{})}
	var err error
	if past != nil {
		l.past = *past
		err = l.reseat(ctx)
	} else if l.seat, err = server.Enter(ctx, args); err == nil {
		l.past = Past{Cursor: l.seat.Cursor, Resumable: l.seat.Room().Resumes()}
		l.args.RoomID, l.args.Owned = l.seat.RoomID, false
	}
	if err != nil {
		return nil, err
	}
	if l.first, err = l.seat.Open(ctx, l.past.Cursor); err != nil {
		if !l.seat.Resumed {
			abandon(ctx, l.seat)
		}
		return nil, err
	}
	return l, nil
}

// reseat joins the Room again.
func (l *Link) reseat(ctx context.Context) error {
	l.mu.Lock()
	args := l.args
	l.mu.Unlock()
	args.ResumeOnly = true
	if !l.past.Resumable { // then joining would create a Room that is gone
		if info, err := l.server.Info(ctx, args.RoomID, args.InviteKey); err != nil {
			return err
		} else if !info.Exists {
			return room.CodeRoomExpired
		}
	}
	seat, err := l.server.Enter(ctx, args)
	if err != nil {
		return err
	}
	if seat.Cursor < l.past.Cursor { // another Room has been made with the same id
		abandon(ctx, seat)
		return room.CodeRoomExpired
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seat = seat
	return nil
}

// abandon gives up a seat that is of no use. If that fails, its lease runs out.
func abandon(ctx context.Context, seat *Seat) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	_ = seat.Leave(ctx)
}

// Run serves the link until ctx is done or the Room is lost for good, and says
// which. It does not leave the Room.
func (l *Link) Run(ctx context.Context, listener Listener) error {
	defer l.server.Close()
	stream, failures := l.first, 0
	var err error
	for {
		if err == nil {
			var worked bool
			if worked, err = l.serve(ctx, stream, listener); worked {
				failures = 0
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if final(err) {
			return err
		}
		listener.Disconnected(err)
		l.server.Close() // its idle connections may be as dead as the stream
		if err := Backoff(ctx, failures, err); err != nil {
			return err
		}
		failures++
		stream, err = l.reopen(ctx)
	}
}

func (l *Link) reopen(ctx context.Context) (Stream, error) {
	stream, err := l.Seat().Open(ctx, l.past.Cursor)
	if !client.SeatLost(err) {
		return stream, err
	}
	if err := l.reseat(ctx); err != nil {
		return nil, err
	}
	// Even a new participant reads on from the old cursor, and so learns what
	// was said meanwhile, though not what was addressed to it.
	return l.Seat().Open(ctx, l.past.Cursor)
}

func final(err error) bool {
	for _, lasting := range []error{room.CodeRoomExpired, room.CodeRemoved, room.CodeKeyRequired, room.CodeInvalidKey, client.ErrBadFrame} {
		if errors.Is(err, lasting) {
			return true
		}
	}
	return false
}

// Seat returns the latest seat, connected or not.
func (l *Link) Seat() *Seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seat
}

// Ready waits until the stream is connected. A hosted Room refuses most sends
// from a participant whose stream is not.
func (l *Link) Ready(ctx context.Context) (*Conn, error) {
	for ctx.Err() == nil {
		l.mu.Lock()
		conn, changed := l.conn, l.changed
		l.mu.Unlock()
		if conn != nil && conn.alive.Err() == nil {
			return conn, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// Search is Seat.Search, tried until the Room has answered or ctx is done.
func (l *Link) Search(ctx context.Context, after int64, match func(room.Event) bool) (event room.Event, found bool) {
	for failures := 0; ; failures++ {
		conn, err := l.Ready(ctx)
		if err != nil {
			return event, false
		}
		err = conn.Do(ctx, func(ctx context.Context) (err error) {
			event, found, err = conn.Search(ctx, after, match)
			return err
		})
		if err == nil || !client.Transient(err) && !conn.Lost() || Backoff(ctx, failures, err) != nil {
			return event, found
		}
	}
}

// Amend changes what the participant says of itself when it joins again.
func (l *Link) Amend(change func(*room.JoinArgs)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.args)
}

// Backoff waits before the next attempt at something that has already failed
// that many times before this cause: up to 1, 2, 4, 8 and then 10 seconds, with
// jitter, or as long as the Room asked.
func Backoff(ctx context.Context, failures int, cause error) error {
	wait := backoff.Policy{First: time.Second, Longest: 10 * time.Second}.Pause(failures)
	if refusal, ok := errors.AsType[*client.Error](cause); ok {
		wait = max(wait, min(refusal.RetryAfter, time.Minute))
	}
	return backoff.Sleep(ctx, wait)
}

// Leave gives up the seat. Call it once Run has returned.
func (l *Link) Leave(ctx context.Context) error {
	defer l.server.Close()
	return l.Seat().Leave(ctx)
}
