package workcopy

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

// extra is a file of the project's that is not its own, as it went to a copy.
type extra struct {
	Source    disk.File
	Copy      git.Entry // it has no ID
	Overlaid  bool
	Relocated bool // it named the project's path, and now names the copy's
}

func findExtra(extras []extra, name string) extra {
	if i, ok := slices.BinarySearchFunc(extras, name, func(x extra, name string) int { return strings.Compare(x.Source.Path, name) }); ok {
		return extras[i]
	}
	return extra{}
}

// filler writes what a slot should hold.
type filler struct {
	project   *original
	slot      slot
	own       git.Entries
	extras    []disk.File
	checkout  git.Checkout
	borrowed  []Borrowed
	moved     relocation // zero for an overlaid copy
	installed installed

	// fresh says that nothing is in the way, and that nothing was built here.
	// Otherwise a file that is written gets the time now, so that make sees it.
	fresh    bool
	progress func(Progress)

	mu   sync.Mutex
	done Progress
}

func (f *filler) overlaid() bool { return f.moved == relocation{} }

func (f *filler) wants(source disk.File) bool {
	i, ok := slices.BinarySearchFunc(f.extras, source, disk.ByPath)
	return ok && (f.extras[i] == source || source.Mode.IsDir() && f.extras[i].Mode.IsDir())
}

// update writes what differs from the own files and the extras that the slot has.
func (f *filler) update(ctx context.Context, have git.Entries, had []extra) error {
	had, err := f.removeStale(have, had)
	if err != nil {
		return err
	}
	own, extras := make(git.Entries, len(f.own)), make([]extra, len(f.extras))
	var newOwn []*git.Entry
	var newExtras []*extra
	for i, wanted := range f.own {
		if own[i] = have.Find(wanted.Path); !own[i].Same(wanted) {
			own[i], newOwn = wanted, append(newOwn, &own[i])
		}
	}
	for i, source := range f.extras {
		if extras[i] = findExtra(had, source.Path); extras[i].Source.Path == "" || source.Mode.IsDir() && f.overlaid() {
			extras[i], newExtras = extra{Source: source, Overlaid: f.overlaid()}, append(newExtras, &extras[i])
		}
	}
	f.done.Total = len(newOwn) + len(newExtras)
	if err := f.writeOwn(ctx, newOwn); err != nil {
		return err
	}
	if err := f.each(ctx, len(newExtras), func(to, from *disk.Cursor, i int) error { return f.writeExtra(to, from, newExtras[i]) }); err != nil {
		return err
	}
	return f.finish(own, extras)
}

// removeStale returns the extras that stay.
func (f *filler) removeStale(have git.Entries, had []extra) (stay []extra, err error) {
	at := disk.At(f.slot.top)
	defer at.Close()
	for _, file := range have {
		if f.own.Find(file.Path).ID == "" {
			err = cmp.Or(err, at.Remove(file.Path))
			at.Prune(file.Path, "")
		}
	}
	for _, x := range slices.Backward(had) {
		switch name := x.Source.Path; {
		case f.wants(x.Source) && x.Overlaid == f.overlaid():
			stay = append(stay, x)
		case x.Source.Mode.IsDir():
			_ = at.RemoveEmpty(name) // or it has what was made here
		case have.Find(name).Path == "":
			err = cmp.Or(err, at.Remove(name))
		}
	}
	slices.Reverse(stay)
	return stay, err
}

func (f *filler) finish(own git.Entries, extras []extra) error {
	at := disk.At(f.slot.top)
	defer at.Close()
	var objects []string
	for _, b := range f.borrowed {
		objects = append(objects, b.Path)
	}
	if f.project.prefix != "" { // it may hold no file
		_ = at.MakeFolder(path.Clean(f.project.prefix))
	}
	remembered := make(chan error, 1)
	go func() { remembered <- cmp.Or(f.slot.rememberOwn(own), f.slot.rememberExtras(extras)) }()
	return cmp.Or(f.checkout.Imitate(f.slot.top, objects), <-remembered)
}

