package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
)

// Join seats a resident, starting a daemon if need be. After an error, and that
// includes the end of ctx, neither the resident nor such a daemon is left.
func Join(ctx context.Context, dir statedir.Dir, request JoinRequest, progress func(line string)) (Joined, error) {
	joined, pid, err := callJoin(ctx, dir, OnTrial, opJoin, request, Holder{Progress: progress})
	if err != nil && !errors.Is(err, ErrNoAnswer) {
		release(ctx, dir, pid)
	}
	return joined, err
}

// callJoin runs op on a daemon of this build, and returns that daemon's pid too.
func callJoin[R any](ctx context.Context, dir statedir.Dir, lifetime Lifetime, op ipc.Op[JoinRequest, R], request JoinRequest, h Holder) (result R, pid int, err error) {
	// A daemon that is starting must be waited for, or it could not be released.
	patient := context.WithoutCancel(ctx)
	err = withDaemon(patient, dir, lifetime, func() error {
		info, err := handshake(patient, dir)
		if err != nil {
			return err
		}
		pid = info.Pid
		result, err = call(ctx, dir, op, request, h.hear)
		return err
	})
	return result, pid, err
}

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
	// Stopped gets the ids of the Tasks with changes that no check has passed.
	Stopped func(unverified []string)
}

// Hold seats a resident that lasts as long as ctx, and no longer than this
// process even if that is killed. If the daemon dies, Hold starts another and
// seats the resident again.
//
// When ctx ends the resident ends, a daemon that Hold started exits unless
// others use it, and Hold returns nil, or ErrNoAnswer. Otherwise the error says
// why the resident is not in its Room.
func Hold(ctx context.Context, dir statedir.Dir, request JoinRequest, h Holder) error {
	request.HolderPid = os.Getpid()
	var daemonPid int
	defer func() { release(ctx, dir, daemonPid) }()

	for deaths := 1; ; deaths++ {
		started := time.Now()
		end, pid, err := callJoin(ctx, dir, WhileUsed, opHold, request, h)
		if daemonPid = pid; err == nil {
			h.Stopped(end.Unverified)
		}
		if time.Since(started) > steadyAfter {
			deaths = 1
		}
		switch {
		case errors.Is(err, ErrNoAnswer):
			daemonPid = 0 // there is no use in asking it to go
			return err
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

func (h Holder) hear(raw json.RawMessage) {
	var note joinNote
	switch err := json.Unmarshal(raw, &note); {
	case err != nil:
	case note.Joined != nil:
		h.Seated(*note.Joined)
	default:
		h.Progress(note.Progress)
	}
}

// release lets the daemon with that pid go if it is unused and not Lasting, and
// waits if it does. It works even after ctx has ended.
func release(ctx context.Context, dir statedir.Dir, pid int) {
	if pid == 0 {
		return // no daemon of this build was reached
	}
	ctx = context.WithoutCancel(ctx)
	if _, err := Call(ctx, dir, opRelease, None{}); errors.Is(err, ErrNoAnswer) { // any other means that it has gone already
		return
	}
	if info, _ := Identify(ctx, dir); info.Pid != pid {
		awaitExit(pid)
	}
}
