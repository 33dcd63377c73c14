package cards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
)

var (
	errSecret    = errors.New("it asks for a credential, which must not be typed into a Room")
	errTooLong   = fmt.Errorf("it has more than %d fields", room.MaxQuestionFields)
	errNobodyAsk = errors.New("there is no person to put it to")
)

// Question asks the Room's people. It returns nil for a question that was
// skipped, and says in the Room why, unless a person skipped it.
func (a *Asker) Question(ctx context.Context, q acp.Question) acp.Answer {
	config := a.set.config
	deadline := time.Now().Add(config.Timeout)
	var answer acp.Answer
	var err error
	switch _, joined := config.Seat(); {
	case slices.ContainsFunc(q.Fields, func(f acp.Field) bool { return f.Secret }):
		err = errSecret
	case len(q.Fields) > room.MaxQuestionFields:
		err = errTooLong
	case hosted.Of(joined.Extensions).HasQuestionCards():
		answer, err = a.askOnCard(ctx, q, deadline)
	case a.Human == "":
		err = errNobodyAsk
	default:
		answer, err = a.askInTasks(ctx, q, deadline)
	}
	switch text := room.Cut(config.Secrets.String(q.Text), room.MaxCardTitle); {
	case err == nil:
		return answer
	case errors.Is(err, errTimeout):
		a.notify(fmt.Sprintf("Nobody answered %q within %s, so it was skipped. Reply with the answer, or with \"ask again\".", text, spell(config.Timeout)))
	case ctx.Err() == nil:
		a.notify(fmt.Sprintf("The question %q was skipped: %v.", text, err))
	}
	return nil
}

func (a *Asker) askOnCard(ctx context.Context, q acp.Question, deadline time.Time) (acp.Answer, error) {
	secrets := a.set.config.Secrets
	card := questionCard(q, a.TaskID, secrets)
	if room.Length(secrets.String(q.Text)) > room.MaxQuestionText {
		a.notify("The next question is too long for its card. Here is all of it:\n\n" + q.Text)
	}
	for {
		asked := &cardQuestion{card: card}
		if _, err := a.await(ctx, asked, deadline, true); err != nil || asked.reply.Skipped {
			return nil, err
		}
		answer := restore(q, asked.reply.Answers, secrets)
		wrong := q.Check(answer)
		if wrong == nil {
			return answer, nil
		}
		a.notify(fmt.Sprintf("%v. Please answer again.", wrong))
	}
}

func questionCard(q acp.Question, taskID string, secrets *redact.Secrets) room.QuestionRequest {
	card := room.QuestionRequest{TaskRequestID: taskID, Text: room.Cut(secrets.String(cmp.Or(q.Text, "Please fill this in.")), room.MaxQuestionText)}
	for _, f := range q.Fields {
		field := room.Field{
			ID: f.ID, Type: room.FieldType(f.Type), Required: f.Required, Range: f.Range,
			Label: secrets.String(f.Label), Description: secrets.String(f.Description),
		}
		for _, c := range f.Choices[:min(len(f.Choices), room.MaxChoices)] {
			field.Choices = append(field.Choices, room.Choice{
				Value: secrets.String(c.Value), Label: secrets.String(c.Name), Description: secrets.String(c.Description),
			})
		}
		if extra := len(f.Choices) - room.MaxChoices; extra > 0 || len(f.Choices) == 0 && f.Type == acp.FieldChoices {
			field.Min, field.Max = nil, nil
			field.Type = room.FieldText // so that any choice can still be typed
			if extra > 0 {
				field.Description += fmt.Sprintf(" (%d more choices are not listed.)", extra)
			}
		}
		card.Fields = append(card.Fields, field)
	}
	return card
}

// restore gives back the real value of each choice that was shown redacted.
func restore(q acp.Question, given map[string][]string, secrets *redact.Secrets) acp.Answer {
	answer := acp.Answer{}
	for _, f := range q.Fields {
		for _, value := range given[f.ID] {
			if i := slices.IndexFunc(f.Choices, func(c acp.Choice) bool { return secrets.String(c.Value) == value }); i >= 0 {
				value = f.Choices[i].Value
			}
			answer[f.ID] = append(answer[f.ID], value)
		}
	}
	return answer
}

// cardQuestion is a question in a Room that has room.ExtQuestions.
type cardQuestion struct {
	card  room.QuestionRequest
	reply room.Question // set once it is settled
}

func (q *cardQuestion) post(ctx context.Context, seat Seat, id string, left time.Duration) (time.Duration, error) {
	card, lifetime := q.card, min(left, room.MaxLongCardLifetime)
	card.RequestID, card.ExpiresInMs = id, lifetime.Milliseconds()
	_, err := seat.Ask(ctx, card)
	return lifetime, err
}

func (q *cardQuestion) hear(event room.Event, shown postings) verdict {
	reply := event.Question
	if reply == nil {
		return unrelated
	}
	v := shown.cardVerdict(reply.RequestID, reply.Kind)
	if v == settled {
		if event.Participant.Kind != room.Human {
			return shown.cardVerdict(reply.RequestID, room.CardExpired)
		}
		q.reply = *reply
	}
	return v
}
