package store

import (
	"bytes"
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

// bucketCopies is made with the first copy. Its records outlast their residents.
var bucketCopies = []byte("copies")

// Copies returns the record of every copy and its Changes.
func (s *Store) Copies() (all []json.RawMessage, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(bucketCopies)
		if b == nil {
			return nil
		}
		return b.ForEach(func(_, record []byte) error {
			all = append(all, bytes.Clone(record))
			return nil
		})
	})
	return all, err
}

// PutCopy replaces the record of a copy, or with nil removes it.
func (s *Store) PutCopy(id string, record json.RawMessage) error {
	return s.update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(bucketCopies)
		switch {
		case err != nil:
			return err
		case record == nil:
			return b.Delete([]byte(id))
		}
		return b.Put([]byte(id), record)
	})
}
