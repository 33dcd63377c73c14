// Package board publishes what a resident shows of itself: activity, execution
// state, progress and its description.
//
// The posts carry no version, so one goroutine sends them, and only the newest
// value of each. Setting a value never blocks, and no failure reaches a turn.
// A post that got no answer may yet arrive, after a newer one, so for a while
// its newest value is posted again and again.
package board

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/resident/link"
)

// A post that got no answer is taken to arrive within doubtTime, or never.
const (
	doubtTime     = 5 * time.Minute
	doubtInterval = 30 * time.Second
)

// gatherTime passes between a change and its post. Nobody sees the delay; a
// prompt or a reply goes first, and a state that is over by then costs no post.
const gatherTime = 5 * time.Millisecond

// Link is the connection that a Board publishes on.
type Link interface {
	Ready(ctx context.Context) (*link.Conn, error)
}

type key struct{ path, scope string }

type entry struct {
	value any
	post  func(context.Context, *link.Conn) error
	last  bool // forget the entry once it is posted
}

// Board holds the newest values. It is safe for concurrent use.
type Board struct {
	wake chan struct{}

	mu      sync.Mutex // guards the fields below
	entries map[key]*entry
	due     []key             // each at most once, longest waiting first
	doubts  map[key]time.Time // until when an older post may still arrive
	quiet   chan struct{}     // closed when nothing is left to post; nil from then on
}

// New returns an empty Board.
func New() *Board {
	return &Board{wake: make(chan struct{}, 1), entries: map[key]*entry{}, doubts: map[key]time.Time{}}
}

// SetActivity shows, or clears, what the Agent is doing in a scope.
func (b *Board) SetActivity(a room.Activity) {
	set(b, key{room.PathActivity, a.ScopeID}, a, a.State == nil, (*link.Conn).PublishActivity)
}

// SetProgress shows, or clears, a turn's provisional output.
func (b *Board) SetProgress(p room.Progress) {
	set(b, key{room.PathProgress, p.ScopeID}, p, p.TurnSequence == 0, (*link.Conn).PublishProgress)
}

// SetExecution shows the Agent's state in a Task. With last, the Task then
// leaves the Board.
func (b *Board) SetExecution(e room.Execution, last bool) {
	set(b, key{room.PathExecution, e.TaskRequestID}, e, last, (*link.Conn).PublishExecution)
}

// SetInfo shows the Agent's description.
func (b *Board) SetInfo(info room.AgentInfo) {
	set(b, key{path: room.PathAgentInfo}, info, false, (*link.Conn).PublishAgentInfo)
}

// Withdraw takes a card down, as soon as the Room can be reached.
func (b *Board) Withdraw(w room.Withdrawal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	k := key{room.PathWithdraw, w.RequestID}
	b.entries[k] = &entry{w, func(ctx context.Context, c *link.Conn) error { return c.Withdraw(ctx, w) }, true}
	b.schedule(k)
}

// SetWorkplace shows where the Agent works in a scope. With last, the scope then
// leaves the Board.
func (b *Board) SetWorkplace(w room.Workplace, last bool) {
	set(b, key{room.PathWorkplace, w.ScopeID}, w, last, (*link.Conn).PublishWorkplace)
}

// SetChange has post called, unless that was done for the same version.
func (b *Board) SetChange(id string, version int, post func(context.Context, *link.Conn) error) {
	set(b, key{room.PathChange, id}, version, false, func(c *link.Conn, ctx context.Context, _ int) error { return post(ctx, c) })
}

// ForgetChange takes a Change off the Board, and tells the Room nothing.
func (b *Board) ForgetChange(id string) {
	set(b, key{room.PathChange, id}, 0, true, func(*link.Conn, context.Context, int) error { return nil })
}

// Wait returns once all that has been set is posted, or ctx is done.
func (b *Board) Wait(ctx context.Context) {
	b.mu.Lock()
	quiet := b.quiet
	b.mu.Unlock()
	if quiet != nil {
		select {
		case <-quiet:
		case <-ctx.Done():
		}
	}
}

func set[T any](b *Board, k key, value T, last bool, post func(*link.Conn, context.Context, T) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.entries[k]
	if old == nil && last || old != nil && old.last == last && reflect.DeepEqual(old.value, value) {
		return
	}
	b.entries[k] = &entry{value, func(ctx context.Context, c *link.Conn) error { return post(c, ctx, value) }, last}
	b.schedule(k)
}

// Resend posts everything again, to a Room that has forgotten it.
func (b *Board) Resend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for k := range b.entries {
		b.schedule(k)
	}
}

// resendDoubted reports whether it must be called again.
func (b *Board) resendDoubted() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for k, until := range b.doubts {
		if b.schedule(k); time.Now().After(until) {
			delete(b.doubts, k)
		}
	}
	return len(b.doubts) > 0
}

func (b *Board) schedule(k key) {
	if !slices.Contains(b.due, k) {
		b.due = append(b.due, k)
	}
	if b.quiet == nil {
		b.quiet = make(chan struct{})
	}
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Run posts until ctx is done. A value that the Room refuses is not repeated.
func (b *Board) Run(ctx context.Context, l Link) {
	var recheck <-chan time.Time
	for failures := 0; ; {
		conn, err := l.Ready(ctx)
		if err != nil {
			return
		}
		k, e := b.next()
		if e == nil {
			select {
			case <-b.wake:
				time.Sleep(gatherTime)
			case <-recheck:
				if recheck = nil; b.resendDoubted() {
					recheck = time.After(doubtInterval)
				}
			case <-ctx.Done():
			}
			continue
		}
		err = conn.Do(ctx, func(ctx context.Context) error { return e.post(ctx, conn) })
		again := client.Transient(err) || conn.Lost()
		if b.finish(k, e, again); again && recheck == nil {
			recheck = time.After(doubtInterval)
		}
		if !again || conn.Lost() {
			failures = 0
		} else if link.Backoff(ctx, failures, err) == nil {
			failures++
		}
	}
}

func (b *Board) next() (key, *entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.due) == 0 {
		if b.quiet != nil {
			close(b.quiet)
			b.quiet = nil
		}
		return key{}, nil
	}
	k := b.due[0]
	b.due = slices.Delete(b.due, 0, 1)
	return k, b.entries[k]
}

func (b *Board) finish(k key, e *entry, again bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case again:
		b.doubts[k] = time.Now().Add(doubtTime)
		b.schedule(k)
	case e.last && b.entries[k] == e && b.doubts[k].IsZero() && !slices.Contains(b.due, k):
		delete(b.entries, k)
	}
}
