package workcopy

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
)

// Base is where the project stood when a copy started from it.
type Base struct {
	Branch      string `json:"branch,omitempty"` // "" if HEAD was detached
	Commit      string `json:"commit,omitempty"` // "" before the first
	Uncommitted bool   `json:"uncommitted,omitempty"`
}

// original is the operator's working tree.
type original struct {
	repo   *git.Repo // at its top
	top    string
	prefix string // from there to the project
	state  string // the state directory, which may lie in it
	share  []string
	home   home
	store  *git.Store
}

func (o *original) branches() git.Branches { return git.Branches{Repo: o.repo, Store: o.store} }

// view is the operator's files at one moment.
type view struct {
	tree       git.Tree // its own files, which are in the store
	others     []string // ignored, or untracked and private; a folder ends in a slash
	unreadable []string
	untracked  bool // the tree has a file that git does not track

	checkout git.Checkout
	base     Base
}

// look returns the project as it is now, for a copy to start from.
func (p *Project) look(ctx context.Context) (v view, err error) {
	var (
		asking   errgroup.Group
		checkout git.Checkout
		status   git.Status
	)
	err = p.locked(ctx, func() error {
		asking.Go(func() (err error) { v, err = p.files.scan(ctx); return err })
		asking.Go(func() (err error) { checkout, err = git.ReadCheckout(ctx, p.files.repo); return err })
		asking.Go(func() (err error) { status, err = p.files.repo.TrackedStatus(ctx); return err })
		return asking.Wait()
	})
	v.checkout, v.base = checkout, Base{checkout.Branch, checkout.Commit, v.untracked || len(status.Changes) > 0}
	return v, err
}

// scan puts the project's own files in the store. It reads only those that
// changed since the last scan. The caller holds the project's lock.
func (o *original) scan(ctx context.Context) (v view, err error) {
	cache := filepath.Join(o.store.Dir, "last-scan")
	recalled := make(chan git.Tree, 1)
	go func() { recalled <- recall[git.Tree](cache) }()
	listed, ignored, err := o.repo.Survey(ctx, o.state)
	last := <-recalled
	if err != nil {
		return v, err
	}
	v.others = ignored
	files := make([]disk.File, 0, len(listed))
	for _, f := range listed {
		switch {
		case slices.ContainsFunc(strings.Split(f.Path, "/"), git.IsGitDir):
		case !f.Tracked && private.Named(o.top, f.Path):
			v.others = append(v.others, f.Path)
		default:
			files, v.untracked = append(files, f.File), v.untracked || !f.Tracked
		}
	}
	if len(files) > MaxFiles || size(files) > MaxBytes {
		return v, fmt.Errorf("the project is %w to copy: it has over %d files or %d GiB; have git ignore what is no part of it, or pass --in-place", ErrTooLarge, MaxFiles, MaxBytes>>30)
	}
	entries, unreadable, err := o.store.Add(ctx, git.Source{Dir: o.top, Known: last.Files}, files)
	if v.tree, v.unreadable = last, unreadable; err != nil || last.ID != "" && slices.Equal(entries, last.Files) {
		return v, err
	}
	if v.tree, err = o.store.WriteTree(entries, last); err == nil && v.tree.ID != last.ID {
		err = o.store.Hold(ctx, "project", v.tree.ID)
	}
	if err != nil {
		return v, err
	}
	return v, remember(cache, v.tree)
}

func size(files []disk.File) (total int64) {
	for _, f := range files {
		total += f.Size
	}
	return total
}

// shared returns the paths of --share, from the top of the working tree. One that
// has gone since is no error, or the Changes would go with it.
func shared(project *git.Repo, names []string) ([]string, error) {
	var paths []string
	for _, name := range names {
		abs := filepath.Clean(name)
		if !filepath.IsAbs(abs) {
			abs = filepath.Join(project.Dir, name)
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(abs))
		if err != nil {
			continue
		}
		rel, inside := strings.CutPrefix(filepath.Join(dir, filepath.Base(abs)), project.Top+"/")
		if !inside || slices.ContainsFunc(strings.Split(rel, "/"), git.IsGitDir) {
			return nil, fmt.Errorf("--share %s: name a file or a folder in the project, outside .git", name)
		}
		paths = append(paths, rel)
	}
	return paths, nil
}
