package workcopy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
)

var errManyIgnored = fmt.Errorf("the project is %w to copy: it has over %d ignored files, or %d GiB of dependencies; move some out, or pass --in-place",
	ErrTooLarge, MaxIgnoredFiles, MaxIgnoredBytes>>30)

// maxCopiedBuild is the size of the largest build folder that an overlaid copy
// gets for its own. Cargo's is always lent: it is large, and seldom removed.
const maxCopiedBuild = 128 << 20

// extras is what a copy gets of the files that are not the project's own: its
// dependency and build folders, its ignored source code, and what is shared.
type extras struct {
	files []disk.File // to copy, folders included; sorted
	// The rest name a folder with a slash.
	carried  []string // all that the copy has, by folder where it can be
	lent     []string
	withheld []string
	absent   []string
}

// sorter sorts a project's other files into extras.
type sorter struct {
	extras
	project  *original
	own      git.Entries
	overlaid bool
}

func (o *original) extras(ctx context.Context, v view, overlaid bool) (extras, error) {
	s := sorter{extras{absent: v.unreadable}, o, v.tree.Files, overlaid}
	at := disk.At(o.top)
	defer at.Close()
	var roots []string
	for _, name := range v.others {
		roots = append(roots, s.outermost(strings.TrimSuffix(name, "/")))
	}
	taken := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(roots))) {
		if f, err := at.Stat(name); err == nil && !below(name, taken) {
			taken[name] = true
			if err := s.sort(ctx, f); err != nil {
				return extras{}, err
			}
		}
	}
	slices.SortFunc(s.files, disk.ByPath)
	if len(s.files) > MaxIgnoredFiles || size(s.files) > MaxIgnoredBytes {
		return extras{}, errManyIgnored
	}
	return s.extras, nil
}

// below reports whether a folder above a path is in a set.
func below(name string, folders map[string]bool) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if folders[dir] {
			return true
		}
	}
	return false
}

// outermost returns the tool's folder that an ignored path lies in, or the path.
// Git lists the contents of a folder that ignores them itself. One that merely
// holds nothing else, such as bin with one ignored program, is not the tool's:
// a script that the Agent adds there is part of its Change.
func (s *sorter) outermost(name string) string {
	for dir := path.Dir(name); dir != "." && !s.own.HasFolder(dir); dir = path.Dir(dir) {
		if s.whole(dir) && (s.has(dir, ".gitignore") || s.has(dir, "pyvenv.cfg")) {
			name = dir
		}
	}
	return name
}

func (s *sorter) has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(s.project.top, dir, name))
	return err == nil
}

func (s *sorter) dependencies(dir string) bool {
	return private.DependencyFolder(path.Base(dir)) || s.has(dir, "pyvenv.cfg")
}

// whole reports whether a folder is a tool's, and goes to the copy as one.
func (s *sorter) whole(dir string) bool {
	return (private.BuildFolder(path.Base(dir)) || private.Generated(dir) || s.dependencies(dir)) && !s.own.HasFolder(dir)
}

func (s *sorter) isShared(name string) bool {
	return slices.ContainsFunc(s.project.share, func(shared string) bool { return within(name, shared) })
}

// barred reports whether a path is never copied, or named.
func (s *sorter) barred(name string) bool {
	base := path.Base(name)
	return git.IsGitDir(base) || strings.HasPrefix(base, stagingPrefix) || s.project.top+"/"+name == s.project.state
}

func (s *sorter) readable(f disk.File) bool {
	const anyone = 0o004
	return f.IsLink() || f.Mode&anyone != 0 || unix.Access(s.project.top+"/"+f.Path, unix.R_OK) == nil
}

func (s *sorter) walk(ctx context.Context, dir string, enter func(dir string) bool) ([]disk.File, error) {
	files, err := disk.Walk(ctx, s.project.top, []string{dir}, MaxIgnoredFiles, func(f disk.File) bool { return !s.barred(f.Path) && s.readable(f) && enter(f.Path) })
	if errors.Is(err, disk.ErrTooMany) {
		err = errManyIgnored
	}
	return slices.DeleteFunc(files, func(f disk.File) bool { return s.barred(f.Path) || !f.HasContent() && !f.Mode.IsDir() }), err
}

func (s *sorter) sort(ctx context.Context, f disk.File) error {
	switch {
	case s.barred(f.Path), s.own.Find(f.Path).ID != "":
	case !f.Mode.IsDir():
		s.file(f)
	case !s.readable(f):
		s.withheld = append(s.withheld, f.Path+"/")
	case s.whole(f.Path):
		return s.toolFolder(ctx, f)
	default:
		return s.folder(ctx, f.Path)
	}
	return nil
}

func (s *sorter) file(f disk.File) {
	secret := private.Named(s.project.top, f.Path) || private.IfIgnored(f.Path) && (!f.IsLink() || !s.dependencies(f.Path))
	switch {
	case !f.HasContent():
	case secret && !s.isShared(f.Path), !s.readable(f):
		s.withheld = append(s.withheld, f.Path)
	default:
		s.files, s.carried = append(s.files, f), append(s.carried, f.Path)
	}
}

// folder takes what is not private in an ignored folder.
func (s *sorter) folder(ctx context.Context, dir string) error {
	files, err := s.walk(ctx, dir, func(dir string) bool { return !s.whole(dir) })
	carried, withheld := len(s.carried), len(s.withheld)
	for _, f := range files {
		if err == nil && (!f.Mode.IsDir() || s.whole(f.Path)) {
			err = s.sort(ctx, f)
		}
	}
	if len(s.carried) == carried && len(s.withheld) > withheld {
		s.withheld = append(s.withheld[:withheld], dir+"/")
	}
	return err
}

func (s *sorter) toolFolder(ctx context.Context, f disk.File) error {
	dir := f.Path
	switch path.Base(dir) {
	case "__pycache__", ".pytest_cache": // they are many, quick to make, and hold the project's path
		return nil
	}
	s.carried = append(s.carried, dir+"/")
	lendable := s.overlaid && !within(s.project.state, s.project.top+"/"+dir)
	built := !s.dependencies(dir)
	var files []disk.File
	if built || !lendable {
		var err error
		if files, err = s.walk(ctx, dir, func(string) bool { return true }); err != nil {
			return err
		}
	}
	files = slices.DeleteFunc(files, func(f disk.File) bool {
		secret := built && !f.Mode.IsDir() && private.Built(s.project.top, f.Path) && !s.isShared(f.Path)
		if lendable = lendable && !secret; secret || !s.readable(f) { // an overlay would show it
			s.withheld = append(s.withheld, f.Path)
			return true
		}
		return false
	})
	switch {
	// One that is lent cannot be removed, as "mvn clean" and "rm -rf dist" do.
	case lendable && (!built || size(files) > maxCopiedBuild || s.has(dir, ".rustc_info.json")):
		s.files, s.lent = append(s.files, f), append(s.lent, dir)
	case built && size(files) > MaxBuildBytes,
		!s.overlaid && s.has(dir, "CMakeCache.txt"): // it would build the project's files, and write there
		s.absent = append(s.absent, dir+"/")
	default:
		s.files = append(append(s.files, f), files...)
	}
	return nil
}
