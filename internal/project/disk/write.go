package disk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// MakeFolder makes a folder, and those above it.
func (c *Cursor) MakeFolder(name string) error {
	return c.do("make", name+"/", true, func(int, string) error { return nil })
}

// Create makes the file or link f, where there is nothing yet, and the folders
// above it. The umask applies. A ModTime of zero is now.
func (c *Cursor) Create(f File, content io.Reader) error {
	return c.do("write", f.Path, true, func(dir int, base string) error {
		if err := create(dir, base, f.Mode, content); err != nil {
			return err
		}
		return touch(dir, base, f.ModTime)
	})
}

func create(dir int, base string, mode fs.FileMode, content io.Reader) error {
	if mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, unix.PathMax))
		return cmp.Or(err, unix.Symlinkat(string(target), dir, base))
	}
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode.Perm()))
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), base)
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

func touch(dir int, base string, modTime int64) error {
	if modTime == 0 {
		return nil
	}
	at := unix.NsecToTimespec(modTime)
	return unix.UtimesNanoAt(dir, base, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// Copy is Create with the content of the same path at another cursor, and with
// exactly f's permissions. Where the file system can, the two files share their
// blocks until one is written.
func (c *Cursor) Copy(f File, from *Cursor) error {
	content, err := from.Open(f)
	if err != nil {
		return err
	}
	defer content.Close()
	if file, ok := content.(*os.File); ok {
		cloned := c.do("write", f.Path, true, func(dir int, base string) error {
			if err := clone(file, dir, base); err != nil {
				return err
			}
			return touch(dir, base, cmp.Or(f.ModTime, time.Now().UnixNano()))
		})
		if cloned == nil {
			return nil
		}
	}
	if err := c.Create(f, content); err != nil {
		return err
	}
	return c.Permit(f)
}

// Permit gives a regular file exactly f's permissions.
func (c *Cursor) Permit(f File) error {
	if is, err := c.Stat(f.Path); err != nil || is.Mode == f.Mode || f.IsLink() {
		return err
	}
	return c.with(f.Path, func(file *os.File) error { return file.Chmod(f.Mode.Perm()) })
}

// syncsAtOnce is how many files wait for the disk together, which lets a file
// system's journal take them in one commit.
const syncsAtOnce = 32

// Sync waits until regular files or folders under root are on the disk. It tries
// all of them, whichever fails.
func Sync(root string, names ...string) error {
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for _, name := range names {
		syncs.Go(func() error {
			at := At(root)
			defer at.Close()
			// Not File.Sync, which on macOS drains the whole drive's cache for each file.
			return at.with(name, func(file *os.File) error { return unix.Fsync(int(file.Fd())) })
		})
	}
	return syncs.Wait()
}

func (c *Cursor) with(name string, do func(*os.File) error) error {
	file, err := c.openFile(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return do(file)
}

// Move renames what is at another cursor to name, in place of any file there.
func (c *Cursor) Move(name string, from *Cursor, old string) error {
	return from.do("move", old, false, func(oldDir int, oldBase string) error {
		return c.do("write", name, true, func(dir int, base string) error { return unix.Renameat(oldDir, oldBase, dir, base) })
	})
}

// Remove removes whatever is at a path, even folders that forbid it by their modes.
func (c *Cursor) Remove(name string) error {
	f, err := c.Stat(name)
	if Gone(err) {
		return nil
	}
	if err != nil || !f.Mode.IsDir() {
		return c.do("remove", name, false, func(dir int, base string) error { return unix.Unlinkat(dir, base, 0) })
	}
	if f.Mode.Perm()&0o700 != 0o700 {
		_ = c.do("unlock", name, false, func(dir int, base string) error { return unlock(dir, base) }) // or what follows says why
	}
	names, err := c.names(name)
	for _, inner := range names {
		err = cmp.Or(err, c.Remove(name+"/"+inner))
	}
	return cmp.Or(err, c.RemoveEmpty(name))
}

func unlock(dir int, base string) error {
	err := unix.Fchmodat(dir, base, 0o700, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.EOPNOTSUPP) { // Linux before 6.6
		err = unix.Fchmodat(dir, base, 0o700, 0)
	}
	return err
}

// RemoveEmpty removes a folder that holds nothing.
func (c *Cursor) RemoveEmpty(name string) error {
	return c.do("remove", name, false, func(dir int, base string) error { return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) })
}

// Prune removes the folders above a path that are empty, up to the folder keep.
func (c *Cursor) Prune(name, keep string) {
	for dir := path.Dir(name); dir != "." && dir != keep; dir = path.Dir(dir) {
		if err := c.RemoveEmpty(dir); err != nil && !errors.Is(err, unix.ENOENT) {
			return
		}
	}
}

// RemoveAll is [Cursor.Remove] for an absolute path.
func RemoveAll(name string) error {
	c := At(filepath.Dir(name))
	defer c.Close()
	return c.Remove(filepath.Base(name))
}