// each writes n files side by side, each from the project to the slot.
func (f *filler) each(ctx context.Context, n int, write func(to, from *disk.Cursor, i int) error) error {
	return disk.Runs(ctx, n, func(ctx context.Context, first, end int) (err error) {
		to, from := disk.At(f.slot.top), disk.At(f.project.top)
		defer to.Close()
		defer from.Close()
		for i := first; i < end && err == nil; i++ {
			if err = context.Cause(ctx); err == nil {
				err = write(to, from, i)
				f.count()
			}
		}
		return err
	})
}

func (f *filler) count() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done.Files++; f.progress != nil && f.done.Files%1000 == 0 {
		f.progress(f.done)
	}
}

// writeOwn clones the files that the project is sure to have still, and takes
// the rest from the store. Each entry becomes that of the file in the slot.
func (f *filler) writeOwn(ctx context.Context, files []*git.Entry) error {
	began := time.Now()
	at := disk.At(f.slot.top)
	defer at.Close()
	for _, e := range files {
		if err := f.clear(at, e.Path); err != nil {
			return err
		}
	}
	seen := func(at *disk.Cursor, e *git.Entry) error {
		written, err := at.Stat(e.Path)
		*e = git.Seen(written, e.ID, began)
		return err
	}
	cloned := make([]bool, len(files))
	err := f.each(ctx, len(files), func(to, from *disk.Cursor, i int) error {
		e := files[i]
		if !e.Settled || e.IsLink() {
			return nil
		}
		err := to.Copy(f.timed(e.File), from)
		if source, _ := from.Stat(e.Path); source != e.File { // the operator is at work
			return to.Remove(e.Path)
		}
		cloned[i] = true
		return cmp.Or(err, seen(to, e))
	})
	if err != nil {
		return err
	}
	var stored []*git.Entry
	var contents []git.Entry
	for i, e := range files {
		if !cloned[i] {
			stored, contents = append(stored, e), append(contents, *e)
		}
	}
	return f.project.store.Extract(ctx, contents, func(i int, content io.Reader) error {
		e := stored[i]
		if e.IsLink() {
			target, err := io.ReadAll(content)
			if content = strings.NewReader(f.moved.path(string(target))); err != nil {
				return err
			}
		}
		err := at.Create(f.timed(e.File), content)
		if err == nil && e.Changed != 0 { // its permissions are the project's
			err = at.Permit(e.File)
		}
		return cmp.Or(err, seen(at, e))
	})
}

func (f *filler) timed(file disk.File) disk.File {
	if !f.fresh {
		file.ModTime = 0
	}
	return file
}

// clear removes what is at a path, or stands where a folder above it should.
func (f *filler) clear(at *disk.Cursor, name string) error {
	if f.fresh {
		return nil
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if is, err := at.Stat(dir); err == nil && is.Mode.IsDir() {
			break
		}
		name = dir
	}
	return at.Remove(name)
}

// writeExtra passes over a file that has gone, or that has no place in the slot.
func (f *filler) writeExtra(to, from *disk.Cursor, x *extra) (err error) {
	began, source := time.Now(), x.Source
	if source.Mode.IsDir() {
		err = to.MakeFolder(source.Path)
	} else if err = to.Remove(source.Path); err == nil {
		x.Relocated, err = f.copyExtra(to, from, source)
		written, _ := to.Stat(source.Path)
		x.Copy = git.Seen(written, "", began)
	}
	if disk.Gone(err) {
		return nil
	}
	return err
}

func (f *filler) copyExtra(to, from *disk.Cursor, source disk.File) (relocated bool, err error) {
	moved := f.moved
	if f.installed.has(source.Path) {
		moved.from, from = f.installed.top, disk.At(f.installed.top)
		defer from.Close()
	}
	if f.overlaid() || !source.IsLink() && !mayNamePaths(source) {
		return false, to.Copy(source, from)
	}
	before, err := from.Read(source)
	if err != nil {
		return false, err
	}
	after := moved.text(before)
	if source.IsLink() {
		after = []byte(moved.path(string(before)))
	}
	if relocated = !bytes.Equal(before, after); relocated {
		source.ModTime = 0 // or Python would go on using what it compiled from the other
	}
	return relocated, cmp.Or(to.Create(source, bytes.NewReader(after)), to.Permit(source))
}
