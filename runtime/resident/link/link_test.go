package link

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

// network is a Room server with no events, on virtual time. It is also the
// Listener, and notes when things happen.
type network struct {
	Server
	Calls

	mu         sync.Mutex
	down, mute bool // dials fail; pings get no answer
	dials      []time.Time
	drops      []time.Time
	heartbeats int
}

func (n *network) set(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *network) Close()                 {}
func (n *network) Lease() time.Duration   { return room.Lease }
func (n *network) Connected(*Seat)        {}
func (n *network) Frame(room.ServerFrame) {}
func (n *network) Disconnected(error)     { n.set(func() { n.drops = append(n.drops, time.Now()) }) }

func (n *network) Enter(context.Context, room.JoinArgs) (*Seat, error) {
	return &Seat{Calls: n, Open: func(context.Context, int64) (Stream, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.dials = append(n.dials, time.Now()); n.down {
			return nil, &client.Error{Status: 503}
		}
		return &socket{network: n}, nil
	}}, nil
}

type socket struct {
	Stream
	network *network
	greeted bool
}

func (s *socket) Close() {}

func (s *socket) Next(ctx context.Context) (room.ServerFrame, error) {
	if !s.greeted {
		s.greeted = true
		return &room.Batch{}, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s *socket) Heartbeat(context.Context) error {
	s.network.set(func() { s.network.heartbeats++ })
	return nil
}

func (s *socket) Ping(ctx context.Context) error {
	var mute bool
	if s.network.set(func() { mute = s.network.mute }); mute {
		<-ctx.Done()
	}
	return ctx.Err()
}

func run(t *testing.T, n *network, story func()) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		l, err := Enter(ctx, n, room.JoinArgs{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		ended := make(chan error)
		go func() { ended <- l.Run(ctx, n) }()
		story()
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("Run: %v", err)
		}
	})
}

func TestDeadLinkIsNoticedSoonAndBackOffResets(t *testing.T) {
	n := new(network)
	run(t, n, func() {
		for range 2 {
			time.Sleep(time.Hour + time.Millisecond)
			died := time.Now()
			n.set(func() { n.down, n.mute, n.dials, n.drops = true, true, nil, nil })
			time.Sleep(2 * time.Minute)
			n.set(func() {
				if took := n.drops[0].Sub(died); took > 15*time.Second {
					t.Errorf("noticed after %s", took)
				}
				for i, limit := range []float64{1, 2, 4, 8, 10, 10, 10} {
					if wait := n.dials[i].Sub(n.drops[i]); wait.Seconds() > limit || wait.Seconds() < limit/2 {
						t.Errorf("wait %d was %s", i, wait)
					}
				}
				n.down, n.mute = false, false
			})
		}
	})
}

func TestServerThatNeverAnswersPingsStillKeepsTheLease(t *testing.T) {
	n := &network{mute: true}
	run(t, n, func() { time.Sleep(10 * time.Minute) })
	if len(n.dials) > 7 || n.heartbeats < 17 {
		t.Errorf("in ten minutes: %d dials and %d heartbeats", len(n.dials), n.heartbeats)
	}
}
