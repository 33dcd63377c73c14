package simulation

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// network is the link between the Runtime and the Room server, and that
// server's net.Listener. As with TCP, a connection's bytes arrive in order,
// however late, or else stop arriving.
type network struct {
	latency time.Duration
	accepts chan net.Conn
	closed  chan struct{}

	mu      sync.Mutex // guards the fields below
	wires   []*wire
	down    time.Time // until then, no connection can be made
	stalled time.Time // until then, no byte moves
}

func newNetwork(latency time.Duration) *network {
	return &network{latency: latency, accepts: make(chan net.Conn), closed: make(chan struct{})}
}

// wire is one connection: a pipe to each end, and the network in between.
type wire struct {
	near, far net.Conn
	silent    atomic.Bool // it swallows everything, the other end's close included
}

func (w *wire) reset() {
	w.near.Close()
	w.far.Close()
}

func (n *network) dial(ctx context.Context) (net.Conn, error) {
	if sleep(ctx, n.latency) != nil {
		return nil, ctx.Err()
	}
	client, near := net.Pipe()
	far, server := net.Pipe()
	w := &wire{near: near, far: far}
	n.mu.Lock()
	down := time.Now().Before(n.down)
	n.wires = append(n.wires, w)
	n.mu.Unlock()
	if !down {
		select {
		case n.accepts <- server:
			go n.carry(w, near, far)
			go n.carry(w, far, near)
			return client, nil
		case <-n.closed:
		}
	}
	return nil, errors.New("network is unreachable")
}

type packet struct {
	due  time.Time
	data []byte // nil for the sender's close
}

func (n *network) carry(w *wire, from, to net.Conn) {
	flight := make(chan packet, 64) // the sender's window
	go func() {
		defer close(flight)
		for buffer := make([]byte, 4096); ; {
			size, err := from.Read(buffer)
			if err != nil {
				flight <- packet{due: time.Now().Add(n.latency)}
				return
			}
			flight <- packet{time.Now().Add(n.latency), bytes.Clone(buffer[:size])}
		}
	}()
	for p := range flight {
		time.Sleep(time.Until(p.due))
		n.mu.Lock()
		stalled := n.stalled
		n.mu.Unlock()
		time.Sleep(time.Until(stalled))
		switch {
		case w.silent.Load():
		case p.data == nil:
			to.Close()
		default:
			_, _ = to.Write(p.data) // lost, if that end has closed
		}
	}
}

// cut resets every connection, with what is in flight, and refuses new ones
// for a while.
func (n *network) cut(d time.Duration) { n.outage(d, (*wire).reset) }

// hush is cut, but neither end is told.
func (n *network) hush(d time.Duration) { n.outage(d, func(w *wire) { w.silent.Store(true) }) }

func (n *network) outage(d time.Duration, end func(*wire)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if until := time.Now().Add(d); until.After(n.down) {
		n.down = until
	}
	for _, w := range n.wires {
		end(w)
	}
}

// stall holds all bytes up. They arrive even if their sender has given up.
func (n *network) stall(d time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stalled = time.Now().Add(d)
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.accepts:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *network) Close() error {
	close(n.closed)
	n.cut(0)
	return nil
}

func (n *network) Addr() net.Addr { return &net.TCPAddr{} }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
