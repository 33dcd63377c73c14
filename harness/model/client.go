package model

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"free4chat-agent/internal/backoff"
)

const (
	quickRetries = 2 // come before the fallbacks, whatever the patience
	maxFallbacks = 2
	longestWait  = 2 * time.Minute // a server that asks for more is not retried
)

var pauses = backoff.Policy{First: 500 * time.Millisecond, Longest: 20 * time.Second}

// Backend speaks one provider's protocol. If it is an [io.Closer], its
// [Client] closes it.
type Backend interface {
	// Send makes one request, with no retry. It passes on text and calls as they
	// came, and fails with an [*Error] unless the server said that the reply was
	// over.
	Send(context.Context, Attempt) (Reply, error)
}

// BackendFunc is a [Backend] with no state.
type BackendFunc func(context.Context, Attempt) (Reply, error)

// Send calls f.
func (f BackendFunc) Send(ctx context.Context, a Attempt) (Reply, error) { return f(ctx, a) }

// Client is the [Model] of a [Spec].
type Client struct {
	spec    Spec
	backend Backend
	learned atomic.Pointer[quirks] // those of the latest request that worked
	reached atomic.Bool            // the server has answered, if only with an error
}

// NewClient returns a client that reaches spec's model through backend.
func NewClient(spec Spec, backend Backend) *Client {
	c := &Client{spec: spec, backend: backend}
	c.learned.Store(&quirks{asText: spec.ToolMode == JSONTools})
	return c
}

// Spec returns the client's settings, with what was learned on opening it,
// such as the window.
func (c *Client) Spec() Spec { return c.spec }

// Close releases what the client started, such as a local server.
func (c *Client) Close() error {
	if closer, ok := c.backend.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Complete implements [Model]. A failure that may pass is retried twice, then
// put to the fallback models, then retried for as long as the spec's Patience.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	if req.Thread == nil {
		req.Thread = new(Thread)
	}
	if req.OnText == nil {
		req.OnText = func(string) {}
	}
	if req.OnRetry == nil {
		req.OnRetry = func(Retry) {}
	}
	a := Attempt{Spec: c.spec, Request: req, quirks: *c.learned.Load()}
	var since time.Time // of the first failure
	for failures := 0; ; failures++ {
		reply, err := c.insist(ctx, &a)
		if err == nil {
			c.learned.Store(new(a.quirks))
			return reply, nil
		}
		e, ok := errors.AsType[*Error](err)
		if !ok || !e.Kind.transient() || ctx.Err() != nil {
			return Reply{}, cause(ctx, err)
		}
		if failures == 0 {
			since = time.Now()
		}
		wait := max(pauses.Pause(failures), e.retryAfter)
		// A server that has never answered is more likely absent than busy.
		hopeless := wait > longestWait || failures >= quickRetries && (time.Since(since) >= c.spec.Patience || !c.reached.Load())
		if failures == quickRetries || failures < quickRetries && hopeless {
			if reply, ok := c.fallBack(ctx, req, e); ok {
				return reply, nil
			}
		}
		if hopeless || ctx.Err() != nil {
			return Reply{}, cause(ctx, err) // the chosen model's failure is the one to mend
		}
		req.OnRetry(Retry{Wait: wait, Why: e.what})
		if backoff.Sleep(ctx, wait) != nil {
			return Reply{}, ctx.Err()
		}
	}
}

// cause prefers the end of ctx to the failure that came of it.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (c *Client) fallBack(ctx context.Context, req Request, failure *Error) (Reply, bool) {
	for _, name := range c.spec.Fallbacks[:min(len(c.spec.Fallbacks), maxFallbacks)] {
		if ctx.Err() != nil {
			break
		}
		spec := c.spec
		spec.Name, spec.MaxOutput, spec.Price = name, 0, Price{}
		req.OnRetry(Retry{Why: failure.what + ", so " + spec.Label() + " is asked"})
		// Nothing is known of a fallback's abilities, and JSON mode needs none.
		if reply, err := c.insist(ctx, &Attempt{Spec: spec.Published(), Request: req, quirks: quirks{asText: true}}); err == nil {
			return reply, true
		}
	}
	return Reply{}, false
}

// insist tries a, and at once again for as long as a change to it may help.
func (c *Client) insist(ctx context.Context, a *Attempt) (Reply, error) {
	var wasted Usage
	for {
		reply, err := c.try(ctx, *a)
		if KindOf(err) != Unreachable {
			c.reached.Store(true)
		}
		// Input stays that of one request, since callers size the next by it.
		reply.Usage.Output += wasted.Output
		reply.Usage.Cost += wasted.Cost
		wasted = reply.Usage
		if err == nil {
			return reply, nil
		}
		how := a.mend(err)
		if how == "" || ctx.Err() != nil {
			return Reply{}, err
		}
		a.OnRetry(Retry{Why: a.Label() + " " + how})
	}
}

// try makes one request, and sorts its reply into answer and calls.
func (c *Client) try(ctx context.Context, a Attempt) (Reply, error) {
	tools := a.Tools
	a.actions = len(tools) > 0
	out := gate{show: a.OnText, actions: a.actions}
	if a.OnText = out.write; a.asText && a.actions {
		a.Request = describeTools(a.Request, a.constrains())
	}
	reply, err := c.backend.Send(ctx, a)
	if err != nil {
		return Reply{}, err
	}
	if reply.Usage == (Usage{}) {
		reply.Usage = Usage{Input: a.Tokens(), Output: reply.Tokens(), Estimated: true}
	}
	reply.Role, reply.Model, reply.Usage = Assistant, withoutFolder(a.Name), a.Price.charge(reply.Usage)
	if said, _ := afterThoughts(reply.Text); reply.Truncated && len(reply.Calls) == 0 && strings.TrimSpace(said) == "" {
		if a.Window > 0 && reply.Usage.Input > a.Window*7/8 {
			return Reply{}, a.overflowError("no room is left for a reply")
		}
		return reply, Errorf(allThought, "%s spent its whole reply on thinking, even when asked to think less. Raise max_tokens in its model_params, or its context window.", a.Label())
	}
	reply = classify(reply, tools, a.NoCalls)
	if reply.Malformed == "" && len(reply.Calls) == 0 {
		out.finish(reply.Text)
	}
	// Some servers give no IDs, or the same ones in each reply.
	for i := range reply.Calls {
		call := &reply.Calls[i]
		clash := func(other ToolCall) bool { return other.ID == call.ID }
		if call.ID == "" || slices.ContainsFunc(reply.Calls[:i], clash) || slices.ContainsFunc(a.Messages, func(m Message) bool { return m.CallID == call.ID }) {
			call.ID = "call_" + rand.Text()[:12]
		}
	}
	return reply, nil
}

// constrains reports whether the server can hold a model to any JSON Schema,
// which keeps a small model in JSON mode from straying.
func (s Spec) constrains() bool {
	return s.Provider == "ollama" || strings.HasPrefix(s.Provider, "llama.cpp")
}
