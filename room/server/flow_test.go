package server_test

import (
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func TestATaskIsReviewedAndCompleted(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s, ctx := newScene(t, config), t.Context()
		task := s.owner.StartTask(s.bot.id, "fix it")
		request := s.bot.event()
		if !request.Addressed || request.ScopeID != room.Scope(task) || request.Collab.Summary != "fix it" {
			t.Fatalf("request = %+v", request)
		}
		must(s.bot.SendCollab(ctx, room.CollabArgs{RequestID: task, Decision: room.Accepted}))(t)
		check(t, s.bot.PublishExecution(ctx, room.Execution{TaskRequestID: task, CurrentTurnSequence: request.Sequence, Phase: room.PhaseRunning}))
		check(t, s.bot.PublishActivity(ctx, room.Activity{ScopeID: room.Scope(task), State: new(room.Working), TurnSequence: request.Sequence}))
		s.owner.WaitTask(task, room.TaskWorking)

		must(s.bot.RequestPermission(ctx, card("card-1", task)))(t)
		s.owner.WaitTask(task, room.TaskWaiting)
		approval := s.owner.WaitApproval()
		if shown := approval.Diff == "-a\n+b\n"; shown == config.Strict {
			t.Errorf("diff = %q", approval.Diff)
		}
		s.owner.Decide(approval, room.AllowOnce)
		if p := s.bot.event().Permission; p.Kind != room.CardResolved || p.SelectedOptionID != "y" || p.HumanName != "Olga" {
			t.Errorf("decision = %+v", p)
		}

		s.owner.Interrupt(task)
		if control := frame[*room.TaskControl](s.bot); control.TaskRequestID != task || control.TurnSequence != request.Sequence {
			t.Errorf("control = %+v", control)
		}
		must(s.bot.SendText(ctx, room.TextArgs{Text: "done", TaskRequestID: task}))(t)
		must(s.bot.SendCollab(ctx, room.CollabArgs{RequestID: task, Status: room.Completed, Summary: "fixed"}))(t)
		check(t, s.bot.PublishActivity(ctx, room.Activity{ScopeID: room.Scope(task)}))
		s.owner.WaitText("done")
		s.owner.WaitTask(task, room.TaskCompleted)
		check(t, s.bot.Leave(ctx))
	})
}
