package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/internal/project/disk"
)

// Tracker takes snapshots of a folder's own files: their exact bytes, whatever
// git would convert or filter. It writes nothing to the repository.
//
// A file that git already holds is borrowed from it, and others are copied. A
// file is read again only once its size or times change, so a snapshot costs
// about as much as git status. A Tracker is safe for concurrent use.
type Tracker struct {
	Dir     string // the folder
	Skip    string // a folder to leave out, absolute and without symbolic links
	Scratch string // where the copies are, in a file with no name

	mu     sync.Mutex // held for a whole scan, which the next one builds on
	latest []Version
	copies *copies
}

// Close frees the copies. Snapshots can no longer be read.
func (t *Tracker) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.copies.close()
}

// Version is a file as a snapshot found it. The zero value is an absent file.
type Version struct {
	File
	// ID is the same for the same bytes. For a file past the limits it stands
	// for the size and times instead.
	ID string

	lender  *Repo   // whose objects hold the bytes,
	copies  *copies // or else this does, or neither
	offset  int64
	settled bool // no later write can leave the file with these times
}

func byPath(v Version, name string) int { return strings.Compare(v.Path, name) }

func find(versions []Version, name string) Version {
	if i, ok := slices.BinarySearchFunc(versions, name, byPath); ok {
		return versions[i]
	}
	return Version{}
}

// Snapshot is a folder's own files at one moment.
type Snapshot struct {
	tracker  *Tracker
	versions []Version // sorted by path
	ignored  []string  // sorted
}

// Snapshot records the files as they are now.
func (t *Tracker) Snapshot(ctx context.Context) (*Snapshot, error) {
	r, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	l, err := r.survey(ctx, t.Skip)
	if err != nil {
		return nil, err
	}
	versions, err := t.scan(ctx, r, l.files, nil)
	return &Snapshot{t, versions, l.ignored}, err
}

// Blank returns the snapshot of a folder that is known to be empty, at no cost.
func (t *Tracker) Blank() *Snapshot { return &Snapshot{tracker: t} }

// Has reports whether the snapshot has a file.
func (s *Snapshot) Has(name string) bool { return find(s.versions, name).ID != "" }

// Digest sums up the names, modes and bytes of the folder's own files, and of
// the extra ones even if they are ignored.
func (t *Tracker) Digest(ctx context.Context, extra ...string) (string, error) {
	versions, err := t.now(ctx, extra, nil)
	var all []byte
	for _, v := range versions {
		all = fmt.Appendf(all, "%o %s %s\x00", uint32(v.Mode), v.ID, v.Path)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:]), err
}

// now scans the folder's own files and the extra ones.
func (t *Tracker) now(ctx context.Context, extra []string, since *Snapshot) ([]Version, error) {
	r, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	files, _, err := r.ownFiles(ctx, t.Skip)
	if err != nil {
		return nil, err
	}
	var unlisted []File
	for _, name := range slices.Compact(slices.Sorted(slices.Values(extra))) {
		if _, ok := slices.BinarySearchFunc(files, name, func(f File, name string) int { return strings.Compare(f.Path, name) }); !ok {
			unlisted = append(unlisted, File{File: disk.File{Path: name}, Ignored: true})
		}
	}
	if err := r.inspect(ctx, unlisted); err != nil {
		return nil, err
	}
	files = append(files, slices.DeleteFunc(unlisted, func(f File) bool { return !f.HasContent() })...)
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return t.scan(ctx, r, files, since)
}

// Difference is one file that changed. Two paths make a move.
type Difference struct{ Before, After Version }

// Changes returns how the files differ now from the snapshot, sorted by path.
// A change to what is ignored does not make a file come or go.
func (s *Snapshot) Changes(ctx context.Context) ([]Difference, error) {
	known := make([]string, len(s.versions))
	for i, v := range s.versions {
		known[i] = v.Path
	}
	now, err := s.tracker.now(ctx, known, s)
	if err != nil {
		return nil, err
	}
	var changes []Difference
	gone := map[string][]int{} // by content, the indexes in changes of deleted files
	content := func(v Version) string { return v.Mode.Type().String() + v.ID }
	for _, before := range s.versions {
		after := find(now, before.Path)
		if after.ID == "" && before.Size > 0 {
			gone[content(before)] = append(gone[content(before)], len(changes))
		}
		if after.ID != before.ID || after.Mode != before.Mode {
			changes = append(changes, Difference{before, after})
		}
	}
	for _, after := range now {
		if find(s.versions, after.Path).ID != "" || s.ignores(after.Path) {
			continue
		}
		if from := gone[content(after)]; len(from) > 0 && !nested(changes[from[0]].Before.Path, after.Path) {
			changes[from[0]].After, gone[content(after)] = after, from[1:]
		} else {
			changes = append(changes, Difference{After: after})
		}
	}
	slices.SortFunc(changes, func(a, b Difference) int {
		return strings.Compare(cmp.Or(a.After.Path, a.Before.Path), cmp.Or(b.After.Path, b.Before.Path))
	})
	return changes, nil
}

func nested(a, b string) bool { return strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/") }

func (s *Snapshot) ignores(name string) bool {
	_, found := slices.BinarySearch(s.ignored, name)
	for dir := path.Dir(name); !found && dir != "."; dir = path.Dir(dir) {
		_, found = slices.BinarySearch(s.ignored, dir+"/")
	}
	return found
}

// Lacks returns the folders above a path in which the snapshot has no file.
func (s *Snapshot) Lacks(name string) []string {
	var dirs []string
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if i, _ := slices.BinarySearchFunc(s.versions, dir+"/", byPath); i == len(s.versions) || !strings.HasPrefix(s.versions[i].Path, dir+"/") {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
