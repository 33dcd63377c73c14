package keeper

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/internal/project/checks"
	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/workcopy"
)

// maxResults is how many results a place remembers, so that no check runs twice
// on the same files.
const maxResults = 64

// result is one run of a check on one tree.
type result struct {
	room.Check
	tree     string
	failures []string
}

// checker runs the checks of one Change, on the goroutine of its place's worker.
type checker struct {
	*Place
	change review.Change
}

// settle edits the Change, unless it has moved on meanwhile.
func (k checker) settle(ctx context.Context, edit func(c *review.Change, r *record)) {
	k.note(func(r *record) {
		if c, ok := r.change(k.change.ID); ok && ctx.Err() == nil && c.Current.Tree == k.change.Current.Tree && c.State.Waits() && !c.Working {
			edit(r.edit(c.ID), r)
		}
	})
}

// askLeave has an approver allow checks that would run outside a sandbox.
func (k checker) askLeave(ctx context.Context) {
	if allowed, err := k.ask(ctx); err != nil {
		k.giveUp(ctx, err)
	} else if !allowed {
		k.settle(ctx, func(c *review.Change, _ *record) { c.Wait() })
	}
}

// giveUp leaves the Change to the people, and ends an Apply that waits for its checks.
func (k checker) giveUp(ctx context.Context, cause error) {
	k.settle(ctx, func(c *review.Change, _ *record) { c.Failed("The checks could not be run: " + cause.Error() + ".") })
}

// ask shows the checks that are due, and reports whether they may run.
func (k checker) ask(ctx context.Context) (allowed bool, err error) {
	r := k.state.read()
	if r.agent == nil {
		return false, nil
	}
	b, err := k.stage(ctx, k.change.Current.Tree, true, r.agent)
	if err != nil {
		return false, err
	}
	var due []room.Check
	request := Request{ChangeID: k.change.ID}
	for _, c := range b.due {
		due = append(due, b.describe(c, review.NotRun))
		if c.Missing == "" {
			request.Commands = append(request.Commands, b.command(c))
		}
	}
	b.close()
	k.settle(ctx, func(c *review.Change, _ *record) { c.Checks = due })
	if allowed = len(request.Commands) == 0 || r.agent.Confirm(ctx, r.TaskID, request); allowed {
		k.settle(ctx, func(c *review.Change, _ *record) { c.Allowed = k.change.Current.Digest })
	}
	return allowed, nil
}

// check runs the checks on the current revision.
func (k checker) check(ctx context.Context) {
	r := k.state.read()
	if r.actor() == nil { // they are due again when its Agent is back
		k.settle(ctx, func(c *review.Change, _ *record) { c.Wait() })
		return
	}
	if len(k.change.Checks) > 0 { // a person wants another try of those that did not pass
		k.worker.results = slices.DeleteFunc(k.worker.results, func(r result) bool { return r.tree == k.change.Current.Tree && r.Status != room.CheckPassed })
	}
	v, err := k.verdict(ctx, k.change.Current.Tree, k.change.Current.Start, r.actor())
	if err != nil {
		k.giveUp(ctx, err)
		return
	}
	k.settle(ctx, func(c *review.Change, r *record) { c.Checked(v, r.agent != nil) })
}

// checkMerge runs the checks on what an Apply would make of the project.
func (k checker) checkMerge(ctx context.Context, m workcopy.Merge) error {
	r := k.state.read()
	c, _ := r.change(k.change.ID)
	allowed := c.MayCheck(k.keeper.lacking(r.Options) == "")
	if !allowed {
		allowed, _ = k.ask(ctx) // which fails to a refusal
	}
	if r.actor() == nil || !allowed {
		return review.Refusal("Nothing was written: the project has changed since the copy was made, and the result has not been checked.")
	}
	v, err := k.verdict(ctx, m.Tree, m.Onto, r.actor())
	if err == nil {
		k.settle(ctx, func(c *review.Change, _ *record) { c.Verdict = v })
	}
	return err
}

// verdict runs the checks on a tree, and those that fail on the tree without the Change.
func (k checker) verdict(ctx context.Context, tree, without string, a *Agent) (review.Verdict, error) {
	b, err := k.stage(ctx, tree, true, a)
	if err != nil {
		return review.Verdict{}, err
	}
	var shown []room.Check
	for _, c := range b.due {
		shown = append(shown, b.describe(c, room.CheckRunning))
	}
	failures := map[string][]string{}
	for i, c := range b.due {
		k.settle(ctx, func(c *review.Change, _ *record) { c.Verdict = review.Verdict{Checks: slices.Clone(shown)} })
		r := k.run(ctx, b, c, k.changed(b))
		if shown[i] = r.Check; r.Status == room.CheckFailed || r.Status == string(checks.Unavailable) && c.Missing == "" {
			failures[c.ID] = r.failures
		}
	}
	if b.close(); len(failures) > 0 && ctx.Err() == nil {
		k.compare(ctx, shown, failures, without, a)
	}
	if fault := k.state.read().Defined.Fault; fault != "" {
		shown = append(shown, room.Check{ID: checks.File, Status: string(checks.Unavailable), Detail: fault})
	}
	if b.omitted > 0 {
		shown = append(shown, room.Check{ID: fmt.Sprint(b.omitted, " more"), Status: review.NotRun, Detail: fmt.Sprintf("A Change gets %d checks at most.", len(b.due))})
	}
	return review.Verdict{Checks: shown, Tree: tree}, ctx.Err()
}

// compare marks the failures that are older than the Change. One that cannot be
// tried without it counts as new. So does a tool or a package that is missing only
// with it.
func (k checker) compare(ctx context.Context, shown []room.Check, failures map[string][]string, without string, a *Agent) {
	b, err := k.stage(ctx, without, false, a)
	if err != nil {
		return
	}
	defer b.close()
	for _, c := range b.due {
		names, failing := failures[c.ID]
		if !failing {
			continue
		}
		now := &shown[slices.IndexFunc(shown, func(s room.Check) bool { return s.ID == c.ID })]
		switch then := k.run(ctx, b, c, nil); {
		case then.Status == room.CheckPassed:
			now.Status = room.CheckFailed
		case then.Status == room.CheckFailed && now.Status == room.CheckFailed:
			now.FailedBefore = true
			now.NewFailures = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(then.failures, name) })
		}
	}
}

func (k checker) run(ctx context.Context, b *stage, c checks.Check, changed []string) result {
	known := &k.worker.results
	if i := slices.IndexFunc(*known, func(r result) bool { return r.tree == b.tree && r.ID == c.ID && r.Command == b.command(c) }); i >= 0 {
		return (*known)[i]
	}
	r := b.run(ctx, c, changed)
	if ctx.Err() == nil {
		*known = append((*known)[max(0, len(*known)+1-maxResults):], r)
	}
	return r
}

// changed returns the Change's paths from the project's folder.
func (k checker) changed(b *stage) (paths []string) {
	for _, path := range k.change.Paths() {
		if rel, ok := strings.CutPrefix(path, b.prefix); ok {
			paths = append(paths, rel)
		}
	}
	return paths
}
