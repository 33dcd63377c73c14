package resident

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/runtime/store"
	"free4chat-agent/scope"
)

// lazyCommit is how long a change may wait that is only good to have on disk.
// A short turn's own commit takes it along.
const lazyCommit = time.Second

// journal is the record, and what the loop has yet to write down or hand on.
type journal struct {
	record
	changed    bool // the next step must commit
	lazy       *time.Timer
	unreleased []outbox.Letter
	unsaved    map[uint64]json.RawMessage
	sent       []uint64
}

// load reads back what an earlier run committed. It returns nil if there is
// nothing to carry on from.
func (j *journal) load(c Config) (*link.Past, error) {
	j.Capabilities = c.Capabilities
	j.Shelf.load = func(part store.TaskPart) (json.RawMessage, error) { return c.Store.LoadPart(c.InstanceID, part) }
	if !c.Resume {
		return nil, nil
	}
	work, err := c.Store.Load(c.InstanceID)
	if err != nil || work.State == nil {
		return nil, err
	}
	err = json.Unmarshal(work.State, &j.record)
	for _, data := range work.Outbox {
		letter := outbox.Letter{MaybeSent: true, Inherited: true}
		if err == nil {
			err = json.Unmarshal(data, &letter)
		}
		j.unreleased = append(j.unreleased, letter)
	}
	if err != nil || j.Scopes == nil || j.Scopes.Find(scope.Room) == nil {
		return nil, fmt.Errorf("what was saved of this Agent is unreadable; run `free4chat-agent leave %s` and join again", c.InstanceID)
	}
	return &link.Past{Cursor: j.Scopes.Cursor, Resumable: j.Resumable}, nil
}

// commitSoon sees to it that a commit follows before long.
func (j *journal) commitSoon(l *loop) {
	if j.lazy == nil {
		j.lazy = time.AfterFunc(lazyCommit, func() { l.later(func() { j.changed = j.changed || j.lazy != nil }) })
	}
}

func (j *journal) commit(c Config) error {
	if j.changed = false; j.lazy != nil {
		j.lazy.Stop()
		j.lazy = nil
	}
	state, err := json.Marshal(&j.record)
	if err == nil {
		err = c.Store.Commit(c.InstanceID, store.Change{State: state, Unsent: j.unsaved, Sent: j.sent, Parts: j.Shelf.unsaved})
	}
	if err == nil {
		j.unsaved, j.sent, j.Shelf.unsaved = nil, nil, nil
	}
	return err
}

// post queues a letter. It is stored with the next commit, if it is still
// unsent by then.
func (j *journal) post(l outbox.Letter) (n uint64) {
	j.LastLetter++
	l.N, l.Key, l.After = j.LastLetter, rand.Text(), j.Scopes.Cursor
	if j.unsaved == nil {
		j.unsaved = map[uint64]json.RawMessage{}
	}
	j.unsaved[l.N], _ = json.Marshal(l) // plain data
	j.unreleased = append(j.unreleased, l)
	return l.N
}

// posted notes that the Room has a letter, or will never take it.
func (j *journal) posted(n uint64, sequence int64, repeatIsHarmless bool) {
	j.LastSent = max(j.LastSent, sequence)
	if _, unsaved := j.unsaved[n]; unsaved {
		delete(j.unsaved, n)
		return
	}
	// Where a repeat after a crash is harmless, the next commit is soon enough.
	// A hosted Room would show it: a new participant cannot look into the Task.
	j.sent, j.changed = append(j.sent, n), j.changed || !repeatIsHarmless
}
