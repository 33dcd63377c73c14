// Package lanes owns a resident's Harness processes. It starts one when a lane
// or a copy needs it, knows which sessions each has open, and stops one that has
// been idle for long, provided that its sessions can be loaded again.
package lanes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"free4chat-agent/internal/proc"
)

var errClosed = errors.New("the Agent is leaving")

// Config describes a Pool.
type Config struct {
	Spawn    Spawn
	Isolated bool // each lane has a process of its own; otherwise all share one
	IdleStop time.Duration
	// Died is told when a process ends by any other cause than the Pool's.
	Died func(sessionIDs []string, cause error)
}

// Key names a process: that of a scope which works in a copy, or else a lane's.
type Key struct {
	Scope string
	Lane  int
}

// Pool is safe for concurrent use.
type Pool struct {
	config  Config
	helpers sync.WaitGroup

	mu     sync.Mutex // guards the fields below, and those of each slot and worker
	slots  map[Key]*slot
	closed bool
}

// slot is the place of one process.
type slot struct {
	gate   chan struct{} // held while its process starts, stops or closes a session
	worker *worker       // nil with no process
	state  State         // of a slot with no worker
}

// worker is a process and what it holds.
type worker struct {
	Process
	sessions map[string]*Session
	dropped  []*Session // to be closed
	users    int
	idle     *time.Timer
}

// New returns a Pool with no process yet.
func New(config Config) *Pool { return &Pool{config: config, slots: map[Key]*slot{}} }

// slot must be called with the lock held. Only one that is to be used is kept.
func (p *Pool) slot(key Key, keep bool) *slot {
	if !p.config.Isolated || key.Scope != "" {
		key.Lane = 0
	}
	s := p.slots[key]
	if s == nil {
		if s = (&slot{gate: make(chan struct{}, 1), state: Idle}); keep {
			p.slots[key] = s
		}
	}
	return s
}

// Hold keeps a lane's process running until Release.
type Hold struct {
	Process
	pool   *Pool
	slot   *slot
	worker *worker
}

// Acquire returns a process, starting it if need be.
func (p *Pool) Acquire(ctx context.Context, key Key, site Site) (*Hold, error) {
	p.mu.Lock()
	s := p.slot(key, true)
	p.mu.Unlock()
	select {
	case s.gate <- struct{}{}:
		defer func() { <-s.gate }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.closeDropped(s) // before one of them can be loaded again
	if hold, err := p.hold(s, nil); hold != nil || err != nil {
		return hold, err
	}
	process, err := p.config.Spawn(ctx, site)
	if err != nil {
		return nil, err
	}
	hold, err := p.hold(s, process)
	if err != nil {
		process.Close()
	}
	return hold, err
}

// hold takes the slot's live process, or else puts the fresh one there.
func (p *Pool) hold(s *slot, fresh Process) (*Hold, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return nil, errClosed
	case fresh != nil:
		w := &worker{Process: fresh, sessions: map[string]*Session{}}
		s.worker = w
		p.helpers.Go(func() { p.watch(s, w) })
	case s.worker == nil || s.worker.Err() != nil:
		return nil, nil
	}
	w := s.worker
	if w.users++; w.idle != nil {
		w.idle.Stop()
		w.idle = nil
	}
	return &Hold{Process: w.Process, pool: p, slot: s, worker: w}, nil
}

func (p *Pool) watch(s *slot, w *worker) {
	<-w.Done()
	p.mu.Lock()
	if s.worker == w {
		s.worker, s.state = nil, Idle
	}
	if w.idle != nil {
		w.idle.Stop()
	}
	ours := p.closed || w.sessions == nil
	ids := slices.Collect(maps.Keys(w.sessions))
	p.mu.Unlock()
	if !ours {
		p.config.Died(ids, w.Err())
	}
}

// Open returns the session with that id, loading it unless the process has it
// open. With no id it makes a new one.
func (h *Hold) Open(ctx context.Context, id, cwd string) (*Session, error) {
	if s := h.Session(id); s != nil {
		return s, nil
	}
	s, err := h.Process.Open(ctx, id, cwd)
	if err != nil {
		return nil, err
	}
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	h.worker.sessions[s.ID] = s
	return s, nil
}

