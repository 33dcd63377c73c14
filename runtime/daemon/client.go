package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/version"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

// callPatience bounds every call but a join, which may install a bridge.
const callPatience = 2 * time.Minute

var errTooSlow = errors.New("the daemon has not finished that in two minutes; see why with: free4chat-agent logs")

// Call runs an operation on the daemon. It starts none: without one the error
// is statedir.ErrNoDaemon.
func Call[A, R any](ctx context.Context, dir statedir.Dir, op ipc.Op[A, R], args A) (result R, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, errTooSlow)
	defer cancel()
	return call(ctx, dir, op, args, nil)
}

// Ask is Call, and starts a daemon if none is running.
func Ask[A, R any](ctx context.Context, dir statedir.Dir, op ipc.Op[A, R], args A) (result R, err error) {
	if dir.IsForHarness() {
		return call(ctx, dir, op, args, nil) // which may wait for a card
	}
	err = withDaemon(ctx, dir, Lasting, func() error {
		result, err = Call(ctx, dir, op, args)
		return err
	})
	return result, err
}

// withDaemon makes sure of a daemon and calls use. It does so again if that
// daemon turns out to have been on its way out.
func withDaemon(ctx context.Context, dir statedir.Dir, lifetime Lifetime, use func() error) (err error) {
	for range 3 {
		if err = ensure(ctx, dir, lifetime); err != nil {
			return err
		}
		if err = use(); !errors.Is(err, statedir.ErrNoDaemon) && !errors.Is(err, ipc.Refusal(errStopping.Error())) {
			break
		}
	}
	return err
}

func identity(seed statedir.Seed) Info {
	info := Info{DaemonVersion: version.Number, BuildIdentity: version.Build()}
	if seed != "" {
		info.RuntimeRootIdentity = seed.RootIdentity()
	}
	return info
}

// Own returns the identity that a daemon of this binary would have on dir.
func Own(dir statedir.Dir) Info {
	seed, _ := dir.ReadSeed() // without one, the root's identity is unknown
	return identity(seed)
}

// Identify asks the running daemon who it is.
func Identify(ctx context.Context, dir statedir.Dir) (Info, error) {
	return Call(ctx, dir, opInfo, None{})
}

// Differs says how the daemon that i describes differs from own, or "" if it
// is not known to.
func (i Info) Differs(own Info) string {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case i.DaemonVersion != own.DaemonVersion:
		return fmt.Sprintf("is version %.20s, and this program is %s", i.DaemonVersion, own.DaemonVersion)
	case differ(i.BuildIdentity, own.BuildIdentity):
		return "is from another build of this program"
	case differ(i.RuntimeRootIdentity, own.RuntimeRootIdentity):
		return "was started on another state directory"
	}
	return ""
}

// Handshake makes sure that a daemon of this very build is running. It never
// replaces another, whose Agents may be at work.
func Handshake(ctx context.Context, dir statedir.Dir) (info Info, err error) {
	err = withDaemon(ctx, dir, Lasting, func() error {
		info, err = handshake(ctx, dir)
		return err
	})
	return info, err
}

func handshake(ctx context.Context, dir statedir.Dir) (Info, error) {
	info, err := Identify(ctx, dir)
	how := info.Differs(Own(dir))
	if errors.As(err, new(ipc.Refusal)) {
		how = "is too old to say its version"
	} else if err != nil || how == "" {
		return info, err
	}
	return info, fmt.Errorf("the running daemon %s; run free4chat-agent stop, which makes its Agents leave, and try again", how)
}

// Stop makes every resident leave and waits for the daemon to exit. With no
// daemon it starts none, but clears up after one that crashed.
func Stop(ctx context.Context, dir statedir.Dir) (Left, error) {
	info, err := Identify(ctx, dir)
	if errors.Is(err, ErrNoAnswer) { // any other failure is no obstacle: stop works on every version
		return Left{}, err
	}
	left, err := Call(ctx, dir, opStop, None{})
	if errors.Is(err, statedir.ErrNoDaemon) {
		return Left{State: resident.Stopped}, clearUp(ctx, dir)
	}
	if err == nil {
		awaitExit(info.Pid)
	}
	return left, err
}

// awaitExit gives a daemon that has said its last word the moment that it
// needs to close its files.
func awaitExit(pid int) {
	for deadline := time.Now().Add(leavePatience); pid != 0 && proc.Alive(pid) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// clearUp does for a dead daemon what it would have done when stopped, short
// of leaving Rooms: the handles died with it.
func clearUp(ctx context.Context, dir statedir.Dir) error {
	if _, err := os.Stat(storePath(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := dir.Lock(ctx, 2*leavePatience) // it may be in the middle of stopping
	if err != nil {
		return err
	}
	defer unlock()
	_, sweepErr := proc.Ledger(dir.Processes()).Sweep(sweepGrace)
	dir.RemoveBinaries()
	dir.PruneWorkspaces(func(string) bool { return false })
	db, err := store.Open(storePath(dir))
	if err != nil {
		return err
	}
	defer db.Close()
	saved, err := db.Residents()
	for _, s := range saved {
		if r, _ := readRecord(s); !r.Kept {
			err = errors.Join(err, db.Forget(s.ID))
		}
	}
	return errors.Join(err, sweepErr)
}

// Audit returns the last entries of the audit record, or with 0 all of them,
// oldest first. It starts no daemon.
func Audit(ctx context.Context, dir statedir.Dir, last int) ([]store.Decision, error) {
	entries, err := store.Gather(last, func(q store.PageQuery) (store.Page, error) { return Call(ctx, dir, opAudit, q) })
	if errors.Is(err, statedir.ErrNoDaemon) {
		return store.ReadAudit(storePath(dir), last)
	}
	return entries, err
}
