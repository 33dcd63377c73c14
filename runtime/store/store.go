// Package store keeps what the Runtime must not lose in a crash: its
// residents, their queues and unsent messages, its Adapters, and the audit
// record.
//
// Everything is in one bbolt file. A method that writes is one transaction,
// and is on disk when it returns. A Store is safe for concurrent use. It never
// holds a participant handle or the value of a resident's variable. docs/runtime.md
// describes the format.
package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the store's name in the state directory.
const FileName = "state.db"

// formatVersion covers the buckets and every document kept in them.
const formatVersion = 1

const lockWait = time.Second

var (
	bucketMeta      = []byte("meta")
	bucketResidents = []byte("residents")
	bucketAudit     = []byte("audit")
	bucketInvokes   = []byte("invokes")
	keyVersion      = []byte("version")
)

// Reasons why a file cannot be opened. The file is then left as it was.
var (
	ErrCorrupt = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer version of free4chat-agent")
	ErrInUse   = errors.New("is in use by another process")
)

// Store is an open state file.
type Store struct{ db *bolt.DB }

// Open opens the file at path for this process alone, creating it if needed.
func Open(path string) (*Store, error) {
	return open(path, &bolt.Options{Timeout: lockWait})
}

// Close releases the file. It is safe to call twice.
func (s *Store) Close() error { return s.db.Close() }

func open(path string, options *bolt.Options) (_ *Store, err error) {
	var db *bolt.DB
	var file *os.File
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	// bbolt trusts its pages: a damaged one shows as a panic or a memory fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			if err = fmt.Errorf("%v", cause); db == nil && file != nil {
				// The mapping that bbolt has abandoned would keep the lock.
				_, _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close()
			}
		}
		if err != nil {
			if db != nil {
				_ = db.Close()
			}
			err = explain(path, err)
		}
	}()
	if db, err = bolt.Open(path, 0o600, options); err != nil {
		return nil, err
	}
	if err := db.View(verify); err != nil {
		return nil, err
	}
	if !options.ReadOnly {
		if err := db.Update(prepare); err != nil {
			return nil, err
		}
	}
	return &Store{db}, nil
}

func explain(path string, err error) error {
	var system interface{ Timeout() bool } // an error of the operating system
	switch {
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("the state file %s %w; upgrade, or set FREE4CHAT_AGENT_DIR to another directory", path, err)
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("the state file %s %w; run: free4chat-agent stop", path, ErrInUse)
	case errors.As(err, &system):
		return fmt.Errorf("cannot open the state file %s: %w; check its permissions and the free space", path, err)
	default:
		return fmt.Errorf("the state file %s %w (%w); move it aside to start afresh, without its residents and audit record", path, ErrCorrupt, err)
	}
}

// verify checks the version and reads every page, so that damage is found now
// and not in the middle of a turn.
func verify(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // a new file
	}
	meta := tx.Bucket(bucketMeta)
	if meta == nil {
		return errors.New("it has no format version")
	}
	version, err := strconv.Atoi(string(meta.Get(keyVersion)))
	switch {
	case err != nil || version < 1:
		return errors.New("it has no format version")
	case version > formatVersion:
		return fmt.Errorf("%w (format %d; this one reads %d)", ErrNewer, version, formatVersion)
	}
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error { return verifyBucket(b) })
}

func verifyBucket(b *bolt.Bucket) error {
	return b.ForEach(func(key, value []byte) error {
		if nested := b.Bucket(key); nested != nil {
			return verifyBucket(nested)
		}
		if !json.Valid(value) {
			return errors.New("a record is unreadable")
		}
		return nil
	})
}

func prepare(tx *bolt.Tx) error {
	for _, name := range [][]byte{bucketMeta, bucketResidents, bucketAudit, bucketInvokes} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	if err := dropUnlaunched(tx.Bucket(bucketResidents)); err != nil {
		return err
	}
	return tx.Bucket(bucketMeta).Put(keyVersion, []byte(strconv.Itoa(formatVersion)))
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
