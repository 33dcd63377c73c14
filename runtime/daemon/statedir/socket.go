package statedir

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	socketName = "daemon.sock"
	// maxSocketPath is what macOS allows; Linux allows four bytes more.
	maxSocketPath = 103
	dialTimeout   = 2 * time.Second
)

// ErrNoDaemon means that nothing listens on the directory's socket.
var ErrNoDaemon = errors.New("no daemon is running")

// Listen opens the daemon's socket, in place of any that a crash left behind.
// The caller holds the lock. Closing the listener removes the socket.
func (d Dir) Listen() (net.Listener, error) {
	path, done, err := d.socketPath()
	if err != nil {
		return nil, err
	}
	defer done()
	// The socket gets its name only once it has its mode, so that nobody else
	// can connect in between, whatever the umask.
	fresh := filepath.Join(filepath.Dir(path), "daemon.new")
	_ = os.Remove(fresh)
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: fresh})
	if err != nil {
		return nil, unusable(err)
	}
	l.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(fresh, 0o600), os.Rename(fresh, path)); err != nil {
		_ = l.Close()
		return nil, unusable(err)
	}
	return listener{l, d.path(socketName)}, nil
}

type listener struct {
	net.Listener
	path string
}

func (l listener) Close() error {
	_ = os.Remove(l.path)
	return l.Listener.Close()
}

// Dial connects to the daemon.
func (d Dir) Dial(ctx context.Context) (*net.UnixConn, error) {
	path, done, err := d.socketPath()
	if err != nil {
		return nil, err
	}
	defer done()
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "unix", path)
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTSOCK):
		return nil, ErrNoDaemon
	case ctx.Err() != nil && err != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, unusable(err)
	}
	return conn.(*net.UnixConn), nil
}

// PeerPid returns the process at the other end of conn, which need not be
// running for that, or 0 if the system does not say.
func PeerPid(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid, _ = peerPid(int(fd)) })
	}
	return pid
}

// socketPath returns a path to the socket that fits a socket address. For a
// deep directory it leads through a private link, which lasts until done.
func (d Dir) socketPath() (path string, done func(), err error) {
	if path := d.path(socketName); len(path) <= maxSocketPath {
		return path, func() {}, nil
	}
	short, err := os.MkdirTemp("/tmp", "f4c") // TMPDIR may be just as deep
	if err == nil {
		done = func() { _ = os.RemoveAll(short) }
		if err = os.Symlink(string(d), filepath.Join(short, "d")); err == nil {
			return filepath.Join(short, "d", socketName), done, nil
		}
		done()
	}
	return "", nil, fmt.Errorf("the state directory's path is too long for a socket (%w); set %s to a shorter one", err, Variable)
}
