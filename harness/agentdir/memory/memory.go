// Package memory keeps an agent directory's sessions and notes in one bbolt
// file. Each write is one transaction, and is on disk when it returns.
package memory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/boltfile"
)

// Path is the file's place under the root.
const Path = "var/lib/memory.bolt"

// Each bucket maps a key to a JSON document.
var (
	bucketRows     = []byte("rows")     // a session's []Row
	bucketSessions = []byte("sessions") // its Session, so that a list reads no rows
	bucketNotes    = []byte("notes")
)

var format = boltfile.Format{Version: 1, Buckets: [][]byte{bucketRows, bucketSessions, bucketNotes}}

// Store is an open file. It is safe for concurrent use.
type Store struct{ db *bolt.DB }

// Open opens the file for this process alone, creating it if need be.
func Open(path string) (*Store, error) {
	db, err := format.Open(path, bolt.Options{NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
	switch {
	case errors.Is(err, boltfile.ErrInUse):
		return nil, fmt.Errorf("%w; stop the other agentdir command, or the Agent that is seated from this folder", err)
	case errors.Is(err, boltfile.ErrCorrupt):
		return nil, fmt.Errorf("%w; move it aside to start afresh, without its sessions and notes", err)
	case errors.Is(err, boltfile.ErrNewer):
		return nil, fmt.Errorf("%w; upgrade", err)
	case err != nil:
		return nil, err
	}
	return &Store{db}, nil
}

// Close releases the file. It is safe to call twice.
func (s *Store) Close() error { return s.db.Close() }

// Session describes a conversation.
type Session struct {
	ID         string    `json:"id"`
	Rows       int       `json:"rows"`
	LastActive time.Time `json:"lastActive"`
}

// sessionKey allows for the empty id, which bbolt does not.
func sessionKey(id string) []byte { return []byte("s" + id) }

// Rows returns a session, oldest first. One that was never saved has none.
func (s *Store) Rows(id string) (rows []Row, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		_, err := get(tx.Bucket(bucketRows), sessionKey(id), &rows)
		return err
	})
	return rows, err
}

// Save replaces a session whole, which makes a compaction atomic.
func (s *Store) Save(id string, rows []Row) error {
	data, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	return s.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(
			tx.Bucket(bucketRows).Put(sessionKey(id), data),
			put(tx.Bucket(bucketSessions), sessionKey(id), Session{id, len(rows), time.Now()}))
	})
}

// Delete removes a session, if there is one.
func (s *Store) Delete(id string) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(tx.Bucket(bucketRows).Delete(sessionKey(id)), tx.Bucket(bucketSessions).Delete(sessionKey(id)))
	})
}

// Sessions lists the sessions, the most recently active first.
func (s *Store) Sessions() ([]Session, error) {
	sessions, err := all[Session](s, bucketSessions)
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Or(b.LastActive.Compare(a.LastActive), cmp.Compare(a.ID, b.ID)) })
	return sessions, err
}

func get(b *bolt.Bucket, key []byte, v any) (found bool, err error) {
	data := b.Get(key)
	if data == nil {
		return false, nil
	}
	return true, json.Unmarshal(data, v)
}

func put(b *bolt.Bucket, key []byte, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return b.Put(key, data)
}

func all[T any](s *Store, bucket []byte) (list []T, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(bucket).ForEach(func(_, data []byte) error {
			list = append(list, *new(T))
			return json.Unmarshal(data, &list[len(list)-1])
		})
	})
	return list, err
}
