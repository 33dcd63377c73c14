package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// Options says how a copy is made.
type Options struct {
	// Overlaid is for a copy that a sandbox will show at the project's own
	// path. Dependency and build folders are then left empty; see [Copy.Lent].
	Overlaid bool
	// Installed is for a Stage that is not Overlaid. Its dependency folders are
	// then those of that copy, where an Agent may have added packages.
	Installed *Copy
	// Progress, if it is set, is called after every thousand files that are
	// written while the copy is made, one call at a time.
	Progress func(Progress)
}

// Progress is how many files are written, of how many.
type Progress struct{ Files, Total int }

// Borrowed is a folder of the project's objects, which the copy's repository
// knows as Path. That is a link to Source.
type Borrowed struct{ Path, Source string }

// Copy is one copy of the project. It is safe for concurrent use, but nothing
// else should write to its files while one of its methods does.
type Copy struct {
	project *Project
	key     string
	slot    slot
	known   atomic.Pointer[state] // as of the last call
	release func() error          // for a stage
}

// state is what lasts of a copy, apart from its files. A slot without one is
// unfinished, or a spare.
type state struct {
	Overlaid bool
	Shared   []string
	Base     Base
	Start    string   // the tree that the Change is measured from
	Tree     string   // the files when they were last read or written
	Placed   []string // those that were written and are not in Start; they count even if ignored
	Moving   bool     // the files are on their way to Tree
	Excludes string   // the ignore patterns that are in no .gitignore

	Carried                []string // ignored files and folders that came from the project, and so never count
	Lent, Withheld, Absent []string
	Borrowed               []Borrowed
}

// Copy opens the copy of that id, or makes it from the project as it is now.
func (p *Project) Copy(ctx context.Context, id string, o Options) (*Copy, error) {
	c := p.copyOf(id)
	unlock, err := c.project.home.lock(c.key)
	if err != nil {
		return nil, explained(err)
	}
	defer unlock()
	s, err := c.resume(ctx)
	switch {
	case errors.Is(err, ErrRemoved):
		err = c.make(ctx, o)
	case err == nil && (s.Overlaid != o.Overlaid || !slices.Equal(s.Shared, p.files.share)):
		err = c.convert(ctx, s, o.Overlaid)
	}
	if err != nil {
		return nil, explained(err)
	}
	return c, nil
}

func (p *Project) copyOf(id string) *Copy {
	return &Copy{project: p, key: key(id), slot: p.home.slot("copies", key(id))}
}

// locked runs do with the copy to itself.
func (c *Copy) locked(ctx context.Context, do func(s state) error) error {
	unlock, err := c.project.home.lock(c.key)
	if err != nil {
		return explained(err)
	}
	defer unlock()
	s, err := c.resume(ctx)
	if err == nil {
		err = do(s)
	}
	return explained(err)
}

// resume loads the state, and finishes a move that a crash or a full disk cut.
func (c *Copy) resume(ctx context.Context) (state, error) {
	s, err := load[state](c.slot.stateFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, ErrRemoved
	case err != nil:
		return s, err
	case s.Moving:
		v, err := c.project.look(ctx)
		if err == nil {
			err = c.overwrite(ctx, v, s)
		}
		if err != nil {
			return s, err
		}
		return *c.known.Load(), nil
	}
	c.known.Store(&s)
	return s, nil
}

// save keeps the state, and the trees that it names.
func (c *Copy) save(ctx context.Context, s state) error {
	if err := c.project.store.Keep(ctx, c.key, s.Start, s.Tree); err != nil {
		return err
	}
	if err := save(c.slot.stateFile(), s); err != nil {
		return err
	}
	c.known.Store(&s)
	return nil
}

// Top is the copy of the top of the project's working tree.
func (c *Copy) Top() string { return c.slot.top }

// Dir is the project's folder in the copy.
func (c *Copy) Dir() string { return filepath.Join(c.slot.top, c.project.files.prefix) }

// Scratch is a private folder beside the copy, which is emptied when the copy is
// removed or closed.
func (c *Copy) Scratch() string { return c.slot.scratch() }

// Base is where the project stood at the copy's start.
func (c *Copy) Base() Base { return c.known.Load().Base }

// Start is the tree that the copy's Change is measured from.
func (c *Copy) Start() string { return c.known.Load().Start }

// Withheld names the private files that were left out, at most 500. A folder
// ends in a slash.
func (c *Copy) Withheld() []string { return slices.Clone(c.known.Load().Withheld) }

