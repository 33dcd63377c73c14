package keeper

import (
	"context"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
)

// worker takes the steps that a place's Changes ask for, one at a time. It has a
// goroutine only while there is one to take.
type worker struct {
	*Place
	results []result // of the latest checks; only the goroutine uses them

	mu      sync.Mutex
	started bool
	job     job                // under way
	cancel  context.CancelFunc // of that job; nil with no goroutine
}

// job names a step, and all that would make it another.
type job struct {
	step           review.Step
	changeID, tree string
}

func (w *worker) start() {
	w.mu.Lock()
	w.started = true
	w.mu.Unlock()
	w.follow()
}

func (w *worker) next() (job, review.Change) {
	r := w.state.read()
	var due job
	var of review.Change
	for _, c := range r.Changes {
		if step := c.Next(c.State == room.ChangeChecking && w.keeper.lacking(r.Options) == ""); step > due.step {
			due, of = job{step, c.ID, c.Current.Tree}, c
		}
	}
	return due, of
}

// follow starts the step that is due, and stops checks that no longer are.
func (w *worker) follow() {
	w.mu.Lock()
	defer w.mu.Unlock()
	due, c := w.next()
	switch {
	case !w.started || w.keeper.ctx.Err() != nil:
	case w.cancel != nil:
		if due != w.job && w.job.step != review.Land {
			w.cancel()
		}
	case due.step != review.Rest:
		ctx, cancel := context.WithCancel(w.keeper.ctx)
		w.job, w.cancel = due, cancel
		w.keeper.workers.Go(func() {
			defer cancel()
			w.take(ctx, due.step, c)
			w.mu.Lock()
			w.cancel = nil
			w.mu.Unlock()
			w.follow()
		})
	}
}

func (w *worker) take(ctx context.Context, step review.Step, c review.Change) {
	switch step {
	case review.AskLeave:
		checker{w.Place, c}.askLeave(ctx)
	case review.RunChecks:
		checker{w.Place, c}.check(ctx)
	case review.Land:
		lander{w.Place, c, false}.land(ctx)
	case review.Rest:
	}
}
