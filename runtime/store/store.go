// Package store keeps what the Runtime must not lose in a crash: its
// residents, their queues and unsent messages, its Adapters, and the audit
// record.
//
// Everything but the older audit entries is in one bbolt file. A method that
// writes is one transaction, and is on disk when it returns.
// A Store is safe for concurrent use. It never
// holds a participant handle or the value of a resident's variable. docs/dev/formats.md
// describes the format.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/boltfile"
)

// FileName is the store's name in the state directory.
const FileName = "state.db"

var (
	bucketResidents = []byte("residents")
	bucketAudit     = []byte("audit")
	bucketInvokes   = []byte("invokes")
)

var format = boltfile.Format{Version: 1, Buckets: [][]byte{bucketResidents, bucketAudit, bucketInvokes}}

// Store is an open state file.
type Store struct{ db *bolt.DB }

// Open opens the file at path for this process alone, creating it if needed.
func Open(path string) (*Store, error) {
	s, err := open(path, bolt.Options{})
	if err != nil {
		return nil, err
	}
	if err := s.update(func(tx *bolt.Tx) error {
		return errors.Join(dropUnlaunched(tx.Bucket(bucketResidents)),
			s.archive(bucketAudit).follow(tx.Bucket(bucketAudit)), s.archive(bucketInvokes).follow(tx.Bucket(bucketInvokes)))
	}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the file. It is safe to call twice.
func (s *Store) Close() error { return s.db.Close() }

func open(path string, options bolt.Options) (*Store, error) {
	db, err := format.Open(path, options)
	var advice string
	switch {
	case err == nil:
		return &Store{db}, nil
	case errors.Is(err, boltfile.ErrNewer):
		advice = "; upgrade, or set FREE4CHAT_AGENT_DIR to another directory"
	case errors.Is(err, boltfile.ErrInUse):
		advice = "; run: free4chat-agent stop"
	case errors.Is(err, boltfile.ErrCorrupt):
		advice = "; move it aside to start afresh, without its residents and latest audit entries"
	}
	return nil, fmt.Errorf("the state file %w%s", err, advice)
}

func (s *Store) update(change func(*bolt.Tx) error) error {
	if err := s.db.Update(change); err != nil {
		return fmt.Errorf("write the state file: %w", err)
	}
	return nil
}

// absent reports whether path holds no store yet.
func absent(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

// numberKey makes keys that sort as their numbers do.
func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
