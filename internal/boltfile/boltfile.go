// Package boltfile opens bbolt files of JSON records that carry a format
// version. A file that cannot be used is refused, and left as it was.
package boltfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const lockWait = time.Second

// Meta is the bucket of the format version. It may hold other single records.
var Meta = []byte("meta")

var keyVersion = []byte("version")

// Reasons why a file cannot be opened. Each follows the file's path; the
// caller adds what to do about it.
var (
	ErrCorrupt = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer version of free4chat-agent")
	ErrInUse   = errors.New("is in use by another process")
)

// Format describes a kind of file.
type Format struct {
	Version int      // covers the buckets and every record in them
	Buckets [][]byte // made if missing
}

// Open opens the file at path, creating it unless options say ReadOnly.
func (f Format) Open(path string, options bolt.Options) (_ *bolt.DB, err error) {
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
	options.Timeout = lockWait
	if db, err = bolt.Open(path, 0o600, &options); err != nil {
		return nil, err
	}
	if err = db.View(f.verify); err == nil && !options.ReadOnly && !f.prepared(db) {
		err = db.Update(f.prepare)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

func explain(path string, err error) error {
	var system interface{ Timeout() bool } // an error of the operating system
	switch {
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("%s %w", path, err)
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s %w", path, ErrInUse)
	case errors.As(err, &system):
		return fmt.Errorf("%s cannot be opened: %w; check its permissions and the free space", path, err)
	default:
		return fmt.Errorf("%s %w (%w)", path, ErrCorrupt, err)
	}
}

// verify checks the version and reads every page, so that damage is found now
// and not in the middle of a turn.
func (f Format) verify(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // a new file
	}
	meta := tx.Bucket(Meta)
	if meta == nil {
		return errors.New("it has no format version")
	}
	version, err := strconv.Atoi(string(meta.Get(keyVersion)))
	switch {
	case err != nil || version < 1:
		return errors.New("it has no format version")
	case version > f.Version:
		return fmt.Errorf("%w (format %d; this one reads %d)", ErrNewer, version, f.Version)
	}
	return tx.ForEach(func(_ []byte, b *bolt.Bucket) error { return verifyBucket(b) })
}

func verifyBucket(b *bolt.Bucket) error {
	return b.ForEach(func(key, value []byte) error {
		if json.Valid(value) {
			return nil
		}
		if nested := b.Bucket(key); nested != nil {
			return verifyBucket(nested)
		}
		return errors.New("a record is unreadable")
	})
}

// prepared reports whether prepare would change nothing. Then opening writes
// nothing, and the caller can still refuse the file and leave it as it was.
func (f Format) prepared(db *bolt.DB) (ready bool) {
	_ = db.View(func(tx *bolt.Tx) error { // if it fails, so will prepare
		meta := tx.Bucket(Meta)
		ready = meta != nil && string(meta.Get(keyVersion)) == strconv.Itoa(f.Version) &&
			!slices.ContainsFunc(f.Buckets, func(name []byte) bool { return tx.Bucket(name) == nil })
		return nil
	})
	return ready
}

func (f Format) prepare(tx *bolt.Tx) error {
	for _, name := range append([][]byte{Meta}, f.Buckets...) {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return tx.Bucket(Meta).Put(keyVersion, []byte(strconv.Itoa(f.Version)))
}
