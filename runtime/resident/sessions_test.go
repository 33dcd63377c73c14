package resident_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/scope"
)

func (g *rig) runMany(n int) {
	for range n {
		g.run("say filler")
	}
}

func TestReleasedScopeResumesInItsOwnSession(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		first := g.loadable().start().run("say amber")
		session := g.lastPrompt().Params.SessionID
		g.runMany(scope.MaxLive)

		said := g.ask(first, "session")
		g.contains(said, "session="+session, "turn=2", "loaded=true")
		g.lacks(said+g.lastPrompt().text(), "OLD", bootstrap, "amber")
	})
}

func TestAnOldTaskKeepsItsConversationAndItsChangeAcrossARestart(t *testing.T) {
	for name, later := range map[string]int{"with no scope": scope.MaxLive + scope.MaxReleased, "on the shelf": 130} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, server.Config{NoRateLimits: true})
			first := g.loadable().start().run("exec echo amber > a.txt")
			g.runMany(later)
			g.agent.Close()
			g.config.Resume = true

			g.contains(g.start().ask(first, "session"), "turn=2", "loaded=true")
			g.lacks(g.lastPrompt().text(), bootstrap)
			g.ask(first, "exec rm a.txt")
			g.lacks(g.ends(first, room.Completed, room.Reverted).texts, "starting a new one")
		})
	}
}

func TestAnOldTaskNeverSharesASessionThatWasHandedToAnother(t *testing.T) {
	t.Parallel()
	g := newRig(t, server.Config{NoRateLimits: true})
	first := g.loadable().start().run("say amber")
	session := g.lastPrompt().Params.SessionID
	g.runMany(130)
	must(t, g.agent.Adopt(session, "", ""))
	g.run("say mine now")

	g.lacks(g.ask(first, "session"), session)
	g.WaitText("starting a new one")
}

func TestAReleasedTaskWhoseSessionCannotBeLoadedIsToldThatItIsNew(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		first := g.start().run("say amber")
		g.runMany(scope.MaxLive)
		g.waitTask(first, "the loss to show", func(t room.Task) bool { return t.Availability == room.SessionLost })

		g.contains(g.ask(first, "session"), "turn=1", "loaded=false")
		g.contains(g.lastPrompt().text(), bootstrap, "could not be continued")
		g.lacks(g.lastPrompt().text(), "amber")
		g.WaitText("starting a new one")
		g.waitTask(first, "the loss to clear", func(t room.Task) bool { return t.Availability == "" })
	})
}

func TestNinthUnfinishedTaskIsRefused(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.start()
		var last string
		for range scope.MaxLive {
			last = g.task("await go && say done")
		}
		ninth := g.task("say ninth")
		g.WaitTask(ninth, room.TaskFailed)
		g.proceed()
		g.WaitTask(last, room.TaskCompleted)
		g.want(g.steps(ninth), "failed")
		g.SayInTask(ninth, "say now")
		g.WaitTask(ninth, room.TaskCompleted)
	})
}

func TestCrashWithNoToolCallIsRetried(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		const script = "crash-once ../crashed && say recovered"
		task := g.start().run(script)
		g.want(g.requests(), script, script)
		g.contains(g.lastPrompt().text(), bootstrap)
		g.want(g.steps(task), "accepted", "completed")
	})
}

func TestCrashAfterAToolCallIsNeverRetried(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.loadable().start().run("say one")
		g.SayInTask(task, "tool Migrate && crash")
		g.stopped(task)
		g.lacks(g.WaitText("effects of that turn are unknown").Text, "scripted crash")
		g.contains(g.ask(task, "session"), "loaded=true")
		g.want(g.requests(), "say one", "tool Migrate && crash", "session")
	})
}

func TestCrashAfterAChangeThatNoToolCallShowedIsNeverRetried(t *testing.T) {
	g := ours(t).start()
	const script = "exec echo ran >> runs.txt && crash"
	task := g.task(script)
	g.stopped(task)
	g.want(g.ends(task, room.Failed, room.Changed).files(), "runs.txt +1 -0 new; may include another's edits")
	g.want(g.requests(), script)
}

func TestTaskThatKeepsFailingGivesUpItsQueueVisibly(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		const script = "await ../go && error -32603 boom"
		task := g.start().task(script)
		g.SayInTask(task, "say behind")
		g.waitTask(task, "a queue", func(t room.Task) bool { return t.QueuedCount == 1 && t.TurnSequence > 0 })
		g.write("../go", "")
		g.waitTask(task, "attention", func(t room.Task) bool { return t.State == room.TaskFailed && t.Availability == room.NeedsAttention })
		g.contains(g.WaitText("I have given up on").Text, "boom", "say behind")
		g.SayInTask(task, "say alone")
		g.WaitTask(task, room.TaskCompleted)
		g.want(g.requests(), script, script, script, "say alone")
	})
}

func TestIdleHarnessStopsAndItsSessionsComeBack(t *testing.T) {
	g := ours(t).loadable()
	g.config.IdleStop = time.Millisecond
	g.start().ask("", "say amber")
	testenv.Eventually(t, "the Harness to stop", func() bool { return g.agent.Diagnostics().Harness.Lanes[0].State == "reaped" })
	g.contains(g.ask("", "session"), "turn=2", "loaded=true")
	g.lacks(toJSON(g.State()), "could not continue")
}

// privateSession holds a conversation with the Harness outside any Room.
func (g *rig) privateSession(project, text string) string {
	ctx := context.Background()
	h, err := acp.Start(ctx, g.config.Harness)
	must(g.t, err)
	defer h.Close()
	s, err := h.NewSession(ctx, project)
	must(g.t, err)
	_, err = s.Prompt(ctx, acp.Prompt{Text: text}, acp.Handler{})
	must(g.t, err)
	return s.ID
}

