package workcopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

const maxNamed = 500

// build makes a slot hold a tree and nothing from before, and says how many
// files it has. The tree "" is the project as it is now.
func (p *Project) build(ctx context.Context, in slot, tree string, o Options) (s state, files int, err error) {
	var old leftovers
	surveyed := make(chan error, 1)
	go func() { surveyed <- old.survey(ctx, in) }()
	v, err := p.look(ctx)
	if err = errors.Join(err, <-surveyed); err != nil {
		return s, 0, err
	}
	if tree == "" {
		tree = v.tree.ID
	}
	s = state{Overlaid: o.Overlaid, Base: v.base, Start: tree, Tree: tree}
	f, err := p.files.plan(ctx, in, v, &s)
	if err != nil {
		return s, 0, err
	}
	if f.fresh, f.progress = true, o.Progress; o.Installed != nil && !o.Overlaid {
		if err := f.takeInstalled(ctx, o.Installed.Top()); err != nil {
			return s, 0, err
		}
	}
	own, extras, err := old.scrub(f)
	if err == nil {
		err = f.update(ctx, own, extras)
	}
	return s, len(f.own) + len(f.extras), err
}

// plan works out what a slot should hold for s.Tree, and completes s.
func (o *original) plan(ctx context.Context, in slot, v view, s *state) (*filler, error) {
	x, err := o.extras(ctx, v, s.Overlaid)
	if err != nil {
		return nil, err
	}
	unfilled, err := v.checkout.Unfilled(ctx, v.tree.Files)
	if err != nil {
		return nil, err
	}
	f := &filler{project: o, slot: in, checkout: v.checkout, own: v.tree.Files}
	if !s.Overlaid {
		f.moved = relocation{o.top, in.top}
	}
	if s.Tree != v.tree.ID {
		if f.own, err = o.filesOf(ctx, s.Tree, v.tree.Files); err != nil {
			return nil, err
		}
	}
	for _, name := range unfilled {
		if dir, submodule := strings.CutSuffix(name, "/"); submodule { // or git would think it deleted
			x.files = append(x.files, disk.File{Path: dir, Mode: fs.ModeDir})
		}
	}
	slices.SortFunc(x.files, disk.ByPath)
	f.extras = slices.DeleteFunc(x.files, func(x disk.File) bool {
		return f.own.Find(x.Path).ID != "" || !x.Mode.IsDir() && f.own.HasFolder(x.Path)
	})

	if s.Placed, err = o.additions(ctx, s.Start, s.Tree); err != nil {
		return nil, err
	}
	s.Shared, s.Excludes, s.Withheld, s.Absent = o.share, v.checkout.Excludes, named(x.withheld), named(x.absent, unfilled)
	// An overlay would hide the files that the tree has in a folder.
	s.Lent = sorted(slices.DeleteFunc(x.lent, func(dir string) bool { return f.own.HasFolder(dir) || f.own.Find(dir).ID != "" }))
	// What the project no longer ignores may still be in the copy, unless it is a file, which goes.
	s.Carried = sorted(x.carried, slices.DeleteFunc(slices.Clone(s.Carried), func(name string) bool { return !strings.HasSuffix(name, "/") }))
	s.Borrowed, err = o.home.borrow(v.checkout.Objects)
	f.borrowed = s.Borrowed
	return f, err
}

func sorted(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// named returns paths to tell people of. If there are too many, the outermost go first.
func named(lists ...[]string) []string {
	names := sorted(lists...)
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(path.Clean(a), "/") - strings.Count(path.Clean(b), "/") })
	return sorted(names[:min(len(names), maxNamed)])
}

// filesOf lists a tree. A file that the project has too comes with its mode and times.
func (o *original) filesOf(ctx context.Context, id string, project git.Entries) (git.Entries, error) {
	tree, err := o.store.List(ctx, id)
	for i, f := range tree.Files {
		if same := project.Find(f.Path); same.Same(f) {
			tree.Files[i] = same
		}
	}
	return tree.Files, err
}

func (o *original) additions(ctx context.Context, start, tree string) (added []string, err error) {
	if start == tree {
		return nil, nil
	}
	edits, err := o.store.Edits(ctx, start, tree)
	for _, e := range edits {
		if e.Old.ID == "" {
			added = append(added, e.Path)
		}
	}
	return added, err
}

// borrow gives each folder of objects a path under Home, which a sandbox that
// hides the project's .git can still show.
func (h home) borrow(objects []string) ([]Borrowed, error) {
	if err := os.MkdirAll(h.path("borrowed"), 0o700); err != nil {
		return nil, err
	}
	var all []Borrowed
	for _, dir := range objects {
		b := Borrowed{h.path("borrowed", key(dir)), dir}
		if err := os.Symlink(b.Source, b.Path); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		all = append(all, b)
	}
	return all, nil
}
