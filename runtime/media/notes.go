package media

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"free4chat-agent/room"
)

// maxNotesBytes is about a day of talk. A file of that size is set aside, in
// place of the one set aside before.
const maxNotesBytes = 4 << 20

// Notes is the path of a file of Meeting Notes, one JSON segment to a line.
type Notes string

// Append adds a segment. There must be one writer.
func (n Notes) Append(segment room.Segment) error {
	path := string(n)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() >= maxNotesBytes {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(segment), file.Close())
}

// Remove deletes the file, and the one set aside, if there are any.
func (n Notes) Remove() {
	_, _ = os.Remove(string(n)), os.Remove(string(n)+".1")
}

// After returns the segments above a sequence that can be read.
func (n Notes) After(sequence int64) (segments []room.Segment) {
	data, _ := os.ReadFile(string(n))
	for line := range bytes.Lines(data) {
		var segment room.Segment
		if json.Unmarshal(line, &segment) == nil && segment.Sequence > sequence {
			segments = append(segments, segment)
		}
	}
	return segments
}
