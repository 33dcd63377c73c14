package store

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"free4chat-agent/internal/plain"
)

const maxWhat = 2000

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
	log := bucketAudit
	if d.Outcome == Invoked {
		log = bucketInvokes
	}
	return s.update(func(tx *bolt.Tx) error {
		b := tx.Bucket(log)
		b.FillPercent = 1 // entries are only appended
		n, err := b.NextSequence()
		if err != nil {
			return err
		}
		if n%pageSize == 1 {
			// After a failure the entries stay where they are, for the next try.
			_ = s.archive(log).rotate(b, pageOf(n))
		}
		return b.Put(numberKey(n), entry)
	})
}

// PageQuery asks for a page of the decisions, or of the invokes.
type PageQuery struct {
	Invokes bool   `json:"invokes,omitempty"`
	Number  uint64 `json:"number,omitempty"` // 1 for the oldest page; 0 for the newest
}

// Page is a part of the audit record, oldest first. It is empty if someone has
// removed its file.
type Page struct {
	Number  uint64     `json:"number"`
	Entries []Decision `json:"entries"`
}

// Page returns one page. Its cost does not depend on how many there are.
func (s *Store) Page(q PageQuery) (page Page, err error) {
	log := bucketAudit
	if q.Invokes {
		log = bucketInvokes
	}
	err = s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(log)
		if b == nil {
			return nil
		}
		page.Number = cmp.Or(q.Number, pageOf(b.Sequence()))
		page.Entries, err = s.archive(log).read(b, page.Number)
		return err
	})
	return page, err
}

// Gather returns the last entries of the audit record, or with 0 all of them,
// oldest first. It reads no more pages than that takes.
func Gather(last int, read func(PageQuery) (Page, error)) ([]Decision, error) {
	all := []Decision{}
	for _, invokes := range []bool{false, true} {
		var pages [][]Decision
		for q, count := (PageQuery{Invokes: invokes}), 0; last == 0 || count < last; {
			page, err := read(q)
			if err != nil {
				return nil, err
			}
			if pages, count = append(pages, page.Entries), count+len(page.Entries); page.Number <= 1 {
				break
			}
			q.Number = page.Number - 1
		}
		slices.Reverse(pages)
		all = merge(all, slices.Concat(pages...))
	}
	return all[len(all)-min(cmp.Or(last, len(all)), len(all)):], nil
}

// merge interleaves two logs by time, and keeps the order within each.
func merge(a, b []Decision) []Decision {
	all := make([]Decision, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].Time.Before(a[0].Time) {
			all, b = append(all, b[0]), b[1:]
		} else {
			all, a = append(all, a[0]), a[1:]
		}
	}
	return append(append(all, a...), b...)
}

// Audit returns the whole audit record, oldest first.
func (s *Store) Audit() ([]Decision, error) { return Gather(0, s.Page) }

// ReadAudit is Gather for a file that no daemon has open, and changes nothing.
// With no file the record is empty.
func ReadAudit(path string, last int) ([]Decision, error) {
	if absent(path) {
		return []Decision{}, nil
	}
	s, err := open(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return Gather(last, s.Page)
}
