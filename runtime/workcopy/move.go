package workcopy

import (
	"context"
	"os"
	"reflect"
	"slices"

	"free4chat-agent/internal/project/git"
)

// make fills the copy for the first time.
func (c *Copy) make(ctx context.Context, o Options) error {
	if err := c.project.home.room(c.slot); err != nil {
		return err
	}
	s, files, err := c.project.build(ctx, c.slot, "", o)
	if err == nil {
		err = c.save(ctx, s)
	}
	if err != nil {
		_ = c.slot.remove() // it only takes room
		return err
	}
	if files >= worthASpare {
		c.project.prepareSpare(o.Overlaid)
	}
	return nil
}

// convert makes an overlaid copy a plain one, or the reverse, and gives it
// what is shared now.
func (c *Copy) convert(ctx context.Context, s state, overlaid bool) error {
	now, err := c.reader(s).observe(ctx)
	if err != nil {
		return err
	}
	v, err := c.project.look(ctx)
	if err != nil {
		return err
	}
	s.Overlaid, s.Tree = overlaid, now.ID
	for i, f := range now.Files {
		if f.IsLink() {
			now.Files[i].ID = "" // it is written again, to lead to the right place
		}
	}
	return c.move(ctx, v, s, now.Files)
}

// overwrite is move for files that need not be kept, and so are not read.
func (c *Copy) overwrite(ctx context.Context, v view, s state) error {
	if err := os.MkdirAll(c.slot.top, 0o777); err != nil { // someone may have deleted it
		return err
	}
	for range 2 { // the first restores .gitignore, which may bring more files to light
		from, err := load[state](c.slot.stateFile())
		if err != nil {
			return err
		}
		_, files, err := c.reader(from).list(ctx)
		if err != nil {
			return err
		}
		known, have := c.slot.ownFiles(), make(git.Entries, len(files))
		for i, f := range files {
			if have[i] = known.Find(f.Path); !have[i].Still(f) {
				have[i] = git.Entry{File: f}
			}
		}
		if err := c.move(ctx, v, s, have); err != nil {
			return err
		}
		s = *c.known.Load()
	}
	return nil
}

// move turns the copy's own files, which are have, into s.Tree, and brings the
// rest up to date with the project. It records that first, so that files which
// are half way are never taken for the Agent's work.
func (c *Copy) move(ctx context.Context, v view, s state, have git.Entries) error {
	f, err := c.project.files.plan(ctx, c.slot, v, &s)
	if err != nil {
		return err
	}
	s.Moving = !slices.EqualFunc(have, f.own, func(a, b git.Entry) bool { return a.Path == b.Path && a.Same(b) })
	if known := c.known.Load(); known == nil || !reflect.DeepEqual(s, *known) {
		if err := c.save(ctx, s); err != nil {
			return err
		}
	}
	if err := f.update(ctx, have, c.slot.extraFiles()); err != nil || !s.Moving {
		return err
	}
	s.Moving = false
	return c.save(ctx, s)
}
