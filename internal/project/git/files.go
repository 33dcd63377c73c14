package git

import (
	"context"
	"iter"
	"slices"
	"strings"

	"free4chat-agent/internal/project/disk"
)

// File is a regular file or a symbolic link.
type File struct {
	disk.File // its path is from the Repo's folder
	Tracked   bool
	Ignored   bool // see [Repo.FilesIn]

	repo *Repo // the innermost one that lists it
}

// Files lists the folder's files that git tracks or would track, sorted by
// path, those of submodules and nested repositories included. Each of them
// exists, and no folder on the way to it is a symbolic link.
func (r *Repo) Files(ctx context.Context) ([]File, error) { return r.FilesIn(ctx, ".") }

// FilesIn is Files for the folder at dir, a path with no symbolic links. If git
// would track nothing there, it lists the ignored files, since they were asked for.
func (r *Repo) FilesIn(ctx context.Context, dir string) ([]File, error) {
	if top, rest, ok := r.nested(dir); ok {
		ignored, err := r.ignored(ctx, top)
		if err != nil {
			return nil, err
		}
		return r.listNested(ctx, top, rest, ignored)
	}
	files, err := r.list(ctx, dir, false)
	if err == nil && len(files) == 0 && dir != "." {
		return r.list(ctx, dir, true)
	}
	return files, err
}

func (r *Repo) list(ctx context.Context, dir string, ignored bool) ([]File, error) {
	which := "--cached"
	if ignored {
		which = "--ignored"
	}
	out, err := r.query(ctx, slices.Concat([]string{"--literal-pathspecs", "ls-files", "-z", "-t", "--others", "--exclude-standard"}, r.exclude, []string{which, "--", dir})...)
	if err != nil {
		return nil, err
	}
	files := make([]File, 0, strings.Count(out, "\x00"))
	for record := range records(out) { // a tag, a space and the path
		files = append(files, File{File: disk.File{Path: strings.TrimSuffix(record[2:], "/")}, Tracked: record[0] != '?', Ignored: ignored, repo: r})
	}
	if err := r.inspect(ctx, files); err != nil {
		return nil, err
	}

	for _, f := range files {
		if f.Mode.IsDir() && f.Path != "." && hasGitDir(r.Dir+"/"+f.Path) {
			inner, err := r.listNested(ctx, f.Path, ".", ignored)
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		}
	}
	files = slices.DeleteFunc(files, func(f File) bool { return !f.HasContent() })
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path }), nil // git lists each side of a conflict
}

// listNested lists a folder of the repository that is nested at top.
func (r *Repo) listNested(ctx context.Context, top, dir string, ignored bool) ([]File, error) {
	inner, err := r.at(ctx, r.Dir+"/"+top)
	if err != nil {
		return nil, err
	}
	files, err := inner.FilesIn(ctx, dir)
	for i, f := range files {
		files[i].Path, files[i].Ignored = top+"/"+f.Path, ignored || f.Ignored
	}
	return files, err
}

// nested splits a path at the first repository that it leads into.
func (r *Repo) nested(rel string) (top, rest string, ok bool) {
	for i, c := range rel {
		if c == '/' && hasGitDir(r.Dir+"/"+rel[:i]) {
			return rel[:i], rel[i+1:], true
		}
	}
	return "", "", false
}

// inspect fills in what the disk says of each file. One that is gone, or lies
// behind a symbolic link, is marked irregular.
func (r *Repo) inspect(ctx context.Context, files []File) error {
	return disk.Each(ctx, r.Dir, len(files), func(at *disk.Cursor, i int) error {
		files[i].File, _ = at.Stat(files[i].Path)
		return nil
	})
}

// Ignored reports whether git ignores a path below the folder. The file need
// not exist, but the path must lead through no symbolic link. A tracked file
// is never ignored.
func (r *Repo) Ignored(ctx context.Context, rel string) (bool, error) {
	top, rest, ok := r.nested(rel)
	if !ok {
		return r.ignored(ctx, rel)
	}
	if ignored, err := r.ignored(ctx, top); ignored || err != nil {
		return ignored, err
	}
	inner, err := r.at(ctx, r.Dir+"/"+top)
	if err != nil {
		return false, err
	}
	return inner.Ignored(ctx, rest)
}

func (r *Repo) ignored(ctx context.Context, rel string) (bool, error) {
	_, err := r.query(ctx, "check-ignore", "--quiet", "./"+rel) // a leading colon would be magic
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

// records splits what git prints with -z.
func records(out string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for record := range strings.SplitSeq(out, "\x00") {
			if record != "" && !yield(record) {
				return
			}
		}
	}
}
