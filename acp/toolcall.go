package acp

import (
	"cmp"
	"encoding/json"
	"slices"
)

// maxToolCalls bounds the calls that a turn remembers.
const maxToolCalls = 256

// ToolStatus is how far a tool call has got.
type ToolStatus string

// The statuses of a tool call.
const (
	ToolPending   ToolStatus = "pending"
	ToolRunning   ToolStatus = "in_progress"
	ToolCompleted ToolStatus = "completed"
	ToolFailed    ToolStatus = "failed"
	// ToolAbandoned is ours: the turn ended with no word on the call.
	ToolAbandoned ToolStatus = "abandoned"
)

// ToolCall is everything that the Harness has said so far about one call.
type ToolCall struct {
	ID     string
	Title  string
	Kind   string // "read", "edit", "delete", "move", "execute", "switch_mode" and others
	Status ToolStatus
	Paths  []string // the files that it touches
	Diffs  []Diff
	Notes  []string        // its text content
	Input  json.RawMessage // rawInput; nil if there is none
	Meta   Meta

	Output   string // the end of what a command printed
	ExitCode *int   // of a command, if the Harness says
}

// Diff is a proposed change of a file. Old and New may be only part of it.
type Diff struct {
	Path     string
	Old, New string
	Created  bool // the Harness sent no old text at all
}

// wireToolCall is a tool call or an update of one. What is absent or null
// keeps its earlier value.
type wireToolCall struct {
	ToolCallID string
	Title      string
	ToolKind   string `json:"kind"`
	Status     ToolStatus
	Locations  []struct{ Path string }
	Content    json.RawMessage // a list here, and one block in a message chunk
	RawInput   json.RawMessage
	RawOutput  json.RawMessage
	Meta       Meta `json:"_meta"`
}

func (c ToolCall) finished() bool { return c.Status == ToolCompleted || c.Status == ToolFailed }

// merged returns c with w applied, sharing nothing that it changes.
func (c ToolCall) merged(w wireToolCall) ToolCall {
	c.ID = w.ToolCallID
	c.Title, c.Kind = cmp.Or(w.Title, c.Title), cmp.Or(w.ToolKind, c.Kind)
	c.Status = cmp.Or(w.Status, c.Status, ToolPending)
	if w.Locations != nil {
		c.Paths = nil
		for _, l := range w.Locations {
			c.Paths = append(c.Paths, l.Path)
		}
	}
	if len(w.RawInput) > 0 && string(w.RawInput) != "null" {
		c.Input = w.RawInput
	}
	if w.Meta != nil {
		c.Meta = w.Meta
	}
	var content []struct {
		Type, Path, NewText string
		OldText             *string
		Content             struct{ Text string }
	}
	var diffs []Diff
	var notes []string
	hasContent := decode(w.Content, &content)
	for _, item := range content {
		if item.Type == "diff" {
			diffs = append(diffs, Diff{item.Path, *cmp.Or(item.OldText, new("")), item.NewText, item.OldText == nil})
		} else if item.Content.Text != "" {
			notes = append(notes, item.Content.Text)
		}
	}
	if hasContent {
		c.Notes = notes
	}
	c.readGoose()
	c.readGemini()
	if c.Kind == "execute" {
		c.takeResult(w, notes)
	}
	// Content without a diff is commentary, and leaves the proposal standing.
	if diffs != nil {
		c.Diffs = diffs
	}
	return c
}

// toolCalls are those of one turn, oldest first.
type toolCalls struct {
	calls []ToolCall
	seen  int
}

func (t *toolCalls) index(id string) int {
	return slices.IndexFunc(t.calls, func(c ToolCall) bool { return c.ID == id })
}

// merge applies an update and returns the whole call.
func (t *toolCalls) merge(w wireToolCall) ToolCall {
	i := t.index(w.ToolCallID)
	if i < 0 || w.ToolCallID == "" {
		if len(t.calls) == maxToolCalls {
			oldest := max(0, slices.IndexFunc(t.calls, ToolCall.finished))
			t.calls = slices.Delete(t.calls, oldest, oldest+1)
		}
		i, t.calls = len(t.calls), append(t.calls, ToolCall{})
		t.seen++
	}
	call := t.calls[i].merged(w)
	if t.calls[i] = call; call.finished() {
		t.forget(call.ID)
	}
	return call
}

// forget drops what a call proposed, once that is done or out of date.
func (t *toolCalls) forget(id string) {
	if i := t.index(id); i >= 0 {
		c := t.calls[i]
		t.calls[i] = ToolCall{ID: c.ID, Title: c.Title, Kind: c.Kind, Status: c.Status}
	}
}

func (t *toolCalls) open() []ToolCall {
	return slices.DeleteFunc(slices.Clone(t.calls), ToolCall.finished)
}
