package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

// A dead connection is noticed within the sum of these.
const (
	pingInterval = 5 * time.Second
	pingTimeout  = 8 * time.Second
)

var (
	errSilent = errors.New("the connection to the Room has gone silent")
	errSlept  = errors.New("this machine was asleep")
)

// Conn is a seat whose stream is connected.
type Conn struct {
	*Seat
	stream Stream
	alive  context.Context
	drop   context.CancelCauseFunc
}

// Do runs calls of the seat. Their context also ends with the connection, so
// that none waits out its timeout on a dead link. If the Room no longer knows
// the seat, the Link is told.
func (c *Conn) Do(ctx context.Context, calls func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()
	err := calls(ctx)
	if client.SeatLost(err) || errors.Is(err, room.CodeAgentDisconnected) {
		c.drop(err)
	}
	return err
}

// Lost reports whether the connection has ended.
func (c *Conn) Lost() bool { return c.alive.Err() != nil }

// Answer replies to a *room.SessionControl.
func (c *Conn) Answer(ctx context.Context, result room.SessionResult) error {
	return c.stream.Answer(ctx, result)
}

// AnswerCall replies to the *room.RelayedCall with that id.
func (c *Conn) AnswerCall(ctx context.Context, id string, message []byte) error {
	return c.stream.AnswerCall(ctx, id, message)
}

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.alive }

// serve reads one connection to its end, and reports whether it ever worked.
func (l *Link) serve(ctx context.Context, stream Stream, listener Listener) (worked bool, err error) {
	conn := &Conn{Seat: l.Seat(), stream: stream}
	conn.alive, conn.drop = context.WithCancelCause(ctx)
	var keepers sync.WaitGroup
	defer keepers.Wait()
	defer stream.Close()
	defer conn.drop(nil)
	keepers.Go(func() { conn.drop(conn.renew()) })
	keepers.Go(func() { conn.drop(l.probe(conn)) })

	for {
		frame, err := stream.Next(conn.alive)
		if err != nil {
			if !final(err) && conn.Lost() {
				err = context.Cause(conn.alive)
			}
			return worked, err
		}
		// Only its first frame shows that the Room has taken the connection in.
		if !worked {
			worked = true
			listener.Connected(conn.Seat)
			l.announce(conn)
		}
		listener.Frame(frame)
		if batch, ok := frame.(*room.Batch); ok {
			l.past.Cursor = max(l.past.Cursor, batch.Cursor)
		}
	}
}

func (l *Link) announce(conn *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn = conn
	close(l.changed)
	l.changed = make(chan struct{})
}

// renew keeps the lease, which pings do not.
func (c *Conn) renew() error {
	for c.sleep(c.Lease() / 3) {
		if err := c.stream.Heartbeat(c.alive); err != nil {
			return err
		}
	}
	return nil
}

// probe returns when the connection is dead, or may well be.
func (l *Link) probe(c *Conn) error {
	// The hosted service is not known to answer pings. Until it has, silence
	// costs only a reconnect now and then.
	patience := time.Now().Add(room.Lease)
	for {
		began := time.Now().Round(0) // by the wall clock, which runs on during sleep
		ctx, cancel := context.WithTimeout(c.alive, pingTimeout)
		err := c.stream.Ping(ctx)
		timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
		cancel()
		switch {
		case err == nil:
			l.ponged = true
		case !timedOut:
			// The socket has closed, and its reader learns the better reason.
		case l.ponged || len(c.Extensions) > 0 || time.Now().After(patience):
			return errSilent
		}
		if !c.sleep(pingInterval) {
			return nil
		}
		if time.Now().Round(0).Sub(began) > 2*(pingInterval+pingTimeout) {
			return errSlept
		}
	}
}

func (c *Conn) sleep(d time.Duration) (alive bool) {
	select {
	case <-time.After(d):
		return true
	case <-c.alive.Done():
		return false
	}
}
