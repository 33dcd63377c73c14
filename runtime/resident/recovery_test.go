package resident_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

func (g *rig) waitState(state resident.State) {
	g.t.Helper()
	testenv.Eventually(g.t, "the resident to be "+string(state), func() bool { return g.agent.Status().State == state })
}

// lapse cuts the link until the Agent's lease has run out.
func (g *rig) lapse() {
	g.relay.cut()
	g.Wait("the Agent to be away", func(s room.State) bool { return len(s.Agents) == 0 })
	for range 2 { // Ada's own presence must not run out
		g.server.Advance(room.Lease/2 + time.Second)
		g.State()
	}
}

func TestSilentLinkLosesAndRepeatsNothing(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.start().ask("", "say before")
		g.relay.hush()
		for n := range 3 {
			g.Say(fmt.Sprint("say message ", n), g.id)
		}
		g.WaitText("message 2")
		g.idle()
		g.want(g.requests(), "say before", "say message 0", "say message 1", "say message 2")
	})
}

func TestLapsedLeaseResumesTheSameSeat(t *testing.T) {
	g := ours(t).start()
	task := g.task("edit a.txt a")
	g.WaitApproval()
	for n := range 3 {
		if n == 1 {
			g.relay.cut()
		}
		g.Say(fmt.Sprint("say message ", n), g.id)
	}
	g.lapse()
	g.server.Advance(time.Minute)
	g.relay.mend()

	g.Decide(g.WaitApproval(), room.AllowOnce)
	g.WaitTask(task, room.TaskCompleted)
	g.WaitText("message 2")
	g.want(g.requests(), "edit a.txt a", "say message 0", "say message 1", "say message 2")
	g.want([]string{g.agent.Status().ParticipantID}, g.id)
}

func TestLapsedHostedLeaseIsOwnedUpTo(t *testing.T) {
	g := hosted(t).start()
	g.task("touch running && await go && say the result")
	g.reached("running")
	g.lapse()
	g.Say("the door code is amber")
	g.relay.mend()

	g.id = g.WaitText("joined again as a new participant").Participant.ID
	g.proceed()
	g.want([]string{g.WaitEvent("the result", func(e room.Event) bool { return e.Text == "the result" }).ScopeID}, "")
	g.ask("", "say hello")
	g.contains(g.lastPrompt().text(), "amber")
}

func TestApprovalAndStateSurviveAReconnect(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.start().task("edit a.txt a")
		card := g.WaitApproval()
		g.relay.cut()
		g.waitState(resident.Reconnecting)
		g.waitTask(task, "the Room to forget the turn", func(t room.Task) bool { return t.TurnSequence == 0 })
		g.relay.mend()
		g.waitTask(task, "the turn to be published again", func(t room.Task) bool { return t.TurnSequence > 0 })
		g.Decide(card, room.AllowOnce)
		g.WaitTask(task, room.TaskCompleted)
		g.waitState(resident.Waiting)
	})
}

func TestReplyWhoseAnswerWasLostIsNotRepeated(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		g.start().Say("say same", g.id)
		g.WaitText("same")
		var attempts atomic.Int64
		// The first attempt is lost on its way, and the next on the way back.
		g.relay.fail(`"same"`, false, func() bool {
			g.relay.fail(`"same"`, true, func() bool { return attempts.Add(1) == 1 })
			return true
		})
		g.Say("say same", g.id)
		g.ask("", "say after")
		if n := g.count("same"); n != 2 {
			t.Errorf("two replies were posted %d times", n)
		}
	})
}

func TestResultOfADroppedTaskGoesToTheRoom(t *testing.T) {
	g := hosted(t).start()
	g.task("touch running && await go && edit a.txt a")
	g.reached("running")
	for len(g.State().Tasks) > 0 {
		g.Say(strings.Repeat("x", room.MaxText))
	}
	g.proceed()
	g.Decide(g.WaitApproval(), room.AllowOnce)
	notice, said := g.WaitText("no longer lets me post in the Task `touch running"), g.WaitText("edited")
	if said.ScopeID != "" || notice.Sequence > said.Sequence {
		t.Errorf("notice %+v, then result %+v", notice, said)
	}
	g.idle()
}

func TestAbsentTargetDoesNotCostTheReply(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().run(`say the result\n[[free4chat:targets nobody]]`)
		if said := g.WaitEvent("the result", func(e room.Event) bool { return e.Text == "the result" }); said.ScopeID != room.Scope(task) {
			t.Errorf("the reply went to %q", said.ScopeID)
		}
	})
}

func TestCrashRepeatsNoTurnAndLosesNoInstruction(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.loadable().start().ask("", "say amber")
		task := g.task("edit a.txt a")
		g.WaitApproval()
		g.Say("session", g.id)
		g.Wait("the message to queue", func(s room.State) bool { return strings.Contains(toJSON(s.Agents), "queued") })
		g.crash()
		g.start()

		g.WaitText("My Runtime stopped while I was working on `edit a.txt a`")
		g.contains(g.WaitText("session=").Text, "turn=2", "loaded=true")
		g.want(g.requests(), "say amber", "edit a.txt a", "session")
		if !g.strict {
			g.WaitTask(task, room.TaskInterrupted)
			g.want(g.steps(task), "accepted", "failed")
		}
	})
}

