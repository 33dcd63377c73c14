package store

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/plain"
)

// The bounds of the audit record. A new entry pushes out the oldest of its own
// bucket, so no amount of clicking in an App pushes out an approval.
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

// Invoked is the Outcome of a call to a local capability. It is recorded before
// the Adapter hears of the call, and so does not say that the call worked.
const Invoked = "invoked"

// Invocation returns the entry for a call to a local capability.
func Invocation(capabilityID, action string, args json.RawMessage) Decision {
	compact, _ := json.Marshal(args) // they have been checked
	return Decision{Kind: "capability", What: capabilityID + " " + action + " " + string(compact), Outcome: Invoked}
}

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
		if d.Outcome == Invoked {
			b = tx.Bucket(bucketInvokes)
		}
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
	all, err := s.entries(bucketAudit)
	invokes, errInvokes := s.entries(bucketInvokes)
	if len(invokes) > 0 {
		all = append(all, invokes...)
		slices.SortStableFunc(all, func(a, b Decision) int { return a.Time.Compare(b.Time) })
	}
	return all, errors.Join(err, errInvokes)
}

func (s *Store) entries(bucket []byte) ([]Decision, error) {
	all := []Decision{}
	err := s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(bucket)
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
	s, err := open(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Audit()
}
