package state_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// FuzzFrame checks that no frame of a collaborator's decides an approval, and
// that a refused frame explains itself and changes nothing.
func FuzzFrame(f *testing.F) {
	for _, frameType := range []string{
		room.FrameChat, room.FrameCollabRequest, room.FrameCollabResult, room.FramePermissionResponse, room.FrameRequestChanges,
		room.FrameQuestionResponse, room.FrameInterruptAndSend, room.FrameHandOver, room.FrameSessionStart, room.FrameAction, room.FrameSetRole,
	} {
		f.Add(`{"type":"` + frameType + `","requestId":"card","taskRequestId":"task","targetParticipantId":"BOT","targets":["BOT"],
			"text":"x","summary":"x","turnSequence":1,"selectedOptionId":"y","answer":"y","actionType":"vote","status":"completed"}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, owner, bot := pair(t, "owned")
		s.play("cal enters invite")
		s.play(`bot card {requestId:"card", taskRequestId:"task"}`)
		s.play(`bot ask {requestId:"form", text:"x", fields:[{id:"n", type:"number"}]}`)
		cal, err := s.room.Human(s.actor("cal").token)
		var frame state.Frame
		if err != nil || json.Unmarshal([]byte(strings.ReplaceAll(text, "BOT", bot.ID)), &frame) != nil {
			return
		}
		before := s.room.Version()
		if err := cal.Apply(frame).Err; err != nil {
			if refusal, ok := errors.AsType[*room.Refusal](err); !ok || refusal.Message == "" || s.room.Version() != before {
				t.Errorf("refused with %v, version %d to %d", err, before, s.room.Version())
			}
		}
		if view := owner.State(room.Query{}); len(view.Approvals) != 1 {
			t.Error("the approval is no longer open")
		}
	})
}
