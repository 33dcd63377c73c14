package web

import (
	"fmt"
	"strings"

	"free4chat-agent/room"
)

// work is the steps of a turn.
type work struct {
	*room.Work
	Running bool // the turn is, so a step with no end may yet have one
}

// Steps returns the steps that came with a message.
func (e entry) Steps() work { return work{Work: e.Work} }

// Tally counts the steps by what they did.
func (w work) Tally() string {
	commands, failed, files := 0, 0, map[string]bool{}
	for _, step := range w.Steps {
		if step.Status == room.StepFailed {
			failed++
		}
		if step.Kind == room.StepCommand && step.Status != room.StepRefused {
			commands++
		} else if step.Status == room.StepDone {
			files[step.Text] = true
		}
	}
	var parts []string
	if commands > 0 {
		parts = append(parts, count(commands, "command"))
	}
	if len(files) > 0 {
		parts = append(parts, count(len(files), "file")+" written")
	}
	if failed > 0 {
		parts = append(parts, fmt.Sprint(failed, " failed"))
	}
	return strings.Join(parts, ", ")
}

// Total counts the steps, those left out included.
func (w work) Total() int { return len(w.Steps) + w.Omitted }

// Ending says how a step ended, unless it simply did what it says.
func (w work) Ending(step room.Step) string {
	switch {
	case step.ExitCode != nil:
		return fmt.Sprint("exit ", *step.ExitCode)
	case step.Status == room.StepUnknown && w.Running:
		return "under way"
	case step.Status == room.StepUnknown:
		return "end unknown"
	case step.Status == room.StepDone:
		return map[room.StepKind]string{room.StepEdit: "written", room.StepDelete: "deleted", room.StepMove: "moved"}[step.Kind]
	}
	return string(step.Status)
}

// usageLine tells what a Harness reported of a conversation's cost, if anything.
func usageLine(u room.Usage) string {
	var parts []string
	if u.InputTokens+u.OutputTokens > 0 {
		parts = append(parts, tokens(u.InputTokens)+" tokens in, "+tokens(u.OutputTokens)+" out")
	}
	if u.ContextSize > 0 {
		parts = append(parts, "context "+tokens(u.ContextUsed)+" of "+tokens(u.ContextSize))
	} else if u.ContextUsed > 0 {
		parts = append(parts, "context "+tokens(u.ContextUsed))
	}
	if u.Cost >= 0.01 {
		parts = append(parts, fmt.Sprintf("%.2f %s", u.Cost, u.Currency))
	} else if u.Cost > 0 {
		parts = append(parts, "under 0.01 "+u.Currency)
	}
	return strings.TrimSpace(strings.Join(parts, " · "))
}

func tokens(n int64) string {
	value, unit := float64(n), ""
	if n >= 1e6 {
		value, unit = value/1e6, "M"
	} else if n >= 1e3 {
		value, unit = value/1e3, "k"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + unit
}
