package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/daemon/statedir"
)

const (
	// startPatience bounds the wait for a daemon that is alive but not yet
	// listening. One that fails is noticed at once.
	startPatience  = time.Minute
	maxStderrBytes = 1 << 20
)

// Lifetime says when a daemon exits of its own accord.
type Lifetime string

// The lifetimes.
const (
	// Lasting is that of a daemon that runs until it is stopped.
	Lasting Lifetime = "lasting"
	// WhileUsed is that of a daemon started by Hold. It exits with its last
	// resident, whoever seated that one.
	WhileUsed Lifetime = "while-used"
	// OnTrial is that of a daemon started by Join. It is WhileUsed until a join
	// succeeds and Lasting from then on, so a failed join leaves no process.
	OnTrial Lifetime = "on-trial"
)

// ensure starts a daemon unless one is running, and waits until it listens.
// If another command's daemon wins, it also waits for its own to give up: left
// alone, that one could take over after a stop that follows at once.
func ensure(ctx context.Context, dir statedir.Dir, lifetime Lifetime) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience,
		fmt.Errorf("the daemon did not start in time; see %s, or run it by hand: free4chat-agent daemon", dir.Stderr()))
	defer cancel()
	var ours int
	var exited <-chan error // nil while no daemon of ours is on its way
	for pause := time.Millisecond; ; pause = min(pause+pause/2, 50*time.Millisecond) {
		conn, err := dir.Dial(ctx)
		if err == nil {
			listener := statedir.PeerPid(conn)
			if err := conn.Close(); exited == nil || listener == ours || listener == 0 {
				return err
			}
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if !errors.Is(err, statedir.ErrNoDaemon) || dir.IsForHarness() {
			return err
		}
		if exited == nil {
			if ours, exited, err = spawn(dir, lifetime); err != nil {
				return fmt.Errorf("start the daemon: %w", err)
			}
		}
		select {
		case err := <-exited:
			// Losing the lock is no failure: the winner is about to listen, or
			// about to exit and make room.
			if err != nil && !strings.Contains(err.Error(), statedir.ErrLocked.Error()) {
				return fmt.Errorf("the daemon could not start: %w", err)
			}
			exited = nil
		case <-time.After(pause):
		}
	}
}

// spawn runs this program as a daemon, in a session of its own so that neither
// Ctrl-C nor a closing terminal reaches it. The channel gives its last words.
func spawn(dir statedir.Dir, lifetime Lifetime) (pid int, exit <-chan error, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, nil, err
	}
	stderr, start, err := openStderr(dir)
	if err != nil {
		return 0, nil, err
	}
	defer stderr.Close()

	pid, ended, err := proc.Detach(proc.Spec{
		Path: self, Argv: []string{"free4chat-agent", "daemon", "--detached", string(lifetime)}, // under another name it would be another command
		Dir: "/", // keep no project's volume busy
		Env: append(os.Environ(), statedir.Variable+"="+string(dir)), Stderr: stderr,
	})
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan error, 1)
	go func() { // ends with the daemon or with this process
		err := <-ended
		if said, _ := os.ReadFile(dir.Stderr()); err != nil && len(said) > start {
			first, _, _ := strings.Cut(string(said[start:]), "\n")
			err = errors.New(strings.TrimPrefix(first, "free4chat-agent: "))
		}
		exited <- err
	}()
	return pid, exited, nil
}

// openStderr returns the file for a new daemon's standard error, and the offset
// at which its output will start. Earlier output stays, since it may explain a crash.
func openStderr(dir statedir.Dir) (file *os.File, start int, err error) {
	if err := dir.Create(); err != nil {
		return nil, 0, err
	}
	flags := os.O_CREATE | os.O_WRONLY | os.O_APPEND
	if info, err := os.Stat(dir.Stderr()); err == nil && info.Size() < maxStderrBytes {
		start = int(info.Size())
	} else {
		flags |= os.O_TRUNC
	}
	file, err = os.OpenFile(dir.Stderr(), flags, 0o600)
	return file, start, err
}
