package disk

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Open returns a regular file's bytes, or a link's target.
func (c *Cursor) Open(f File) (io.ReadCloser, error) {
	if !f.IsLink() {
		return c.openFile(f.Path)
	}
	target := make([]byte, unix.PathMax)
	err := c.do("read the link", f.Path, false, func(dir int, base string) error {
		n, err := unix.Readlinkat(dir, base, target)
		target = target[:max(n, 0)]
		return err
	})
	return io.NopCloser(strings.NewReader(string(target))), err
}

func (c *Cursor) openFile(name string) (*os.File, error) {
	return c.open(name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC) // it may have become a pipe
}

// Read is Open for a file that is known to be small.
func (c *Cursor) Read(f File) ([]byte, error) {
	content, err := c.Open(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, f.Size))
}

// names lists a folder, which is the root if dir is ".".
func (c *Cursor) names(dir string) ([]string, error) {
	folder, err := c.open(dir+"/.", folderFlags)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

// ErrTooMany is the refusal of [Walk].
var ErrTooMany = errors.New("there are too many files")

// Walk returns all that lies in the folders dirs of root, sorted, and in those
// below them that enter accepts. It stops with ErrTooMany past limit paths.
// Enter is called side by side.
func Walk(ctx context.Context, root string, dirs []string, limit int, enter func(File) bool) ([]File, error) {
	w := walk{root: root, limit: limit, enter: enter}
	w.helpers, ctx = errgroup.WithContext(ctx)
	w.helpers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	w.helpers.Go(func() error { return w.from(ctx, dirs...) })
	err := w.helpers.Wait()
	slices.SortFunc(w.found, ByPath)
	return w.found, err
}

type walk struct {
	root    string
	limit   int
	enter   func(File) bool
	helpers *errgroup.Group

	mu    sync.Mutex
	found []File
}

func (w *walk) from(ctx context.Context, dirs ...string) error {
	c := At(w.root)
	defer c.Close()
	for todo := slices.Clone(dirs); len(todo) > 0; {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		files, err := c.list(todo[len(todo)-1])
		if err != nil && !Gone(err) {
			return err
		}
		if !w.add(files) {
			return ErrTooMany
		}
		todo = todo[:len(todo)-1]
		for _, f := range files {
			if f.Mode.IsDir() && w.enter(f) {
				todo = append(todo, f.Path)
			}
		}
		if half := len(todo) / 2; half > 0 {
			if given := todo[:half:half]; w.helpers.TryGo(func() error { return w.from(ctx, given...) }) {
				todo = todo[half:]
			}
		}
	}
	return nil
}

func (w *walk) add(files []File) (within bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found = append(w.found, files...)
	return len(w.found) <= w.limit
}

func (c *Cursor) list(dir string) ([]File, error) {
	names, err := c.names(dir)
	files := make([]File, 0, len(names))
	for _, name := range names {
		if f, err := c.Stat(path.Join(dir, name)); err == nil {
			files = append(files, f)
		} else if !Gone(err) {
			return nil, err
		}
	}
	return files, err
}
