// Package loop lets a model call tools until it has an answer. It is the only
// such loop: every built-in Harness gives it a [Role].
//
// A conversation only grows. Each request starts with the one before it, so a
// provider can cache it and still trusts the reasoning in it. The exceptions
// are compaction and a change of model, prompt or tools, and each of them
// drops that reasoning. However a run ends, every call in it has its result.
package loop

import (
	"context"
	"strings"

	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

// maxRefits bounds how often one request is shortened for a server that says
// it is too long.
const maxRefits = 3

// Model is a model that knows its own limits.
type Model interface {
	model.Model
	Spec() model.Spec
}

// Role is a prompt, a set of tools and a policy.
type Role struct {
	Model    Model
	System   string
	Sampling model.Sampling
	Tools    []Tool
	Policy   Policy

	// Commit carries out the [Staged] calls made since it last ran. Its note is
	// added to their last result; its error replaces all of their results.
	Commit func(context.Context) (note string, err error)
	// Recap, if set, is called after a compaction for what must outlast it.
	Recap func() string
	// Warn, if set, hears of what had to be left out of a request.
	Warn func(string)
}

// Policy steers a run, and sees all that happens in it.
type Policy interface {
	// Before is asked before each model call. An error ends the run.
	Before(context.Context, Progress) (Step, error)
	// After hears each reply, before its calls run. If it objects to a reply in
	// words, the model is told so and the run goes on.
	After(model.Reply) (objection string)
	// Use makes one call, by way of tool.Run. [Read] tools are used side by side.
	Use(ctx context.Context, tool Tool, call model.ToolCall) (string, error)
}

// Progress is how far a run has come.
type Progress struct {
	Steps int // model calls so far
	// Stuck is set once a call has failed three times, and nothing with an
	// effect has succeeded in between.
	Stuck *model.ToolCall
}

// Step is a policy's say in the next model call.
type Step struct {
	System string // if set, the prompt from here on
	Notes  []Note
	Say    string // a message to send once
	Last   bool   // the model must reply in words, which ends the run

	OnText  func(delta string)
	OnRetry func(model.Retry)
}

// Note is a standing fact, such as a task's plan. It is sent as a message of
// its own whenever the conversation lacks its present text.
type Note struct{ Name, Text string }

// Run adds messages to the conversation, and returns the model's final reply.
func (r *Role) Run(ctx context.Context, c *Conversation, say ...model.Message) (model.Reply, error) {
	req := model.Request{System: r.System, Sampling: r.Sampling, Thread: c.thread}
	for _, t := range r.Tools {
		if !t.Unlisted {
			req.Tools = append(req.Tools, t.Tool)
		}
	}
	c.begin(r.Model.Spec(), req)
	calls, unusable := caller{role: r}, 0
	for steps := 0; ; steps++ {
		if err := ctx.Err(); err != nil {
			return model.Reply{}, err
		}
		step, err := r.Policy.Before(ctx, Progress{steps, calls.takeStuck()})
		if err != nil {
			return model.Reply{}, err
		}
		if step.System != "" && step.System != req.System {
			req.System = step.System
			c.begin(r.Model.Spec(), req)
		}
		c.note(step.Notes...)
		c.add(say...)
		c.say(step.Say)
		say = nil
		reply, err := r.infer(ctx, c, req, step)
		if err != nil {
			return reply, err
		}
		objection, mistake := r.Policy.After(reply), reply.Malformed
		switch {
		case step.Last:
			for _, call := range reply.Calls {
				c.add(call.Result("Not run: a reply in words was asked for.", true))
			}
			return reply, nil
		case mistake != "":
			c.say(mistake)
		case len(reply.Calls) > 0:
			if mistake, err = calls.answer(ctx, c, reply.Calls); err != nil {
				return reply, err
			}
		case objection != "":
			c.say(objection)
		default:
			return reply, nil
		}
		if unusable++; mistake == "" {
			unusable = 0
		}
		if spec := r.Model.Spec(); unusable > spec.MaxCorrections {
			first, _, _ := strings.Cut(mistake, "\n")
			return reply, model.Errorf(model.Nonsense, "%s made %d unusable replies in a row (the last: %s). Try again, or choose a more capable model with --model PROVIDER/NAME.",
				spec.Label(), unusable, plain.Cut(strings.TrimRight(first, ".: "), 160))
		}
	}
}

// infer makes one model call, and adds its reply to the conversation.
func (r *Role) infer(ctx context.Context, c *Conversation, req model.Request, step Step) (model.Reply, error) {
	req.NoCalls, req.OnText, req.OnRetry = step.Last, step.OnText, step.OnRetry
	for refits := 0; ; refits++ {
		if err := r.fit(c, step.Notes); err != nil {
			return model.Reply{}, err
		}
		req.Messages = c.messages
		reply, err := r.Model.Complete(ctx, req)
		switch kind := model.KindOf(err); {
		case err == nil:
			c.add(reply.Message)
			c.measured(reply.Usage)
			return reply, nil
		case kind == model.Overflow && refits < maxRefits && c.Tokens() > c.preambleTokens+history.Tokens(history.Compact(c.messages, 0)):
			c.room = c.Tokens() * 3 / 4 // the window is smaller than was thought
		case kind == model.Refused && c.dropImages():
			if r.Warn != nil {
				r.Warn("The model refused the request with its images, so it was sent without them.")
			}
		default:
			return reply, err
		}
	}
}

// fit compacts a conversation that has outgrown its room.
func (r *Role) fit(c *Conversation, notes []Note) error {
	if c.Tokens() <= c.room {
		return nil
	}
	if r.Recap != nil {
		notes = append([]Note{{"recap", r.Recap()}}, notes...)
	}
	// The request and the notes stay whole, so the rest may have to give way further.
	for whole, room := c.messages, c.room-c.preambleTokens; ; room /= 2 {
		c.Replace(history.Compact(whole, room))
		switch c.note(notes...); {
		case c.Tokens() <= c.room:
			return nil
		case room <= 0:
			return model.Errorf(model.Overflow,
				"The request needs about %d tokens, and the context window has room for %d. Shorten it, or set a larger window with: free4chat-agent code context window SIZE",
				c.Tokens(), c.room)
		}
	}
}
