package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"free4chat-agent/internal/project/disk"
)

const (
	maxCopyBytes = 512 << 20
	maxCopyFiles = 50_000
	// An ignored file or folder is copied if it is this small.
	smallBytes = 1 << 20
	smallFiles = 200
)

// ErrTooLarge is the refusal of [Tracker.Copy].
var ErrTooLarge = errors.New("the project is too large to copy: it has over 50,000 files or 512 MiB")

// Copy fills dir with a throwaway copy to run tests in, and returns where the
// folder is in it. It holds the whole working tree, since tests in a subfolder
// need what is above them, and no .git.
//
// Of what is ignored, a dependency folder is linked and a build folder left
// out, going by their names. The rest is copied if it is small.
func (t *Tracker) Copy(ctx context.Context, dir string, dependency, build func(name string) bool) (string, error) {
	project, err := t.open(ctx)
	if err != nil {
		return "", err
	}
	r, err := project.at(ctx, cmp.Or(project.Top, project.Dir))
	if err != nil {
		return "", err
	}
	l, err := r.survey(ctx, t.Skip)
	if err != nil {
		return "", err
	}
	var linked []string
	for _, name := range l.ignored {
		switch name = strings.TrimSuffix(name, "/"); {
		case dependency(path.Base(name)):
			linked = append(linked, name)
		case !build(path.Base(name)):
			l.files = append(l.files, ifSmall(r.Dir, name, t.Skip)...)
		}
	}
	size := int64(0)
	for _, f := range l.files {
		size += f.Size
	}
	if size > maxCopyBytes || len(l.files) > maxCopyFiles {
		return "", ErrTooLarge
	}

	root := filepath.Join(dir, project.Prefix())
	err = os.MkdirAll(root, 0o700)
	from, to := disk.At(r.Dir), disk.At(dir)
	defer from.Close()
	defer to.Close()
	for _, f := range l.files {
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = to.Copy(f.File, from)
		}
	}
	for _, name := range linked {
		to := filepath.Join(dir, name)
		if _, absent := os.Lstat(to); absent != nil { // or some of it is tracked
			err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o700), os.Symlink(filepath.Join(r.Dir, name), to))
		}
	}
	return root, err
}

// ifSmall returns the files at an ignored path, unless they are many or large.
func ifSmall(dir, name, skip string) []File {
	var files []File
	size := int64(0)
	err := filepath.Walk(filepath.Join(dir, name), func(abs string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case abs == skip:
			return fs.SkipDir
		case info.Mode().Type()&^fs.ModeSymlink == 0:
			files = append(files, File{File: disk.File{Path: abs[len(dir)+1:], Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime().UnixNano()}})
			size += info.Size()
		}
		if size > smallBytes || len(files) > smallFiles {
			return ErrTooLarge
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return files
}
