package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
)

// A daemon that dies maxDeaths times, each within steadyAfter of its start, is
// given up on.
const (
	maxDeaths   = 5
	steadyAfter = time.Minute
)

// Holder hears how a held resident fares. Its functions are called one at a time.
type Holder struct {
	Progress   func(line string)
	Seated     func(Joined) // again after each restart
	Restarting func()
}

// Hold seats a resident that lasts as long as ctx, and no longer than this
// process even if that is killed. If the daemon dies, Hold starts another and
// seats the resident again.
//
// When ctx ends the resident leaves, a daemon that Hold started exits unless
// others use it, and Hold returns nil. Otherwise the error says why the
// resident is not in its Room.
func Hold(ctx context.Context, dir statedir.Dir, request JoinRequest, h Holder) error {
	request.HolderPid = os.Getpid()
	var pid int
	defer func() { release(context.WithoutCancel(ctx), dir, pid) }()

	for deaths := 1; ; deaths++ {
		var end holdEnd
		started := time.Now()
		// Not cancelled: a daemon that is starting must be heard from to be released.
		err := withDaemon(context.WithoutCancel(ctx), dir, WhileUsed, func() (err error) {
			info, _ := Identify(context.WithoutCancel(ctx), dir) // the handshake reports a failure
			pid = info.Pid
			end, err = callJoin(ctx, dir, opHold, request, h.hear)
			return err
		})
		if time.Since(started) > steadyAfter {
			deaths = 1
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && !end.Signalled:
			return errors.New(end.Reason)
		case err != nil && !errors.Is(err, ipc.ErrHungUp):
			return err
		case deaths == maxDeaths:
			return fmt.Errorf("the daemon died %d times in a row; see why in %s", deaths, dir.Stderr())
		}
		h.Restarting()
	}
}

func (h Holder) hear(note joinNote) {
	if note.Joined != nil {
		h.Seated(*note.Joined)
	} else {
		h.Progress(note.Progress)
	}
}

// release lets an unused WhileUsed daemon go, and waits if it does.
func release(ctx context.Context, dir statedir.Dir, pid int) {
	_, _ = Call(ctx, dir, opRelease, None{}) // it may have gone already
	if _, err := Identify(ctx, dir); err != nil {
		awaitExit(pid)
	}
}
