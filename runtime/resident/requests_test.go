package resident_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/scope"
)

func (g *rig) request(from *client.Seat, script string) string {
	g.t.Helper()
	sent, err := from.SendCollab(g.t.Context(), room.CollabArgs{TargetParticipantID: g.id, Summary: script})
	must(g.t, err)
	return sent.RequestID
}

func (g *rig) result(taskID string) *room.Collab {
	g.t.Helper()
	return g.WaitEvent("a result", func(e room.Event) bool {
		return e.Collab != nil && e.Collab.RequestID == taskID && e.Collab.Kind.Terminal()
	}).Collab
}

func TestTheBuiltInHarnessesStatusAnswersAnAgentsRequest(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		peer := g.start().peer()
		g.WaitTask(g.request(peer, `result {"status":"completed","answer":"It adds."}`), room.TaskCompleted)
		g.WaitTask(g.request(peer, `result {"status":"incomplete","answer":"No files were changed."}`), room.TaskFailed)
	})
}

func TestAgentsThatAlwaysOpenANewRequestPause(t *testing.T) {
	g := ours(t)
	g.config.MaxAgentTurns = 1
	peer := g.start().peer()
	const script = `result {"status":"completed","answer":"Done."}`
	for range scope.AgentScopesPerTurn {
		g.WaitTask(g.request(peer, script), room.TaskCompleted)
	}
	g.contains(g.result(g.request(peer, script)).Summary, "I have paused")
	g.Say("carry on")
	g.WaitTask(g.request(peer, script), room.TaskCompleted)
}

func TestANeglectedRequestGivesItsSlotToANewTask(t *testing.T) {
	g := ours(t)
	peer := g.start().peer()
	var requests []string
	for n := range scope.MaxLive {
		requests = append(requests, g.request(peer, fmt.Sprint("say looking ", n)))
		g.WaitEvent("a reply", func(e room.Event) bool { return e.Text == fmt.Sprint("looking ", n) })
	}
	g.contains(g.result(g.task("say too soon")).Summary, "8 unfinished Tasks")

	g.agent.Neglect()
	g.run("say now")
	g.want(slices.Concat(g.steps(requests[0]), g.steps(requests[1])), "failed")
	g.contains(g.result(requests[0]).Summary, "no result")
}

func TestAFileForAnUnknownTaskIsRefused(t *testing.T) {
	g := ours(t).start()
	_, err := g.agent.Attach(t.Context(), room.AttachmentArgs{FileName: "a.txt", MimeType: "text/plain", DataBase64: "aGk=", TaskRequestID: "mistyped"})
	if !errors.Is(err, room.CodeUnknownTask) {
		t.Errorf("got %v", err)
	}
}

func TestACommandMayFollowAMentionOfTheAgent(t *testing.T) {
	g := ours(t).start()
	g.ask("", "say ready")
	say := func(text string) message {
		n := len(g.requests())
		g.Send(roomtest.Frame{Type: room.FrameChat, Targets: []string{g.id}, Text: text})
		testenv.Eventually(t, "a prompt", func() bool { return len(g.requests()) > n })
		return g.lastPrompt()
	}
	g.want([]string{say("@wren /status now").text()}, "/status now")
	meta := say("@Wren /unknown").Params.Meta.Free4chat
	g.want(append(meta.Names, meta.Text), "Wren", "Ada", "@Wren /unknown")
}
