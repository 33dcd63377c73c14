package git

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
)

// A project's own files are those that git tracks or would track, less the
// untracked ones in a folder that a tool fills and the project forgot to ignore.
var (
	// toolFolders are known by their names,
	toolFolders = []string{
		"node_modules", "bower_components", ".venv", ".tox", ".nox", "*.egg-info", "__pycache__", ".pytest_cache",
		".mypy_cache", ".ruff_cache", ".hypothesis", ".gradle", ".next", ".nuxt", ".turbo", ".parcel-cache",
	}
	// and these by a file in them or beside them.
	toolFolderSigns = map[string][]string{
		"target": {"../Cargo.toml", "../pom.xml", "CACHEDIR.TAG"},
		"build":  {"../build.gradle", "../build.gradle.kts"},
		"venv":   {"pyvenv.cfg"},
		"env":    {"pyvenv.cfg"},
	}
)

// open returns the tracker's folder as a Repo that lists no tool's folder.
func (t *Tracker) open(ctx context.Context) (*Repo, error) {
	r, err := Open(ctx, t.Dir)
	if err != nil {
		return nil, err
	}
	return withoutTools(*r), nil
}

func withoutTools(r Repo) *Repo {
	for _, name := range toolFolders {
		r.exclude = append(r.exclude, "--exclude="+name+"/")
	}
	return &r
}

// Survey lists the folder's own files, sorted by path, less those under the
// absolute path skip. It also names what is ignored or lies in a tool's folder;
// a folder that is left out whole ends in a slash.
func (r *Repo) Survey(ctx context.Context, skip string) (own []File, ignored []string, err error) {
	l, err := withoutTools(*r).survey(ctx, skip)
	return l.files, l.ignored, err
}

// ownFiles lists the folder's own files, sorted by path, less those under the
// absolute path skip. It also names the folders that it left out by their signs.
func (r *Repo) ownFiles(ctx context.Context, skip string) (files []File, folders []string, err error) {
	files, err = r.Files(ctx)
	skip, inside := strings.CutPrefix(skip+"/", r.Dir+"/")
	signed := map[string]bool{}
	files = slices.DeleteFunc(files, func(f File) bool {
		for dir := path.Dir(f.Path); !f.Tracked && dir != "."; dir = path.Dir(dir) {
			if _, known := signed[dir]; !known {
				if signed[dir] = hasSign(r.Dir, dir); signed[dir] {
					folders = append(folders, dir+"/")
				}
			}
			if signed[dir] {
				return true
			}
		}
		return inside && strings.HasPrefix(f.Path, skip)
	})
	return files, folders, err
}

// ToolFolder reports whether a tool fills the folder dir below root.
func ToolFolder(root, dir string) bool {
	return hasSign(root, dir) || slices.ContainsFunc(toolFolders, func(pattern string) bool {
		ok, _ := path.Match(pattern, path.Base(dir))
		return ok
	})
}

func hasSign(root, dir string) bool {
	return slices.ContainsFunc(toolFolderSigns[path.Base(dir)], func(sign string) bool {
		_, err := os.Lstat(path.Join(root, dir, sign))
		return err == nil
	})
}

// ignoredIn lists what inner, which is r or lies below it, ignores or has in a
// tool's folder. A folder that is left out whole ends in a slash.
func (r *Repo) ignoredIn(ctx context.Context, inner *Repo) ([]string, error) {
	out, err := inner.query(ctx, append([]string{"ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"}, r.exclude...)...)
	var paths []string
	for name := range records(out) {
		name = pathOf(r, inner) + name
		// Git also names a folder that merely holds nothing else, and then its contents.
		if last := len(paths) - 1; last >= 0 && strings.HasSuffix(paths[last], "/") && strings.HasPrefix(name, paths[last]) {
			paths = paths[:last]
		}
		paths = append(paths, name)
	}
	return paths, err
}

// pathOf returns the way from r to inner. It is empty or ends in a slash.
func pathOf(r, inner *Repo) string { return strings.TrimPrefix(inner.Dir+"/", r.Dir+"/") }

// listing is a folder's own files, and the paths that are none of them.
type listing struct {
	files   []File
	ignored []string
}

func (r *Repo) survey(ctx context.Context, skip string) (l listing, err error) {
	var top []string
	done := make(chan error)
	go func() {
		var err error
		top, err = r.ignoredIn(ctx, r)
		done <- err
	}()
	l.files, l.ignored, err = r.ownFiles(ctx, skip)
	if errTop := <-done; err == nil {
		err = errTop
	}
	l.ignored = append(l.ignored, top...)
	seen := map[*Repo]bool{r: true}
	for _, f := range l.files {
		if err == nil && !seen[f.repo] {
			seen[f.repo] = true
			top, err = r.ignoredIn(ctx, f.repo)
			l.ignored = append(l.ignored, top...)
		}
	}
	l.ignored = slices.Compact(slices.Sorted(slices.Values(l.ignored)))
	return l, err
}
