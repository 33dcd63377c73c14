// Package outbox delivers a resident's messages to its Room, one at a time and
// in order, for as long as that takes.
//
// A letter is given up only when the Room refuses its content, and the Room is
// then told so. Keeping letters across a crash is the caller's part: it stores
// each before Add, and removes it when it hears that it is done.
package outbox

import (
	"context"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/resident/link"
)

// Letter is one send: exactly one of Text, Step, File and App is set.
type Letter struct {
	N     uint64 `json:"n"`               // rises from letter to letter
	Key   string `json:"key"`             // random; makes a repeat harmless with room.ExtClientKey
	After int64  `json:"after"`           // a sequence that the Room had reached when it was written
	Title string `json:"title,omitempty"` // of its Task

	Text *room.TextArgs       `json:"text,omitempty"`
	Step *room.CollabArgs     `json:"step,omitempty"`
	File *room.AttachmentArgs `json:"file,omitempty"`
	App  *App                 `json:"app,omitempty"`

	// MaybeSent says that an earlier attempt may have reached the Room.
	MaybeSent bool `json:"-"`
	// Inherited says that an earlier run wrote it.
	Inherited bool `json:"-"`
}

// App is a Generated App for a Task. Sending one again changes nothing.
type App struct {
	TaskID string      `json:"task"`
	Bundle room.Bundle `json:"bundle"`
}

// Config connects an Outbox. Its functions are called from Run.
type Config struct {
	Link interface {
		Ready(ctx context.Context) (*link.Conn, error)
	}
	// IsSelf reports whether the resident is, or was, that participant.
	IsSelf func(participantID string) bool
	// IsPeer reports whether another participant with that id is connected.
	IsPeer func(participantID string) bool
	// LastSent is the sequence of the last letter delivered before a restart.
	LastSent int64
	// Done is told of each letter: its sequence, or why it was given up.
	Done func(n uint64, sequence int64, refusal error)
	// Delayed is told of each failure that will be retried.
	Delayed func(cause error)
}

// Outbox is a queue of letters. It is safe for concurrent use. Its owner bounds
// it, by taking on no work while Len is high.
type Outbox struct {
	config Config

	// Used by Run alone.
	repeats    *hosted.Repeats
	diverted   string // the Task whose letters last went to Room chat
	incomplete string // the Task of which a letter was last given up

	mu      sync.Mutex // guards the fields below
	letters []Letter
	done    uint64        // the N of the last letter that is done
	changed chan struct{} // closed and replaced when letters changes
}

// New returns an empty Outbox.
func New(config Config) *Outbox {
	return &Outbox{config: config, repeats: hosted.NewRepeats(config.LastSent, config.IsSelf), changed: make(chan struct{})}
}

// Add queues letters.
func (o *Outbox) Add(letters ...Letter) {
	if len(letters) > 0 {
		o.change(func() { o.letters = append(o.letters, letters...) })
	}
}

// Len returns how many letters are not done.
func (o *Outbox) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.letters)
}

// Wait returns once letter n is done, even if it has yet to be added.
func (o *Outbox) Wait(ctx context.Context, n uint64) error {
	return o.await(ctx, func() bool { return o.done >= n })
}

// Run sends letters until ctx is done.
func (o *Outbox) Run(ctx context.Context) {
	var next Letter
	pending := func() bool {
		if len(o.letters) > 0 {
			next = o.letters[0]
		}
		return len(o.letters) > 0
	}
	for o.await(ctx, pending) == nil {
		sequence, err := o.deliver(ctx, next)
		if err != nil && ctx.Err() != nil {
			return
		}
		o.config.Done(next.N, sequence, err)
		o.change(func() {
			o.letters[0] = Letter{}
			o.letters, o.done = o.letters[1:], next.N
		})
		next = Letter{}
	}
}

func (o *Outbox) change(apply func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	apply()
	close(o.changed)
	o.changed = make(chan struct{})
}

// await returns once holds does, which it calls with the lock held.
func (o *Outbox) await(ctx context.Context, holds func() bool) error {
	for {
		o.mu.Lock()
		ok, changed := holds(), o.changed
		o.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
