// Package store keeps Rooms in a bbolt file, each as a bucket of the records
// that package state makes of it.
//
// Changes reach the disk whole and in the order in which they were saved. Those
// that arrive during one commit share the next, so that many Rooms cost no more
// syncs than one. After a failed commit nothing more is written: the file stays
// as it was after the last good one, and the server has to start from there.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/boltfile"
	"free4chat-agent/room/server/state"
)

var (
	bucketRooms = []byte("rooms")
	keySite     = []byte("site")
	format      = boltfile.Format{Version: 2, Buckets: [][]byte{bucketRooms}}
)

// Store is an open data file. It is safe for concurrent use.
type Store struct {
	db      *bolt.DB
	path    string
	wake    chan struct{} // holds at most one signal; closed by Close
	stopped chan struct{} // closed once the writer has exited
	failed  chan error

	mu     sync.Mutex // guards the fields below
	next   *Commit    // bounded by its callers, each of whom waits for it
	closed bool
}

// Commit is a transaction, to come or past.
type Commit struct {
	steps []func(*bolt.Tx) error
	done  chan struct{}
	err   error // set before done is closed
}

// Wait returns nil once the commit and all before it are on disk. A nil Commit
// has nothing to wait for.
func (c *Commit) Wait() error {
	if c == nil {
		return nil
	}
	<-c.done
	return c.err
}

// Open opens the file at path for this process alone, creating it if needed. A
// file that it refuses is left as it was.
func Open(path string) (*Store, error) {
	db, err := open(path)
	var advice string
	switch {
	case err == nil:
		s := &Store{db: db, path: path, wake: make(chan struct{}, 1), stopped: make(chan struct{}), failed: make(chan error, 1)}
		go s.write()
		return s, nil
	case errors.Is(err, boltfile.ErrNewer):
		advice = "; upgrade, or give --data another file"
	case errors.Is(err, boltfile.ErrInUse):
		advice = "; stop that server, or give --data another file"
	case errors.Is(err, boltfile.ErrCorrupt):
		advice = damageAdvice
	}
	return nil, fmt.Errorf("the data file %w%s", err, advice)
}

const damageAdvice = "; it has been left as it is: restore a copy, or give --data another file"

func open(path string) (*bolt.DB, error) {
	options := bolt.Options{FreelistType: bolt.FreelistMapType}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file; --data takes a file, such as rooms.db", path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return format.Open(path, options)
	}
	if err := create(path); err != nil {
		return nil, fmt.Errorf("%s cannot be made: %w; check its directory's permissions and the free space", path, err)
	}
	return format.Open(path, options)
}

// create makes an empty database under another name first, so that a crash or a
// full disk cannot leave half of one at path.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	// Where there are no hard links, or another server was quicker, opening the
	// path does the rest.
	_ = os.Link(draft.Name(), path)
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Load calls restore with each Room's records, sorted by key. They are valid
// only during the call. An error of restore counts as damage to the file.
func (s *Store) Load(restore func(roomID string, records []state.Record) error) error {
	return s.db.View(func(tx *bolt.Tx) error {
		rooms := tx.Bucket(bucketRooms)
		return rooms.ForEachBucket(func(id []byte) error {
			var records []state.Record
			cursor := rooms.Bucket(id).Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				records = append(records, state.Record{Key: string(key), Value: value})
			}
			switch err := restore(string(id), records); {
			case errors.Is(err, state.ErrOtherRules):
				return fmt.Errorf("the data file %s has Rooms that were made with another setting of --strict; change that, or give --data another file", s.path)
			case err != nil:
				return s.damaged(fmt.Errorf("in the Room %q, %w", id, err))
			}
			return nil
		})
	})
}

func (s *Store) damaged(err error) error {
	return fmt.Errorf("the data file %s %w (%w)%s", s.path, boltfile.ErrCorrupt, err, damageAdvice)
}

// Save queues changes to a Room. It does no I/O.
func (s *Store) Save(roomID string, changes []state.Record) *Commit {
	return s.queue(func(tx *bolt.Tx) error {
		bucket, err := tx.Bucket(bucketRooms).CreateBucketIfNotExists([]byte(roomID))
		for _, c := range changes {
			switch {
			case err != nil:
			case c.Value == nil:
				err = bucket.Delete([]byte(c.Key))
			default:
				err = bucket.Put([]byte(c.Key), c.Value)
			}
		}
		return err
	})
}

// Drop queues the removal of a Room. It does no I/O.
func (s *Store) Drop(roomID string) *Commit {
	return s.queue(func(tx *bolt.Tx) error {
		if rooms := tx.Bucket(bucketRooms); rooms.Bucket([]byte(roomID)) != nil {
			return rooms.DeleteBucket([]byte(roomID))
		}
		return nil
	})
}

// Site is what the command that serves the file must know when it next starts.
type Site struct {
	Port   int    `json:"port,omitempty"`   // that links lead to
	Origin string `json:"origin,omitempty"` // that links start with
	// AgentID is the participant that the command seated, and that stops with it.
	AgentID string `json:"agentId,omitempty"`
	// AgentFlags are those that bring that participant back, if any do.
	AgentFlags string `json:"agentFlags,omitempty"`
}

// Site returns what SetSite last stored.
func (s *Store) Site() (site Site, err error) {
	if err := s.db.View(func(tx *bolt.Tx) error {
		if data := tx.Bucket(boltfile.Meta).Get(keySite); data != nil {
			return json.Unmarshal(data, &site)
		}
		return nil
	}); err != nil {
		return site, s.damaged(err)
	}
	return site, nil
}

// SetSite returns once site is on disk.
func (s *Store) SetSite(site Site) error {
	data, _ := json.Marshal(site) // a number and a string
	return s.queue(func(tx *bolt.Tx) error { return tx.Bucket(boltfile.Meta).Put(keySite, data) }).Wait()
}

func (s *Store) queue(step func(*bolt.Tx) error) *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return &Commit{done: s.stopped, err: fs.ErrClosed}
	}
	if s.next == nil {
		s.next = &Commit{done: make(chan struct{})}
		s.wake <- struct{}{} // the last signal was taken before the last commit was
	}
	s.next.steps = append(s.next.steps, step)
	return s.next
}

func (s *Store) write() {
	defer close(s.stopped)
	var failure error
	for range s.wake {
		s.mu.Lock()
		c := s.next
		s.next = nil
		s.mu.Unlock()
		if failure == nil {
			if err := s.db.Update(c.apply); err != nil {
				failure = fmt.Errorf("the data file %s cannot be written: %w; it holds everything that was acknowledged: make space or mend the disk, then start again", s.path, err)
				s.failed <- failure
			}
		}
		c.steps, c.err = nil, failure
		close(c.done)
	}
}

func (c *Commit) apply(tx *bolt.Tx) error {
	for _, step := range c.steps {
		if err := step(tx); err != nil {
			return err
		}
	}
	return nil
}

// Failed gives the error of the first commit that failed.
func (s *Store) Failed() <-chan error { return s.failed }

// Close writes what is queued, and releases the file. It is safe to call twice.
func (s *Store) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.wake)
	}
	s.mu.Unlock()
	<-s.stopped
	_ = s.db.Close() // every commit has been synced, or has been reported
}
