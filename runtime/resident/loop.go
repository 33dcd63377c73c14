package resident

import (
	"encoding/json"
	"sync"
	"time"

	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/runtime/store"
	"free4chat-agent/scope"
)

// lazyCommit is how long a change may wait that is only good to have on disk.
// A short turn's own commit takes it along.
const lazyCommit = time.Second

// inbox holds the functions that wait for the loop. It needs no bound of its
// own: each sender waits for its function, or sends one for each turn or letter.
type inbox struct {
	wake    chan struct{}
	stopped chan struct{} // closed once the loop has returned

	mu    sync.Mutex
	queue []func()
}

func newInbox() inbox { return inbox{wake: make(chan struct{}, 1), stopped: make(chan struct{})} }

// later has the loop run f, unless it stops first.
func (r *Resident) later(f func()) {
	r.inbox.mu.Lock()
	r.inbox.queue = append(r.inbox.queue, f)
	r.inbox.mu.Unlock()
	select {
	case r.inbox.wake <- struct{}{}:
	default:
	}
}

// do is later, but waits, and reports whether f ran.
func (r *Resident) do(f func()) bool {
	ran := make(chan struct{})
	r.later(func() {
		defer close(ran)
		f()
	})
	select {
	case <-ran:
		return true
	case <-r.inbox.stopped:
	}
	select {
	case <-ran:
		return true
	default:
		return false
	}
}

// view runs f, which only reads the state, even after the loop has stopped.
func (r *Resident) view(f func()) {
	if !r.do(f) {
		f()
	}
}

func (r *Resident) loop() {
	defer close(r.inbox.stopped)
	for r.ending != over {
		<-r.inbox.wake
		r.inbox.mu.Lock()
		round := r.inbox.queue
		r.inbox.queue = nil
		r.inbox.mu.Unlock()
		for _, f := range round {
			f()
		}
		r.step()
	}
}

// step carries out what a round has decided. The commit comes first: no turn
// starts unless a restart would know of it, and no reply is sent that a restart
// would have to make again.
func (r *Resident) step() {
	var turns []scope.Turn
	if r.ending == notEnding {
		turns = r.Scopes.Schedule()
	}
	r.explainRefusals()
	var err error
	if r.changed || len(turns) > 0 {
		err = r.commit()
	}
	r.outbox.Add(r.unreleased...) // a full disk must not keep a reply from the Room
	r.unreleased = nil
	for _, turn := range turns {
		r.begin(turn, err)
	}
	r.publish()
}

// pending is what the loop has yet to write down or hand on.
type pending struct {
	changed    bool // the next step must commit
	lazy       *time.Timer
	unreleased []outbox.Letter
	unsaved    map[uint64]json.RawMessage
	sent       []uint64
}

// commitSoon sees to it that a commit follows before long.
func (r *Resident) commitSoon() {
	if r.lazy == nil {
		r.lazy = time.AfterFunc(lazyCommit, func() { r.later(func() { r.changed = r.changed || r.lazy != nil }) })
	}
}

func (r *Resident) commit() error {
	if r.changed = false; r.lazy != nil {
		r.lazy.Stop()
		r.lazy = nil
	}
	state, err := json.Marshal(&r.record)
	if err == nil {
		err = r.config.Store.Commit(r.config.InstanceID, store.Change{State: state, Unsent: r.unsaved, Sent: r.sent})
	}
	if r.fault(storeFault, err); err == nil {
		r.unsaved, r.sent = nil, nil
	}
	return err
}
