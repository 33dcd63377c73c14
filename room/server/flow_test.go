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

func TestPeopleSeeWhatAnAgentPublishesAndOtherAgentsDoNot(t *testing.T) {
	s, ctx := newScene(t, server.Config{}), t.Context()
	other := joinAgent(t, s.Endpoint, room.JoinArgs{RoomID: s.keys.RoomID, Name: "Other", InviteKey: s.keys.InviteKey})
	task := s.owner.StartTask(s.bot.id, "fix it")
	check(t, s.bot.PublishAgentInfo(ctx, room.AgentInfo{Harness: "h", DefaultModeID: "ask", ScopeModes: map[string]string{room.Scope(task): "auto"}}))
	check(t, s.bot.PublishProgress(ctx, room.Progress{ScopeID: room.Scope(task), TurnSequence: 1, Text: "Look", Plan: []room.PlanEntry{{Text: "read"}}}))
	must(s.bot.SendText(ctx, room.TextArgs{Text: "done", Report: &room.Report{Diff: "+x"}}))(t)

	state := s.owner.State()
	if bot := state.Agents[0]; bot.Info.Harness != "h" || bot.Progress[0].Text != "Look" || state.Tasks[0].ModeID != "auto" || state.Events[1].Report.Diff != "+x" {
		t.Errorf("the owner sees %+v", state)
	}
	if e := other.event(); e.Text != "done" || e.Report != nil {
		t.Errorf("the other Agent got %+v", e)
	}
	wantCode(t, other.PublishProgress(ctx, room.Progress{ScopeID: room.RoomScope, TurnSequence: 1}), "extension_required")

	s.bot.stream.Close()
	s.owner.Wait("the Agent to be shown as away", func(s room.State) bool { return len(s.Agents) == 1 && !s.Tasks[0].HolderConnected })
}

func TestAResumedAgentReadsOnAndARemovedOneCannot(t *testing.T) {
	s, ctx := newScene(t, server.Config{}), t.Context()
	must(s.bot.Ask(ctx, room.QuestionRequest{RequestID: "form", Text: "Which?", Fields: []room.Field{{ID: "a", Type: room.FieldText}}}))(t)
	s.owner.Answer(s.owner.WaitQuestion(), "this")
	s.Advance(room.Lease)
	_, err := s.bot.Open(ctx, 0)
	wantCode(t, err, room.CodeUnauthorized)

	args, c := botArgs(s.keys), newClient(t, s.Endpoint)
	args.InviteKey, args.ResumeOnly = "", true
	again := &agent{Seat: must(c.Join(ctx, args))(t), tb: t}
	again.stream = must(again.Open(ctx, s.bot.Cursor))(t)
	defer again.stream.Close()
	if e := again.event(); !again.Resumed || again.Participant.ID != s.bot.id || !e.Addressed || e.Question.Answers["a"][0] != "this" {
		t.Errorf("joined as %+v, and got %+v", again.Joined, e)
	}
	_, err = s.bot.SendText(ctx, room.TextArgs{Text: "with the old handle"})
	wantCode(t, err, room.CodeInvalidHandle)

	s.owner.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: s.bot.id})
	_, err = again.Open(ctx, 0)
	wantCode(t, err, room.CodeRemoved)
	_, err = c.Join(ctx, args)
	wantCode(t, err, room.CodeRemoved)
}

func TestLinksAreNotForLoopbackWhenOthersCanReachTheServer(t *testing.T) {
	s := roomtest.Start(t, server.Config{LinkOrigin: "http://192.0.2.1:4747"})
	wantText(t, roomtest.Create(t, s.URL).RoomURL, "http://192.0.2.1:4747/room?id=")
}
