package proc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"free4chat-agent/internal/safefile"
)

const ledgerVersion = 1

// Ledger is a directory with one file for each running tree, so that the trees
// of a program that crashed can be ended when it next starts. Several programs
// may share one. The empty Ledger records nothing.
type Ledger string

type entry struct {
	Version int      `json:"version"`
	Boot    string   `json:"boot"` // identities mean nothing after a restart
	Owner   identity `json:"owner"`
	family
}

// record enters a tree and returns its file. That need not reach the disk,
// since no process outlives the machine.
func (l Ledger) record(f family) (file string, err error) {
	if l == "" {
		return "", nil
	}
	self, _ := inspect(os.Getpid())
	file = filepath.Join(string(l), f.Marker+".json")
	err = safefile.WriteUnsynced(file, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(entry{Version: ledgerVersion, Boot: bootID(), Owner: self.id, family: f})
	})
	if err != nil {
		return "", fmt.Errorf("record the child process: %w", err)
	}
	return file, nil
}

// Sweep ends every recorded tree whose owner is gone, and returns how many
// processes that took. Records of a newer format are left alone and reported.
func (l Ledger) Sweep(grace time.Duration) (int, error) {
	files, err := os.ReadDir(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	errs := make([]error, len(files))
	var ended atomic.Int64
	var sweepers sync.WaitGroup
	for i, file := range files {
		if strings.HasSuffix(file.Name(), ".json") {
			sweepers.Go(func() {
				n, err := sweep(filepath.Join(string(l), file.Name()), grace)
				ended.Add(int64(n))
				errs[i] = err
			})
		}
	}
	sweepers.Wait()
	return int(ended.Load()), errors.Join(append(errs, err)...)
}

func sweep(file string, grace time.Duration) (ended int, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // its owner has just ended the tree
	} else if err != nil {
		return 0, err
	}
	var e entry
	switch unreadable := json.Unmarshal(data, &e) != nil; {
	case e.Version > ledgerVersion:
		return 0, fmt.Errorf("%s was written by a newer version; run that version to end its processes", file)
	case unreadable || e.Marker == "" || e.Boot != bootID():
	case e.Owner.alive():
		return 0, nil
	default:
		ended = e.end(grace)
	}
	return ended, os.Remove(file)
}
