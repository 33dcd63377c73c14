package media

import (
	"context"
	"sync"
	"time"

	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"

	"free4chat-agent/internal/backoff"
	"free4chat-agent/room"
	"free4chat-agent/runtime/media/peer"
)

// A connection that lasts this long has worked, and resets the back-off.
const steadyAfter = 20 * time.Second

const unreachable = "I cannot connect to this Room's audio, and am still trying. My operator can see why with `free4chat-agent status`."

// line keeps one connection to the SFU up, for all grants together.
type line struct {
	session *Session
	seat    Seat

	mu      sync.Mutex    // guards the fields below
	call    *call         // nil while there is none
	changed chan struct{} // closed and replaced when call changes
}

// call is one connection of a line.
type call struct {
	*peer.Conn
	alive  context.Context
	hangUp context.CancelCauseFunc // has the line dial again

	mu   sync.Mutex                  // guards ears
	ears map[string]chan *rtp.Packet // by mid
}

func newLine(s *Session, seat Seat) *line {
	return &line{session: s, seat: seat, changed: make(chan struct{})}
}

func (l *line) run(ctx context.Context) {
	for failures := 0; ; failures++ {
		lasted, err := l.connect(ctx)
		l.session.report(ctx, connecting, err)
		if lasted >= steadyAfter {
			failures = 0
		}
		if failures == 2 && ctx.Err() == nil {
			l.session.config.Notify(unreachable)
		}
		// A hosted Room allows an address 20 new sessions a minute.
		if !sleep(ctx, backoff.Policy{First: time.Second, Longest: 20 * time.Second}.Pause(failures)) {
			return
		}
	}
}

// connect serves one connection to its end.
func (l *line) connect(ctx context.Context) (lasted time.Duration, err error) {
	conn, err := peer.Dial(ctx, l.seat, room.PurposeTransport)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	began := time.Now()
	c := &call{Conn: conn, ears: map[string]chan *rtp.Packet{}}
	c.alive, c.hangUp = context.WithCancelCause(ctx)
	conn.PC.OnTrack(c.receive)
	l.session.report(ctx, connecting, nil)
	l.set(c)
	defer l.set(nil)
	select {
	case <-conn.Lost():
	case <-c.alive.Done():
	}
	c.hangUp(peer.ErrLost) // an earlier cause stands
	return time.Since(began), context.Cause(c.alive)
}

func (l *line) set(c *call) {
	l.session.mu.Lock()
	l.session.connected = c != nil
	l.session.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.call = c
	close(l.changed)
	l.changed = make(chan struct{})
}

// use runs f on each connection in turn, until ctx is done. The context of f
// also ends with the connection. If f returns before that, the line dials again.
func (l *line) use(ctx context.Context, f func(context.Context, *call) error) {
	for ctx.Err() == nil {
		l.mu.Lock()
		c, changed := l.call, l.changed
		l.mu.Unlock()
		if c != nil {
			both, cancel := either(ctx, c.alive)
			if err := f(both, c); both.Err() == nil {
				c.hangUp(err)
			}
			cancel()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// receive runs from a track's first packet until the connection is closed.
func (c *call) receive(track *webrtc.TrackRemote, receiver *webrtc.RTPReceiver) {
	mid := receiver.RTPTransceiver().Mid()
	for {
		buffer, packet := make([]byte, maxPacketBytes), new(rtp.Packet)
		n, _, err := track.Read(buffer)
		if err != nil {
			return
		}
		if packet.Unmarshal(buffer[:n]) != nil {
			continue
		}
		c.mu.Lock()
		ear := c.ears[mid]
		c.mu.Unlock()
		select {
		case ear <- packet:
		default: // nobody listens, or they are behind and will conceal the loss
		}
	}
}

// route sends the packets of a mid to ear, or with nil nowhere.
func (c *call) route(mid string, ear chan *rtp.Packet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ears[mid] = ear; ear == nil {
		delete(c.ears, mid)
	}
}

// either returns a context that ends with the first of two.
func either(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() { stop(); cancel() }
}

// sleep reports whether ctx outlived the wait.
func sleep(ctx context.Context, d time.Duration) bool {
	return backoff.Sleep(ctx, d) == nil
}
