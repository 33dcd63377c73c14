package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

const (
	readsAtOnce = 8
	stuckAfter  = 3 // failures of one call
)

// Failure is a call's result that is an error, and is given to the model as it is.
type Failure string

func (f Failure) Error() string { return string(f) }

// errSkipped answers a call that was written on the strength of one that failed.
const errSkipped = Failure("Not run, since an earlier call of this reply was turned back.")

// caller runs the tool calls of one run.
type caller struct {
	role     *Role
	failures map[string]int // by call, since the last effect
	stuck    *model.ToolCall
}

// use is one call of a reply, and what came of it.
type use struct {
	call   model.ToolCall
	tool   Tool
	result string
	err    error
}

// answer runs a reply's calls and adds their results, in the calls' order. It
// returns the mistake of a reply that had no usable call.
func (k *caller) answer(ctx context.Context, c *Conversation, calls []model.ToolCall) (mistake string, stop error) {
	uses := make([]*use, len(calls))
	for i, call := range calls {
		uses[i] = &use{call: call, tool: k.find(call.Name), err: errSkipped}
	}
	stop = k.run(ctx, uses)

	room, usable := c.room/2, false
	for _, u := range uses {
		k.count(u)
		text := u.result
		if u.err != nil {
			text = u.err.Error()
		}
		rejection, rejected := errors.AsType[*Rejection](u.err)
		if rejected && rejection.unusable {
			mistake = text
		} else if !errors.Is(u.err, errSkipped) {
			usable = true
		}
		if rejected {
			text = "Error: " + text
		}
		if u.tool.Order == Read && room <= 0 {
			text, u.err = "Left out, for lack of room. Call it again if you still need it.", errSkipped
		}
		room -= model.Tokens(text)
		c.add(u.call.Result(cmp.Or(text, "(no output)"), u.err != nil))
	}
	if usable {
		mistake = ""
	}
	return mistake, stop
}

// run makes the calls in order, but for two things. Reads wait for one another,
// to run side by side. And staged calls are committed together, before the next
// serial call, so the reads among them wait for that and see what they did.
func (k *caller) run(ctx context.Context, uses []*use) error {
	var reads, staged []*use
	settle := func() error {
		if err := k.commit(ctx, staged); err != nil {
			return err
		}
		err := k.useAll(ctx, reads...)
		reads, staged = nil, nil
		return err
	}
	for i, u := range uses {
		order := u.tool.Order
		if order == Read {
			reads = append(reads, u)
			continue
		}
		if order == Serial || len(staged) == 0 {
			if err := settle(); err != nil {
				return err
			}
		}
		if order == Serial && slices.ContainsFunc(uses[:i], (*use).voidsLater) {
			continue
		}
		if err := k.useAll(ctx, u); err != nil {
			abandon(staged, errSkipped)
			return err
		}
		if order == Staged && u.err == nil {
			staged = append(staged, u)
		}
	}
	return settle()
}

func (u *use) voidsLater() bool {
	_, rejected := errors.AsType[*Rejection](u.err)
	return u.tool.Order != Read && (rejected || u.err != nil && u.tool.Order == Staged)
}

// useAll makes calls side by side, and returns what should stop the run.
func (k *caller) useAll(ctx context.Context, uses ...*use) error {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, u := range uses {
		group.Go(func() error {
			if ctx.Err() == nil {
				u.result, u.err = k.role.Policy.Use(ctx, u.tool, u.call)
			}
			return stopFor(ctx, u.err)
		})
	}
	return group.Wait()
}

func (k *caller) commit(ctx context.Context, staged []*use) error {
	if len(staged) == 0 {
		return nil
	}
	note, err := k.role.Commit(ctx)
	if err != nil {
		abandon(staged, Failure("Not applied, like the first of this reply's edits."))
		staged[0].err = err
	}
	staged[len(staged)-1].result += note
	return stopFor(ctx, err)
}

func abandon(staged []*use, why error) {
	for _, u := range staged {
		u.err = why
	}
}

func stopFor(ctx context.Context, err error) error {
	if s, ok := errors.AsType[stop](err); ok {
		return s.error
	}
	return ctx.Err()
}

// find returns the named tool, or one that says that there is none.
func (k *caller) find(name string) Tool {
	var names []string
	for _, t := range k.role.Tools {
		if t.Name == name {
			return t
		}
		if !t.Unlisted {
			names = append(names, t.Name)
		}
	}
	advice := "Your tools are: " + strings.Join(names, ", ") + "."
	if len(names) == 0 {
		advice = "Reply in plain text."
	}
	return Absent(plain.Cut(name, 64), advice)
}

func (k *caller) count(u *use) {
	switch key := u.call.Name + string(u.call.Args); {
	case errors.Is(u.err, errSkipped):
	case u.err != nil:
		if k.failures == nil {
			k.failures = map[string]int{}
		}
		if k.failures[key]++; k.failures[key] >= stuckAfter {
			k.stuck = &u.call
		}
	case u.tool.Order == Staged || u.tool.Order == Serial:
		k.failures, k.stuck = nil, nil
	}
}

// takeStuck reports a stuck call once, and then counts afresh.
func (k *caller) takeStuck() *model.ToolCall {
	stuck := k.stuck
	if stuck != nil {
		k.failures, k.stuck = nil, nil
	}
	return stuck
}
