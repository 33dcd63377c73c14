package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The entries of a resident's bucket.
var (
	keyLaunch    = []byte("launch")
	keyAlive     = []byte("alive")
	keyState     = []byte("state")
	bucketOutbox = []byte("outbox")
)

// Resident is what the daemon needs to seat a resident again.
type Resident struct {
	ID      string
	Launch  json.RawMessage // as given to Put
	AliveAt time.Time       // of the last Put, Touch or Commit
}

// Put records how a resident was launched. State that was committed for an id
// with no launch record is dropped at the next Open.
func (s *Store) Put(id string, launch json.RawMessage) error {
	return s.updateResident(id, func(b *bolt.Bucket) error { return b.Put(keyLaunch, launch) })
}

// Touch records that those of the residents that are known are still running.
func (s *Store) Touch(ids ...string) error {
	return s.update(func(tx *bolt.Tx) error {
		for _, id := range ids {
			if b := residentBucket(tx, id); b != nil {
				if err := touch(b); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Forget removes all that is kept for a resident, but not its audit entries.
// An unknown id is no error.
func (s *Store) Forget(id string) error {
	return s.update(func(tx *bolt.Tx) error {
		err := tx.Bucket(bucketResidents).DeleteBucket([]byte(id))
		if errors.Is(err, bolterrors.ErrBucketNotFound) {
			return nil
		}
		return err
	})
}

// Residents lists the residents that were Put and not forgotten.
func (s *Store) Residents() ([]Resident, error) {
	var all []Resident
	err := s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(bucketResidents).ForEachBucket(func(id []byte) error {
			b := residentBucket(tx, string(id))
			r := Resident{ID: string(id), Launch: bytes.Clone(b.Get(keyLaunch))}
			if r.Launch == nil {
				return nil
			}
			err := json.Unmarshal(b.Get(keyAlive), &r.AliveAt)
			all = append(all, r)
			return err
		})
	})
	return all, err
}

// Work is a resident's own account of where it stands.
type Work struct {
	State  json.RawMessage   // nil before the first Commit
	Outbox []json.RawMessage // the unsent messages, oldest first
}

// Change is one step of a resident's Work.
type Change struct {
	State  json.RawMessage
	Unsent map[uint64]json.RawMessage   // to add to the outbox, which is ordered by these numbers
	Sent   []uint64                     // to remove from it
	Parts  map[TaskPart]json.RawMessage // nil forgets one
}

// TaskPart names something of one Task that is stored by itself.
type TaskPart struct{ bucket, taskID string }

// Files names what a Task has changed.
func Files(taskID string) TaskPart { return TaskPart{"files", taskID} }

// Shelved names a Task that is no longer in the resident's state.
func Shelved(taskID string) TaskPart { return TaskPart{"tasks", taskID} }

// Commit applies a change whole or not at all.
func (s *Store) Commit(id string, change Change) error {
	return s.updateResident(id, func(b *bolt.Bucket) error {
		outbox, err := b.CreateBucketIfNotExists(bucketOutbox)
		if err != nil {
			return err
		}
		for n, letter := range change.Unsent {
			if err := outbox.Put(numberKey(n), letter); err != nil {
				return err
			}
		}
		for _, n := range change.Sent {
			if err := outbox.Delete(numberKey(n)); err != nil {
				return err
			}
		}
		for part, data := range change.Parts {
			if err := putPart(b, part, data); err != nil {
				return err
			}
		}
		return b.Put(keyState, change.State)
	})
}

func putPart(resident *bolt.Bucket, part TaskPart, data json.RawMessage) error {
	b, err := resident.CreateBucketIfNotExists([]byte(part.bucket))
	switch {
	case err != nil:
		return err
	case data == nil:
		return b.Delete([]byte(part.taskID))
	}
	return b.Put([]byte(part.taskID), data)
}

// LoadPart returns what was last committed under Change.Parts, or nil.
func (s *Store) LoadPart(id string, part TaskPart) (data json.RawMessage, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		if b := residentBucket(tx, id); b != nil && b.Bucket([]byte(part.bucket)) != nil {
			data = bytes.Clone(b.Bucket([]byte(part.bucket)).Get([]byte(part.taskID)))
		}
		return nil
	})
	return data, err
}

// Load returns what a resident has committed, which may be nothing.
func (s *Store) Load(id string) (Work, error) {
	var work Work
	err := s.db.View(func(tx *bolt.Tx) error {
		b := residentBucket(tx, id)
		if b == nil || b.Bucket(bucketOutbox) == nil {
			return nil
		}
		work.State = bytes.Clone(b.Get(keyState))
		return b.Bucket(bucketOutbox).ForEach(func(_, letter []byte) error {
			work.Outbox = append(work.Outbox, bytes.Clone(letter))
			return nil
		})
	})
	return work, err
}

func residentBucket(tx *bolt.Tx, id string) *bolt.Bucket {
	return tx.Bucket(bucketResidents).Bucket([]byte(id))
}

func (s *Store) updateResident(id string, change func(*bolt.Bucket) error) error {
	return s.update(func(tx *bolt.Tx) error {
		b, err := tx.Bucket(bucketResidents).CreateBucketIfNotExists([]byte(id))
		if err != nil {
			return err
		}
		return errors.Join(change(b), touch(b))
	})
}

func touch(b *bolt.Bucket) error {
	now, err := json.Marshal(time.Now().UTC())
	if err != nil {
		return err
	}
	return b.Put(keyAlive, now)
}

// dropUnlaunched removes what a join that never finished left behind.
func dropUnlaunched(residents *bolt.Bucket) error {
	var ids [][]byte
	err := residents.ForEachBucket(func(id []byte) error {
		if residents.Bucket(id).Get(keyLaunch) == nil {
			ids = append(ids, bytes.Clone(id))
		}
		return nil
	})
	for _, id := range ids {
		err = errors.Join(err, residents.DeleteBucket(id))
	}
	return err
}
