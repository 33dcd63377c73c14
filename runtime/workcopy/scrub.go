package workcopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

// leftovers is what a slot holds from its earlier use.
type leftovers struct {
	own     git.Entries // as they were written
	extras  []extra
	found   []disk.File // as they are, in the folders that were written
	folders map[string]bool
	plain   fs.FileMode // that of a new folder
}

func (l *leftovers) survey(ctx context.Context, in slot) error {
	// Only the slot's own folder is out of the Agent's reach.
	around := disk.At(in.dir)
	defer around.Close()
	top := "files/" + filepath.Base(in.top)
	err := cmp.Or(os.MkdirAll(in.dir, 0o700), around.Remove("scratch"), around.MakeFolder("scratch"))
	made, _ := around.Stat("scratch")
	beside, _ := os.ReadDir(filepath.Dir(in.top))
	for _, entry := range beside {
		if f, _ := around.Stat("files/" + entry.Name()); f.Path != top || f.Mode != made.Mode {
			err = cmp.Or(err, around.Remove(f.Path))
		}
	}
	if err = cmp.Or(err, around.MakeFolder(top), os.Chmod(in.scratch(), 0o700)); err != nil {
		return err
	}

	l.own, l.extras, l.plain, l.folders = in.ownFiles(), in.extraFiles(), made.Mode, map[string]bool{}
	for _, f := range l.own {
		mark(l.folders, path.Dir(f.Path))
	}
	for _, x := range l.extras {
		mark(l.folders, path.Dir(x.Source.Path))
	}
	l.found, err = disk.Walk(ctx, in.top, []string{"."}, 2*(MaxFiles+MaxIgnoredFiles), l.entered)
	if errors.Is(err, disk.ErrTooMany) {
		l.found, err = nil, cmp.Or(around.Remove(top), around.MakeFolder(top))
	}
	return err
}

func (l *leftovers) entered(f disk.File) bool { return f.Mode == l.plain && l.folders[f.Path] }

// mark adds a folder to a set, with those above it.
func mark(folders map[string]bool, dir string) {
	for ; dir != "." && !folders[dir]; dir = path.Dir(dir) {
		folders[dir] = true
	}
}

// scrub removes everything but the files that nobody has touched since they were
// written and that f would write again just so. It returns those.
func (l *leftovers) scrub(f *filler) (own git.Entries, extras []extra, err error) {
	at := disk.At(f.slot.top)
	defer at.Close()
	own, needed := make(git.Entries, 0, len(l.own)), map[string]bool{}
	for _, is := range slices.Backward(l.found) { // so a folder comes after its files
		was, wanted, x := l.own.Find(is.Path), f.own.Find(is.Path), findExtra(l.extras, is.Path)
		switch {
		case is.Mode.IsDir() && needed[is.Path]:
			continue
		case was.Still(is) && !is.IsLink() && was.ID == wanted.ID && was.Mode == wanted.Mode && was.ModTime == wanted.ModTime:
			own = append(own, was)
		case x.Copy.Still(is) && !x.Relocated && f.wants(x.Source) && x.Overlaid == f.overlaid():
			extras = append(extras, x)
		default:
			err = cmp.Or(err, at.Remove(is.Path))
			continue
		}
		mark(needed, path.Dir(is.Path))
	}
	slices.Reverse(own)
	slices.Reverse(extras)
	return own, extras, err
}
