package ipc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// maxCalls bounds the calls in progress. Further callers wait their turn.
	maxCalls = 256
	// ioTimeout bounds the wait for a request, and each write.
	ioTimeout = 10 * time.Second
)

// Mux routes calls to their handlers.
type Mux map[string]func(ctx context.Context, request []byte) (any, error)

// Otherwise is the name of a handler for every operation that has none.
const Otherwise = "*"

// Handle makes handler serve the operation.
func (op Op[A, R]) Handle(mux Mux, handler func(context.Context, A) (R, error)) {
	mux[string(op)] = func(ctx context.Context, request []byte) (any, error) {
		var args A
		if err := json.Unmarshal(request, &args); err != nil {
			return nil, fmt.Errorf("unreadable arguments for %s: %w", string(op), err)
		}
		return handler(ctx, args)
	}
}

// Serve answers calls until l is closed, and returns when the last has ended.
func (mux Mux) Serve(l net.Listener) {
	var calls sync.WaitGroup
	defer calls.Wait()
	slots := make(chan struct{}, maxCalls)
	for {
		slots <- struct{}{}
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, which ending calls will free
			<-slots
			time.Sleep(50 * time.Millisecond)
			continue
		}
		calls.Go(func() {
			defer func() { <-slots }()
			mux.serve(&caller{conn: conn})
		})
	}
}

func (mux Mux) serve(c *caller) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer c.conn.Close()

	request, err := c.request()
	if err != nil {
		if errors.Is(err, bufio.ErrTooLong) {
			c.answer(nil, errTooLarge)
		}
		return
	}
	var head struct{ Op string }
	if json.Unmarshal(request, &head) != nil {
		c.answer(nil, errors.New("the request is not a JSON object"))
		return
	}
	handler, ok := mux[head.Op]
	if !ok {
		handler, ok = mux[Otherwise]
	}
	if !ok {
		c.answer(nil, fmt.Errorf("the running daemon has no operation %.40q; run free4chat-agent stop, then try again", head.Op))
		return
	}

	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callerKey{}, c))
	watcher.Go(func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, c.conn) // until either side closes
	})
	c.answer(handler(ctx, request))
}

// Note sends v to the caller of the handler that was given ctx, ahead of the
// result. With any other context it does nothing.
func Note(ctx context.Context, v any) {
	c, ok := ctx.Value(callerKey{}).(*caller)
	if note, err := json.Marshal(v); ok && err == nil {
		c.send(reply{Note: note})
	}
}

type callerKey struct{}

type caller struct{ conn net.Conn }

func (c *caller) request() ([]byte, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(ioTimeout))
	lines := bufio.NewScanner(c.conn)
	lines.Buffer(nil, maxRequestBytes)
	if !lines.Scan() {
		return nil, errors.Join(io.EOF, lines.Err())
	}
	return lines.Bytes(), c.conn.SetReadDeadline(time.Time{})
}

func (c *caller) answer(result any, err error) {
	var r reply
	if err == nil {
		r.Result, err = json.Marshal(result)
	}
	if r.OK = new(err == nil); err != nil {
		r.Error = err.Error()
	}
	c.send(r)
}

// send is safe for concurrent use: a connection keeps each Write whole.
func (c *caller) send(r reply) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_ = json.NewEncoder(c.conn).Encode(r) // a caller that has left needs no answer
}
