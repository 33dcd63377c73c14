package model

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxRetries   = 2 // of the chosen model; each fallback gets one try
	maxFallbacks = 2
	firstPause   = 500 * time.Millisecond
	longestPause = 30 * time.Second // a server that asks for more is not retried
)

// Backend speaks one provider's protocol. If it is an [io.Closer], its
// [Client] closes it.
type Backend interface {
	// Send makes one request to the named model, with no retry. It passes on
	// text and calls as they came, and fails with an [*Error] unless the server
	// said that the reply was over. req.OnText is never nil.
	Send(ctx context.Context, name string, req Request) (Reply, error)
}

// Client is the [Model] of a [Spec].
type Client struct {
	spec    Spec
	backend Backend
	json    atomic.Bool // tools are put in JSON mode
}

// NewClient returns a client that reaches spec's model through backend.
func NewClient(spec Spec, backend Backend) *Client {
	c := &Client{spec: spec, backend: backend}
	c.json.Store(spec.ToolMode == JSONTools)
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

// Complete implements [Model]. A transient failure is retried and then put to
// the fallback models, but only while no text has been shown.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	shown := false
	onText := req.OnText
	req.OnText = func(delta string) {
		if onText != nil && delta != "" {
			shown = true
			onText(delta)
		}
	}
	mayRetry := func(err error) bool { return !shown && KindOf(err).transient() }

	reply, err := c.try(ctx, c.spec.Name, c.json.Load(), req)
	if KindOf(err) == NoTools && c.spec.ToolMode != NativeTools {
		c.json.Store(true)
		reply, err = c.try(ctx, c.spec.Name, true, req)
	}
	for n := 0; n < maxRetries && mayRetry(err) && pause(ctx, n, err); n++ {
		reply, err = c.try(ctx, c.spec.Name, c.json.Load(), req)
	}
	first := err
	for _, name := range c.spec.Fallbacks[:min(len(c.spec.Fallbacks), maxFallbacks)] {
		if err == nil || !mayRetry(first) || ctx.Err() != nil {
			break
		}
		// Nothing is known of a fallback's abilities, and JSON mode needs none.
		reply, err = c.try(ctx, name, true, req)
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	}
	return Reply{}, first // the chosen model's failure is the one to mend
}

// pause waits before retry n, and reports whether to make it.
func pause(ctx context.Context, n int, err error) bool {
	wait := firstPause << n
	wait -= mathrand.N(wait / 4)
	if e, ok := errors.AsType[*Error](err); ok {
		wait = max(wait, e.retryAfter)
	}
	if wait > longestPause {
		return false
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// try makes one request, and sorts its reply into answer and calls.
func (c *Client) try(ctx context.Context, name string, jsonMode bool, req Request) (Reply, error) {
	tools := req.Tools
	out := gate{show: req.OnText, actions: len(tools) > 0}
	if jsonMode {
		req = asJSON(req, c.spec.constrains())
	}
	req.OnText = out.write
	reply, err := c.backend.Send(ctx, name, req)
	if err != nil {
		return Reply{}, err
	}
	if reply.Usage == (Usage{}) {
		reply.Usage = Usage{Input: req.Tokens(), Output: reply.Tokens(), Estimated: true}
	}
	reply.Role, reply.Model = Assistant, withoutFolder(name)
	reply = classify(reply, tools)
	if reply.Malformed == "" && len(reply.Calls) == 0 {
		out.finish(reply.Text)
	}
	seen := make(map[string]bool)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if call.ID == "" || seen[call.ID] {
			call.ID = "call_" + rand.Text()[:12]
		}
		seen[call.ID] = true
	}
	return reply, nil
}

// constrains reports whether the server can hold a model to any JSON Schema,
// which keeps a small model in JSON mode from straying.
func (s Spec) constrains() bool {
	return s.Provider == "ollama" || strings.HasPrefix(s.Provider, "llama.cpp")
}
