package resident_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/scope"
)

// reasoned is a permission request of a Harness that takes reasons.
const reasoned = `permit {"_meta":{"protoagent":{"takes_reason":true}}}`

func TestAHarnessThatTakesReasonsHearsEachReviewInTheSameTurn(t *testing.T) {
	g := ours(t).start()
	const rounds = scope.MaxQueue + 1
	task := g.task(strings.Repeat(reasoned+" && ", rounds) + "say done")
	for i := range rounds {
		g.Send(roomtest.Frame{
			Type: room.FrameRequestChanges, RequestID: g.WaitApproval().RequestID, Text: fmt.Sprint("Remark ", i),
			Comments: []room.Comment{{Path: "b.go", Line: 7, Quote: "x := 1", Text: "Name it."}},
		})
	}
	g.WaitTask(task, room.TaskCompleted)
	g.idle()
	g.contains(g.WaitText("done").Text, `Ada wrote:\nRemark 0`, "Remark 8", "b.go:7", "x := 1", "Name it.")
	g.want(g.steps(task), "accepted", "completed")
	if asked := g.requests(); len(asked) != 1 {
		t.Errorf("requests = %q", asked)
	}
	g.lacks(g.ask(task, "prompt"), "Remark 0")
}

func TestAReviewThatCannotGoWithTheRejectionGetsTheNextTurn(t *testing.T) {
	profiles(t, func(t *testing.T, g *rig) {
		task := g.start().task(reasoned)
		review := "Use tabs."
		if !g.strict {
			review += strings.Repeat(" Really.", room.MaxLongText/8)
		}
		g.Send(roomtest.Frame{Type: room.FrameRequestChanges, RequestID: g.WaitApproval().RequestID, Text: review})
		g.contains(g.WaitText("chose reject").Text, "Ada also sent you a message")
		g.WaitTask(task, room.TaskCompleted)
		g.idle()
		if asked := g.requests(); len(asked) != 2 || !strings.Contains(asked[1], "Use tabs.") {
			t.Errorf("requests = %.300q", asked)
		}
	})
}

func TestAPlainRejectionHasNoWordsAndATimeoutIsUnanswered(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		task := g.start().task(reasoned)
		g.Decide(g.WaitApproval(), room.RejectOnce)
		g.WaitTask(task, room.TaskCompleted)
		g.lacks(g.WaitText("chose reject").Text, "heard")

		g.config.InstanceID, g.config.Name, g.config.ApprovalTimeout = "impatient", "Swift", time.Second
		g.start().task(reasoned)
		g.WaitText(`heard {"unanswered":true} and chose reject`)
	})
}
