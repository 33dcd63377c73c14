package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

// Human is a person in a Room, acting through the Human API. A refusal fails
// the test.
type Human struct {
	room.Seat
	tb  testing.TB
	api string
}

// Enter seats a Human by a Room link, whose key decides the role.
func Enter(tb testing.TB, link, name string) *Human {
	tb.Helper()
	l, err := room.ParseLink(link)
	if err != nil {
		tb.Fatal(err)
	}
	h := &Human{tb: tb, api: l.Origin + room.APIPath(l.RoomID)}
	h.call(http.MethodPost, "/humans", room.Entry{Name: name, Key: l.Key}, &h.Seat)
	return h
}

func (h *Human) call(method, path string, body, result any) {
	h.tb.Helper()
	data, err := json.Marshal(body)
	if err != nil {
		h.tb.Fatal(err)
	}
	request, err := http.NewRequest(method, h.api+path, bytes.NewReader(data))
	if err != nil {
		h.tb.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if h.Token != "" {
		request.Header.Set("Authorization", "Bearer "+h.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.tb.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 || json.Unmarshal(reply, result) != nil {
		h.tb.Fatalf("%s %s %s: %s %s (%v)", method, path, data, response.Status, reply, err)
	}
}

// State returns the Room as the Human sees it.
func (h *Human) State() (state room.State) {
	h.tb.Helper()
	h.call(http.MethodGet, "/state", nil, &state)
	return state
}

// Send does one thing in the Room.
func (h *Human) Send(frame room.HumanFrame) (result room.FrameResult) {
	h.tb.Helper()
	h.call(http.MethodPost, "/frames", frame, &result)
	return result
}

// StartTask gives an Agent a Task, and returns the Task's id.
func (h *Human) StartTask(agentID, text string) string {
	h.tb.Helper()
	return h.Send(room.HumanFrame{Type: room.FrameCollabRequest, TargetParticipantID: agentID, Summary: text}).RequestID
}

// Await waits for a state in which cond holds. what completes "waiting for".
func (h *Human) Await(what string, cond func(room.State) bool) (state room.State) {
	h.tb.Helper()
	held := false
	defer func() {
		if !held {
			last, _ := json.Marshal(state)
			h.tb.Logf("the Room was: %s", last)
		}
	}()
	testenv.Eventually(h.tb, what, func() bool {
		state = h.State()
		held = cond(state)
		return held
	})
	return state
}

// AwaitTask waits until a Task is in the given state.
func (h *Human) AwaitTask(id string, want room.TaskState) room.State {
	h.tb.Helper()
	return h.Await("the Task to be "+string(want), func(s room.State) bool {
		return slices.ContainsFunc(s.Tasks, func(t room.Task) bool { return t.RequestID == id && t.State == want })
	})
}

// AwaitApproval waits for an open approval card, and returns the oldest.
func (h *Human) AwaitApproval() room.Approval {
	h.tb.Helper()
	return h.Await("an approval card", func(s room.State) bool { return len(s.Approvals) > 0 }).Approvals[0]
}

// Decide picks a card's first option of a kind, such as room.AllowOnce.
func (h *Human) Decide(card room.Approval, kind string) {
	h.tb.Helper()
	i := slices.IndexFunc(card.Options, func(o room.Option) bool { return o.Kind == kind })
	if i < 0 {
		h.tb.Fatalf("the card has no %s option: %+v", kind, card.Options)
	}
	h.Send(room.HumanFrame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[i].OptionID})
}

// AwaitReply waits for an Agent's message that holds part, and returns its text.
func (h *Human) AwaitReply(part string) (text string) {
	h.tb.Helper()
	h.Await("an Agent to say "+part, func(s room.State) bool {
		return slices.ContainsFunc(s.Events, func(e room.Event) bool {
			text = e.Text
			return e.Participant.Kind == room.Agent && strings.Contains(text, part)
		})
	})
	return text
}