// Session returns the session with that id if the process has it open.
func (h *Hold) Session(id string) *Session {
	h.pool.mu.Lock()
	defer h.pool.mu.Unlock()
	return h.worker.sessions[id]
}

// Release ends the hold.
func (h *Hold) Release() {
	p, w := h.pool, h.worker
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.users--; w.users == 0 && w.Capabilities().Load && h.slot.worker == w && !p.closed {
		w.idle = time.AfterFunc(p.config.IdleStop, func() { p.inBackground(h.slot, func() { p.stopIdle(h.slot, w) }) })
	}
}

func (p *Pool) stopIdle(s *slot, w *worker) {
	p.mu.Lock()
	idle := s.worker == w && w.users == 0
	if idle {
		s.worker, s.state, w.sessions = nil, Stopping, nil
	}
	p.mu.Unlock()
	if idle {
		w.Close()
		p.mu.Lock()
		s.state = Reaped
		p.mu.Unlock()
	}
}

// Stop ends the process of a scope that nobody holds, and returns when it is gone.
func (p *Pool) Stop(scope string) {
	p.mu.Lock()
	s := p.slot(Key{Scope: scope}, false)
	delete(p.slots, Key{Scope: scope})
	p.mu.Unlock()
	p.empty(s)
}

// Renew ends a process that nobody holds, so that Acquire starts another.
func (p *Pool) Renew(key Key) {
	p.mu.Lock()
	s := p.slot(key, false)
	p.mu.Unlock()
	p.empty(s)
}

func (p *Pool) empty(s *slot) {
	s.gate <- struct{}{}
	defer func() { <-s.gate }()
	p.mu.Lock()
	w := s.worker
	p.mu.Unlock()
	if w != nil {
		p.stopIdle(s, w)
	}
}

// inBackground does a chore behind a slot's gate.
func (p *Pool) inBackground(s *slot, chore func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.helpers.Go(func() {
			s.gate <- struct{}{}
			defer func() { <-s.gate }()
			chore()
		})
	}
}

// Session returns the session with that id if that process has it open.
func (p *Pool) Session(key Key, id string) *Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.slot(key, false).worker; w != nil {
		return w.sessions[id]
	}
	return nil
}

// Drop closes a session, without waiting, so that the Harness can free it.
func (p *Pool) Drop(key Key, id string) {
	p.mu.Lock()
	s := p.slot(key, false)
	if w := s.worker; w != nil && w.sessions[id] != nil {
		w.dropped = append(w.dropped, w.sessions[id])
		delete(w.sessions, id)
	}
	p.mu.Unlock()
	p.inBackground(s, func() { p.closeDropped(s) })
}

func (p *Pool) closeDropped(s *slot) {
	var dropped []*Session
	p.mu.Lock()
	if w := s.worker; w != nil {
		dropped, w.dropped = w.dropped, nil
	}
	p.mu.Unlock()
	for _, session := range dropped {
		_ = session.Close(context.Background()) // bounded by the Harness's request timeout
	}
}

// Close ends every process, and returns when they are gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, s := range p.slots {
		if s.worker != nil {
			p.helpers.Go(s.worker.Close)
		}
	}
	p.mu.Unlock()
	p.helpers.Wait()
}

// State is the condition of a lane's process.
type State string

// The states.
const (
	Idle         State = "idle" // not started, or dead
	Materialized State = "materialized"
	Stopping     State = "stopping"
	Reaped       State = "reaped" // stopped for being idle
)

// Inspect describes a process. Its pid is 0 unless it is Materialized.
func (p *Pool) Inspect(key Key) (state State, pid int, usage proc.Usage) {
	p.mu.Lock()
	s := p.slot(key, false)
	state, w := s.state, s.worker
	p.mu.Unlock()
	if w == nil {
		return state, 0, proc.Usage{}
	}
	return Materialized, w.Pid(), w.Usage()
}
