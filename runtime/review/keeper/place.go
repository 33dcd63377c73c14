package keeper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

// Place is one scope's copy, and the Changes that have come of it. It is safe for
// concurrent use.
type Place struct {
	keeper         *Keeper
	id, instanceID string
	state          state
	files          files
	worker         worker
	box            *box
	recovered      chan struct{} // closed once what a crash left has been seen to
}

func newPlace(k *Keeper, r record, stored string) *Place {
	r.versions = map[string]int{}
	p := &Place{keeper: k, id: r.ID, instanceID: r.InstanceID, recovered: make(chan struct{})}
	p.state = state{store: k.config.Store, stored: stored, current: r, moved: make(chan struct{})}
	p.files, p.worker = files{Place: p, gate: make(chan struct{}, 1)}, worker{Place: p}
	p.box = newBox(p)
	return p
}

// View is what a resident shows of a place.
type View struct {
	TaskID    string
	Changes   []review.Change
	Withdrawn []string
	Forgotten []string // the Changes of which nothing more is ever to be said
	// Versions rise whenever a Change is to be reported, even as it was.
	Versions map[string]int
	Result   room.Result // of the latest Change
}

// View returns the place as it is now.
func (p *Place) View() View {
	r := p.state.read()
	v := View{TaskID: r.TaskID, Changes: r.Changes, Withdrawn: r.Withdrawn, Versions: r.versions}
	for id := range r.versions {
		if _, kept := r.change(id); !kept && !slices.Contains(r.Withdrawn, id) {
			v.Forgotten = append(v.Forgotten, id)
		}
	}
	if c, ok := r.latest(); ok {
		v.Result = c.Result()
	}
	return v
}

// Workplace says where the Harness works, if that is known yet.
func (p *Place) Workplace() (w room.Workplace, known bool) {
	r := p.state.read()
	if w = r.workplace; w.Sandboxed {
		w.Hosts = r.hosts()
	}
	return w, w.Sandboxed || w.Unsandboxed != "" || w.Preparing != ""
}

// Explain says if a command's output shows the sandbox behind its failure, and
// which flag would help.
func (p *Place) Explain(output string) string { return p.state.read().policy.Explain(output) }

// Latest returns the Change that waits, or else the one that was closed last.
func (p *Place) Latest() (review.Change, bool) {
	r := p.state.read()
	return r.latest()
}

// intend stores what is about to be done. After an error it must not be.
func (p *Place) intend(edit func(*record)) error {
	r, err := p.state.update(false, edit)
	p.moved(r)
	return err
}

// note stores what has happened.
func (p *Place) note(edit func(*record)) {
	r, err := p.state.update(true, edit)
	if err != nil {
		p.keeper.config.Log.Error().Err(err).Msg("store_failed")
	}
	p.moved(r)
}

// noteOf is note for one Change, if that is still there.
func (p *Place) noteOf(id string, edit func(*review.Change)) {
	p.note(func(r *record) {
		if c := r.edit(id); c != nil {
			edit(c)
		}
	})
}

func (p *Place) moved(r record) {
	if p.worker.follow(); r.agent != nil {
		r.agent.Changed(p)
	}
}

// await returns the record once holds is true of it.
func (p *Place) await(ctx context.Context, holds func(*record) bool) (record, error) {
	for {
		r, moved := p.state.watch()
		if holds(&r) {
			return r, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return r, context.Cause(ctx)
		case <-p.keeper.ctx.Done():
			return r, context.Canceled
		}
	}
}

func (p *Place) project(ctx context.Context) (*workcopy.Project, error) {
	r := p.state.read()
	project, err := p.keeper.project(ctx, r.Project, r.Options)
	if _, waits := r.waiting(); waits && (errors.Is(err, workcopy.ErrNotGit) || errors.Is(err, fs.ErrNotExist)) {
		err = r.astray(err)
	}
	return project, err
}

// astray says what to do about a waiting Change whose project has moved or gone.
func (r *record) astray(cause error) error {
	return fmt.Errorf("%w; put the project back at %s, or take the work from its copy, %s", cause, r.Project, r.Folder)
}

// recover has the worker see to a landing that a crash cut, and then reads a copy
// whose Harness it cut.
func (p *Place) recover() {
	p.keeper.workers.Go(func() {
		defer close(p.recovered)
		r := p.state.read()
		if c, ok := r.landing(); ok {
			lander{p, c, true}.land(p.keeper.ctx)
		}
		if r.Live || r.Made && len(r.Changes) == 0 {
			p.files.vacate(nil)
		}
		r = p.state.read()
		if c, ok := r.waiting(); ok && c.State == room.ChangeChecking {
			p.noteOf(c.ID, (*review.Change).Wait) // until its Agent is back
		}
		p.worker.start()
	})
}

func (p *Place) attach(a *Agent) {
	<-p.recovered
	p.note(func(r *record) {
		r.agent, r.RoomID, r.Options = a, a.roomID, a.Options
		if c, ok := r.waiting(); ok {
			r.edit(c.ID).Recheck()
		}
	})
	p.worker.start()
}

// rest stops the checks that no decision waits for.
func (r *record) rest() {
	if c, ok := r.waiting(); ok && c.Landing == nil {
		r.edit(c.ID).Wait()
	}
}

func (p *Place) detach() {
	p.note(func(r *record) {
		r.rest()
		r.agent, r.workplace = nil, room.Workplace{}
	})
	p.files.vacate(nil)
}

// Release leaves to the people a Change whose failing checks will not reach the
// Agent after all.
func (p *Place) Release(id string) {
	p.noteOf(id, func(c *review.Change) {
		if c.Owed {
			c.Wait()
		}
	})
}

// Vacate frees a copy that is not needed for now, unless a turn runs in it. stop
// ends its Harness first, or returns false to leave all as it is.
func (p *Place) Vacate(stop func() bool) { p.files.vacate(stop) }

func (p *Place) expire(now time.Time) {
	r := p.state.read()
	stale := slices.DeleteFunc(slices.Clone(r.Changes), func(c review.Change) bool { return !c.Expired(now) })
	if len(stale) == 0 && len(r.Changes) > maxClosed && !r.Changes[0].State.Waits() && r.Changes[0].Landing == nil {
		stale = r.Changes[:1]
	}
	if len(stale) > 0 {
		p.note(func(r *record) {
			for _, c := range stale {
				r.drop(c)
			}
		})
	}
	p.files.forget(now)
}

// Reread takes in any edit that was made in the copy between turns, as with an
// editor, and returns the copy's folder, or "" if there is none.
func (p *Place) Reread(ctx context.Context) (dir string, err error) {
	err = p.files.with(ctx, func() error {
		r := p.state.read()
		if !r.Made {
			return nil
		}
		c, err := p.files.open(ctx)
		if err != nil {
			return err
		}
		if dir = c.Dir(); r.turn {
			return nil
		}
		return p.files.read(ctx)
	})
	return dir, err
}
