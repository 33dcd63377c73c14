package cards

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/acp"
	"free4chat-agent/room"
)

func colour() acp.Question {
	return acp.Question{Text: "Which colour?", Fields: []acp.Field{{
		ID: "answer", Type: acp.FieldText, Required: true,
		Choices: []acp.Choice{{Value: "Red", Name: "Red"}, {Value: "use " + secret, Name: "use " + secret}},
	}}}
}

func wantAnswer(t *testing.T, p pending[acp.Answer], want acp.Answer) {
	t.Helper()
	if diff := cmp.Diff(want, p.result(t)); diff != "" {
		t.Error(diff)
	}
}

func (r *rig) answer(by room.Author, reply room.Question) {
	reply.RequestID, reply.Kind = last(r.questions).RequestID, room.CardResolved
	r.deliver(by, room.Event{Type: room.TypeAction, ActionType: room.ActionQuestion, Question: &reply})
}

func (r *rig) step(by room.Author, kind room.CollabKind, summary string) (consumed bool) {
	id := last(r.requests).RequestID
	return r.deliver(by, room.Event{ScopeID: room.Scope(id), Collab: &room.Collab{RequestID: id, Kind: kind, Summary: summary}})
}

func TestAQuestionCardIsAnsweredByAPersonOrSkipped(t *testing.T) {
	inRoom(t, false, func(t *testing.T, r *rig) {
		answer := r.ask(colour())
		shown := r.questions[0].Fields[0].Choices[1].Value
		if strings.Contains(fmt.Sprint(r.questions), secret) || r.questions[0].TaskRequestID != taskID {
			t.Errorf("card = %+v", r.questions[0])
		}
		r.answer(robot, room.Question{Answers: map[string][]string{"answer": {"Red"}}})
		answer.wantOpen(t)
		r.answer(bob, room.Question{Answers: map[string][]string{"answer": {shown}}})
		wantAnswer(t, answer, acp.Answer{"answer": {"use " + secret}})

		answer = r.ask(colour())
		r.answer(ada, room.Question{Skipped: true})
		wantAnswer(t, answer, nil)
		if len(r.notices)+len(r.audit) > 0 {
			t.Errorf("notices %q, audit %v", r.notices, r.audit)
		}
	})
}

func TestAChoiceBeyondTheCardsLimitCanBeTyped(t *testing.T) {
	inRoom(t, false, func(t *testing.T, r *rig) {
		field := acp.Field{ID: "n", Type: acp.FieldChoice}
		for i := range 40 {
			field.Choices = append(field.Choices, acp.Choice{Value: fmt.Sprint("v", i)})
		}
		answer := r.ask(acp.Question{Text: "Which?", Fields: []acp.Field{field}})
		r.answer(ada, room.Question{Answers: map[string][]string{"n": {"v99"}}})
		r.wantNotice("among the choices")
		r.answer(ada, room.Question{Answers: map[string][]string{"n": {"v39"}}})
		wantAnswer(t, answer, acp.Answer{"n": {"v39"}})
	})
}

func TestAnUnansweredQuestionIsSkippedAloud(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		answer := r.ask(colour())
		time.Sleep(timeout)
		wantAnswer(t, answer, nil)
		r.wantNotice(`Nobody answered "Which colour?"`)
		if posts := len(r.questions) + len(r.requests); posts != 1 {
			t.Errorf("it was asked %d times", posts)
		}
	})
}

func TestACredentialIsNeverAskedForInARoom(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		q := colour()
		q.Fields[0].Secret = true
		wantAnswer(t, r.ask(q), nil)
		r.wantNotice("credential")
	})
}

func TestAHostedQuestionTakesItsHumansNextWord(t *testing.T) {
	for name, c := range map[string]struct {
		reply func(*rig) bool
		want  acp.Answer
	}{
		"in the Task":            {func(r *rig) bool { return r.write(ada, taskID, "Teal") }, acp.Answer{"answer": {"Teal"}}},
		"in the question's Task": {func(r *rig) bool { return r.write(ada, r.requests[0].RequestID, "Teal") }, acp.Answer{"answer": {"Teal"}}},
		"completed":              {func(r *rig) bool { return r.step(ada, room.Completed, "Teal") }, acp.Answer{"answer": {"Teal"}}},
		"declined":               {func(r *rig) bool { return r.step(ada, room.Declined, "") }, nil},
		"failed":                 {func(r *rig) bool { return r.step(ada, room.Failed, "no idea") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inRoom(t, true, func(t *testing.T, r *rig) {
				answer := r.ask(colour())
				if asked := r.requests[0]; asked.TargetParticipantID != ada.ID || !strings.Contains(asked.Summary, "Which colour?\n\nAnswer in your own words, or with one of:\n- Red") {
					t.Errorf("request = %+v", asked)
				}
				r.wantNotice("Which colour?")
				earlier := room.Event{Sequence: 1, Type: room.TypeText, Addressed: true, Participant: ada, ScopeID: room.Scope(taskID)}
				if r.open.Consume(earlier) || r.write(bob, taskID, "Pink") || r.write(ada, "task-2", "Pink") || !r.step(ada, room.Accepted, "") {
					t.Error("an event that is no answer went the wrong way")
				}
				answer.wantOpen(t)
				if !c.reply(r) {
					t.Error("the answer would also start a turn")
				}
				wantAnswer(t, answer, c.want)
				if r.write(ada, taskID, "And now this") {
					t.Error("a later message was swallowed")
				}
			})
		})
	}
}

func TestAMessageToAClosedHostedQuestionIsRefusedAloud(t *testing.T) {
	inRoom(t, true, func(t *testing.T, r *rig) {
		answer := r.ask(colour())
		r.write(ada, taskID, "Teal")
		answer.result(t)
		if !r.write(ada, r.requests[0].RequestID, "Or pink") {
			t.Error("the question's Task would take a scope")
		}
		r.wantNotice("not passed on")
	})
}

func TestAHostedFormIsAskedAFieldAtATime(t *testing.T) {
	inRoom(t, true, func(t *testing.T, r *rig) {
		answer := r.ask(acp.Question{Text: "Set up", Fields: []acp.Field{
			{ID: "size", Label: "Size", Type: acp.FieldInteger, Required: true},
			{ID: "note", Type: acp.FieldText},
			{ID: "os", Type: acp.FieldChoices, Choices: []acp.Choice{{Value: "linux"}, {Value: "mac"}}},
		}})
		r.write(ada, taskID, "big")
		r.wantNotice("Size must be a whole number")
		r.write(ada, taskID, "3")
		r.step(ada, room.Declined, "")
		r.write(ada, taskID, "mac,linux")
		wantAnswer(t, answer, acp.Answer{"size": {"3"}, "note": nil, "os": {"mac", "linux"}})
	})
}
