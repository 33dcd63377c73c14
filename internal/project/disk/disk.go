// Package disk reads and writes the files below a folder, and follows no
// symbolic link on the way to any of them, even one that appears meanwhile.
package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// File is what the disk says of a path at one moment.
type File struct {
	Path string // from the folder
	// Mode holds its permissions and its type: none, fs.ModeSymlink, fs.ModeDir
	// or fs.ModeIrregular.
	Mode    fs.FileMode
	Size    int64
	ModTime int64 // nanoseconds since 1970
	Changed int64 // the status change time, which no program can set
}

// IsLink reports whether it is a symbolic link.
func (f File) IsLink() bool { return f.Mode.Type() == fs.ModeSymlink }

// HasContent reports whether it is a regular file or a symbolic link.
func (f File) HasContent() bool { return f.Mode.Type()&^fs.ModeSymlink == 0 }

// ByPath orders files as git does.
func ByPath(a, b File) int { return strings.Compare(a.Path, b.Path) }

func described(name string, stat *unix.Stat_t) File {
	f := File{name, fs.FileMode(stat.Mode).Perm(), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFLNK:
		f.Mode |= fs.ModeSymlink
	case unix.S_IFDIR:
		f.Mode |= fs.ModeDir
	default:
		f.Mode |= fs.ModeIrregular
	}
	return f
}

// Gone reports whether an error means that nothing is at a path, or that the
// way to it leads through a file or a link.
func Gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Cursor works below one folder. It holds open the folders above the last path
// that it was given, so it is quickest with paths in order. It is for one goroutine.
type Cursor struct {
	root string
	held []heldFolder // the outermost first
}

type heldFolder struct {
	path string // empty, or ends in a slash
	fd   int
}

// At returns a cursor for the folder root. Close it.
func At(root string) *Cursor { return &Cursor{root: root} }

// Close lets go of the folders.
func (c *Cursor) Close() { c.leave(0) }

// leave closes all but the first keep folders.
func (c *Cursor) leave(keep int) {
	for _, folder := range c.held[keep:] {
		_ = unix.Close(folder.fd)
	}
	c.held = c.held[:keep]
}

// parent moves to the folder that holds name, making it if asked to, and
// returns its descriptor and the last part of the name.
func (c *Cursor) parent(name string, create bool) (fd int, base string, err error) {
	dir, base := path.Split(name)
	if len(c.held) == 0 {
		err = c.enter(unix.AT_FDCWD, c.root, "")
	}
	for err == nil {
		last := c.held[len(c.held)-1]
		switch rest, below := strings.CutPrefix(dir, last.path); {
		case !below:
			c.leave(len(c.held) - 1)
		case rest == "":
			return last.fd, base, nil
		default:
			next, _, _ := strings.Cut(rest, "/")
			if err = c.enter(last.fd, next, last.path+next+"/"); create && errors.Is(err, unix.ENOENT) {
				if err = unix.Mkdirat(last.fd, next, 0o777); errors.Is(err, unix.EEXIST) {
					err = nil // another cursor made it
				}
			}
		}
	}
	return -1, base, err
}

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func (c *Cursor) enter(parent int, name, path string) error {
	fd, err := unix.Openat(parent, name, folderFlags, 0)
	if err == nil {
		c.held = append(c.held, heldFolder{path, fd})
	}
	return err
}

// do runs one step on a name in its folder, and words the error.
func (c *Cursor) do(verb, name string, create bool, step func(dir int, base string) error) error {
	dir, base, err := c.parent(name, create)
	if err == nil {
		err = step(dir, base)
	}
	if err != nil {
		return &fs.PathError{Op: verb, Path: name, Err: err}
	}
	return nil
}

// Stat describes a path. With an error, the file is irregular.
func (c *Cursor) Stat(name string) (File, error) {
	var stat unix.Stat_t
	err := c.do("look at", name, false, func(dir int, base string) error { return unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return described(name, &stat), err
}

func (c *Cursor) open(name string, flags int) (file *os.File, err error) {
	err = c.do("open", name, false, func(dir int, base string) error {
		fd, err := unix.Openat(dir, base, flags, 0)
		if err == nil {
			file = os.NewFile(uintptr(fd), name)
		}
		return err
	})
	return file, err
}

// Each calls do for the numbers below n, in runs that go side by side. Each run
// has a cursor of its own at root.
func Each(ctx context.Context, root string, n int, do func(c *Cursor, i int) error) error {
	return Runs(ctx, n, func(ctx context.Context, from, to int) (err error) {
		c := At(root)
		defer c.Close()
		for i := from; i < to && err == nil; i++ {
			if err = context.Cause(ctx); err == nil {
				err = do(c, i)
			}
		}
		return err
	})
}

// Runs cuts the numbers below n into one run for each processor, or fewer if
// they would be short, and does them side by side.
func Runs(ctx context.Context, n int, do func(ctx context.Context, from, to int) error) error {
	runs, ctx := errgroup.WithContext(ctx)
	length := max(256, n/min(runtime.GOMAXPROCS(0), 8)+1)
	for from := 0; from < n; from += length {
		runs.Go(func() error { return do(ctx, from, min(n, from+length)) })
	}
	return runs.Wait()
}
