package acp

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	sdk "github.com/coder/acp-go-sdk"
)

type object = map[string]any

// Meta is the _meta object of an ACP message.
type Meta map[string]json.RawMessage

// Decode reads the entry named key into v, and reports whether there was one.
// Parts of it that do not fit v are skipped.
func (m Meta) Decode(key string, v any) bool { return decode(m[key], v) }

// decode is lenient, as ACP asks of a reader: a field of an unexpected type is
// left empty rather than failing the message.
func decode(data json.RawMessage, v any) bool {
	err := json.Unmarshal(data, v)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return (err == nil || mistyped) && string(data) != "null"
}

type reply struct {
	result json.RawMessage
	err    error
}

// call is a request under way.
type call struct {
	written chan struct{} // closed once nothing sent later can overtake it
	reply   chan reply    // always gets one, at the latest when the Harness has ended
}

// send makes a request in the background, because a write to a Harness that
// has stopped reading blocks.
func (h *Harness) send(method string, params any) *call {
	c := &call{written: make(chan struct{}), reply: make(chan reply, 1)}
	encoded, err := json.Marshal(params) // here, so that the SDK cannot fail before it writes
	started := err == nil && h.link.goCall(func() {
		h.link.announce(c.written)
		result, err := sdk.SendRequest[json.RawMessage](h.conn, context.Background(), method, json.RawMessage(encoded))
		if cause, ok := errors.AsType[*sdk.RequestError](err); ok && !h.link.hasEnded(cause) {
			err = h.refusal(method, cause)
		} else if err != nil {
			err = h.err
		}
		c.reply <- reply{result, err}
	})
	if !started {
		close(c.written)
		if err == nil {
			err = h.err
		}
		c.reply <- reply{err: err}
	}
	return c
}

// request sends anything but a prompt and decodes the result into v. A Harness
// that does not answer in time is killed, since its state is then unknown.
func (h *Harness) request(ctx context.Context, method string, params, v any) error {
	timeout := time.NewTimer(h.config.RequestTimeout)
	defer timeout.Stop()
	select {
	case r := <-h.send(method, params).reply:
		if r.err == nil && v != nil {
			decode(r.result, v)
		}
		return h.settled(r.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timeout.C:
		h.kill()
		err := h.errorf(CodeTimeout, "did not answer %s within %s and was stopped. It must speak ACP on stdin and stdout. %s",
			method, h.config.RequestTimeout, h.config.Launcher.checkAdvice())
		err.Detail = h.lastWords()
		return err
	}
}

// settled returns err once Done agrees with it, so that a caller who is told
// of an exit also finds the Harness gone.
func (h *Harness) settled(err error) error {
	if CodeOf(err) == CodeExited {
		<-h.done
	}
	return err
}

// onRequest serves the Harness's requests, each on a goroutine of the SDK's.
func (h *Harness) onRequest(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	switch method {
	case "session/request_permission":
		return h.turnOf(params).permission(ctx, params), nil
	case "elicitation/create":
		return h.turnOf(params).question(ctx, params), nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

// turnOf returns the running turn of the session that params names, or nil.
func (h *Harness) turnOf(params json.RawMessage) *turn {
	var about struct{ SessionID string }
	decode(params, &about)
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessions[about.SessionID]; s != nil {
		return s.turn
	}
	return nil
}
