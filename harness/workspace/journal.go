package workspace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"free4chat-agent/internal/safefile"
)

const (
	journalVersion = 2
	recordFile     = "record.json"
	bytesFile      = "bytes"
	undoDir        = "undo"

	keptCheckpoints = 1000
	keptBytes       = 512 << 20
	// A checkpoint that stands, and may be part of a Task that is not over, is
	// kept until the journal is this many times too large.
	sparedFactor = 10
	sparedFor    = 14 * 24 * time.Hour
	pruneEvery   = 50 // checkpoints, or after a large one
)

// journal is the directory of one project's checkpoints. Each is a numbered
// directory with the files' bytes and a record. The record is written last, and
// before the project changes. An undo is recorded in the same way, inside the
// newest checkpoint that it takes back.
type journal string

func (p *Project) journal() journal { return journal(filepath.Join(p.configDir, "recovery", p.Key())) }

// entry is a checkpoint as it is stored.
type entry struct {
	Version int `json:"version"`
	Checkpoint
	Dirs  []string          `json:"dirs,omitempty"`  // made for it
	Bytes map[string][2]int `json:"bytes,omitempty"` // each revision's offset and length in bytesFile

	dir string
}

// numbered returns the numbers that name files in dir, highest first.
func numbered(dir string) ([]int, error) {
	found, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read recovery/ in the config directory: %w", cause(err))
	}
	var numbers []int
	for _, f := range found {
		if n, err := strconv.Atoi(f.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.SortFunc(numbers, func(a, b int) int { return b - a })
	return numbers, nil
}

func successor(numbers []int) string { return strconv.Itoa(slices.Max(append(numbers, 0)) + 1) }

func (j journal) dirOf(n int) string { return filepath.Join(string(j), strconv.Itoa(n)) }

// errDamaged marks a checkpoint that cannot be trusted.
var errDamaged = errors.New("is damaged, so it cannot be used")

// read returns checkpoint id, or the receipt of undoing it.
func (j journal) read(id string, undo bool) (*entry, error) {
	n, err := strconv.Atoi(id)
	e := &entry{dir: j.dirOf(n)}
	if undo {
		e.dir = filepath.Join(e.dir, undoDir)
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(filepath.Join(e.dir, recordFile))
	}
	if err != nil {
		return nil, reject(NotFound, "", "There is no checkpoint %q in this project. /checkpoints lists them.", id)
	}
	err = json.Unmarshal(data, e)
	switch {
	case e.Version > journalVersion:
		return nil, fmt.Errorf("checkpoint %d was written by a newer free4chat-agent (format %d); upgrade to use it", n, e.Version)
	case err != nil || e.Version < 1:
		return nil, fmt.Errorf("checkpoint %d %w", n, errDamaged)
	case e.Version == 1:
		e.Effects = []Effect{version1(data)}
		return e, nil
	}
	return e.respelled(func(name string) string {
		name, _ = strconv.Unquote(`"` + name + `"`)
		return name
	}), nil
}

// version1 reads a record that holds its only effect at the top.
func version1(record []byte) Effect {
	var old struct {
		Effect
		Mode fs.FileMode
	}
	_ = json.Unmarshal(record, &old)
	old.OldMode = old.Mode
	if old.Kind != Delete {
		old.NewMode = old.Mode
	}
	return old.Effect
}

func (e *entry) save(state State) error {
	e.Version, e.State = journalVersion, state
	data, err := json.Marshal(e.respelled(func(name string) string {
		name = strconv.Quote(name) // JSON would mangle a name that is not UTF-8
		return name[1 : len(name)-1]
	}))
	if err != nil {
		return err
	}
	defer syncDir(e.dir)
	return cause(safefile.Write(filepath.Join(e.dir, recordFile), data))
}

// respelled returns a copy of e with each path passed through spell.
func (e entry) respelled(spell func(string) string) *entry {
	e.Effects, e.Dirs = slices.Clone(e.Effects), slices.Clone(e.Dirs)
	for i, effect := range e.Effects {
		e.Effects[i].Path, e.Effects[i].From = spell(effect.Path), spell(effect.From)
	}
	for i, dir := range e.Dirs {
		e.Dirs[i] = spell(dir)
	}
	return &e
}

// find returns the newest entries that satisfy keep, up to limit if that is set.
func (j journal) find(limit int, keep func(*entry) bool) ([]*entry, error) {
	numbers, err := numbered(string(j))
	var found []*entry
	for _, n := range numbers {
		e, err := j.read(strconv.Itoa(n), false)
		switch {
		case Rejected(err, NotFound) || errors.Is(err, errDamaged):
			continue // one lost record must not hide the others
		case err != nil:
			return nil, err
		case keep(e):
			if found = append(found, e); len(found) == limit {
				return found, nil
			}
		}
	}
	return found, err
}

// begin records c, which makes dirs, in the given state.
func (j journal) begin(session string, c *Change, dirs []string, state State) (*entry, error) {
	numbers, err := numbered(string(j))
	if err != nil {
		return nil, err
	}
	e := &entry{Checkpoint: Checkpoint{ID: successor(numbers), Session: session, Time: time.Now().UTC()}}
	e.dir, e.Dirs = filepath.Join(string(j), e.ID), slices.Compact(slices.Sorted(slices.Values(dirs)))
	if e.Undo = len(c.Undoes) > 0; e.Undo {
		e.ID, e.dir = c.Undoes[0], filepath.Join(string(j), c.Undoes[0], undoDir)
		_ = os.RemoveAll(e.dir) // of an undo that was interrupted
	}
	if err := cmp.Or(os.MkdirAll(string(j), 0o700), os.Mkdir(e.dir, 0o700)); err != nil {
		return nil, cause(err)
	}
	data := e.pack(c.Files)
	if err = cause(safefile.Write(filepath.Join(e.dir, bytesFile), data)); err == nil {
		err = e.save(state)
	}
	if err != nil {
		_ = os.RemoveAll(e.dir)
		return nil, err
	}
	syncDir(filepath.Dir(e.dir))
	if n, _ := strconv.Atoi(e.ID); !e.Undo && (n%pruneEvery == 1 || len(data) > keptBytes/keptCheckpoints) {
		j.prune(append([]int{n}, numbers...))
	}
	return e, nil
}

// pack takes in the files' effects, and returns each of their revisions once.
func (e *entry) pack(files []FileChange) (data []byte) {
	e.Bytes = map[string][2]int{}
	for _, f := range files {
		e.Effects = append(e.Effects, f.Effect)
		for _, s := range []snapshot{f.before, f.after} {
			if _, packed := e.Bytes[s.revision]; s.exists() && !f.Unsaved && !packed {
				e.Bytes[s.revision], data = [2]int{len(data), len(s.data)}, append(data, s.data...)
			}
		}
	}
	return data
}

// finish records that e has happened, and has taken back the given checkpoints.
func (j journal) finish(e *entry, undoes []string) error {
	for _, id := range undoes {
		undone, err := j.read(id, false)
		if err == nil {
			err = undone.save(Restored)
		}
		if err != nil {
			return fmt.Errorf("the files were written, but checkpoint %s was not: %w", id, err)
		}
	}
	if err := e.save(Applied); err != nil {
		return fmt.Errorf("the files were written, but their checkpoint was not: %w", err)
	}
	return nil
}

// prune drops what is past the limits. What it cannot remove, it tries again.
func (j journal) prune(numbers []int) {
	count, size := 0, int64(0)
	for _, n := range numbers {
		own := int64(0)
		for _, dir := range []string{".", undoDir} {
			if info, err := os.Stat(filepath.Join(j.dirOf(n), dir, bytesFile)); err == nil {
				own += info.Size()
			}
		}
		over := func(factor int) bool { return count >= factor*keptCheckpoints || size+own > int64(factor)*keptBytes }
		if over(sparedFactor) || over(1) && !j.spared(n) {
			_ = os.RemoveAll(j.dirOf(n))
			continue
		}
		count, size = count+1, size+own
	}
}

func (j journal) spared(n int) bool {
	e, err := j.read(strconv.Itoa(n), false)
	if err != nil {
		return !Rejected(err, NotFound) && !errors.Is(err, errDamaged) // a newer format is left alone
	}
	return e.State != Restored && time.Since(e.Time) < sparedFor
}

// shelf knows which entry holds each revision.
type shelf map[string]*entry

func (s shelf) add(e *entry) {
	for _, effect := range e.Effects {
		if !effect.Unsaved {
			s[effect.Before], s[effect.After] = e, e
		}
	}
}

// load gives snapshots their bytes.
func (s shelf) load(files ...*snapshot) error {
	for _, file := range files {
		if !file.exists() || file.data != nil {
			continue
		}
		e, ok := s[file.revision]
		if !ok {
			return fmt.Errorf("a checkpoint %w", errDamaged)
		}
		data := e.bytes(file.revision)
		if revisionOf(data) != file.revision {
			return fmt.Errorf("checkpoint %s %w", e.ID, errDamaged)
		}
		file.data = data
	}
	return nil
}

// bytes returns what it can read of a revision.
func (e *entry) bytes(revision string) []byte {
	at, packed := e.Bytes[revision]
	if !packed {
		data, _ := os.ReadFile(filepath.Join(e.dir, filepath.Base(revision))) // version 1
		return data
	}
	data := make([]byte, min(max(at[1], 0), maxFileBytes))
	if f, err := os.Open(filepath.Join(e.dir, bytesFile)); err == nil {
		_, _ = f.ReadAt(data, int64(at[0]))
		f.Close()
	}
	return data
}
