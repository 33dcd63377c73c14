package store

import (
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/plain"
)

// The bounds of the audit record. A new entry pushes out the oldest.
const (
	maxDecisions = 20_000
	maxWhat      = 2000
)

// Decision is an entry of the audit record: what became of one request to act
// on this machine.
type Decision struct {
	Time       time.Time `json:"time"` // Record sets it if it is zero
	InstanceID string    `json:"instanceId"`
	RoomID     string    `json:"roomId"`
	TaskID     string    `json:"taskRequestId,omitempty"`
	RequestID  string    `json:"requestId,omitempty"` // of the card

	Kind        string `json:"kind,omitempty"` // the ACP tool kind, such as "edit"
	What        string `json:"what"`           // redacted; Record cuts it if it is very long
	Fingerprint string `json:"fingerprint,omitempty"`

	Outcome    string `json:"outcome"` // such as Allowed
	OptionID   string `json:"optionId,omitempty"`
	OptionName string `json:"optionName,omitempty"`
	Standing   bool   `json:"standing,omitempty"` // grants more than one action

	// Who and WhoID name the Human who decided; they are empty if nobody did.
	Who   string `json:"who,omitempty"`
	WhoID string `json:"whoId,omitempty"`
}

// Allowed is the Outcome of a request that was approved.
const Allowed = "allowed"

// Record adds an entry to the audit record.
func (s *Store) Record(d Decision) error {
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	d.Time, d.What = d.Time.UTC(), plain.Cut(d.What, maxWhat)
	entry, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return s.update(func(tx *bolt.Tx) error {
		b := tx.Bucket(bucketAudit)
		b.FillPercent = 1 // entries are only appended
		n, err := b.NextSequence()
		if err != nil {
			return err
		}
		if n > maxDecisions {
			if err := b.Delete(numberKey(n - maxDecisions)); err != nil {
				return err
			}
		}
		return b.Put(numberKey(n), entry)
	})
}

// Audit returns the audit record, oldest first.
func (s *Store) Audit() ([]Decision, error) {
	all := []Decision{}
	err := s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(bucketAudit)
		if b == nil {
			return nil
		}
		return b.ForEach(func(_, entry []byte) error {
			all = append(all, Decision{})
			return json.Unmarshal(entry, &all[len(all)-1])
		})
	})
	return all, err
}

// ReadAudit returns the audit record of a file that no daemon has open, and
// changes nothing. With no file the record is empty.
func ReadAudit(path string) ([]Decision, error) {
	if absent(path) {
		return []Decision{}, nil
	}
	s, err := open(path, &bolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Audit()
}
