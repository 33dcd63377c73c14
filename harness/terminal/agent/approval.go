package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	client "free4chat-agent/acp"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/diff"
)

// Approval is an action that waits for a person.
type Approval struct {
	ID      string
	Kind    string // as shown, such as "File change" or "Baseline check"
	Title   string
	Note    string
	Diff    string // unified
	Command string
	Input   json.RawMessage
	Brief   json.RawMessage // what of Input the rest does not show, less the variables that every command gets

	Repeatable  bool // it can be allowed for the rest of the conversation
	TakesReason bool // a model hears why it is denied
}

// Decision answers an Approval.
type Decision struct {
	Approved bool
	Always   bool   // and so is every repeat
	Reason   string // why not
}

// RequestPermission sends back the request's own ID and fingerprint, so that
// the decision can settle no other.
func (h *handler) RequestPermission(ctx context.Context, req acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	reply := acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
	var about struct {
		RequestID   string `json:"request_id"`
		Fingerprint string `json:"fingerprint"`
		TakesReason bool   `json:"takes_reason,omitempty"`
		Reason      string `json:"reason,omitempty"`
	}
	if err := req.Meta.Get(response.MetaKey, &about); err != nil {
		return reply, err
	}
	options := map[acp.PermissionOptionKind]acp.PermissionOptionId{}
	for _, option := range req.Options {
		options[option.Kind] = option.OptionId
	}
	project, front := h.current()
	a := readApproval(project, req.ToolCall)
	a.Repeatable, a.TakesReason = options[acp.PermissionOptionKindAllowAlways] != "", about.TakesReason
	if a.Command != "" {
		a.Brief = brief(a.Input)
	} else if a.Diff == "" {
		a.Brief = a.Input
	}

	decision, err := front.Approve(ctx, a)
	kind := acp.PermissionOptionKindRejectOnce
	switch {
	case decision.Approved && decision.Always:
		kind = acp.PermissionOptionKindAllowAlways
	case decision.Approved:
		kind = acp.PermissionOptionKindAllowOnce
	}
	if err == nil && ctx.Err() == nil {
		reply.Outcome, about.Reason = acp.NewRequestPermissionOutcomeSelected(options[kind]), decision.Reason
	}
	err = reply.Meta.Set(response.MetaKey, about)
	return reply, err
}

// brief leaves a command's input with what its line does not already say.
func brief(input json.RawMessage) json.RawMessage {
	var command struct {
		Env       map[string]string
		Inherited []string `json:"inherited_env"`
	}
	var rest map[string]any
	if json.Unmarshal(input, &command) != nil || json.Unmarshal(input, &rest) != nil {
		return input
	}
	for _, name := range command.Inherited {
		delete(command.Env, name)
	}
	rest["env"] = command.Env
	delete(rest, "inherited_env")
	delete(rest, "command")
	input, _ = json.Marshal(rest) // it came from JSON
	return input
}

func readApproval(project string, call acp.ToolCallUpdate) Approval {
	a := Approval{ID: string(call.ToolCallId), Kind: "Action"}
	a.Title, _ = call.Title.Value()
	a.Input, _ = call.RawInput.Value()
	kind, _ := call.Kind.Value()
	proposal := client.ToolCall{Kind: string(kind), Input: a.Input}
	switch {
	case proposal.ChangesFiles():
		a.Kind = "File change"
	case kind == acp.ToolKindRead:
		a.Kind = "Secret file"
	case kind == acp.ToolKindExecute:
		var input struct{ Command, Purpose string }
		_ = json.Unmarshal(a.Input, &input) // the whole of it is shown in any case
		a.Kind = cmp.Or(map[string]string{"baseline": "Baseline check", "verify": "Final verification"}[input.Purpose], "Command")
		a.Command = input.Command
	}

	content, _ := call.Content.Value()
	for _, c := range content {
		if c.Content != nil {
			a.Note += textOf(c.Content.Content)
		}
		if d := c.Diff; d != nil {
			proposal.Diffs = append(proposal.Diffs, client.Diff{Path: d.Path, Old: *cmp.Or(d.OldText, new("")), New: d.NewText, Created: d.OldText == nil})
		}
	}
	relative := func(path string) string { return strings.TrimPrefix(path, project+string(filepath.Separator)) }
	var unified strings.Builder
	for _, c := range proposal.Changes(project) {
		change := diff.Change{OldPath: relative(cmp.Or(c.From, c.Path)), NewPath: relative(c.Path), Old: c.Old, New: c.New}
		if c.Deleted {
			change.NewPath = ""
		} else if c.Created {
			change.OldPath = ""
		}
		unified.WriteString(diff.Unified(change).Text)
	}
	a.Diff = unified.String()
	return a
}
