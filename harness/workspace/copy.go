package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"

	"free4chat-agent/internal/project/private"
)

// CopyBefore fills dir with a throwaway copy of the project as it was before
// the given checkpoints, to try a check on. It returns the project's root in the
// copy, which lies below dir if the project is a subfolder of its repository.
func (p *Project) CopyBefore(ctx context.Context, run []Checkpoint, dir string) (root string, err error) {
	t := p.tally(run)
	files := t.files()
	for i, f := range files {
		if f.Unsaved && f.Kind != Create || len(t.apart[f.Path]) > 0 || t.saved.load(&files[i].before) != nil {
			return "", fmt.Errorf("copy the project as it was: the earlier %s is not known", f.source())
		}
	}
	if root, err = p.tracker.Copy(ctx, dir, private.DependencyFolder, private.BuildFolder); err != nil {
		return "", err
	}
	copied, err := os.OpenRoot(root) // which keeps these writes out of the folders that are linked
	if err != nil {
		return "", err
	}
	defer copied.Close()
	for _, f := range files {
		err = cmp.Or(err, copied.RemoveAll(f.Path))
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			if info, err := copied.Lstat(dir); err == nil && info.IsDir() {
				_ = copied.Remove(dir) // if that leaves it empty
			}
		}
	}
	for _, f := range files {
		if name := f.source(); f.OldMode.Type() == fs.ModeSymlink {
			err = cmp.Or(err, copied.MkdirAll(path.Dir(name), 0o700), copied.Symlink(string(f.before.data), name))
		} else if f.before.exists() {
			err = cmp.Or(err, copied.MkdirAll(path.Dir(name), 0o700), copied.WriteFile(name, f.before.data, f.OldMode.Perm()))
		}
	}
	return root, err
}
