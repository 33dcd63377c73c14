package hosted

import (
	"fmt"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// Question is a question sent as a collab request, which a hosted Room shows as
// a Task of its own.
type Question struct {
	Text   string
	TaskID string // of the conversation that asks
	Human  string // who is asked
	Asked  int64  // its first sequence, once the Room has confirmed it
	Answer string // empty for a skip
}

// Request returns the request that opens the question's Task.
func (q *Question) Request(id string) room.CollabArgs {
	return room.CollabArgs{
		RequestID: id, TargetParticipantID: q.Human, Summary: room.Cut(q.Text, room.MaxSummary),
		Details: map[string]string{"to answer": "Write in this Task, or Accept and then Mark complete with your answer. Decline skips the question."},
	}
}

// Pointer returns the notice for the conversation that asks.
func (q *Question) Pointer() string {
	here := "here"
	if q.TaskID == "" {
		here = "here, mentioning me"
	}
	return fmt.Sprintf("%s\n\nI am waiting for an answer. Reply %s, or in the Task that I opened for this question.", q.Text, here)
}

// Hear reports whether an event settles the question, and keeps the answer.
// opened tells the Tasks that were opened for it.
func (q *Question) Hear(event room.Event, opened func(taskID string) bool) bool {
	if event.Participant.ID != q.Human {
		return false
	}
	if step := event.Collab; step != nil {
		if opened(step.RequestID) && step.Kind == room.Completed {
			q.Answer = strings.TrimSpace(step.Summary)
		}
		return opened(step.RequestID) && step.Kind.Terminal()
	}
	// A message in the conversation that asks answers only if it is known to be
	// the later of the two. Any other is left to get a turn.
	task := room.TaskID(event.ScopeID)
	later := q.Asked != 0 && q.Asked < event.Sequence
	if event.Type != room.TypeText || !event.Addressed || !opened(task) && (task != q.TaskID || !later) {
		return false
	}
	q.Answer = strings.TrimSpace(event.Text)
	return true
}

// HumanFor returns whom a hosted Room's questions go to.
func HumanFor(trigger room.Event, roster []room.RosterEntry) (id string) {
	for _, p := range roster {
		if p.Kind == room.Human && (id == "" || p.ID == trigger.Participant.ID) {
			id = p.ID
		}
	}
	if id == "" && trigger.Participant.Kind == room.Human {
		return trigger.Participant.ID
	}
	return id
}

// Wording spells out a form's i-th field, as the text of a Question.
func Wording(q acp.Question, i int) string {
	f := q.Fields[i]
	lines := []string{q.Text, f.Label, f.Description}
	if len(q.Fields) > 1 {
		lines[0] += fmt.Sprintf(" (%d of %d)", i+1, len(q.Fields))
	}
	hint := map[acp.FieldType]string{
		acp.FieldChoice: "Answer with one of:", acp.FieldChoices: "Answer with any of these, separated by commas:",
		acp.FieldBoolean: "Answer yes or no.", acp.FieldNumber: "Answer with a number.", acp.FieldInteger: "Answer with a whole number.",
	}[f.Type]
	if f.Type == acp.FieldText && len(f.Choices) > 0 {
		hint = "Answer in your own words, or with one of:"
	}
	list := []string{hint}
	for _, c := range f.Choices {
		list = append(list, strings.TrimSuffix("- "+c.Name+": "+c.Description, ": "))
	}
	return strings.Join(plain.Distinct(append(lines, strings.Join(list, "\n"))), "\n\n")
}