func (g *rig) list(frame roomtest.Frame) room.FrameResult {
	frame.Type, frame.TargetParticipantID = room.FrameSessionList, g.id
	return g.Send(frame)
}

func TestTaskContinuesAListedSession(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		project := t.TempDir()
		session := g.loadable().privateSession(project, "Parser rewrite")
		page := g.start().list(roomtest.Frame{})
		g.lacks(toJSON(page), session, project)
		if len(page.Sessions) != 1 || page.Sessions[0].Title != "Parser rewrite" || len(page.Projects) != 2 {
			t.Fatalf("page = %s", toJSON(page))
		}
		start := roomtest.Frame{
			Type: room.FrameSessionStart, TargetParticipantID: g.id, Summary: "session",
			SessionToken: page.Sessions[0].Token, ModeID: "auto", ConfigOptions: map[string]string{"model": "large"},
		}
		g.WaitTask(g.Send(start).RequestID, room.TaskCompleted)
		g.contains(g.WaitText("session=").Text, session, "loaded=true", "mode=auto", "model=large", project)
		g.contains(g.lastPrompt().text(), "handed to the Room")
		if audit, _ := g.disk.Audit(); len(audit) != 1 || !audit[0].Standing {
			t.Errorf("audit = %+v", audit)
		}
		if _, err := g.Try(start); !errors.Is(err, handoff.Expired) {
			t.Errorf("second use of the token: %v", err)
		}

		fresh := roomtest.Frame{Type: room.FrameSessionStart, TargetParticipantID: g.id, Summary: "say hello", ProjectToken: page.Sessions[0].ProjectToken}
		g.contains(g.ask(g.Send(fresh).RequestID, "session"), "loaded=false", "mode=ask", project)
		fresh.ModeID = "reckless"
		if _, err := g.Try(fresh); !errors.Is(err, handoff.ControlUnavailable) {
			t.Errorf("a mode that is not offered: %v", err)
		}
	})
}

func TestOperatorHandsASessionToTheNextTask(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		session := g.loadable().privateSession(g.dir, "Parser rewrite")
		rows, _, err := g.start().agent.ListSessions(t.Context(), "", "")
		if err != nil || len(rows) != 1 || rows[0].ID != session {
			t.Fatalf("sessions = %+v, %v", rows, err)
		}
		must(t, g.agent.Adopt(session, "", ""))
		if g.agent.Adopt("another", "", "") == nil || !g.agent.Handoff().Armed {
			t.Error("a second session was armed, or the first was not")
		}
		g.run("history")
		g.WaitText("Parser rewrite")
		if g.agent.Handoff().Armed || g.agent.ClearHandoff() == nil || g.agent.Adopt(session, "", "") == nil {
			t.Error("the session is still on offer")
		}
	})
}

func TestHandedOverSessionFailsClosed(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		must(t, g.loadable().start().agent.Adopt("s-missing", "", ""))
		task := g.task("say hello")
		g.waitTask(task, "the loss", func(t room.Task) bool { return t.State == room.TaskFailed && t.Availability == room.SessionLost })
		g.SayInTask(task, "say again")
		g.WaitText("given up on `say again`")
		g.want(g.requests())
		if n := len(g.received("session/new")); n != 1 {
			t.Errorf("%d new sessions, want only Room chat's", n)
		}
	})
}

func TestTaskOfADepartedAgentCanBeTakenOver(t *testing.T) {
	g := ours(t).start()
	peer := g.peer()
	task := g.StartTask(peer.Participant.ID, "Paint the shed amber")
	must(t, peer.Leave(t.Context()))
	g.Send(roomtest.Frame{Type: room.FrameHandOver, TaskRequestID: task, TargetParticipantID: g.id, Text: "say taken"})
	g.WaitTask(task, room.TaskCompleted)
	g.contains(g.lastPrompt().text(), "Paint the shed amber")
}

func TestCreatedRoomAndItsOperations(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		ctx := t.Context()
		g.config.RoomID, g.config.Key, g.config.Owned = "", "", true
		welcome := g.start().agent.Welcome()
		if welcome.Invite == nil || welcome.Owned == g.strict {
			t.Fatalf("welcome = %+v", welcome)
		}
		g.keys = room.Keys{RoomID: welcome.RoomID}
		if welcome.Owned {
			g.keys = *welcome.Keys
		}
		g.Human = roomtest.Join(t, room.Link{Origin: g.server.URL, RoomID: g.keys.RoomID, Key: g.keys.OwnerKey}.String(), "Ada")
		g.want([]string{g.WaitAgent().RuntimeHostID}, g.agent.Status().RuntimeHostID)

		_, err := g.agent.SetCapabilities(ctx, []string{"Go", "go", "review"})
		must(t, err)
		g.want(g.agent.Status().Capabilities, "go", "review")

		peer := g.peer()
		_, err = peer.PublishSurface(ctx, "image/jpeg", []byte("picture"))
		must(t, err)
		var path string
		testenv.Eventually(t, "the snapshot", func() bool {
			_, path, err = g.agent.ReadSurface(ctx, peer.Participant.ID)
			return err == nil
		})
		if data, _ := os.ReadFile(path); string(data) != "picture" || !strings.HasSuffix(path, ".jpg") {
			t.Errorf("%s holds %q", path, data)
		}

		sequence := g.Say("amber")
		page, err := g.agent.ReadContext(ctx, room.ContextArgs{AfterSequence: new(sequence - 1)})
		must(t, err)
		g.contains(fmt.Sprint(page.Events), "amber")
		must(t, g.agent.Leave(ctx))
		if _, err := os.Stat(path); err == nil {
			t.Error("the snapshot outlived the resident")
		}
	})
}
