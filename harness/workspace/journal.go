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

	"free4chat-agent/internal/safefile"
)

const (
	journalVersion  = 1
	recordFile      = "record.json"
	keptCheckpoints = 1000
)

// journal is the directory of one project's checkpoints. Each is a numbered
// directory with a record, and the file's bytes under the name of each of its
// revisions. The record is written last, and before the project changes.
type journal string

func (p *Project) journal() journal { return journal(filepath.Join(p.configDir, "recovery", p.Key())) }

// entry is a checkpoint as it is stored.
type entry struct {
	Version int `json:"version"`
	Checkpoint
	Mode fs.FileMode `json:"mode"`           // of the file before the change
	Dirs []string    `json:"dirs,omitempty"` // made for it, deepest first

	dir string
}

// numbers returns the checkpoints' numbers, newest first.
func (j journal) numbers() ([]int, error) {
	found, err := os.ReadDir(string(j))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the checkpoints: %w", cause(err))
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

func (j journal) dirOf(n int) string { return filepath.Join(string(j), strconv.Itoa(n)) }

// errDamaged marks a checkpoint that cannot be trusted.
var errDamaged = errors.New("is damaged, so it cannot be used")

func (j journal) read(id string) (*entry, error) {
	n, err := strconv.Atoi(id)
	e := &entry{dir: j.dirOf(n)}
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
	}
	return e, nil
}

// find returns the newest entries that satisfy keep, up to limit.
func (j journal) find(limit int, keep func(*entry) bool) ([]*entry, error) {
	numbers, err := j.numbers()
	var found []*entry
	for _, n := range numbers {
		e, err := j.read(strconv.Itoa(n))
		switch {
		case Rejected(err, NotFound) || errors.Is(err, errDamaged):
			continue // one lost record must not hide the others
		case err != nil:
			return nil, err
		case keep(e):
			found = append(found, e)
		}
		if len(found) == limit {
			break
		}
	}
	return found, err
}

// begin records that c is about to happen: in a new entry or, for an undo, in
// the one that it takes back.
func (j journal) begin(receipt Checkpoint, c *Change, dirs []string) (*entry, error) {
	if c.Undoes != "" {
		e, err := j.read(c.Undoes)
		if err != nil {
			return nil, err
		}
		if err := e.undoable(); err != nil {
			return nil, err
		}
		return e, e.save(Restoring)
	}

	numbers, err := j.numbers()
	if err != nil {
		return nil, err
	}
	next := 1
	if len(numbers) > 0 {
		next = numbers[0] + 1
	}
	receipt.ID = strconv.Itoa(next)
	e := &entry{Version: journalVersion, Checkpoint: receipt, Mode: c.before.mode, Dirs: dirs, dir: j.dirOf(next)}
	if err := cmp.Or(os.MkdirAll(string(j), 0o700), os.Mkdir(e.dir, 0o700)); err != nil {
		return nil, cause(err)
	}
	if err := e.store(c.before, c.after); err != nil {
		return nil, errors.Join(cause(err), e.abandon())
	}
	syncDir(string(j))
	for _, n := range numbers[min(len(numbers), keptCheckpoints-1):] {
		_ = os.RemoveAll(j.dirOf(n)) // tried again with the next checkpoint
	}
	return e, nil
}

func (e *entry) store(files ...snapshot) error {
	for _, file := range files {
		if !file.exists() {
			continue
		}
		if err := safefile.Write(filepath.Join(e.dir, file.revision), file.data); err != nil {
			return err
		}
	}
	return e.save(Prepared)
}

// finish records that what began has happened.
func (e *entry) finish() error {
	if e.State == Restoring {
		return e.save(Restored)
	}
	return e.save(Applied)
}

// abandon records that what began did not happen.
func (e *entry) abandon() error {
	if e.State == Restoring {
		return cause(e.save(Applied))
	}
	return cause(os.RemoveAll(e.dir))
}

func (e *entry) save(state State) error {
	e.State = state
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	defer syncDir(e.dir)
	return safefile.Write(filepath.Join(e.dir, recordFile), data)
}

// snapshot returns the file at one of the entry's two revisions.
func (e *entry) snapshot(revision string) (snapshot, error) {
	if revision == "" {
		return snapshot{}, nil
	}
	data, err := os.ReadFile(filepath.Join(e.dir, filepath.Base(revision)))
	file := snapshot{mode: e.Mode}.holding(data)
	if err != nil || file.revision != revision {
		return snapshot{}, fmt.Errorf("checkpoint %s %w", e.ID, errDamaged)
	}
	return file, nil
}
