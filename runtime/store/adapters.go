package store

import (
	"bytes"
	"encoding/json"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/boltfile"
)

var keyAdapters = []byte("adapters")

// Adapters returns what PutAdapters was last given, or nil.
func (s *Store) Adapters() (saved json.RawMessage, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		saved = bytes.Clone(tx.Bucket(boltfile.Meta).Get(keyAdapters))
		return nil
	})
	return saved, err
}

// PutAdapters replaces the daemon's record of its Adapters.
func (s *Store) PutAdapters(saved json.RawMessage) error {
	return s.update(func(tx *bolt.Tx) error { return tx.Bucket(boltfile.Meta).Put(keyAdapters, saved) })
}
