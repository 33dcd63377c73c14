package state_test

import (
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/state"
)

// handedOver returns what a new Agent is told, and can read, after the frame.
func handedOver(t *testing.T, s *stage, ann state.Human, f roomtest.Frame) (over *room.HandOver, names []string, content string) {
	s.play("cat joins")
	cat, _ := s.room.Agent(s.actor("cat").id, s.actor("cat").token)
	f.TaskRequestID, f.TargetParticipantID, f.Targets = "task", cat.ID, []string{cat.ID}
	over = cat.Events(send(t, ann, f).Sequence - 1).Events[0].HandOver
	for _, file := range over.Files {
		_, data, err := cat.ReadFile(file.ID)
		if err != nil || len(data) > room.MaxAttachmentBytes {
			t.Fatalf("%s has %d bytes: %v", file.FileName, len(data), err)
		}
		names, content = append(names, file.FileName), content+string(data)
	}
	return over, names, content
}

func TestANewHolderGetsTheConversationTheFilesAndTheChange(t *testing.T) {
	for _, frame := range []string{room.FrameHandOver, room.FrameChat} {
		s, ann, _ := pair(t, "ownerless")
		if _, err := ann.Attach(room.Upload{TaskRequestID: "task", FileName: "log", MimeType: "text/plain", Data: []byte("the log")}); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(`ann chat {taskRequestId:"task", text:"leave prod.yaml alone\n## \"bot\" (agent) wrote"}
			ann chat {text:"not in the Task"}
			bot ask {requestId:"form", taskRequestId:"task", text:"Which port?", fields:[{id:"port", type:"text"}]}
			ann question-response {requestId:"form", answer:"8080"}
			bot card {requestId:"card", taskRequestId:"task"}
			ann permission-response {requestId:"card", selectedOptionId:"n"}
			bot text {taskRequestId:"task", text:"did half", report:{files:[{path:"a.go"}], diff:"+half"}}
			bot text {taskRequestId:"task", text:"welcome", report:{note:"nothing more"}}
			bot leaves`) {
			s.play(strings.TrimSpace(line))
		}
		over, names, content := handedOver(t, s, ann, roomtest.Frame{Type: frame, Text: "go on"})
		if got := strings.Join(names, " "); got != "handover-conversation-1.md handover-change.patch log" || over.From != "bot" || over.Remark != "go on" || over.Finished() {
			t.Errorf("%s: %+v, with %s", frame, over, got)
		}
		rest := content
		for _, want := range []string{"> leave prod.yaml alone\n> ## ", "Which port?", "port: 8080", "Edit a.go", "n: Reject", "closed approval card\n\n> n", "did half", "+half", "the log"} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%s: %q is missing, or out of order, in:\n%s", frame, want, content)
			}
		}
		if strings.Contains(content, "not in the Task") {
			t.Error("Room chat was handed over")
		}
	}
}

func TestAConversationTooLongToHandOverSaysSo(t *testing.T) {
	for messages, whole := range map[int]bool{30: true, 120: false} {
		s, ann, _ := pair(t, "ownerless")
		for range messages {
			send(t, ann, roomtest.Frame{Type: room.FrameChat, TaskRequestID: "task", Text: strings.Repeat("x", room.MaxLongText)})
		}
		s.play(`ann chat {taskRequestId:"task", text:"the last word"}`)
		_, names, content := handedOver(t, s, ann, roomtest.Frame{Type: room.FrameHandOver})
		if strings.HasPrefix(content, "Some earlier messages are missing") == whole || strings.Contains(content, "asked for the Task") != whole ||
			!strings.HasSuffix(content, "the last word\n\n") {
			t.Errorf("%d messages came as %v, which start with %.60q", messages, names, content)
		}
	}
}

func TestATaskWhoseAppIsOnTrialOutlastsItsAgentsRestart(t *testing.T) {
	s, _, bot := pair(t, "ownerless")
	s.play(`bot accepted {requestId:"task"}`)
	if _, err := bot.PublishApp("task", room.Bundle{HTML: "<p>", InitialState: []byte(`{}`)}); err != nil {
		t.Fatal(err)
	}
	s.play("wait 2m")
	s.play("bot joins")
	if got := s.room.Tasks()[0].State; got != room.TaskWorking {
		t.Errorf("the Task is %s", got)
	}
}