// Absent names what could not be filled: submodules that the project has not
// checked out, files whose filter has not run there or that cannot be read, and
// build folders that have to be made again. A folder ends in a slash.
func (c *Copy) Absent() []string { return slices.Clone(c.known.Load().Absent) }

// Lent names the folders that an overlaid copy has empty, for a sandbox to show
// the project's there. None lies in another. Follow may change the list. A build
// folder that holds a private file is not lent, but copied without it.
func (c *Copy) Lent() []string { return slices.Clone(c.known.Load().Lent) }

// Borrowed lists what git needs in the copy: each Source, readable at its Path.
func (c *Copy) Borrowed() []Borrowed { return slices.Clone(c.known.Load().Borrowed) }

// Close gives back a copy that [Project.Stage] made. It does nothing to another.
func (c *Copy) Close() error {
	if c.release == nil {
		return nil
	}
	return c.release()
}

// Follow brings a copy that has no change to the project as it is now, and does
// nothing to another. Ignored files that were made in the copy stay.
//
// What [Project.Commit] landed is not in the project's files, so Follow takes it
// out of the copy too.
func (c *Copy) Follow(ctx context.Context) error {
	return c.locked(ctx, func(s state) error {
		now, err := c.reader(s).observe(ctx)
		if errors.Is(err, ErrTooLarge) {
			return nil // which is a change
		}
		if err != nil || now.ID != s.Start {
			return err
		}
		v, err := c.project.look(ctx)
		if err != nil {
			return err
		}
		s.Base, s.Start, s.Tree = v.base, v.tree.ID, v.tree.ID
		return c.move(ctx, v, s, now.Files)
	})
}

// Settle says that r has landed, so the next Change holds only what comes after
// it. It changes no file, and may be repeated.
func (c *Copy) Settle(ctx context.Context, r Revision) error {
	return c.locked(ctx, func(s state) error {
		start, conflicts, err := c.project.store.Merge(ctx, r.Start, s.Start, r.Tree)
		if err != nil || conflicts != nil { // the start has moved past r
			return err
		}
		s.Start, s.Base.Uncommitted = start, true
		return c.save(ctx, s)
	})
}

// Reset makes the files exactly those of a revision, with its start, whichever
// copy it came from. The zero Revision drops the change: the copy is then the
// project as it is now. Ignored files stay.
func (c *Copy) Reset(ctx context.Context, to Revision) error {
	return c.locked(ctx, func(s state) error {
		v, err := c.project.look(ctx)
		if err != nil {
			return err
		}
		s.Base, s.Start, s.Tree = to.Base, cmp.Or(to.Start, v.tree.ID), cmp.Or(to.Tree, v.tree.ID)
		if to.Tree == "" {
			s.Base = v.base
		}
		return c.overwrite(ctx, v, s)
	})
}

// Rebase makes the project as it is now the copy's start, and merges the work
// into that. It names the files where the two overlap, which have conflict
// markers if they are text.
func (c *Copy) Rebase(ctx context.Context) (conflicts []string, err error) {
	err = c.locked(ctx, func(s state) error {
		now, err := c.reader(s).observe(ctx)
		if err != nil {
			return err
		}
		v, err := c.project.look(ctx)
		if err != nil {
			return err
		}
		m, _, err := c.project.files.merge(ctx, v.tree, s.Start, now.ID)
		if err != nil {
			return err
		}
		conflicts, s.Base, s.Start, s.Tree = m.Conflicts, v.base, m.Onto, m.Tree
		return c.move(ctx, v, s, now.Files)
	})
	return conflicts, err
}

// Import applies a patch, such as a Change that was handed over from another
// machine, to the copy's files: wholly, or not at all.
func (c *Copy) Import(ctx context.Context, patch []byte) error {
	if len(patch) > MaxPatchBytes {
		return errLongPatch
	}
	return c.locked(ctx, func(s state) error {
		now, err := c.reader(s).observe(ctx)
		if err != nil {
			return err
		}
		if s.Tree, err = c.project.store.ApplyPatch(ctx, now.ID, patch); err != nil {
			return fmt.Errorf("the patch does not fit this project's files; bring the two projects to the same commit (%w)", err)
		}
		v, err := c.project.look(ctx)
		if err != nil {
			return err
		}
		return c.move(ctx, v, s, now.Files)
	})
}
