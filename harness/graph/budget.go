package graph

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
)

// budget counts what all roles of a run spend. At a limit it asks whether to go
// on; without a yes the run is halted, and has one reply left.
type budget struct {
	log   *log
	gate  *gate
	total *Usage // the session's

	steps, modelCalls, input, output task.Meter

	mu                     sync.Mutex // guards the fields below, since reads run side by side
	toolCalls, assignments task.Meter
	denied                 *task.Meter // turned a call away since the last model call
	halted                 error       // a blockage
}

func newBudget(r *run) *budget {
	limits, steps, toolCalls := r.settings.limits, 300, 1000
	if r.small() {
		steps, toolCalls = 80, 80
	}
	return &budget{
		log: r.log, gate: r.gate, total: &r.session.state.Usage,
		steps:       task.Meter{What: "steps", Variable: "RUN_MAX_STEPS", Limit: cmp.Or(limits.steps, steps)},
		toolCalls:   task.Meter{What: "tool calls", Variable: "RUN_MAX_TOOL_CALLS", Limit: cmp.Or(limits.toolCalls, toolCalls)},
		modelCalls:  task.Meter{What: "model calls", Variable: "RUN_MAX_LLM_CALLS", Limit: limits.modelCalls},
		input:       task.Meter{What: "input tokens", Variable: "RUN_MAX_INPUT_TOKENS", Limit: limits.inputTokens},
		output:      task.Meter{What: "output tokens", Variable: "RUN_MAX_OUTPUT_TOKENS", Limit: limits.outputTokens},
		assignments: task.Meter{What: "assignments", Variable: "MAX_CHILDREN", Limit: limits.assignments},
	}
}

// admit comes before a model call, of a role that may have meters of its own.
// It returns what a person said in letting the run go on.
func (b *budget) admit(ctx context.Context, role task.Role, stuck *model.ToolCall, own ...*task.Meter) (words string) {
	if stuck != nil {
		words = paragraphs("That call has failed three times. Try another way.", b.ask(ctx, role, callTitle(*stuck)+" failed three times"))
	}
	for _, m := range append(own, &b.steps, &b.modelCalls, &b.input, &b.output, b.denied) {
		if m != nil && m.Spent() && b.halted == nil {
			if words = paragraphs(words, b.ask(ctx, role, m.Reached())); b.halted == nil {
				m.Extend()
			}
		}
	}
	b.denied = nil
	return words
}

func (b *budget) ask(ctx context.Context, role task.Role, why string) (words string) {
	if b.halted != nil {
		return ""
	}
	b.log.emit("budget.exceeded", response.Budget, role, "", "%s", why)
	question := b.log.secrets.String("Should I go on? I paused because " + why + ".")
	answer := b.gate.ask(ctx, role, approval.Question{Text: question, Suggestions: []string{task.GoOn, task.Halt}}).Text
	if task.Halts(answer) {
		b.halt(errors.New(why))
	}
	if answer == "" || strings.EqualFold(answer, task.GoOn) {
		return ""
	}
	return "Asked whether to go on, the user answered: " + answer
}

func (b *budget) halt(why error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.halted = cmp.Or[error](b.halted, blockage{why})
}

// take counts a tool call or an assignment, or rejects it.
func (b *budget) take(role task.Role, m *task.Meter) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.halted != nil:
		return loop.Reject("halted", "Not run: %v.", b.halted)
	case m.Spent():
		b.denied = m
		return loop.Reject("budget", "Not run: %s.", m.Reached())
	}
	b.add(role, m, 1)
	return nil
}

func (b *budget) add(role task.Role, m *task.Meter, n int) {
	if warning := m.Add(n); warning != "" {
		b.log.emit("budget.warning", response.Budget, role, "", "%s", warning)
	}
}

// replied counts a model call, and tells the frontend where the session stands.
func (b *budget) replied(role task.Role, u model.Usage, window int) {
	b.add(role, &b.steps, 1)
	b.add(role, &b.modelCalls, 1)
	b.add(role, &b.input, u.Input)
	b.add(role, &b.output, u.Output)
	report := &b.log.res.RunReport
	report.Steps, report.ModelCalls, report.InputTokens, report.OutputTokens = b.steps.Used, b.modelCalls.Used, b.input.Used, b.output.Used
	report.CachedTokens += u.Cached
	if u.Priced {
		report.Cost, b.total.Cost = plus(report.Cost, u.Cost), plus(b.total.Cost, u.Cost)
	}
	if b.total.Window = window; role == task.Architect {
		b.total.Used = u.Input + u.Output
	}
	b.log.front.Usage(*b.total)
}

func plus(sum *float64, n float64) *float64 {
	if sum != nil {
		n += *sum
	}
	return &n
}
