package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
)

// A call may rightly take minutes, but a daemon says who it is at once. So while
// a call waits, the daemon is asked that every pulseEvery, and has pulsePatience
// to answer.
const (
	pulseEvery    = 500 * time.Millisecond
	pulsePatience = 3500 * time.Millisecond
)

// ErrNoAnswer means that the daemon's process is there but does nothing.
var ErrNoAnswer = errors.New("the daemon does not answer")

func noAnswer(pid int) error {
	if pid == 0 {
		return fmt.Errorf("%w; end its process, whose pid is on the last daemon_started line of: free4chat-agent logs", ErrNoAnswer)
	}
	return fmt.Errorf("%w; if it was suspended, run: kill -CONT %d; or else end it: kill -KILL %[2]d", ErrNoAnswer, pid)
}

// call runs an operation, and gives it up with ErrNoAnswer if the daemon has no pulse.
func call[A, R any](ctx context.Context, dir statedir.Dir, op ipc.Op[A, R], args A, onNote func(json.RawMessage)) (result R, err error) {
	conn, err := dir.Dial(ctx)
	if err != nil {
		return result, err
	}
	waiting, answered := context.WithCancel(context.WithoutCancel(ctx))
	silence := make(chan error, 1)
	go func() {
		defer close(silence)
		if string(op) == string(opHold) { // nobody waits for its answer until then
			select {
			case <-ctx.Done():
			case <-waiting.Done():
			}
		}
		if pulseStops(waiting, dir) {
			silence <- noAnswer(statedir.PeerPid(conn))
			_ = conn.Close()
		}
	}()
	result, err = op.Call(ctx, conn, args, onNote)
	answered()
	if silent := <-silence; silent != nil && err != nil {
		err = silent
	}
	return result, err
}

// pulseStops returns true once the daemon fails to answer, or false when ctx ends.
func pulseStops(ctx context.Context, dir statedir.Dir) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pulseEvery):
		}
		conn, err := dir.Dial(ctx)
		if err != nil {
			continue // a daemon that is stopping no longer listens
		}
		hangUp := context.AfterFunc(ctx, func() { _ = conn.Close() })
		patient, cancel := context.WithTimeout(ctx, pulsePatience)
		_, err = opInfo.Call(patient, conn, None{}, nil)
		cancel()
		hangUp()
		if errors.Is(err, context.DeadlineExceeded) {
			return true
		}
	}
}
