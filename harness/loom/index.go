// Package loom picks the parts of a project that a request is likely to need:
// the files it tags with @, and a pack of snippets ranked from an index.
//
// The index is only a cache. It holds names and hashes, never a file's text,
// and whatever goes wrong with it, a request goes on with less context.
package loom

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
)

const (
	maxFiles     = 100_000
	maxFileBytes = 240_000 // a larger file is seldom written by hand
)

// Index is one project's index. It is safe for concurrent use.
type Index struct {
	project *workspace.Project
	file    string

	life    context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	current atomic.Pointer[catalog]
	status  atomic.Pointer[git.Status] // of the tracked files

	running sync.Mutex // held by the refresh under way; guards loadErr
	loadErr error

	mu     sync.Mutex // guards queued, and orders Close against a new refresh
	queued *refresh   // at most one waits, shared by all who ask meanwhile
}

// catalog lists the project's sources. Their entries fill in as they are read.
type catalog struct {
	sources []git.File
	entries []atomic.Pointer[entry]
}

type refresh struct {
	done  chan struct{} // closed once stats and err are set
	stats Stats
	err   error
}

// Stats is the outcome of a refresh.
type Stats struct {
	Files     int  `json:"files"`
	Updated   int  `json:"updated"`
	Removed   int  `json:"removed"`
	Truncated bool `json:"truncated"` // the project has more files than are indexed
}

// New returns the project's index, kept under configDir. It reads nothing yet.
func New(p *workspace.Project, configDir string) *Index {
	life, stop := context.WithCancel(context.Background())
	return &Index{project: p, file: filepath.Join(configDir, "indexes", p.Key()), life: life, stop: stop}
}

// Close stops any refresh, and saves what it had done for the next one.
func (x *Index) Close() {
	x.mu.Lock()
	x.stop()
	x.mu.Unlock()
	x.workers.Wait()
}

// Refresh reads the files whose size or time has changed. If ctx ends first,
// the work goes on in the background.
func (x *Index) Refresh(ctx context.Context) (Stats, error) {
	x.mu.Lock()
	if x.life.Err() != nil {
		x.mu.Unlock()
		return Stats{}, errors.New("the index is closed")
	}
	if x.queued == nil {
		r := &refresh{done: make(chan struct{})}
		x.queued = r
		x.workers.Go(func() { x.serve(r) })
	}
	r := x.queued
	x.mu.Unlock()

	select {
	case <-r.done:
		return r.stats, r.err
	case <-ctx.Done():
		return Stats{}, context.Cause(ctx)
	}
}

func (x *Index) serve(r *refresh) {
	defer close(r.done)
	x.running.Lock()
	defer x.running.Unlock()
	x.mu.Lock()
	x.queued = nil
	x.mu.Unlock()
	r.stats, r.err = x.update(x.life)
}

func (x *Index) update(ctx context.Context) (Stats, error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		if repo, err := git.Open(ctx, x.project.Root()); err == nil {
			status, _ := repo.TrackedStatus(ctx) // without it, no file counts as changed
			x.status.Store(&status)
		}
	})
	if x.current.Load() == nil {
		var stored *catalog
		stored, x.loadErr = load(x.file)
		x.current.Store(stored)
	}
	tree, err := x.project.Walk(ctx, ".")
	if err != nil {
		return Stats{}, err
	}
	sources := slices.DeleteFunc(tree.Sources, func(f git.File) bool { return f.Size > maxFileBytes || !f.Tracked && private.Generated(f.Path) })
	next, unread, removed := x.current.Load().carryOver(sources[:min(len(sources), maxFiles)])
	x.current.Store(next)
	x.read(ctx, next, unread)

	stats := Stats{Files: len(next.sources), Updated: len(unread), Removed: removed, Truncated: len(sources) > maxFiles}
	if err = x.loadErr; err == nil && len(unread)+removed > 0 {
		err = save(x.file, next)
	}
	return stats, errors.Join(err, ctx.Err())
}

// carryOver returns a catalog of sources that has c's entries for those that
// are unchanged, the indexes of the others, and the number that have gone.
func (c *catalog) carryOver(sources []git.File) (next *catalog, unread []int, removed int) {
	next = &catalog{sources, make([]atomic.Pointer[entry], len(sources))}
	old, removed := 0, len(c.sources)
	for i, source := range sources { // both are sorted by path
		for old < len(c.sources) && c.sources[old].Path < source.Path {
			old++
		}
		if old < len(c.sources) && c.sources[old].Path == source.Path {
			removed--
			if e := c.entries[old].Load(); e != nil && c.sources[old].Size == source.Size && c.sources[old].ModTime == source.ModTime {
				next.entries[i].Store(e)
				continue
			}
		}
		unread = append(unread, i)
	}
	return next, unread, removed
}

func (x *Index) read(ctx context.Context, c *catalog, unread []int) {
	var next atomic.Int64
	var readers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(unread)) {
		readers.Go(func() {
			scanner := x.project.Scanner()
			for n := next.Add(1); n <= int64(len(unread)) && ctx.Err() == nil; n = next.Add(1) {
				source := c.sources[unread[n-1]]
				c.entries[unread[n-1]].Store(newEntry(source.Path, indexedText(scanner, source)))
			}
		})
	}
	readers.Wait()
}
