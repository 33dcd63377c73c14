package up

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// What is shown of the Tasks of one kind.
const (
	maxListed = 5
	maxTitle  = 60
)

const keptChanges = "Changes that wait are kept. free4chat-agent change list shows them, with or without the Room."

// farewell is what the operator is told after Ctrl-C.
type farewell struct {
	tasks      []room.Task // as they were just before
	since      time.Time   // the start of this run
	unverified []string    // the ids of the Tasks with changes that no check has passed
	builtIn    bool        // the Harness is the one whose edits the code commands know
	demo       bool        // its Changes go with its project
	again      string      // what opens the Room again; empty if it is gone
}

// looseEnd is a way in which a Task can be unfinished.
type looseEnd struct {
	label string
	has   func(room.Task) bool
	next  string // what becomes of it in a Room that is kept
}

func (f farewell) looseEnds() []looseEnd {
	const afterCut = `A turn that was cut off is not run again by itself. Write "go on" where it was, and it continues with its conversation.`
	return []looseEnd{
		{"Running", func(t room.Task) bool { return t.State != room.TaskWaiting && t.TurnSequence != 0 }, afterCut},
		{"Waiting on a card", func(t room.Task) bool { return t.State == room.TaskWaiting && t.TurnSequence != 0 }, afterCut},
		{"Waiting for review", func(t room.Task) bool { return t.Outcome == room.InReview }, keptChanges},
		{"Queued", func(t room.Task) bool {
			return t.QueuedCount > 0 || t.State == room.TaskStarting && t.TurnSequence == 0
		}, "What is queued starts when the Room is open again."},
		{"Unverified edits", func(t room.Task) bool {
			return slices.Contains(f.unverified, t.RequestID) && t.UpdatedAt >= f.since.UnixMilli()
		}, f.reviewAdvice()},
	}
}

func (f farewell) reviewAdvice() string {
	if f.builtIn {
		return "The edits stay in the project. free4chat-agent code diff shows the latest, and code undo takes it back."
	}
	return "The edits stay in the project, and each Task shows its own."
}

func (f farewell) underWay() bool {
	return slices.ContainsFunc(f.looseEnds(), func(end looseEnd) bool { return slices.ContainsFunc(f.tasks, end.has) })
}

func (f farewell) lines(s screen) []string {
	head := "Stopped. The Room is closed."
	if f.again != "" {
		head = "Stopped. The Room is kept."
	}
	var listed, advice []string
	for _, end := range f.looseEnds() {
		tasks := slices.DeleteFunc(slices.Clone(f.tasks), func(t room.Task) bool { return !end.has(t) })
		for _, t := range tasks[max(0, len(tasks)-maxListed):] {
			title := plain.Cut(plain.Line(strings.Join(strings.Fields(t.Summary), " ")), maxTitle)
			listed = append(listed, "  "+s.dim(fmt.Sprintf("%-18s", end.label))+" "+title)
		}
		if len(tasks) > maxListed {
			listed = append(listed, "  "+s.dim(fmt.Sprintf("%-18s and %d earlier", end.label, len(tasks)-maxListed)))
		}
		if len(tasks) > 0 && !slices.Contains(advice, end.next) {
			advice = append(advice, end.next)
		}
	}
	lines := []string{"", s.tick() + " " + head}
	if len(listed) > 0 {
		lines = append(append(append(lines, ""), listed...), "")
	}
	if f.again != "" {
		for _, sentence := range append([]string{f.again + " opens it again."}, advice...) {
			lines = append(lines, s.wrap("  ", sentence)...)
		}
	} else if !f.demo && slices.Contains(advice, keptChanges) {
		lines = append(lines, s.wrap("  ", keptChanges)...)
	}
	return lines
}
