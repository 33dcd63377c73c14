package resident_test

import (
	"os"
	"slices"
	"testing"

	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestInterruptCancelsOpenApprovalsAndIgnoresALateClick(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().task("say partial && both edit a.txt a ;; edit b.txt b")
		cards := g.Wait("two cards", func(s room.State) bool { return len(s.Approvals) == 2 }).Approvals
		g.Interrupt(task)
		g.WaitEvent("the Task to end", func(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Failed })
		for _, card := range cards {
			// A hosted card cannot be withdrawn, so there the click is accepted.
			_, err := g.Try(roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[0].OptionID})
			if (err == nil) != g.strict {
				t.Errorf("late click: %v", err)
			}
		}
		g.stopped(task)
		g.contains(g.ask(task, "session"), "turn=2")
		if g.exists("a.txt") || g.exists("b.txt") {
			t.Error("a cancelled edit was made")
		}
		for _, e := range g.State().Events {
			g.lacks(e.Text, "partial")
		}
	})
}

func TestHarnessThatIgnoresCancelIsKilledBeforeStoppedIsShown(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().task("stubborn out.txt")
		g.reached("out.txt")
		pid := g.agent.Diagnostics().Harness.Lanes[0].ProviderPid
		g.Interrupt(task)
		g.stopped(task)
		if proc.Alive(pid) {
			t.Error("the Task shows as stopped while its Harness runs")
		}
		before, _ := os.ReadFile(g.path("out.txt"))
		g.WaitText("I ended its processes")
		g.ask(task, "say next")
		if after, _ := os.ReadFile(g.path("out.txt")); len(after) != len(before) {
			t.Errorf("the file grew from %d to %d bytes", len(before), len(after))
		}
	})
}

func TestSteerRunsItsInstructionNext(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.start().task("touch running && block")
		g.reached("running")
		g.SayInTask(task, "say A")
		g.SayInTask(task, "say B")
		turn := g.waitTask(task, "a queue", func(t room.Task) bool { return t.QueuedCount == 2 }).TurnSequence
		g.Send(roomtest.Frame{Type: room.FrameInterruptAndSend, TaskRequestID: task, TurnSequence: turn, Text: "say S"})
		g.WaitTask(task, room.TaskCompleted)
		g.want(g.requests(), "touch running && block", "say S", "say A", "say B")
		g.want(g.steps(task), "accepted", "completed")
	})
}

func TestRoomChatTurnCanBeInterrupted(t *testing.T) {
	g := ours(t).start()
	turn := g.Say("touch running && block", g.id)
	g.reached("running")
	g.Wait("the activity", func(s room.State) bool { return len(s.Agents) == 1 && len(s.Agents[0].Activity) == 1 })
	g.Send(roomtest.Frame{Type: room.FrameInterrupt, TurnSequence: turn})
	g.WaitText("Stopped by Ada.")
	g.ask("", "say next")
}

func TestLeaveFailsWhatIsOpenAndEndsTheHarness(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		running, waiting := g.start().task("touch running && block"), g.task("say never")
		g.reached("running")
		g.Say("say unanswered", g.id)
		g.SayInTask(waiting, "say nor this")
		g.waitTask(waiting, "a queue", func(t room.Task) bool { return t.QueuedCount == 2 })
		pid := g.agent.Diagnostics().Harness.Lanes[0].ProviderPid

		must(t, g.agent.Leave(t.Context()))
		must(t, g.agent.Err())
		g.want(g.steps(running), "accepted", "failed")
		g.want(g.steps(waiting), "failed")
		g.WaitText("I will not act on `say unanswered`")
		g.WaitText("I will not act on `say nor this`")
		if s := g.State(); len(s.Participants)+len(s.Away) != 1 || proc.Alive(pid) {
			t.Errorf("participants %+v, away %+v, Harness alive %v", s.Participants, s.Away, proc.Alive(pid))
		}
	})
}

func TestOnlyAHumanCanAskTheAgentToLeave(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		const script = `say Farewell\n[[free4chat:lifecycle leave]]`
		_, err := g.start().peer().SendText(t.Context(), room.TextArgs{Text: script, TargetParticipantIDs: []string{g.id}})
		must(t, err)
		g.WaitText("I am still here")
		g.Say(script, g.id)
		must(t, ended(t, g.agent))
		if slices.ContainsFunc(g.State().Participants, func(p room.Participant) bool { return p.ID == g.id }) || g.count("Farewell") > 0 {
			t.Errorf("the Agent is still seated, or its reply was posted")
		}
	})
}
