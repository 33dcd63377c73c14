package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

// Result is how one subject did on one task.
type Result struct {
	Task    string        `json:"task"`
	Agent   string        `json:"agent"` // graph or single
	Model   string        `json:"model"`
	Profile model.Profile `json:"profile"`
	Skipped string        `json:"skipped,omitempty"` // why the task could not be tried

	Status response.Status `json:"status,omitempty"`
	Cause  string          `json:"cause,omitempty"`
	// Solved is a completed run whose hidden check failed before and passes
	// after, or for a routing task a run with no Misses.
	Solved          bool     `json:"solved"`
	Accepted        bool     `json:"accepted"`         // the hidden check passes
	FalseCompletion bool     `json:"false_completion"` // completed, and it does not
	Misses          []string `json:"misses,omitempty"`

	Roles        []string `json:"roles,omitempty"`
	Repairs      int      `json:"repairs"`
	InputTokens  int      `json:"input_tokens"`
	OutputTokens int      `json:"output_tokens"`
	ElapsedMS    int64    `json:"elapsed_ms"`
}

func (r Result) String() string {
	line := fmt.Sprintf("%-20s %-6s %-6s ", r.Task, r.Agent, r.Profile)
	verdict := "not solved"
	switch {
	case r.Skipped != "":
		return line + "skipped: " + r.Skipped
	case r.Solved:
		verdict = "solved"
	case r.FalseCompletion:
		verdict = "FALSE COMPLETION"
	}
	line += fmt.Sprintf("%-16s %-14s %d repairs, %d+%d tokens, %.1f s", verdict, r.Status, r.Repairs, r.InputTokens, r.OutputTokens, float64(r.ElapsedMS)/1000)
	if why := cmp.Or(strings.Join(r.Misses, "; "), r.Cause); why != "" && !r.Solved {
		line += "\n    " + plain.Line(why)
	}
	return line
}

// Total sums up the results of one subject.
type Total struct {
	Agent            string        `json:"agent"`
	Model            string        `json:"model"`
	Profile          model.Profile `json:"profile"`
	Tried            int           `json:"tried"`
	Skipped          int           `json:"skipped"`
	Solved           int           `json:"solved"`
	FalseCompletions int           `json:"false_completions"`
	Repairs          int           `json:"repairs"`
	InputTokens      int           `json:"input_tokens"`
	OutputTokens     int           `json:"output_tokens"`
	ElapsedMS        int64         `json:"elapsed_ms"`
}

func (t Total) String() string {
	return fmt.Sprintf("%s, %s, profile %s: %d of %d solved, %d false completions, %d skipped, %d repairs, %d+%d tokens, %.1f s",
		plain.Line(t.Model), t.Agent, t.Profile, t.Solved, t.Tried, t.FalseCompletions, t.Skipped, t.Repairs, t.InputTokens, t.OutputTokens, float64(t.ElapsedMS)/1000)
}

// Totals returns a Total for each subject, in order of appearance.
func Totals(results []Result) []Total {
	var totals []Total
	for _, r := range results {
		i := slices.IndexFunc(totals, func(t Total) bool { return t.Agent == r.Agent && t.Model == r.Model && t.Profile == r.Profile })
		if i < 0 {
			i, totals = len(totals), append(totals, Total{Agent: r.Agent, Model: r.Model, Profile: r.Profile})
		}
		totals[i].add(r)
	}
	return totals
}

func (t *Total) add(r Result) {
	switch {
	case r.Skipped != "":
		t.Skipped++
		return
	case r.Solved:
		t.Solved++
	case r.FalseCompletion:
		t.FalseCompletions++
	}
	t.Tried++
	t.Repairs += r.Repairs
	t.InputTokens += r.InputTokens
	t.OutputTokens += r.OutputTokens
	t.ElapsedMS += r.ElapsedMS
}
