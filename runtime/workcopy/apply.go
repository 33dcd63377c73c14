package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

// stagingPrefix starts the name of the folder in the project where a landing
// gathers the new files, so that each gets to its place by one rename.
const stagingPrefix = ".free4chat-landing-"

// Apply writes a merge that has no conflicts to the operator's files, wholly or
// not at all, also across a crash. HEAD, the index and every other file stay as
// they are. It returns ErrMoved if a file that it would touch has changed since
// the merge. Landing names this attempt; one that has happened is not repeated.
func (p *Project) Apply(ctx context.Context, m Merge, landing string) error {
	if len(m.Conflicts) > 0 {
		return fmt.Errorf("the Change conflicts with %s; have the Agent resolve that first", m.Conflicts[0])
	}
	return p.locked(ctx, func() error {
		if p.ledger.landed(landing) {
			return nil
		}
		edits, err := p.store.Edits(ctx, m.Onto, m.Tree)
		if err = cmp.Or(err, p.files.confined(edits)); err != nil {
			return err
		}
		w := writer{p.files}
		if err := w.confirm(ctx, edits); err != nil {
			return err
		}
		j := journal{Landing: landing, Edits: edits}
		if err = p.ledger.keepApplied(ctx, m); err == nil {
			err = p.ledger.begin(j)
		}
		if err == nil {
			err = w.write(ctx, edits)
		}
		if err == nil {
			err = p.ledger.end(j)
		}
		if err != nil {
			return errors.Join(err, p.ledger.recover(ctx))
		}
		return nil
	})
}

// writer makes edits to the operator's files, under the project's lock.
type writer struct{ files *original }

// confirm checks that the files are as the edits expect. Each Old becomes what
// is on the disk, and each New gets the permissions that the file has or had.
func (w writer) confirm(ctx context.Context, edits []git.Edit) error {
	at := disk.At(w.files.top)
	defer at.Close()
	unusual := recall[map[string]fs.FileMode](w.files.home.path("modes")) // of deleted files, for Revert
	if unusual == nil {
		unusual = map[string]fs.FileMode{}
	}
	for i := range edits {
		e := &edits[i]
		is, err := w.files.store.Look(at, e.Path)
		if err != nil || !is.Same(e.Old) {
			return cmp.Or(err, ErrMoved)
		}
		if is.ID != "" {
			e.Old = is
		}
		switch mode, known := unusual[e.New.ID+e.Path]; {
		case known && is.ID == "" && mode&0o100 == e.New.Mode&0o100:
			e.New.Mode, e.New.Changed = mode, 1
		case is.ID == "" || is.IsLink():
		case e.New.ID != "" && !e.New.IsLink():
			e.New.Mode, e.New.Changed = withExecution(is.Mode, e.New.Mode), 1
		case is.Mode != 0o644 && is.Mode != 0o755:
			unusual[is.ID+e.Path] = is.Mode
		}
	}
	if w.files.blocked(ctx, at, edits) != nil {
		return ErrMoved
	}
	return remember(w.files.home.path("modes"), unusual)
}

// withExecution returns permissions that let those who may read execute, or let
// nobody, as wanted does.
func withExecution(mode, wanted fs.FileMode) fs.FileMode {
	switch {
	case mode&0o100 == wanted&0o100:
		return mode
	case wanted&0o100 == 0:
		return mode &^ 0o111
	}
	return mode | 0o100 | mode&0o044>>2
}

// undo takes back those of the edits that were made. A file that has been
// written since is left as it is.
func (w writer) undo(ctx context.Context, edits []git.Edit) error {
	at := disk.At(w.files.top)
	defer at.Close()
	var back []git.Edit
	for _, e := range edits {
		is, err := w.files.store.Look(at, e.Path)
		switch {
		case err != nil || !is.Same(e.New):
		case is.ID == "":
			back = append(back, git.Edit{Path: e.Path, New: e.Old})
		default:
			back = append(back, git.Edit{Path: e.Path, Old: is, New: e.Old})
		}
	}
	blocked := w.files.blocked(ctx, at, back)
	return w.write(ctx, slices.DeleteFunc(back, func(e git.Edit) bool { return slices.Contains(blocked, e.Path) }))
}

// write makes edits to the operator's files. It gathers all new content first,
// so a full disk stops it before any file has changed.
func (w writer) write(ctx context.Context, edits []git.Edit) (err error) {
	at, from := disk.At(w.files.top), disk.At(w.files.top)
	defer at.Close()
	defer from.Close()
	staging := w.files.prefix + stagingPrefix + key(w.files.home.dir)
	if err := from.Remove(staging); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, from.Remove(staging)) }()

	var removals, writes []git.Edit
	for _, e := range edits {
		if e.New.ID == "" {
			removals = append(removals, e)
		} else {
			writes = append(writes, e)
		}
	}
	if err := w.gather(ctx, from, staging, writes); err != nil {
		return err
	}
	for _, e := range removals {
		if err := w.ready(ctx, at, e); err != nil {
			return err
		}
		if err := at.Remove(e.Path); err != nil {
			return err
		}
	}
	for i, e := range writes {
		if err := w.ready(ctx, at, e); err != nil {
			return err
		}
		if err := at.Move(e.Path, from, staging+"/"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	folders := map[string]bool{".": true}
	for _, e := range edits {
		if mark(folders, path.Dir(e.Path)); e.New.ID == "" {
			at.Prune(e.Path, path.Clean(w.files.prefix))
		}
	}
	_ = disk.Sync(w.files.top, slices.Collect(maps.Keys(folders))...) // some may have gone
	return ctx.Err()
}

func (w writer) gather(ctx context.Context, at *disk.Cursor, staging string, writes []git.Edit) error {
	if len(writes) == 0 {
		return nil
	}
	if err := at.Create(disk.File{Path: staging + "/.gitignore", Mode: 0o600}, strings.NewReader("*\n")); err != nil {
		return err
	}
	files := make([]git.Entry, len(writes))
	for i, e := range writes {
		files[i] = e.New
	}
	var written []string
	err := w.files.store.Extract(ctx, files, func(i int, content io.Reader) error {
		f := disk.File{Path: staging + "/" + strconv.Itoa(i), Mode: files[i].Mode}
		err := cmp.Or(ctx.Err(), at.Create(f, content))
		if err != nil || f.IsLink() {
			return err
		}
		if written = append(written, f.Path); files[i].Changed != 0 { // its permissions are the operator's
			return at.Permit(f)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return disk.Sync(w.files.top, written...)
}

// ready is the last look at a path before an edit is made. It clears away empty
// folders that stand where a file goes.
func (w writer) ready(ctx context.Context, at *disk.Cursor, e git.Edit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	switch is, err := at.Stat(e.Path); {
	case e.Old.ID != "" && is == e.Old.File, e.Old.ID == "" && disk.Gone(err):
		return nil
	case e.Old.ID != "": // replacing another hard link to it changes its times
		if is, err := w.files.store.Look(at, e.Path); !is.Same(e.Old) {
			return cmp.Or(err, ErrMoved)
		}
		return nil
	case !is.Mode.IsDir():
		return ErrMoved
	}
	inside, err := disk.Walk(ctx, w.files.top, []string{e.Path}, MaxFiles, func(disk.File) bool { return true })
	for _, f := range slices.Backward(inside) {
		err = cmp.Or(err, at.RemoveEmpty(f.Path))
	}
	return cmp.Or(err, at.RemoveEmpty(e.Path))
}
