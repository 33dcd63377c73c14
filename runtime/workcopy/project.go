// Package workcopy gives each scope a copy of a git project to work in, reads
// what changed there, and lands that in the project.
//
// A copy lies outside the project. It has a repository of its own, for the
// Agent's use only: nothing here reads it or runs git in it. What a Change is
// made of lies in another repository, the store, which holds the files' exact
// bytes and borrows nothing, so no clean-up in the project can take a Change away.
//
// Everything is on the disk and under file locks, so several processes may work
// on one project. A step that a crash cut is finished or undone by whoever takes
// the lock next.
//
// The limits keep a stray data set from filling the disk, and a Change small
// enough to send and to read. Past one the error is [ErrTooLarge], on a full
// disk it is [ErrNoRoom], and no work is lost. A copy that a full disk left
// half moved must not be worked in until a call on it has succeeded.
package workcopy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/safefile"
)

// The limits.
const (
	MaxCopies = 64 // of one project at a time

	MaxFiles = 500_000 // of the project's own
	MaxBytes = 8 << 30

	MaxIgnoredFiles = 1_000_000 // dependencies and the like, where they are copied
	MaxIgnoredBytes = 16 << 30
	MaxBuildBytes   = 2 << 30 // a larger build folder is left out, since it can be made again

	MaxChangedFiles = 10_000
	MaxChangedBytes = 1 << 30 // the whole size of the files that were written
	MaxPatchBytes   = 32 << 20
)

// The errors that a caller may branch on.
var (
	ErrNotGit   = errors.New("the project is not in a git repository")
	ErrOldGit   = git.ErrTooOld
	ErrTooLarge = errors.New("too large")
	ErrNoRoom   = errors.New("the disk is full; free some space and try again")
	ErrRemoved  = errors.New("the copy has been removed")
	ErrBusy     = errors.New("a program is still running in the copy; end it and try again")
	ErrUnread   = errors.New("the copy holds work that is in no revision")
	ErrMoved    = errors.New("the project's files changed meanwhile, so nothing was written; try again")
	ErrOutside  = errors.New("the Change reaches outside the project's folder")
)

// Config says which project, and where its copies go.
type Config struct {
	Dir  string // the project, which may be a subfolder of its repository
	Home string // holds the copies of all projects
	// State is the state directory, which holds Home. It is left out of a copy
	// even if it lies in the project. The default is Home.
	State string
	Share []string // private files or folders to bring in, absolute or from Dir
}

// Project is the copies of one project. It is safe for concurrent use, and
// several may be open on one Home.
//
// A copy holds the whole repository's files, and every path that this package
// returns is from the repository's top.
type Project struct {
	home   home
	store  *git.Store
	files  *original
	ledger ledger

	idle       context.Context // ends at Close
	stop       context.CancelFunc
	mu         sync.Mutex // orders the start of background work with Close
	background sync.WaitGroup
}

// Open opens a project, and finishes or undoes a landing that a crash cut. It
// returns ErrNotGit or ErrOldGit for one that can have no copies.
func Open(ctx context.Context, c Config) (*Project, error) {
	inner, err := git.Open(ctx, c.Dir)
	if err != nil {
		return nil, err
	}
	if inner.Top == "" {
		return nil, ErrNotGit
	}
	o := &original{repo: inner, top: inner.Top, prefix: inner.Prefix(), home: home{name: filepath.Base(inner.Top)}}
	if o.prefix != "" {
		if o.repo, err = git.Open(ctx, inner.Top); err != nil {
			return nil, err
		}
	}
	if o.share, err = shared(inner, c.Share); err != nil {
		return nil, err
	}
	if o.home.dir, err = made(filepath.Join(c.Home, key(inner.Dir))); err != nil {
		return nil, err
	}
	if o.state, err = made(cmp.Or(c.State, c.Home)); err != nil {
		return nil, err
	}
	unlock, err := safefile.Lock(o.home.path("project"))
	if err != nil {
		return nil, explained(err)
	}
	defer unlock()
	if o.store, err = git.OpenStore(ctx, o.repo, o.home.path("store")); err != nil {
		return nil, explained(err)
	}
	p := &Project{home: o.home, store: o.store, files: o, ledger: ledger{o}}
	if err := p.ledger.recover(ctx); err != nil {
		return nil, explained(err)
	}
	p.idle, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	return p, nil
}

// made makes a private folder, and returns its path without links.
func made(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err != nil {
		return "", explained(fmt.Errorf("make a folder for copies: %w", err))
	}
	return filepath.EvalSymlinks(dir)
}

// Close ends the work in the background. Copies stay on the disk.
func (p *Project) Close() error {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.background.Wait()
	return nil
}

// meanwhile does a job that only saves time later, unless it is under way
// already. Its failure is harmless.
func (p *Project) meanwhile(name string, job func(context.Context) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle.Err() != nil {
		return
	}
	p.background.Go(func() {
		if unlock, err := safefile.TryLock(p.home.path(name)); err == nil {
			defer unlock()
			_ = job(p.idle)
		}
	})
}

func (p *Project) tidy() {
	if p.store.Untidy() {
		p.meanwhile("tidy", p.store.Tidy)
	}
}

// Top is the top of the project's working tree.
func (p *Project) Top() string { return p.files.repo.Top }

// Prefix is the way from Top to the project. It is empty or ends in a slash.
func (p *Project) Prefix() string { return p.files.prefix }

// locked runs do while no landing is under way, or left half done.
func (p *Project) locked(ctx context.Context, do func() error) error {
	unlock, err := safefile.Lock(p.home.path("project"))
	if err != nil {
		return explained(err)
	}
	defer unlock()
	if err := p.ledger.recover(ctx); err != nil {
		return explained(err)
	}
	return explained(do())
}

// key turns any name into one for a file.
func key(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

// explained marks an error that a full disk caused, in our own work or in git's.
func explained(err error) error {
	if err == nil || errors.Is(err, ErrNoRoom) {
		return err
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if strings.Contains(strings.ToLower(err.Error()), full.Error()) {
			return fmt.Errorf("%w (%w)", ErrNoRoom, err)
		}
	}
	return err
}

// save writes a record that must last. It is gob because JSON would change a
// path that is not UTF-8.
func save(name string, record any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(record); err != nil {
		return err
	}
	return safefile.Write(name, data.Bytes())
}

func load[T any](name string) (record T, err error) {
	data, err := os.ReadFile(name)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&record)
	}
	if err != nil {
		return *new(T), err
	}
	return record, nil
}

// remember writes a record that only saves time.
func remember(name string, record any) error {
	return safefile.WriteUnsynced(name, func(w io.Writer) error { return gob.NewEncoder(w).Encode(record) })
}

// recall returns what was remembered, or nothing.
func recall[T any](name string) T {
	record, _ := load[T](name)
	return record
}

// within reports whether a path is dir, or lies below it.
func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/')
}
