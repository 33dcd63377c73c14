package graph

import "fmt"

// usage counts what all roles and attempts of a run have spent.
type usage struct {
	steps, toolCalls, modelCalls, inputTokens, outputTokens int
}

// budget holds a run's usage to its limits.
type budget struct {
	limits, used usage
}

// exhausted is the error that stops a run at one of its limits.
type exhausted struct {
	what     string
	limit    int
	variable string // the one that raises the limit, if any
}

func (e *exhausted) Error() string {
	text := fmt.Sprintf("the run reached its limit of %d %s", e.limit, e.what)
	if e.variable != "" {
		text += fmt.Sprintf(" (PROTOAGENT_%s raises it)", e.variable)
	}
	return text
}

// spend adds cost to the usage. A step or call that would pass its limit is
// refused and not counted; tokens are known only once spent, so they are
// counted first. The warning is for a meter that has just reached four fifths.
func (b *budget) spend(cost usage) (warning string, err error) {
	b.used.inputTokens += cost.inputTokens
	b.used.outputTokens += cost.outputTokens
	for _, m := range []struct {
		what, variable     string
		total, cost, limit int
	}{
		{"steps", "RUN_MAX_STEPS", b.used.steps + cost.steps, cost.steps, b.limits.steps},
		{"tool calls", "RUN_MAX_TOOL_CALLS", b.used.toolCalls + cost.toolCalls, cost.toolCalls, b.limits.toolCalls},
		{"model calls", "RUN_MAX_LLM_CALLS", b.used.modelCalls + cost.modelCalls, cost.modelCalls, b.limits.modelCalls},
		{"input tokens", "RUN_MAX_INPUT_TOKENS", b.used.inputTokens, cost.inputTokens, b.limits.inputTokens},
		{"output tokens", "RUN_MAX_OUTPUT_TOKENS", b.used.outputTokens, cost.outputTokens, b.limits.outputTokens},
	} {
		switch near := m.limit - m.limit/5; {
		case m.limit == 0:
		case m.total > m.limit:
			return "", &exhausted{m.what, m.limit, m.variable}
		case m.total >= near && m.total-m.cost < near:
			warning = fmt.Sprintf("%d of %d %s used", m.total, m.limit, m.what)
		}
	}
	b.used.steps += cost.steps
	b.used.toolCalls += cost.toolCalls
	b.used.modelCalls += cost.modelCalls
	return warning, nil
}
