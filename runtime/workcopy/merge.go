package workcopy

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

// Merge is a revision merged onto the operator's files. It is good for a day.
type Merge struct {
	Onto      string   `json:"onto"`  // the tree of those files
	Tree      string   `json:"tree"`  // what they would become
	Moved     bool     `json:"moved"` // they are not the revision's start, so Tree has not been checked
	Conflicts []string `json:"conflicts,omitempty"`
	Of        Revision `json:"of"` // without its files
}

// Merge merges a revision onto the operator's files as they are now, as git
// would, and writes nothing to the project. An ignored or private file that is
// in the way is a conflict too. If the project is a subfolder and the revision
// changes a file outside it, the error is ErrOutside.
func (p *Project) Merge(ctx context.Context, r Revision) (m Merge, err error) {
	err = p.locked(ctx, func() error {
		v, err := p.files.scan(ctx)
		if err != nil {
			return err
		}
		start, tree := r.Start, r.Tree
		if applied, err := load[Merge](p.ledger.appliedFile(r)); err == nil && r.Revert {
			start, tree = applied.Tree, applied.Onto
		}
		var edits []git.Edit
		if m, edits, err = p.files.merge(ctx, v.tree, start, tree); err != nil {
			return err
		}
		r.Files = nil
		m.Of = r
		return p.files.confined(edits)
	})
	return m, err
}

// merge also returns the edits that would be made.
func (o *original) merge(ctx context.Context, project git.Tree, start, tree string) (m Merge, edits []git.Edit, err error) {
	if edits, err = o.store.Edits(ctx, start, tree); err != nil {
		return m, nil, err
	}
	at := disk.At(o.top)
	defer at.Close()
	// A file that a Change added may be private by its name, and so in no scan.
	// It can still be taken back, while it is as the Change left it.
	var unlisted git.Entries
	var hidden []string
	for _, e := range edits {
		if e.Old.ID == "" || project.Files.Find(e.Path).ID != "" {
			continue
		}
		if is, err := o.store.Look(at, e.Path); is.Same(e.Old) {
			unlisted = append(unlisted, is)
		} else if is.ID != "" || err != nil {
			hidden = append(hidden, e.Path)
		}
	}
	if unlisted != nil {
		unlisted = append(unlisted, project.Files...)
		unlisted.Sort()
		if project, err = o.store.WriteTree(unlisted, project); err != nil {
			return m, nil, err
		}
	}
	m = Merge{Onto: project.ID, Moved: project.ID != start}
	if m.Tree, m.Conflicts, err = o.store.Merge(ctx, start, m.Onto, tree); err == nil && m.Moved {
		edits, err = o.store.Edits(ctx, m.Onto, m.Tree)
	}
	m.Conflicts = sorted(m.Conflicts, hidden, o.blocked(ctx, at, edits))
	return m, edits, err
}

func (o *original) confined(edits []git.Edit) error {
	for _, e := range edits {
		if !strings.HasPrefix(e.Path, o.prefix) || within(o.top+"/"+e.Path, o.state) || strings.HasPrefix(e.Path, o.prefix+stagingPrefix) {
			return fmt.Errorf("%w, to %s; have the Agent take that part back, or commit the Change", ErrOutside, e.Path)
		}
	}
	return nil
}

// blocked returns the new files that something is in the way of: what no edit
// removes, at the path, below it or in place of a folder above it.
func (o *original) blocked(ctx context.Context, at *disk.Cursor, edits []git.Edit) (paths []string) {
	removed := map[disk.File]bool{}
	folded := func(f disk.File) disk.File { // a file system may ignore case, and its times tell if it does
		f.Path = strings.ToLower(f.Path)
		return f
	}
	for _, e := range edits {
		if e.New.ID == "" {
			f, _ := at.Stat(e.Path)
			removed[folded(f)] = true
		}
	}
	stays := func(f disk.File) bool { return !f.Mode.IsDir() && !removed[folded(f)] }
	for _, e := range edits {
		if e.Old.ID != "" {
			continue
		}
		f, err := at.Stat(e.Path)
		for disk.Gone(err) && strings.Contains(f.Path, "/") {
			f, err = at.Stat(path.Dir(f.Path))
		}
		there := []disk.File{f}
		if f.Mode.IsDir() && f.Path == e.Path {
			there, err = disk.Walk(ctx, o.top, []string{f.Path}, MaxFiles, func(disk.File) bool { return true })
		}
		if !disk.Gone(err) && (err != nil || slices.ContainsFunc(there, stays)) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}
