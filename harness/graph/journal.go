package graph

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"free4chat-agent/harness/graph/response"
)

const (
	journalVersion = 1
	keptJournals   = 200
)

// journal is the private record of one run, in runs/ of the config directory:
// a line for each decision, written before it takes effect, and a last line
// with the response.
type journal struct {
	configDir, runID, session string
	name                      string // of the file, once there is one
}

type journalEntry struct {
	Version  int                        `json:"version"`
	Session  string                     `json:"session"`
	Time     time.Time                  `json:"time"`
	Title    string                     `json:"title,omitempty"`
	Decision *response.ApprovalDecision `json:"decision,omitempty"`
	Response *response.Response         `json:"response,omitempty"`
}

func (j *journal) add(entry journalEntry) error {
	dir := filepath.Join(j.configDir, "runs")
	entry.Version, entry.Session, entry.Time = journalVersion, j.session, time.Now().UTC()
	if j.name == "" {
		j.name = entry.Time.Format("20060102T150405.000") + "-" + j.runID + ".jsonl"
		prune(dir, keptJournals-1)
	}
	file, err := appendTo(dir, j.name)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(entry), file.Close())
}

// prune removes all but the newest journals. Those it cannot remove only take room.
func prune(dir string, keep int) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries[:max(len(entries)-keep, 0)] {
		_ = os.Remove(filepath.Join(dir, e.Name()))
	}
}

// appendTo opens a file that only its owner can read.
func appendTo(dir, name string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}
