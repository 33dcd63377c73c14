package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/safefile"
)

const (
	worthASpare = 1000 // files; fewer are copied in no time
	maxStages   = 32   // at a time
	keptStages  = 2    // stay on the disk for the next
)

// home is one project's part of Home.
type home struct {
	dir  string
	name string // of the project's top folder, which a copy's has too: tools name things after it
}

func (h home) path(names ...string) string {
	return filepath.Join(append([]string{h.dir}, names...)...)
}

// lock waits until nobody else works on a copy.
func (h home) lock(key string) (unlock func(), err error) { return safefile.Lock(h.path("locks", key)) }

// slot is the folder of one copy, stage or spare: the files, and beside them
// what is known about them.
type slot struct{ dir, top string }

func (h home) slot(names ...string) slot {
	dir := h.path(names...)
	return slot{dir, filepath.Join(dir, "files", h.name)}
}

func (s slot) stateFile() string { return filepath.Join(s.dir, "state") }
func (s slot) scratch() string   { return filepath.Join(s.dir, "scratch") }

// ownFiles and extraFiles are as they were last written or read.
func (s slot) ownFiles() git.Entries { return recall[git.Entries](filepath.Join(s.dir, "own")) }
func (s slot) extraFiles() []extra   { return recall[[]extra](filepath.Join(s.dir, "extra")) }

func (s slot) rememberOwn(own git.Entries) error { return remember(filepath.Join(s.dir, "own"), own) }
func (s slot) rememberExtras(all []extra) error  { return remember(filepath.Join(s.dir, "extra"), all) }

func (s slot) exists() bool {
	_, err := os.Lstat(s.dir)
	return err == nil
}

// remove takes the state first, so that what a crash leaves is no copy.
func (s slot) remove() error {
	if err := disk.RemoveAll(s.stateFile()); err != nil {
		return err
	}
	return disk.RemoveAll(s.dir)
}

// busy reports whether some process works in the slot. Only Linux says.
func (s slot) busy() bool {
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		if cwd, err := os.Readlink("/proc/" + p.Name() + "/cwd"); err == nil && within(cwd, s.dir) {
			return true
		}
	}
	return false
}

// room checks that there may be one more copy, and starts it from the spare.
func (h home) room(s slot) error {
	if copies, _ := os.ReadDir(h.path("copies")); len(copies) >= MaxCopies && !s.exists() {
		return fmt.Errorf("the number of copies is %w: a project has at most %d; land or discard a Change", ErrTooLarge, MaxCopies)
	}
	return h.takeSpare(s)
}

// takeSpare waits for a spare that is being made, which is no slower than
// making another beside it.
func (h home) takeSpare(s slot) error {
	unlock, err := safefile.Lock(h.path("spare"))
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o700); err != nil || s.exists() {
		return err
	}
	if err := os.Rename(h.path("spare"), s.dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Project) prepareSpare(overlaid bool) {
	p.meanwhile("spare", func(ctx context.Context) error {
		spare := p.home.slot("spare")
		if spare.exists() {
			return nil
		}
		if _, _, err := p.build(ctx, spare, "", Options{Overlaid: overlaid}); err != nil {
			return spare.remove()
		}
		return nil
	})
}

// Remove takes away the folder of a copy, if there is one. Its revisions stay
// readable until Forget. It refuses with ErrBusy while a program runs there, and
// with ErrUnread if the files have changed since the last Read.
func (p *Project) Remove(ctx context.Context, id string) error {
	c := p.copyOf(id)
	err := c.locked(ctx, func(s state) error {
		now, err := c.reader(s).observe(ctx)
		if err == nil && now.ID != s.Tree && now.ID != s.Start {
			err = ErrUnread
		}
		if err != nil {
			return err
		}
		return p.home.retire(c.slot)
	})
	if errors.Is(err, ErrRemoved) {
		return nil
	}
	return err
}

// Forget takes away a copy, whatever it holds, and what its revisions need. It
// refuses with ErrBusy while a program runs there.
func (p *Project) Forget(ctx context.Context, id string) error {
	c := p.copyOf(id)
	unlock, err := p.home.lock(c.key)
	if err != nil {
		return explained(err)
	}
	defer unlock()
	if err := p.home.retire(c.slot); err != nil {
		return explained(err)
	}
	p.ledger.expireLandings()
	defer p.tidy()
	return explained(cmp.Or(os.RemoveAll(p.home.path("applied", key(c.key))), p.store.Release(ctx, c.key)))
}

// retire makes a slot the spare, or removes it if there is one.
func (h home) retire(s slot) error {
	if !s.exists() {
		return nil
	}
	if s.busy() {
		return ErrBusy
	}
	if err := cmp.Or(disk.RemoveAll(s.stateFile()), disk.RemoveAll(s.scratch())); err != nil {
		return err
	}
	if unlock, err := safefile.TryLock(h.path("spare")); err == nil {
		err = os.Rename(s.dir, h.path("spare"))
		if unlock(); err == nil {
			return nil
		}
	}
	return s.remove()
}

// Stage returns a throwaway copy whose own files are exactly a tree: a
// revision's Tree or Start, or a Merge's Tree. It has the project's dependency
// and build folders. It cannot be read or moved, and [Copy.Close] gives it back.
//
// Stages are used again and keep their paths, so build caches stay warm.
func (p *Project) Stage(ctx context.Context, tree string, o Options) (*Copy, error) {
	if tree == "" {
		return nil, errors.New("there is no tree to stage")
	}
	for n := range maxStages {
		c := &Copy{project: p, key: "stage-" + strconv.Itoa(n), slot: p.home.slot("stages", strconv.Itoa(n))}
		unlock, err := safefile.TryLock(c.slot.dir)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			continue
		} else if err != nil {
			return nil, explained(err)
		}
		c.release = sync.OnceValue(func() error {
			defer unlock()
			if n >= keptStages {
				return c.slot.remove()
			}
			return disk.RemoveAll(c.Scratch())
		})
		if err := p.stage(ctx, c, tree, o); err != nil {
			_, _ = c.slot.remove(), c.Close() // it only takes room
			return nil, explained(err)
		}
		return c, nil
	}
	return nil, fmt.Errorf("the number of checks under way is %w: at most %d run at a time; try again when one has ended", ErrTooLarge, maxStages)
}

func (p *Project) stage(ctx context.Context, c *Copy, tree string, o Options) error {
	cold := !c.slot.exists()
	if cold {
		if err := p.home.takeSpare(c.slot); err != nil {
			return err
		}
	}
	s, files, err := p.build(ctx, c.slot, tree, o)
	if c.known.Store(&s); err == nil && cold && files >= worthASpare {
		p.prepareSpare(o.Overlaid)
	}
	return err
}
