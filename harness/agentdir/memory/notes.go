package memory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/plain"
)

// The ways in which a call on a note is refused.
var (
	ErrNoNote = errors.New("no such note")
	ErrBadKey = errors.New("a note's key has 1 to 64 small letters, digits, _ or -")
	ErrQuota  = errors.New("over the notes' quota")
)

// Note belongs to the agent, and outlives sessions.
type Note struct {
	Key     string    `json:"key"`
	Content string    `json:"content"`
	Pinned  bool      `json:"pinned,omitempty"` // it is in every prompt
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// Preview returns the start of the note, on one line.
func (n Note) Preview() string { return plain.Cut(strings.Join(strings.Fields(n.Content), " "), 80) }

// Quota bounds the size of a note, and their number.
type Quota struct{ Bytes, Count int }

// Notes returns every note, the most recently updated first.
func (s *Store) Notes() ([]Note, error) {
	notes, err := all[Note](s, bucketNotes)
	slices.SortStableFunc(notes, func(a, b Note) int { return b.Updated.Compare(a.Updated) })
	return notes, err
}

// Note returns one note.
func (s *Store) Note(key string) (note Note, err error) {
	err = s.db.View(func(tx *bolt.Tx) error { return findNote(tx.Bucket(bucketNotes), key, &note) })
	return note, err
}

func findNote(notes *bolt.Bucket, key string, note *Note) error {
	if found, err := get(notes, []byte(key), note); found {
		return err
	}
	var keys []string
	cursor := notes.Cursor()
	for k, _ := cursor.First(); k != nil && len(keys) < 20; k, _ = cursor.Next() {
		keys = append(keys, string(k))
	}
	return fmt.Errorf("%w: %q; the keys are [%s]", ErrNoNote, plain.Cut(key, 64), strings.Join(keys, ", "))
}

// SaveNote creates or overwrites a note. With a nil pin it stays as it was.
func (s *Store) SaveNote(key, content string, pin *bool, quota Quota) (note Note, overwrote bool, err error) {
	if key == "" || len(key) > 64 || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return note, false, ErrBadKey
	}
	if len(content) > quota.Bytes {
		return note, false, fmt.Errorf("%w: the note has %d bytes, and may have %d", ErrQuota, len(content), quota.Bytes)
	}
	err = s.db.Update(func(tx *bolt.Tx) error {
		notes := tx.Bucket(bucketNotes)
		note = Note{Key: key, Created: time.Now()}
		if overwrote, err = get(notes, []byte(key), &note); err != nil {
			return err
		}
		if !overwrote && notes.Stats().KeyN >= quota.Count {
			return fmt.Errorf("%w: there may be %d notes; delete one first", ErrQuota, quota.Count)
		}
		if note.Content, note.Updated = content, time.Now(); pin != nil {
			note.Pinned = *pin
		}
		return put(notes, []byte(key), note)
	})
	return note, overwrote, err
}

// PinNote puts a note in every prompt, or takes it out.
func (s *Store) PinNote(key string, pinned bool) (note Note, err error) {
	err = s.db.Update(func(tx *bolt.Tx) error {
		notes := tx.Bucket(bucketNotes)
		if err := findNote(notes, key, &note); err != nil {
			return err
		}
		note.Pinned = pinned
		return put(notes, []byte(key), note)
	})
	return note, err
}

// DeleteNote removes a note, and reports whether there was one.
func (s *Store) DeleteNote(key string) (deleted bool, err error) {
	err = s.db.Update(func(tx *bolt.Tx) error {
		notes := tx.Bucket(bucketNotes)
		deleted = notes.Get([]byte(key)) != nil
		return notes.Delete([]byte(key))
	})
	return deleted, err
}
