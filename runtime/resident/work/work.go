// Package work keeps the steps of a turn: each command that a Harness says it
// ran and each file that it says it wrote, bounded and redacted.
package work

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
)

// Log is the steps of one turn. It is safe for concurrent use.
type Log struct {
	Project string // paths are shown relative to it
	Secrets *redact.Secrets
	// Explain, if set, may add a sentence to the output of a command that failed.
	Explain func(output string) string

	mu      sync.Mutex // guards the fields below
	steps   []step     // the latest room.MaxSteps
	omitted int
	refusal room.Outcome
	private map[string]bool // of the files that git was asked about
}

type step struct {
	room.Step
	call    string
	command string // whole
	output  string // as the Harness gave it
	fresh   bool   // Output has yet to be made from it
}

// Tool takes in the latest state of a tool call.
func (l *Log) Tool(call acp.ToolCall) {
	if call.Kind != "execute" && !call.ChangesFiles() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	mine := func(s step) bool { return s.call == call.ID }
	at := slices.IndexFunc(l.steps, mine)
	if at < 0 {
		at = len(l.steps)
	}
	// A call's input may come bit by bit, and is forgotten once it has finished.
	if at == len(l.steps) || l.steps[at].Status == room.StepUnknown {
		l.steps = slices.Insert(slices.DeleteFunc(l.steps, mine), at, l.describe(call)...)
	}
	for i := range l.steps {
		if s := &l.steps[i]; mine(*s) && s.Status != room.StepRefused {
			s.follow(call)
		}
	}
	if extra := len(l.steps) - room.MaxSteps; extra > 0 {
		l.steps, l.omitted = slices.Delete(l.steps, 0, extra), l.omitted+extra
	}
}

func (l *Log) describe(call acp.ToolCall) (steps []step) {
	add := func(kind room.StepKind, text string) {
		steps = append(steps, step{Step: room.Step{Kind: kind, Text: room.Cut(plain.Text(l.Secrets.String(text)), room.MaxStepText), Status: room.StepUnknown}, call: call.ID})
	}
	if call.Kind == "execute" {
		command := cmp.Or(call.Command(), call.Title, "A command")
		add(room.StepCommand, command)
		steps[0].command = command
		return steps
	}
	for _, c := range call.Changes(l.Project) {
		switch {
		case c.Deleted:
			add(room.StepDelete, l.relative(c.Path))
		case c.From != "":
			add(room.StepMove, l.relative(c.From+" → "+c.Path))
		default:
			add(room.StepEdit, l.relative(c.Path))
		}
	}
	if steps == nil {
		add(room.StepKind(call.Kind), l.relative(cmp.Or(strings.Join(call.Paths, ", "), call.Title, "A file")))
	}
	return steps
}

func (l *Log) relative(text string) string { return strings.ReplaceAll(text, l.Project+"/", "") }

func (s *step) follow(call acp.ToolCall) {
	if s.Kind == room.StepCommand {
		s.ExitCode, s.output, s.fresh = cmp.Or(call.ExitCode, s.ExitCode), cmp.Or(call.Output, s.output), true
	}
	switch {
	case call.Status == acp.ToolFailed, s.ExitCode != nil && *s.ExitCode != 0:
		s.Status = room.StepFailed
	case call.Status == acp.ToolCompleted:
		s.Status = room.StepDone
	}
}

// Decided takes in the answer to a permission request that was not cut short.
func (l *Log) Decided(request acp.PermissionRequest, decision acp.Decision) (allowed bool) {
	if slices.ContainsFunc(request.Options, func(o acp.PermissionOption) bool {
		return o.ID == decision.OptionID && o.Kind != acp.RejectOnce && o.Kind != acp.RejectAlways
	}) {
		return true
	}
	l.Tool(request.Call)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal = room.Rejected; decision.Unanswered {
		l.refusal = room.Expired
	}
	for i, s := range l.steps {
		if s.call == request.Call.ID {
			l.steps[i].Status = room.StepRefused
		}
	}
	return false
}

// Refusal returns what became of the last card that was not approved, or "".
func (l *Log) Refusal() room.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}

// Work returns the steps as a Room shows them.
func (l *Log) Work() room.Work {
	l.mu.Lock()
	defer l.mu.Unlock()
	work := room.Work{Omitted: l.omitted}
	for i := range l.steps {
		s := &l.steps[i]
		if s.fresh {
			output := s.output
			if s.Status == room.StepFailed && l.Explain != nil {
				output = strings.TrimRight(output+"\n"+l.Explain(output), "\n")
			}
			s.Output, s.fresh = l.show(s.command, output), false
		}
		work.Steps = append(work.Steps, s.Step)
	}
	return work
}

// Add returns a conversation's usage after a further turn.
func Add(total room.Usage, turn acp.Usage) room.Usage {
	total.InputTokens += max(0, turn.InputTokens)
	total.OutputTokens += max(0, turn.OutputTokens)
	if turn.Used > 0 {
		total.ContextUsed, total.ContextSize = turn.Used, max(0, turn.Size)
	}
	if currency := turn.Cost.Currency; turn.Cost.Amount > 0 && len(currency) <= room.MaxCurrency {
		total.Cost, total.Currency = turn.Cost.Amount, currency
	}
	return total
}
