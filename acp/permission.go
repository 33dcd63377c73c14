package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"
)

// The kinds of permission option that ACP defines. A Harness may use others.
const (
	AllowOnce    = "allow_once"
	AllowAlways  = "allow_always"
	RejectOnce   = "reject_once"
	RejectAlways = "reject_always"
)

// PermissionRequest asks whether a tool call may run.
type PermissionRequest struct {
	Call    ToolCall // merged with every earlier update of it
	Title   string   // the Harness's heading for the request, else the call's title
	Summary string
	Options []PermissionOption
	// Patience, unless zero, is how long the Harness waits before it goes on as
	// if refused. A later approval would do nothing.
	Patience time.Duration
	// TakesReason says that the Harness hears a Decision's Reason, and goes on.
	TakesReason bool
}

// MaxReason is the most bytes that a Harness takes as a Reason.
const MaxReason = 64_000

// Decision answers a PermissionRequest. Only a Harness that TakesReason is told
// more than the option.
type Decision struct {
	OptionID   string `json:"-"`                    // anything that was not offered, such as "", cancels the request
	Reason     string `json:"reason,omitempty"`     // for a rejection, in words for the model
	Unanswered bool   `json:"unanswered,omitempty"` // it is rejected because nobody decided in time
}

// PermissionOption is one possible answer. Its meaning is in Kind, never in ID.
type PermissionOption struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// OptionOfKind returns the id of the first option of a kind, or "".
func (r PermissionRequest) OptionOfKind(kind string) string {
	for _, o := range r.Options {
		if o.Kind == kind {
			return o.ID
		}
	}
	return ""
}

// permission answers session/request_permission. t is nil outside a turn.
func (t *turn) permission(ctx context.Context, params json.RawMessage) object {
	var wire struct {
		ToolCall wireToolCall
		Options  []PermissionOption
		Meta     Meta `json:"_meta"`
	}
	decode(params, &wire)
	if q, asks := qwenQuestion(wire.ToolCall.Meta); asks {
		return t.answerQwen(ctx, q, PermissionRequest{Options: wire.Options}.OptionOfKind(AllowOnce))
	}
	var graph struct {
		TakesReason bool `json:"takes_reason"`
	}
	wire.Meta.Decode("protoagent", &graph)
	var decision Decision
	chosen := -1
	stands := t.ask(ctx, func(ctx context.Context) {
		t.mu.Lock()
		call := t.tools.merge(wire.ToolCall)
		t.mu.Unlock()
		var own, ofCall struct{ Title, Description string }
		wire.Meta.Decode("permission", &own)
		call.Meta.Decode("permission", &ofCall)
		if t.handler.Permission != nil {
			decision = t.handler.Permission(ctx, PermissionRequest{
				Call: call, Options: wire.Options, Patience: t.patience, TakesReason: graph.TakesReason,
				Title: cmp.Or(own.Title, ofCall.Title, call.Title), Summary: cmp.Or(own.Description, ofCall.Description),
			})
			chosen = slices.IndexFunc(wire.Options, func(o PermissionOption) bool { return o.ID == decision.OptionID && o.ID != "" })
		}
		if chosen < 0 || wire.Options[chosen].Kind == RejectOnce || wire.Options[chosen].Kind == RejectAlways {
			t.mu.Lock()
			t.rejected = true
			t.mu.Unlock()
		}
	})
	if !stands || chosen < 0 {
		return cancelled()
	}
	reply := selected(decision.OptionID)
	if graph.TakesReason && (decision.Reason != "" || decision.Unanswered) {
		reply["_meta"] = object{"protoagent": decision}
	}
	return reply
}

func cancelled() object { return object{"outcome": object{"outcome": "cancelled"}} }

func selected(optionID string) object {
	return object{"outcome": object{"outcome": "selected", "optionId": optionID}}
}
