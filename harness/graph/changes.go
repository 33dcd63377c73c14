package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
)

// changes is the only way by which a run alters the project, and so its account
// of what it has altered. From its first write to its end, a run has the
// project to itself.
type changes struct {
	log     *log
	gate    *gate
	project *workspace.Project
	session string

	unlock    func()
	made      []workspace.Checkpoint
	proposals []string     // diffs, applied or not
	readers   []*revisions // that follow what the run itself does
	meant     bool         // a write was tried
	uncertain bool
}

// lock waits for the run's turn to change the project.
func (c *changes) lock(ctx context.Context) (err error) {
	if c.unlock != nil {
		return nil
	}
	done := func(error) {}
	c.unlock, err = c.project.Lock(ctx, func() { done = c.log.waiting(task.Graph, "Waiting for another change to this project to finish") })
	done(err)
	return err
}

func (c *changes) release() {
	if c.unlock != nil {
		c.unlock()
		c.unlock = nil
	}
}

// begin is called before a write is prepared.
func (c *changes) begin(ctx context.Context) error {
	c.meant = true
	if err := c.gate.writable(); err != nil {
		return err
	}
	return c.lock(ctx)
}

// apply makes a change, if it is approved and the files are still as it shows them.
func (c *changes) apply(ctx context.Context, role task.Role, change *workspace.Change) (receipt workspace.Checkpoint, err error) {
	c.proposals = append(c.proposals, change.Diff)
	err = c.gate.do(ctx, role, changeAction(c.project.Root(), change), func() error {
		receipt, err = c.project.Apply(c.session, change)
		switch {
		case errors.Is(err, workspace.ErrUncertain):
			c.note(receipt)
			return c.doubt(err)
		case err == nil:
			c.note(receipt)
		}
		return err
	})
	return receipt, err
}

// during runs an approved effect that may write anywhere, such as a command, and
// reads from the files what it did. One that wrote nothing holds up no other run
// afterwards.
func (c *changes) during(ctx context.Context, effect func()) (workspace.Checkpoint, error) {
	held := c.unlock != nil
	if err := c.lock(ctx); err != nil {
		return workspace.Checkpoint{}, err
	}
	watch, err := c.project.Watch(ctx)
	if err != nil {
		return workspace.Checkpoint{}, fmt.Errorf("it was not run, since what it changes could not be tracked: %w", err)
	}
	effect()
	receipt, changed, err := watch.Record(ctx, c.session)
	switch {
	case err != nil:
		return receipt, c.doubt(fmt.Errorf("what a command changed could not be read: %w", err))
	case changed:
		c.note(receipt)
	case !held:
		c.release()
	}
	return receipt, nil
}

func (c *changes) note(receipt workspace.Checkpoint) {
	c.made = append(c.made, receipt)
	c.gate.broker.Reconsider()
	for _, r := range c.readers {
		r.follow(receipt.Effects)
	}
}

// doubt ends the run over an effect that may or may not have happened.
func (c *changes) doubt(err error) error {
	c.uncertain = true
	return loop.Stop(err)
}

// standing returns all of the conversation's changes that are not undone.
func (c *changes) standing() []workspace.Checkpoint {
	all, err := c.project.Standing(c.session)
	if err != nil {
		c.log.warn("Earlier changes could not be read: " + err.Error() + ".")
		return c.made
	}
	return all
}

// touched returns the paths that some checkpoints changed, sorted.
func touched(checkpoints ...[]workspace.Checkpoint) []string {
	var paths []string
	for _, c := range slices.Concat(checkpoints...) {
		paths = append(paths, c.Paths()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// show puts a review in the response.
func show(res *response.Response, review workspace.Review) {
	res.ChangeReview = &response.Review{Edits: review.Edits, Added: review.Added, Removed: review.Removed, Summary: review.Summary()}
	for _, f := range review.Files {
		res.ChangeReview.Files = append(res.ChangeReview.Files, response.FileChange{Path: f.Path, Added: f.Added, Removed: f.Removed, Note: f.Note})
	}
	res.Diff, res.Patch, res.PatchNote = review.Diff, review.Patch, review.PatchNote
}