func TestFinishedReplySurvivesACrash(t *testing.T) {
	for _, delivered := range []bool{false, true} {
		t.Run(fmt.Sprint("the Room had it: ", delivered), func(t *testing.T) {
			profiles(t, func(t *testing.T, g *rig) {
				var tried, crashed atomic.Bool
				g.relay.fail(`"kept"`, delivered, func() bool { tried.Store(true); return !crashed.Load() })
				g.start().Say("say kept", g.id)
				testenv.Eventually(t, "an attempt", func() bool { return tried.Load() && (!delivered || g.count("kept") == 1) })
				g.crash()
				crashed.Store(true)
				g.start().ask("", "say after")
				if n := g.count("kept"); n != 1 {
					t.Errorf("the reply was posted %d times", n)
				}
				g.want(g.requests(), "say kept", "say after")
			})
		})
	}
}

func TestNoTurnStartsThatCannotBeRecorded(t *testing.T) {
	g := ours(t).start()
	g.disk.full.Store(true)
	g.Say("say first", g.id)
	g.contains(g.WaitText("cannot write its state file").Text, "I have kept `say first`")
	g.contains(g.agent.Status().LastError, "no space left")
	g.want(g.requests())

	g.disk.full.Store(false)
	g.ask("", "say second")
	g.want(g.requests(), "say first", "say second")
}

func TestResidentEndsWithItsRoomAndNeverMakesItAgain(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		g.start().lapse()
		g.Send(roomtest.Frame{Type: room.FrameLeave})
		for range 4 {
			g.server.Advance(30 * 24 * time.Hour)
		}
		g.relay.mend()
		if err := ended(t, g.agent); !errors.Is(err, resident.ErrRoomGone) {
			t.Errorf("ended with %v", err)
		}
		g.config.Resume = true
		if _, err := resident.Start(t.Context(), g.config); !errors.Is(err, resident.ErrRoomGone) {
			t.Errorf("resumed with %v", err)
		}
	})
}

func TestRemovedAgentStaysOut(t *testing.T) {
	g := ours(t).start()
	g.Send(roomtest.Frame{Type: room.FrameRemove, TargetParticipantID: g.id})
	if err := ended(t, g.agent); !errors.Is(err, room.CodeRemoved) || g.agent.Status().State != resident.Stopped {
		t.Errorf("ended with %v, as %+v", err, g.agent.Status())
	}
}

func TestFloodOfUpdatesOutlastsAStalledRoom(t *testing.T) {
	g := ours(t).start()
	task := g.task("touch running && await go && flood 20000 && touch flooded && say done")
	g.reached("running")
	g.relay.cut()
	g.proceed()
	g.reached("flooded")
	g.relay.mend()
	g.WaitTask(task, room.TaskCompleted)
	g.contains(g.ask(task, "session"), "turn=2")
}

func TestRateLimitDelaysAReplyAndLosesNothing(t *testing.T) {
	g := hosted(t).start()
	g.relay.refuse(`"the result"`, room.CodeRateLimited)
	task := g.task("say the result")
	testenv.Eventually(t, "the refusal", func() bool { return strings.Contains(g.agent.Status().LastError, "rate_limited") })
	g.want(g.steps(task), "accepted")
	g.relay.refuse("nothing more", room.CodeRateLimited)
	g.WaitTask(task, room.TaskCompleted)
	g.WaitText("the result")
	g.waitState(resident.Waiting)
}

func TestReplyThatIsRefusedForGoodFailsItsTask(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.start().relay.refuse(`"the result"`, room.CodeInvalidRequest)
		g.WaitTask(g.task("say the result"), room.TaskFailed)
		g.WaitText("would not take one of my messages")
		g.run("say another")
	})
}

// The record and its letters are part of the store's format, so this one, which
// an earlier release could have written, must always be read.
func TestFirstFormatIsRead(t *testing.T) {
	g := ours(t).loadable()
	session := g.privateSession(g.dir, "say amber")
	g.start().crash()
	event := func(sequence int, text string) string {
		return fmt.Sprintf(`{"event":{"seq":%d,"scope":"room","addressed":true,"human":true,"body":`+
			`{"sequence":%[1]d,"type":"text","participant":{"id":"h","name":"Ada","kind":"human"},"text":%q}}}`, sequence, text)
	}
	g.Say("one")
	g.Say("two")
	must(t, g.disk.Commit(g.config.InstanceID, store.Change{
		State: fmt.Appendf(nil, `{"participantId":%q,"resumable":true,"since":1,"lastLetter":7,"scopes":{"cursor":2,"live":[`+
			`{"name":"room","phase":"running","queue":[%s,%s],"session":{"id":%q,"generation":1,"used":true,"primed":true}}]}}`,
			g.id, event(1, "say cut"), event(2, "session"), session),
		Unsent: map[uint64]json.RawMessage{7: []byte(`{"n":7,"key":"k","after":0,"text":{"text":"unsent"}}`)},
	}))
	g.start().WaitText("unsent")
	g.WaitText("working on `say cut`")
	g.contains(g.WaitText("session=").Text, session, "loaded=true")
}
