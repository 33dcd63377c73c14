package projection

import (
	"context"
	"fmt"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
)

const maxQuotedAnswer = 60

// askInTasks puts a form to one Human in a Room that has no question cards. The
// only answer there is a line of text, so each field is a question of its own.
func (a *Asker) askInTasks(ctx context.Context, q acp.Question, deadline time.Time) (acp.Answer, error) {
	answer := acp.Answer{}
	for i, field := range q.Fields {
		values, err := a.askField(ctx, field, wording(q, i), deadline)
		if err != nil || values == nil && field.Required {
			return nil, err
		}
		answer[field.ID] = values
	}
	return answer, nil
}

// askField asks until it has an answer that fits. It returns nil for a skip.
func (a *Asker) askField(ctx context.Context, field acp.Field, text string, deadline time.Time) ([]string, error) {
	secrets := a.desk.config.Secrets
	form := acp.Question{Fields: []acp.Field{field}}
	for problem := ""; ; {
		asked := &taskQuestion{asker: a, text: secrets.String(problem + text)}
		_, err := a.await(ctx, asked, deadline, false)
		if err != nil && asked.answer != "" { // it has been taken, and will get no turn of its own
			a.notify(fmt.Sprintf("I will not act on %q. It answered a question whose turn had just ended. Send it again if it still matters.",
				room.Cut(secrets.String(asked.answer), maxQuotedAnswer)))
		}
		if err != nil || asked.answer == "" {
			return nil, err
		}
		values := []string{asked.answer}
		if field.Type == acp.FieldChoices && form.Check(acp.Answer{field.ID: values}) != nil {
			values = strings.Split(asked.answer, ",")
		}
		answer := restore(form, map[string][]string{field.ID: values}, secrets)
		wrong := form.Check(answer)
		if wrong == nil {
			return answer[field.ID], nil
		}
		problem = wrong.Error() + ".\n\n"
	}
}

// wording spells out a form's i-th field.
func wording(q acp.Question, i int) string {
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
	return strings.Join(distinct(append(lines, strings.Join(list, "\n")), ""), "\n\n")
}

// taskQuestion is a question sent as a collab request, which a hosted Room
// shows as a Task of its own.
type taskQuestion struct {
	asker  *Asker
	text   string
	asked  int64  // its first sequence, once the Room has confirmed it
	answer string // empty for a skip
}

func (q *taskQuestion) post(ctx context.Context, seat Seat, id string, _ time.Duration) (time.Duration, error) {
	turn, desk := q.asker.turn, q.asker.desk
	desk.update(func() { desk.questionTasks.add(id) })
	sent, err := seat.SendCollab(ctx, room.CollabArgs{
		RequestID: id, TargetParticipantID: turn.Human, Summary: room.Cut(q.text, room.MaxSummary),
		Details: map[string]string{"to answer": "Write in this Task, or Accept and then Mark complete with your answer. Decline skips the question."},
	})
	if err == nil && q.asked == 0 {
		desk.update(func() { q.asked = sent.Sequence })
		here := "here"
		if turn.TaskID == "" {
			here = "here, mentioning me"
		}
		q.asker.notify(fmt.Sprintf("%s\n\nI am waiting for an answer. Reply %s, or in the Task that I opened for this question.", q.text, here))
	}
	return 0, err
}

func (q *taskQuestion) hear(event room.Event, shown postings) verdict {
	turn := q.asker.turn
	if event.Participant.ID != turn.Human || len(shown) == 0 {
		return unrelated
	}
	if step := event.Collab; step != nil {
		switch {
		case !shown.has(step.RequestID):
			return unrelated
		case step.Kind == room.Completed:
			q.answer = strings.TrimSpace(step.Summary)
		case !step.Kind.Terminal():
			return noted
		}
		return settled
	}
	// A message in the turn's own conversation answers only if it is known to be
	// the later of the two. Any other is left to get a turn.
	task := room.TaskID(event.ScopeID)
	later := q.asked != 0 && q.asked < event.Sequence
	if event.Type != room.TypeText || !event.Addressed || !shown.has(task) && (task != turn.TaskID || !later) {
		return unrelated
	}
	q.answer = strings.TrimSpace(event.Text)
	return settled
}
