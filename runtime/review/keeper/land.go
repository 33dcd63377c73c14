package keeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

// maxMerges is how often a landing starts again because the project moved under it.
const maxMerges = 3

// errUnchecked means that the checks last ran on other files than a merge's.
var errUnchecked = errors.New("the merge has not been checked")

// lander carries out one Change's Landing.
type lander struct {
	*Place
	change review.Change
	// resumed says that an earlier daemon began it. The operator's files are then
	// no longer written: that could be days after the decision.
	resumed bool
}

// conflict is the files in which a merge overlaps other edits.
type conflict []string

func (conflict) Error() string { return "the merge has a conflict" }

func (l lander) land(ctx context.Context) {
	var ending review.Ending
	var remark string
	var err error
	switch l.change.Landing.Action {
	case room.DoApply:
		err = l.merge(ctx, l.change.Current)
	case room.DoRevert:
		err = l.merge(ctx, l.change.Current.Reversed())
	case room.DoCommit:
		ending, remark, err = l.commit(ctx)
	default:
	}
	// From here on only the copy is left to do, and that is never cut short.
	_ = l.files.with(context.WithoutCancel(ctx), func() error {
		ctx := context.WithoutCancel(ctx)
		if err == nil {
			err = l.followUp(ctx)
		}
		l.note(func(r *record) {
			r.visitor = nil
			c := r.edit(l.change.ID)
			switch paths, conflicts := errors.AsType[conflict](err); {
			case conflicts:
				c.Conflicted(paths)
			case err != nil:
				c.Failed(sentence(err))
			default:
				ending.At = time.Now().UTC()
				c.Landed(ending)
				c.Note = remark
			}
		})
		if err == nil && l.files.copy != nil && !l.state.read().turn && l.files.read(ctx) == nil {
			return l.files.remove(ctx)
		}
		return nil
	})
	if action := l.change.Landing.Action; err == nil && (action == room.DoApply || action == room.DoRevert) {
		l.keeper.workers.Go(func() { l.warnOthers(l.keeper.ctx) })
	}
}

// warnOthers shows which of the project's waiting Changes no longer fit it, before
// people have spent their approvals on them.
func (l lander) warnOthers(ctx context.Context) {
	project, err := l.project(ctx)
	dir := l.state.read().Project
	for _, other := range l.keeper.listed() {
		if err != nil || other.Project != dir || !other.AtRest() {
			continue
		}
		if m, err := project.Merge(ctx, other.Current); err == nil && !slices.Equal(m.Conflicts, other.Conflicts) {
			other.Place.noteOf(other.ID, func(c *review.Change) {
				if c.Current.Tree == other.Current.Tree {
					c.Foresee(m.Conflicts)
				}
			})
		}
	}
}

// followUp brings the copy in line with the decision.
func (l lander) followUp(ctx context.Context) error {
	action := l.change.Landing.Action
	if action == room.DoRevert {
		return nil
	}
	c, err := l.files.open(ctx)
	switch {
	case err != nil:
	case action == room.DoRestore:
		err = c.Reset(ctx, l.change.Current)
	case action == room.DoApply || action == room.DoCommit:
		err = c.Settle(ctx, l.change.Current)
	default:
		err = l.files.rewind(ctx, c)
	}
	if err != nil && action != room.DoRestore { // it has ended all the same; at worst the copy shows its work again
		l.keeper.config.Log.Error().Err(err).Msg("copy_not_settled")
		return nil
	}
	return err
}

func (l lander) merge(ctx context.Context, r workcopy.Revision) error {
	project, err := l.project(ctx)
	if err != nil {
		return err
	}
	landing := l.change.Landing
	if l.resumed && project.Landed(landing.ID) {
		return nil
	} else if l.resumed {
		return review.Refusal("The Runtime stopped before it had carried that out, and nothing was written. Choose again.")
	}
	for tries := 0; ; tries++ {
		m, err := l.write(ctx, project, r)
		switch unchecked := errors.Is(err, errUnchecked); {
		case !unchecked && !errors.Is(err, workcopy.ErrMoved):
			return err
		case tries == maxMerges:
			return review.Refusal("The project's files kept changing while this was checked, so nothing was written. Choose again when they are at rest.")
		case unchecked:
			if err := (checker{l.Place, l.change}).checkMerge(ctx, m); err != nil {
				return err
			}
		}
	}
}

// write merges r, and applies the result if the checks allow. Nothing else lands
// in between, or each of two Changes could have been checked without the other.
func (l lander) write(ctx context.Context, project *workcopy.Project, r workcopy.Revision) (workcopy.Merge, error) {
	l.keeper.writing.Lock()
	defer l.keeper.writing.Unlock()
	m, err := project.Merge(ctx, r)
	now, landing := l.state.read(), l.change.Landing
	switch c, _ := now.change(l.change.ID); {
	case err != nil:
		return m, err
	case len(m.Conflicts) > 0:
		return m, conflict(m.Conflicts)
	case landing.Action != room.DoApply || landing.Force:
	case c.Tree != m.Tree && (m.Moved || c.Tree != ""):
		return m, errUnchecked
	case c.Broken() && m.Moved:
		return m, review.Refusal("Nothing was written: a check fails on this Change's merge with the project as it is now.")
	case c.Broken():
		return m, review.Refusal("Nothing was written, because a check fails.")
	}
	return m, project.Apply(context.WithoutCancel(ctx), m, landing.ID)
}

// commit returns a remark if the commit was made and could not be pushed.
func (l lander) commit(ctx context.Context) (e review.Ending, remark string, err error) {
	project, err := l.project(ctx)
	if err != nil {
		return e, "", err
	}
	r := l.state.read()
	options := workcopy.CommitOptions{Branch: l.change.Branch(), Message: l.change.CommitMessage(), Landing: l.change.Landing.ID}
	if last, ok := r.committed(); ok {
		options.Parent = last.Ending.Commit
	}
	made, err := project.Commit(context.WithoutCancel(ctx), l.change.Current, options)
	if err != nil {
		return e, "", err
	} else if len(made.Conflicts) > 0 {
		return e, "", conflict(made.Conflicts)
	}
	e = review.Ending{Branch: made.Branch, Commit: made.Commit}
	if r.Options.Push == "" {
		return e, "", nil
	}
	err = errors.New("the Runtime stopped first")
	if a := r.actor(); a != nil {
		e.Link, err = project.Push(ctx, r.Options.Push, made.Branch, a.Harness.Environ)
	}
	if e.Pushed = err == nil; !e.Pushed {
		remark = "The branch was made, but not pushed: " + err.Error() + ". The operator can push it with git."
	}
	return e, remark, nil
}

// actor returns who stands behind the step that is under way, or nil.
func (r *record) actor() *Agent {
	if r.agent != nil {
		return r.agent
	}
	return r.visitor
}
