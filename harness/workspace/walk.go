package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	maxWalkFiles = 100_000
	maxScanBytes = 240_000
)

// Source is a file worth searching and indexing.
type Source struct {
	Path    string
	Size    int64
	ModTime int64 // nanoseconds since 1970
}

// Tree is the sources of a directory, sorted by path.
type Tree struct {
	Sources   []Source
	TooLarge  int  // files left out only for their size
	Truncated bool // there are over 100,000
}

// Walk finds the sources under a directory. It leaves out what git ignores,
// secret files, symbolic links, names that start with a dot, build output,
// binary formats and files over 240,000 bytes.
func (p *Project) Walk(ctx context.Context, dir string) (Tree, error) {
	rel, err := p.Resolve(dir)
	if err != nil {
		return Tree{}, err
	}
	rules, base := p.rulesAbove(rel)
	w := &walker{project: p, trim: len(base)}
	if rel != "." {
		w.prefix = rel + "/"
	}
	w.group.SetLimit(runtime.GOMAXPROCS(0) - 1)
	w.visit(ctx, base, rules)
	_ = w.group.Wait() // no visit fails: an unreadable directory is skipped

	sources := slices.Concat(w.batches...)
	slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.Path, b.Path) })
	return Tree{
		Sources:   sources[:min(len(sources), maxWalkFiles)],
		TooLarge:  int(w.tooLarge.Load()),
		Truncated: len(sources) > maxWalkFiles,
	}, context.Cause(ctx)
}

// walker visits directories by their path from the top of the repository, which
// is what ignore rules match.
type walker struct {
	project *Project
	trim    int    // drop this much of such a path,
	prefix  string // then add this, to get the path in the project

	group           errgroup.Group
	found, tooLarge atomic.Int64

	mu      sync.Mutex // guards batches
	batches [][]Source
}

func (w *walker) visit(ctx context.Context, dir string, rules ignoreRules) {
	rel := w.prefix + dir[w.trim:]
	abs := w.project.abs(rel)
	if ctx.Err() != nil || w.found.Load() > maxWalkFiles || w.project.inConfigDir(abs) {
		return
	}
	fd, err := unix.Open(abs, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	f := os.NewFile(uintptr(fd), abs)
	entries, _ := f.ReadDir(-1)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" && e.Type().IsRegular() }) {
		rules = rules.with(abs+"/.gitignore", dir)
	}

	var subdirs []string
	sources := make([]Source, 0, len(entries))
	for _, e := range entries {
		var stat unix.Stat_t
		switch name := e.Name(); {
		case skipped(name, e.Type()) || len(rules) > 0 && rules.ignores(dir+name, e.IsDir()):
		case e.IsDir():
			subdirs = append(subdirs, dir+name+"/")
		case secretName(rel+name) || unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil:
		case stat.Size > maxScanBytes:
			w.tooLarge.Add(1)
		default:
			sources = append(sources, Source{rel + name, stat.Size, stat.Mtim.Nano()})
		}
	}
	f.Close()
	w.found.Add(int64(len(sources)))
	w.mu.Lock()
	w.batches = append(w.batches, sources)
	w.mu.Unlock()

	for _, subdir := range subdirs {
		if !w.group.TryGo(func() error { w.visit(ctx, subdir, rules); return nil }) {
			w.visit(ctx, subdir, rules)
		}
	}
}

func skipped(name string, kind fs.FileMode) bool {
	if name[0] == '.' {
		return true
	}
	if kind.IsDir() {
		return slices.Contains([]string{"__pycache__", "node_modules", "target", "dist", "build"}, name)
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".bmp", ".pdf", ".mp3", ".mp4", ".mov", ".wav", ".ogg", ".webm",
		".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".jar", ".whl", ".ttf", ".otf", ".woff", ".woff2",
		".exe", ".dll", ".so", ".dylib", ".a", ".o", ".syso", ".class", ".pyc", ".wasm", ".bin", ".db", ".sqlite", ".gguf":
		return true
	}
	return !kind.IsRegular()
}

// Scanner reads one source after another through one buffer. It is for a
// single goroutine.
type Scanner struct {
	dir string
	buf []byte
}

// Scanner returns a reader for the sources that Walk finds.
func (p *Project) Scanner() *Scanner {
	return &Scanner{dir: p.dir + "/", buf: make([]byte, maxScanBytes)}
}

// Text returns a source's text, valid until the next call. It returns nothing
// for a file that is binary, or has gone.
func (s *Scanner) Text(source Source) []byte {
	// Walk followed no link to get here. Going through os.Root and os.File
	// would triple the system calls.
	fd, err := unix.Open(s.dir+source.Path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	size := 0
	for size < int(source.Size) {
		n, err := unix.Read(fd, s.buf[size:])
		if err != nil || n == 0 {
			break
		}
		size += n
	}
	return Text(s.buf[:size])
}
