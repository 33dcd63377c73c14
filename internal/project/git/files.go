package git

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// File is a regular file or a symbolic link.
type File struct {
	Path    string      // from the Repo's folder
	Mode    fs.FileMode // its permissions, and fs.ModeSymlink for a link
	Size    int64
	ModTime int64 // nanoseconds since 1970
	Tracked bool
}

// Files lists the folder's files that git tracks or would track, sorted by
// path, those of submodules and nested repositories included. Each of them
// exists, and no folder on the way to it is a symbolic link.
func (r *Repo) Files(ctx context.Context) ([]File, error) {
	out, err := r.query(ctx, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	files := make([]File, 0, strings.Count(out, "\x00"))
	for record := range records(out) { // a tag, a space and the path
		files = append(files, File{Path: strings.TrimSuffix(record[2:], "/"), Tracked: record[0] != '?'})
	}
	files = r.inspect(slices.Compact(files)) // a file in conflict is listed for each side

	for _, f := range files {
		if !f.Mode.IsDir() || f.Path == "." || !hasGitDir(r.Dir+"/"+f.Path) {
			continue
		}
		inner, err := r.filesOf(ctx, f.Path)
		if err != nil {
			return nil, err
		}
		files = append(files, inner...)
	}
	files = slices.DeleteFunc(files, func(f File) bool { return f.Mode.Type()&^fs.ModeSymlink != 0 })
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path }), nil
}

// filesOf lists the repository nested at rel.
func (r *Repo) filesOf(ctx context.Context, rel string) ([]File, error) {
	nested, err := r.at(ctx, r.Dir+"/"+rel)
	if err != nil {
		return nil, err
	}
	files, err := nested.Files(ctx)
	for i := range files {
		files[i].Path = rel + "/" + files[i].Path
	}
	return files, err
}

// inspect fills in what the disk says of each file. One that is gone, or lies
// behind a symbolic link, is marked irregular.
func (r *Repo) inspect(files []File) []File {
	var workers sync.WaitGroup
	for part := range slices.Chunk(files, max(512, len(files)/runtime.GOMAXPROCS(0)+1)) {
		workers.Go(func() {
			var at cursor
			at.enter(unix.AT_FDCWD, r.Dir, "")
			defer at.leave(0)
			for i := range part {
				dir, name := path.Split(part[i].Path)
				part[i].stat(at.open(dir), name)
			}
		})
	}
	workers.Wait()
	return files
}

func (f *File) stat(dir int, name string) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	f.Mode, f.Size, f.ModTime = fs.FileMode(stat.Mode).Perm(), stat.Size, stat.Mtim.Nano()
	switch kind := stat.Mode & unix.S_IFMT; {
	case err == nil && kind == unix.S_IFREG:
	case kind == unix.S_IFLNK:
		f.Mode |= fs.ModeSymlink
	case kind == unix.S_IFDIR:
		f.Mode |= fs.ModeDir
	default:
		f.Mode = fs.ModeIrregular
	}
}

// cursor holds open a folder and those above it, the outermost first. Paths
// come in order, so it opens each folder about once.
type cursor []openFolder

type openFolder struct {
	path string // empty, or ends in a slash
	fd   int    // -1 if it cannot be opened
}

// open moves to dir, following no symbolic link, and returns its descriptor.
func (c *cursor) open(dir string) int {
	for {
		last := (*c)[len(*c)-1]
		switch rest, below := strings.CutPrefix(dir, last.path); {
		case !below:
			c.leave(len(*c) - 1)
		case rest == "":
			return last.fd
		default:
			name, _, _ := strings.Cut(rest, "/")
			c.enter(last.fd, name, last.path+name+"/")
		}
	}
}

func (c *cursor) enter(parent int, name, path string) {
	fd, _ := unix.Openat(parent, name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	*c = append(*c, openFolder{path, fd})
}

// leave closes all but the first keep folders.
func (c *cursor) leave(keep int) {
	for _, folder := range (*c)[keep:] {
		_ = unix.Close(folder.fd)
	}
	*c = (*c)[:keep]
}

// Ignored reports whether git ignores a path below the folder. The file need
// not exist, but the path must lead through no symbolic link. A tracked file
// is never ignored.
func (r *Repo) Ignored(ctx context.Context, rel string) (bool, error) {
	for i, c := range rel {
		if c != '/' || !hasGitDir(r.Dir+"/"+rel[:i]) {
			continue
		}
		if ignored, err := r.ignored(ctx, rel[:i]); ignored || err != nil {
			return ignored, err
		}
		nested, err := r.at(ctx, r.Dir+"/"+rel[:i])
		if err != nil {
			return false, err
		}
		return nested.Ignored(ctx, rel[i+1:])
	}
	return r.ignored(ctx, rel)
}

func (r *Repo) ignored(ctx context.Context, rel string) (bool, error) {
	_, err := r.query(ctx, "check-ignore", "--quiet", "./"+rel) // a leading colon would be magic
	if exited(err, 1) {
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
