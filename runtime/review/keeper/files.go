package keeper

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"free4chat-agent/internal/sandbox"
	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

const progressEvery = time.Second

// files is a place's copy. Its gate is held while that is read or written, and so
// also orders a decision against the start of a turn.
type files struct {
	*Place
	gate chan struct{}

	// The gate guards these.
	copy     *workcopy.Copy // nil until it is opened
	hosting  bool           // a Harness may be running in it
	progress func(line string)
}

func (f *files) with(ctx context.Context, use func() error) error {
	select {
	case f.gate <- struct{}{}:
		defer func() { <-f.gate }()
		return use()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// open returns the copy, making it if need be.
func (f *files) open(ctx context.Context) (*workcopy.Copy, error) {
	if f.copy != nil {
		return f.copy, nil
	}
	project, err := f.project(ctx)
	if err != nil {
		return nil, err
	}
	r := f.state.read()
	if err := f.intend(func(r *record) { r.Made, r.Live = true, r.Live || f.hosting }); err != nil {
		return nil, err
	}
	_, gone := os.Stat(r.Folder)
	preparing := func(sentence string) { f.note(func(r *record) { r.workplace.Preparing = sentence }) }
	defer preparing("")
	next := time.Now().Add(progressEvery)
	c, err := project.Copy(ctx, f.id, workcopy.Options{Overlaid: r.Overlaid, Progress: func(p workcopy.Progress) {
		if time.Now().Before(next) {
			return
		}
		line := fmt.Sprintf("Copying the project: %d of %d files.", p.Files, p.Total)
		if next = time.Now().Add(progressEvery); f.progress != nil {
			f.progress(line)
		}
		preparing(line)
	}})
	if err != nil {
		f.note(func(now *record) { now.Made, now.Live = r.Made, r.Live })
		return nil, err
	}
	if _, ok := r.committed(); ok && !r.Made {
		err = f.rewind(ctx, c)
	} else if waiting, ok := r.waiting(); ok && (gone != nil || r.Folder != c.Top()) && blank(ctx, c) {
		if err = c.Reset(ctx, waiting.Current); err != nil {
			err = r.astray(fmt.Errorf("find the Change's files: %w", err))
		}
	}
	if err == nil {
		f.copy = c
		f.note(func(r *record) { r.Folder = c.Top() })
	}
	return f.copy, err
}

// blank reports whether a copy holds no work. If it is not where its Change was
// read, that work was not taken back, and has to be put there again.
func blank(ctx context.Context, c *workcopy.Copy) bool {
	if _, err := os.Stat(c.Top()); err != nil {
		return true
	}
	revision, err := c.Read(ctx)
	return err == nil && revision.Empty()
}

// rewind leaves a copy with no work in it: as the project is, or with what its
// Task has committed.
func (f *files) rewind(ctx context.Context, c *workcopy.Copy) error {
	r := f.state.read()
	last, ok := r.committed()
	if !ok {
		return c.Reset(ctx, workcopy.Revision{})
	}
	if err := c.Reset(ctx, last.Current); err != nil {
		return err
	}
	return c.Settle(ctx, last.Current)
}

// read makes the open copy's files the latest revision of its Change.
func (f *files) read(ctx context.Context) error {
	revision, err := f.copy.Read(ctx)
	if r := f.state.read(); err == nil && r.wants(revision) {
		f.note(func(r *record) { r.take(revision) })
	}
	return err
}

// wants reports whether a revision is news. One that has been decided on stays as
// it is: what was written since is read once that has been carried out.
func (r *record) wants(revision workcopy.Revision) bool {
	if c, lands := r.landing(); lands && c.Landing.Action != room.DoRevert {
		return false
	}
	c, waits := r.waiting()
	return c.Current.Digest != revision.Digest || waits && c.Current.Tree != revision.Tree
}

// take returns the Change that a revision is now the latest of, or nil if it is empty.
func (r *record) take(revision workcopy.Revision) *review.Change {
	waiting, ok := r.waiting()
	switch {
	case revision.Empty() && ok:
		r.drop(waiting)
		return nil
	case revision.Empty():
		return nil
	case !ok:
		waiting = review.Change{ID: newID(), Began: time.Now().UTC(), Title: r.Title, Request: r.Request, Asker: r.Asker, Working: r.turn}
		if last, ok := r.committed(); ok {
			waiting.BuildsOn = room.Base{Branch: last.Ending.Branch, Commit: last.Ending.Commit}
		}
		r.Changes = append(r.Changes, waiting)
	}
	c := r.edit(waiting.ID)
	c.Revise(revision)
	return c
}

func newID() string {
	var id [4]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (f *files) vacate(stop func() bool) {
	ctx := f.keeper.ctx
	err := f.with(ctx, func() error {
		if r := f.state.read(); !r.Made || r.turn || stop != nil && !stop() {
			return nil
		}
		f.hosting = false
		if _, err := f.open(ctx); err != nil {
			return err
		}
		if err := f.read(ctx); err != nil {
			return err
		}
		return f.remove(ctx)
	})
	if err != nil && ctx.Err() == nil {
		f.keeper.config.Log.Warn().Err(err).Msg("copy_kept")
	}
}

// remove frees a copy that was just read, if it holds no work and has no Harness.
func (f *files) remove(ctx context.Context) error {
	r := f.state.read()
	_, waits := r.waiting()
	if _, lands := r.landing(); f.hosting || !r.Made {
		return nil
	} else if waits || lands {
		f.note(func(r *record) { r.Live = false })
		return nil
	}
	project, err := f.project(ctx)
	if err == nil {
		err = project.Remove(ctx, f.id)
	}
	if err == nil {
		f.copy = nil
		f.note(func(r *record) { r.Made, r.Live = false, false })
		err = f.box.shed()
	}
	return err
}

// forget removes a place that has no copy and no Change, and has not been used
// for long.
func (f *files) forget(now time.Time) {
	select {
	case f.gate <- struct{}{}:
		defer func() { <-f.gate }()
	default:
		return // it is in use
	}
	if r := f.state.read(); !r.Made && len(r.Changes) == 0 && !r.Used.IsZero() && now.Sub(r.Used) > keepUnused {
		f.destroy()
	}
}

// destroy removes all that is kept of a place.
func (f *files) destroy() {
	project, err := f.project(f.keeper.ctx)
	if err == nil {
		err = project.Forget(f.keeper.ctx, f.id)
	}
	if err = errors.Join(err, sandbox.Remove(f.box.scratch())); err != nil { // what stays costs only space
		f.keeper.config.Log.Warn().Err(err).Msg("copy_kept")
	}
	f.note(func(r *record) { r.Used = time.Time{} })
	if f.state.read().agent == nil {
		f.keeper.mu.Lock()
		defer f.keeper.mu.Unlock()
		delete(f.keeper.places, f.id)
	}
}
