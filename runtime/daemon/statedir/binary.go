package statedir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// Binary is the daemon's private copy of its executable. Harnesses run and
// call the copy, so an upgrade on disk cannot change a running set-up.
type Binary struct {
	source *os.File // held open from the start, since its name may be replaced
	path   string

	mu     sync.Mutex // held while copying
	copied bool
}

// OpenBinary removes the copies of earlier daemons and prepares this one's.
// The caller holds the lock.
func (d Dir) OpenBinary() (*Binary, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's file: %w", err)
	}
	source, err := os.Open(self)
	if err != nil {
		return nil, fmt.Errorf("read this program's file: %w", err)
	}
	d.RemoveBinaries()
	name := fmt.Sprintf("%s%d-%s", binaryPrefix, os.Getpid(), uuid.NewString())
	return &Binary{source: source, path: d.path(binaries, name)}, nil
}

const (
	binaries     = "runtime-executables"
	binaryPrefix = "free4chat-agent-"
)

// RemoveBinaries removes every private copy. The caller holds the lock.
func (d Dir) RemoveBinaries() {
	entries, _ := os.ReadDir(d.path(binaries)) // what stays is tried again next time
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), binaryPrefix) {
			_ = os.Remove(d.path(binaries, e.Name()))
		}
	}
}

// Path returns the copy, which it makes on first use: a daemon that only
// answers "status" should not have to write tens of megabytes.
func (b *Binary) Path() (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.copied {
		if err := b.copy(); err != nil {
			_ = os.Remove(b.path)
			return "", unusable(fmt.Errorf("copy this program: %w", err))
		}
		b.copied = true
	}
	return b.path, nil
}

func (b *Binary) copy() error {
	if _, err := b.source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(b.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(b.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, b.source)
	return errors.Join(err, file.Close())
}

// Close removes the copy.
func (b *Binary) Close() {
	_ = b.source.Close()
	_ = os.Remove(b.path)
}
