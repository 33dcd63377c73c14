// Package statedir owns the layout of the state directory, and the files in
// it that need care: the lock, the host seed, the socket, the private copy of
// the binary, the workspaces and the files of Rooms.
//
// Directories are 0700 and files 0600. That is the only access control.
package statedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Variable names the environment variable that moves the state directory.
const Variable = "FREE4CHAT_AGENT_DIR"

// Dir is the absolute path of a state directory, which need not exist yet.
type Dir string

// FromEnv returns the state directory that the environment selects.
func FromEnv() (Dir, error) {
	home, _ := os.UserHomeDir() // without one, the current directory serves
	path, err := filepath.Abs(cmp.Or(os.Getenv(Variable), filepath.Join(home, ".free4chat-agent")))
	if err != nil {
		return "", unusable(err)
	}
	return Dir(path), nil
}

func unusable(err error) error {
	return fmt.Errorf("cannot use the state directory (%w); set %s to a folder that you can write to", err, Variable)
}

func (d Dir) path(elem ...string) string {
	return filepath.Join(append([]string{string(d)}, elem...)...)
}

// Log returns the path of the daemon's log.
func (d Dir) Log() string { return d.path("logs", "daemon.log") }

// Stderr returns the file that takes a detached daemon's standard error: why
// it could not start, or how it crashed.
func (d Dir) Stderr() string { return d.path("logs", "daemon.stderr") }

// Processes returns the folder that records running child processes.
func (d Dir) Processes() string { return d.path("processes") }

// ForHarness returns what a resident's Harness is given as its state directory.
// It holds only a socket, which serves that Agent's Room commands.
func (d Dir) ForHarness(instanceID string) Dir { return Dir(d.path(harnessFolder, instanceID)) }

const harnessFolder = "harness-sockets"

// IsForHarness reports whether ForHarness gave d. No daemon is ever started there.
func (d Dir) IsForHarness() bool { return filepath.Base(filepath.Dir(string(d))) == harnessFolder }

// Copies returns the folder of the projects' copies, and of what their Changes need.
func (d Dir) Copies() string { return d.path("copies") }

// Create makes the directory if it is missing.
func (d Dir) Create() error {
	if err := os.MkdirAll(filepath.Dir(d.Log()), 0o700); err != nil {
		return unusable(err)
	}
	return nil
}

// ErrLocked means that another daemon is using the directory.
var ErrLocked = errors.New("a daemon is already running on this state directory; to end it, run: free4chat-agent stop")

// Lock claims the directory for one daemon. It tries for as long as patience,
// to ride out a daemon that is still stopping, but does not wait for one that
// listens: it would take that one's place if it were stopped meanwhile.
func (d Dir) Lock(ctx context.Context, patience time.Duration) (unlock func(), err error) {
	return d.lock(ctx, "daemon.lock", patience, func() bool {
		conn, err := d.Dial(ctx)
		return err == nil && conn.Close() == nil
	})
}

func (d Dir) lock(ctx context.Context, name string, patience time.Duration, hopeless func() bool) (unlock func(), err error) {
	if err := d.Create(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(d.path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, unusable(err)
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		switch err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return func() { _ = file.Close() }, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			err = unusable(fmt.Errorf("lock %s: %w", file.Name(), err))
		case ctx.Err() != nil:
			err = ctx.Err()
		case time.Now().After(deadline), hopeless != nil && hopeless():
			err = ErrLocked
		default:
			continue
		}
		_ = file.Close()
		return nil, err
	}
}
