package simulation

import (
	"cmp"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// truth is what really came of a Task's turns.
type truth struct {
	turns   []*turn
	wrote   bool
	files   []string // that stand
	refusal room.Outcome
	// cut says that a crash hid some turn's effects, and that the Task was told.
	cut bool
}

func (c *checker) truthOf(task room.Task) truth {
	scope := room.Scope(task.RequestID)
	facts := truth{turns: filter(c.turns, func(t *turn) bool { return t.scope == scope }), files: c.filesOf(scope)}
	for _, t := range facts.turns {
		facts.wrote, facts.refusal = facts.wrote || t.wrote, cmp.Or(t.refusal, facts.refusal)
	}
	facts.cut = len(c.said(func(e room.Event) bool { return scopeOf(e) == scope && strings.HasPrefix(e.Text, "My Runtime stopped") })) > 0
	return facts
}

// outcomes returns those that the Task may truthfully show.
func (facts truth) outcomes(state room.TaskState) []room.Outcome {
	began := slices.ContainsFunc(facts.turns, func(t *turn) bool { return t.finished || t.toolCalls > 0 })
	switch {
	case facts.cut && facts.wrote:
		return []room.Outcome{"", room.Changed}
	case facts.cut && began:
		return []room.Outcome{"", cmp.Or(facts.refusal, room.Answered)} // the crash may have come before a prompt
	case len(facts.files) > 0:
		return []room.Outcome{room.Changed}
	case facts.wrote:
		return []room.Outcome{room.Reverted}
	case facts.refusal != "":
		return []room.Outcome{facts.refusal}
	case state == room.TaskCompleted:
		return []room.Outcome{room.Answered}
	case state == room.TaskInterrupted && !began:
		return []room.Outcome{"", room.Cancelled}
	}
	return []room.Outcome{""}
}

// result holds what a Task shows in the end against what really happened.
func (c *checker) result(task room.Task) {
	facts := c.truthOf(task)
	if c.strict {
		c.resultInWords(facts)
		return
	}
	var shown room.Result
	var listed []string
	for _, e := range c.said(func(e room.Event) bool { return scopeOf(e) == room.Scope(task.RequestID) }) {
		if e.Collab != nil {
			shown = e.Collab.Result
		} else if e.Report != nil {
			listed = nil
			for _, f := range e.Report.Files {
				listed = append(listed, f.Path)
			}
		}
	}
	c.require(slices.Contains(facts.outcomes(task.State), shown.Outcome), trueOutcome,
		"the Task of event %d shows %q, where %q would be true", task.Sequence, shown.Outcome, facts.outcomes(task.State))
	c.require(!shown.Verified, trueOutcome, "the Task of event %d is verified, though no check ran", task.Sequence)
	c.require(facts.cut || len(facts.files) == 0 || slices.Equal(listed, facts.files), trueOutcome,
		"the Task of event %d lists %q, and has changed %q", task.Sequence, listed, facts.files)
}

// resultInWords checks that a hosted Room was told of each file of a turn that replied.
func (c *checker) resultInWords(facts truth) {
	for _, t := range facts.turns {
		for _, path := range t.created {
			c.require(len(c.replies(t.mark)) == 0 || c.told(t.cursor, "`"+path+"`") || c.excuse(c.amnesia, "a crash on a full disk"),
				trueOutcome, "nobody was told that %s wrote %s", t.mark, path)
		}
	}
}
