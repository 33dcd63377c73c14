package git

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"free4chat-agent/internal/project/disk"
)

// MaxKept is the size of the largest file whose bytes a snapshot keeps.
const MaxKept = 8 << 20

const (
	// One scan copies this much, the smallest files first.
	maxScanBytes = 512 << 20
	maxScanFiles = 100_000
	// Past this, the copies are dropped and made anew.
	maxCopiedBytes = 1 << 30
	// It is quicker to copy fewer files than this than to ask git for them.
	worthBorrowing = 64
	// A file that is written twice within this time may keep its times.
	coarsestClock = 2 * time.Second
)

// scan gives each file its version. It reuses those of an earlier snapshot, or
// else of the latest scan.
func (t *Tracker) scan(ctx context.Context, r *Repo, files []File, since *Snapshot) ([]Version, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.copies == nil || t.copies.size.Load() > maxCopiedBytes {
		fresh, err := newCopies(t.Scratch)
		if err != nil {
			return nil, fmt.Errorf("make room for copies of the project's files: %w", err)
		}
		t.copies, t.latest = fresh, nil // the old file closes once no snapshot refers to it
	}
	earlier := t.latest
	if since != nil {
		earlier = since.versions
	} else if !stillLent(ctx, earlier) {
		earlier = nil
	}

	versions := make([]Version, len(files))
	var unread []*Version
	tracked := map[*Repo][]*Version{}
	for i, f := range files {
		v := &versions[i]
		*v = find(earlier, f.Path)
		touched := v.ID == "" || v.Changed != f.Changed || v.ModTime != f.ModTime || v.Size != f.Size || v.Mode != f.Mode
		v.File, v.settled = f, v.settled && !touched
		if !v.settled {
			unread = append(unread, v)
		}
		if touched && f.Tracked && f.Size <= MaxKept {
			tracked[f.repo] = append(tracked[f.repo], v)
		}
	}
	for repo, candidates := range tracked {
		if len(candidates) >= worthBorrowing {
			// A repository that cannot lend only makes for more copies.
			_ = repo.lend(ctx, pathOf(r, repo), candidates)
		}
	}
	if err := t.copies.take(ctx, r.Dir, slices.DeleteFunc(unread, func(v *Version) bool { return v.settled })); err != nil {
		return nil, err
	}
	t.latest = versions
	return versions, nil
}

// copies is files' bytes, one after another, in a file that has no name and so
// cannot outlive the process.
type copies struct {
	file *os.File
	size atomic.Int64
}

func newCopies(dir string) (*copies, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "copies-")
	if err != nil {
		return nil, err
	}
	return &copies{file: file}, os.Remove(file.Name())
}

func (c *copies) close() error {
	if c == nil {
		return nil
	}
	return c.file.Close()
}

// take reads files of dir. Each comes with a guess at its version, which saves
// a copy if it is right.
func (c *copies) take(ctx context.Context, dir string, versions []*Version) error {
	slices.SortFunc(versions, func(a, b *Version) int { return cmp.Compare(a.Size, b.Size) })
	settledBefore, limit := time.Now().Add(-coarsestClock).UnixNano(), c.size.Load()+maxScanBytes
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, v := range versions {
		if ctx.Err() != nil {
			break
		}
		readers.Go(func() error {
			v.settled = v.Changed < settledBefore
			if i >= maxScanFiles || v.Size > MaxKept || c.size.Load()+v.Size > limit || c.keep(dir, v) != nil {
				*v = Version{File: v.File, ID: fmt.Sprintf("%d-%d-%d", v.Size, v.ModTime, v.Changed), settled: true}
			}
			return nil
		})
	}
	_ = readers.Wait() // a file that cannot be kept is known by its times
	return context.Cause(ctx)
}

func (c *copies) keep(dir string, v *Version) error {
	at := disk.At(dir)
	defer at.Close()
	data, err := at.Read(v.File.File)
	if err != nil || int64(len(data)) != v.Size {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	if id := blobID(sha1.New(), data); id != v.ID {
		v.ID, v.lender, v.copies, v.offset = id, nil, c, c.size.Add(v.Size)-v.Size
		_, err = c.file.WriteAt(data, v.offset)
	}
	return err
}
