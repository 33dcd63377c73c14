package cards

import (
	"context"
	"fmt"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
)

const maxQuotedAnswer = 60

// askInTasks puts a form to one Human in a Room that has no question cards. The
// only answer there is a line of text, so each field is a question of its own.
func (a *Asker) askInTasks(ctx context.Context, q acp.Question, deadline time.Time) (acp.Answer, error) {
	answer := acp.Answer{}
	for i, field := range q.Fields {
		values, err := a.askField(ctx, field, hosted.Wording(q, i), deadline)
		if err != nil || values == nil && field.Required {
			return nil, err
		}
		answer[field.ID] = values
	}
	return answer, nil
}

// askField asks until it has an answer that fits. It returns nil for a skip.
func (a *Asker) askField(ctx context.Context, field acp.Field, text string, deadline time.Time) ([]string, error) {
	secrets := a.set.config.Secrets
	form := acp.Question{Fields: []acp.Field{field}}
	for problem := ""; ; {
		asked := &taskQuestion{a, hosted.Question{Text: secrets.String(problem + text), TaskID: a.TaskID, Human: a.Human}}
		_, err := a.await(ctx, asked, deadline, false)
		if err != nil && asked.Answer != "" { // it has been taken, and will get no turn of its own
			a.notify(fmt.Sprintf("I will not act on %q. It answered a question whose turn had just ended. Send it again if it still matters.",
				room.Cut(secrets.String(asked.Answer), maxQuotedAnswer)))
		}
		if err != nil || asked.Answer == "" {
			return nil, err
		}
		values := []string{asked.Answer}
		if field.Type == acp.FieldChoices && form.Check(acp.Answer{field.ID: values}) != nil {
			values = strings.Split(asked.Answer, ",")
		}
		answer := restore(form, map[string][]string{field.ID: values}, secrets)
		wrong := form.Check(answer)
		if wrong == nil {
			return answer[field.ID], nil
		}
		problem = wrong.Error() + ".\n\n"
	}
}

// taskQuestion is the request that shows a hosted.Question.
type taskQuestion struct {
	asker *Asker
	hosted.Question
}

func (q *taskQuestion) post(ctx context.Context, seat Seat, id string, _ time.Duration) (time.Duration, error) {
	set := q.asker.set
	set.update(func() { set.questionTasks.add(id) })
	sent, err := seat.SendCollab(ctx, q.Request(id))
	if err == nil && q.Asked == 0 {
		set.update(func() { q.Asked = sent.Sequence })
		q.asker.notify(q.Pointer())
	}
	return 0, err
}

func (q *taskQuestion) hear(event room.Event, shown postings) verdict {
	if len(shown) > 0 && q.Hear(event, shown.has) {
		return settled
	}
	return unrelated
}
