package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A blocked flock cannot be cancelled, so Lock polls.
const lockPoll = 50 * time.Millisecond

// Lock waits until no other run, in this process or another, is changing the
// project. If it has to wait, it first calls waiting, which may be nil. The
// lock ends with unlock, or with the process.
func (p *Project) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	dir := string(p.journal())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("lock the project in the config directory: %w", cause(err))
	}
	f, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the project in the config directory: %w", cause(err))
	}
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			p.removeStaged() // by a run that was killed
			return func() { f.Close() }, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			f.Close()
			return nil, fmt.Errorf("lock the project in the config directory: %w", err)
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		select {
		case <-ctx.Done():
			f.Close()
			return nil, context.Cause(ctx)
		case <-time.After(lockPoll):
		}
	}
}
