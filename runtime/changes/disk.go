package changes

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
	"free4chat-agent/internal/redact"
)

// Reader reads the files of projects.
type Reader interface {
	// Mark notes a folder's files as they are now.
	Mark(ctx context.Context, dir string) (Mark, error)
	Close()
}

// Mark is a folder at one moment.
type Mark interface {
	// Since returns the files that differ now. Of those that git ignores, it
	// looks only at the ones named.
	Since(ctx context.Context, named []string) ([]File, error)
	// Touched returns when a file last changed, came or went, which it has done
	// since the time given. Where that is not known, it returns a later time.
	Touched(name string, since time.Time) time.Time
	// Patcher returns what Change.Summary needs.
	Patcher(ctx context.Context) (func(diff.Change) string, error)
}

// maxTrackers is how many folders a Disk remembers between turns.
const maxTrackers = 8

// Disk is the Reader of this machine's files. It is safe for concurrent use.
type Disk struct {
	StateDir string // is no part of any project, and has room for copies
	Secrets  *redact.Secrets

	mu       sync.Mutex
	trackers []*git.Tracker // oldest first
}

func (d *Disk) tracker(dir string) *git.Tracker {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.trackers, func(t *git.Tracker) bool { return t.Dir == dir }); i >= 0 {
		return d.trackers[i]
	}
	t := &git.Tracker{Dir: dir, Scratch: cmp.Or(d.StateDir, os.TempDir())}
	if state, err := filepath.EvalSymlinks(d.StateDir); err == nil && d.StateDir != "" {
		t.Skip = state
	}
	d.trackers = append(d.trackers[max(0, len(d.trackers)+1-maxTrackers):], t) // a dropped one's copies go with its last snapshot
	return t
}

// Close frees the copies of files.
func (d *Disk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.trackers {
		_ = t.Close() // a file with no name
	}
}

// Mark costs about as much as git status, and nothing in an empty folder.
func (d *Disk) Mark(ctx context.Context, dir string) (Mark, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	m := &mark{dir: dir, secrets: d.Secrets, at: time.Now(), blank: isEmpty(dir)}
	if m.blank {
		m.before = d.tracker(dir).Blank()
		return m, nil
	}
	m.before, err = d.tracker(dir).Snapshot(ctx)
	return m, err
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

type mark struct {
	dir     string
	secrets *redact.Secrets
	at      time.Time
	blank   bool
	before  *git.Snapshot
}

func (m *mark) Patcher(ctx context.Context) (func(diff.Change) string, error) {
	repo, err := git.Open(ctx, m.dir)
	if err != nil {
		return nil, err
	}
	return repo.Patcher(ctx)
}

func (m *mark) Since(ctx context.Context, named []string) (files []File, err error) {
	if m.blank && isEmpty(m.dir) {
		return nil, nil
	}
	differences, err := m.before.Changes(ctx)
	if err != nil {
		return nil, err
	}
	var wanted []git.Version
	left := int64(maxBytes)
	for _, d := range differences {
		if size := d.Before.Size + d.After.Size; size <= left && !m.private(d) {
			wanted, left = append(wanted, d.Before, d.After), left-size
		}
	}
	contents := git.Contents(ctx, wanted)
	for _, d := range differences {
		f := File{Path: cmp.Or(d.After.Path, d.Before.Path), Before: m.version(d.Before, contents), After: m.version(d.After, contents)}
		if m.private(d) {
			f.withhold(isPrivate)
		}
		if d.Before.ID != "" && d.Before.Path != f.Path { // a move
			files, f.Before = append(files, File{Path: d.Before.Path, Before: f.Before}), Version{}
		}
		files = append(files, f)
	}
	for _, name := range named {
		if f, written := m.ignored(name); written && !slices.ContainsFunc(files, func(f File) bool { return f.Path == name }) {
			files = append(files, f)
		}
	}
	return files, nil
}

// Touched falls back on the folders above the file: removing it, or moving one of
// them, leaves a time only there.
func (m *mark) Touched(name string, since time.Time) (last time.Time) {
	at := disk.At(m.dir)
	defer at.Close()
	if f, err := at.Stat(name); err == nil && time.Unix(0, f.Changed).After(since) {
		return time.Unix(0, f.Changed)
	}
	for below := ""; below != "."; below, name = name, path.Dir(name) {
		if f, err := at.Stat(name); err == nil && time.Unix(0, f.Changed).After(last) {
			last = time.Unix(0, f.Changed)
		}
	}
	return last
}

func (m *mark) private(d git.Difference) bool {
	return slices.ContainsFunc([]git.Version{d.Before, d.After}, func(v git.Version) bool {
		return v.ID != "" && (private.Named(m.dir, v.Path) || v.Ignored && private.IfIgnored(v.Path))
	})
}

// version keeps of a file's mode what git does.
func (m *mark) version(v git.Version, contents map[string][]byte) Version {
	if v.ID == "" {
		return Version{}
	}
	version := Version{ID: v.ID, Mode: 0o644}
	if v.Mode.Type() == fs.ModeSymlink {
		version.Mode = fs.ModeSymlink
	} else if v.Mode&0o100 != 0 {
		version.Mode = 0o755
	}
	if data, ok := contents[v.ID]; ok {
		version.Data = []byte(m.secrets.String(string(data)))
	} else {
		version.Withheld = isTooLarge
	}
	return version
}

// clockSlack is how far a file's time may lag behind the clock.
const clockSlack = 20 * time.Millisecond

// ignored goes by its time to say whether a file that no snapshot has was written.
func (m *mark) ignored(name string) (_ File, written bool) {
	info, err := os.Lstat(filepath.Join(m.dir, name))
	if err != nil || info.IsDir() || m.before.Has(name) || info.ModTime().Before(m.at.Add(-clockSlack)) {
		return File{}, false
	}
	return File{Path: name, Before: Version{ID: "unseen", Withheld: isIgnored}, After: Version{ID: info.ModTime().String(), Withheld: isIgnored}}, true
}
