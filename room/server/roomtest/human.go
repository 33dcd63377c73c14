package roomtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

// Human is a script's person in a Room. Its methods end the test on any
// failure, except those named Try, which return the server's *room.Refusal.
type Human struct {
	room.Seat
	tb   testing.TB
	base string
}

// Create makes a Room on the server at origin.
func Create(tb testing.TB, origin string) (keys room.Keys) {
	tb.Helper()
	h := &Human{tb: tb, base: origin}
	h.must("create a Room", h.call(room.PathRooms, struct{}{}, &keys))
	return keys
}

// Join seats a person by a Room link, whose key decides the role.
func Join(tb testing.TB, link, name string) *Human {
	tb.Helper()
	h, err := TryJoin(tb, link, name)
	if err != nil {
		tb.Fatalf("%s joins: %v", name, err)
	}
	return h
}

// TryJoin is Join for an entry that may be refused.
func TryJoin(tb testing.TB, link, name string) (*Human, error) {
	parsed, err := room.ParseLink(link)
	if err != nil {
		return nil, err
	}
	h := &Human{tb: tb, base: parsed.Origin + room.APIPath(parsed.RoomID)}
	return h, h.call("/humans", room.Entry{Name: name, Key: parsed.Key}, &h.Seat)
}

// call posts body as JSON, or with none makes a GET.
func (h *Human) call(path string, body, reply any) error {
	if body == nil {
		return h.callWith(http.MethodGet, path, nil, reply)
	}
	return h.callWith(http.MethodPost, path, body, reply)
}

func (h *Human) callWith(method, path string, body, reply any) error {
	var data []byte
	var err error
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	if data, err = h.request(method, path, "application/json", data); err != nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

func (h *Human) request(method, path, contentType string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, h.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Authorization", "Bearer "+h.Token)
	resp, err := (&http.Client{Timeout: testenv.Patience}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return data, err
	}
	refusal := new(room.Refusal)
	if err := json.Unmarshal(data, refusal); err != nil {
		return nil, fmt.Errorf("%s: %.200s", resp.Status, data)
	}
	return nil, refusal
}

func (h *Human) must(what string, err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatalf("%s: %v", what, err)
	}
}

// Try sends a frame that may be refused.
func (h *Human) Try(frame Frame) (result room.FrameResult, err error) {
	err = h.call("/frames", frame, &result)
	return result, err
}

// Send sends a frame.
func (h *Human) Send(frame Frame) room.FrameResult {
	h.tb.Helper()
	result, err := h.Try(frame)
	h.must("send "+frame.Type, err)
	return result
}

// Say posts to the Room conversation, and returns the message's sequence.
func (h *Human) Say(text string, targets ...string) int64 {
	h.tb.Helper()
	return h.Send(Frame{Type: room.FrameChat, Text: text, Targets: targets}).Sequence
}

// SayInTask posts a follow-up, and returns its sequence.
func (h *Human) SayInTask(taskID, text string) int64 {
	h.tb.Helper()
	return h.Send(Frame{Type: room.FrameChat, Text: text, TaskRequestID: taskID}).Sequence
}

// StartTask gives an Agent a Task, and returns its id.
func (h *Human) StartTask(agentID, text string) string {
	h.tb.Helper()
	return h.Send(Frame{Type: room.FrameCollabRequest, TargetParticipantID: agentID, Summary: text}).RequestID
}

// Decide picks a card's first option of a kind, such as room.AllowOnce.
func (h *Human) Decide(card room.Approval, kind string) {
	h.tb.Helper()
	i := slices.IndexFunc(card.Options, func(o room.Option) bool { return o.Kind == kind })
	if i < 0 {
		h.tb.Fatalf("card %q offers no %s: %+v", card.Title, kind, card.Options)
	}
	h.Send(Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[i].OptionID})
}

// Answer answers a question's first field.
func (h *Human) Answer(question room.OpenQuestion, answer string) {
	h.tb.Helper()
	h.Send(Frame{Type: room.FrameQuestionResponse, RequestID: question.RequestID, Answer: answer})
}

// Interrupt waits for a turn of the Task to be running, and stops it.
func (h *Human) Interrupt(taskID string) {
	h.tb.Helper()
	task := await(h, "a running turn", tasks, func(t room.Task) bool { return t.RequestID == taskID && t.TurnSequence > 0 })
	h.Send(Frame{Type: room.FrameInterrupt, TaskRequestID: taskID, TurnSequence: task.TurnSequence})
}

// Upload posts a file.
func (h *Human) Upload(u room.Upload) room.Attachment {
	h.tb.Helper()
	query := url.Values{"fileName": {u.FileName}, "taskRequestId": {u.TaskRequestID}, "wake": {strconv.FormatBool(u.Wake)}, "clientKey": {u.ClientKey}}
	data, err := h.request(http.MethodPost, "/attachments?"+query.Encode(), u.MimeType, u.Data)
	h.must("upload", err)
	var reply struct{ Attachment room.Attachment }
	h.must("upload", json.Unmarshal(data, &reply))
	return reply.Attachment
}

// Download returns the bytes of an attachment.
func (h *Human) Download(attachmentID string) []byte {
	h.tb.Helper()
	data, err := h.request(http.MethodGet, "/attachments/"+attachmentID, "", nil)
	h.must("download", err)
	return data
}

// Patch downloads the patch of the report at a sequence, as the page's link does.
func (h *Human) Patch(sequence int64) string {
	h.tb.Helper()
	data, err := h.request(http.MethodGet, fmt.Sprint("/patches/", sequence), "", nil)
	h.must("download the patch", err)
	return string(data)
}

// State returns the Room with all its events.
func (h *Human) State() room.State {
	h.tb.Helper()
	return h.Wait("the state", func(room.State) bool { return true })
}

// Wait returns the first state for which ok holds. what completes "waiting for".
func (h *Human) Wait(what string, ok func(room.State) bool) room.State {
	h.tb.Helper()
	for deadline := time.Now().Add(testenv.Patience); ; {
		var state room.State
		h.must("waiting for "+what, h.call("/state", nil, &state))
		if ok(state) {
			return state
		}
		if time.Now().After(deadline) {
			h.tb.Fatalf("gave up waiting for %s; the Room has:\n%s", what, Describe(state))
		}
		h.must("waiting for "+what, h.call(fmt.Sprintf("/state?after=%d&version=%d&wait=5", state.Cursor, state.Version), nil, new(struct{})))
	}
}

// await returns the first element of a list in the state that matches.
func await[T any](h *Human, what string, list func(room.State) []T, match func(T) bool) T {
	h.tb.Helper()
	found := list(h.Wait(what, func(s room.State) bool { return slices.ContainsFunc(list(s), match) }))
	return found[slices.IndexFunc(found, match)]
}

func tasks(s room.State) []room.Task { return s.Tasks }

// WaitAgent returns the first connected Agent.
func (h *Human) WaitAgent() room.Participant {
	h.tb.Helper()
	return await(h, "an Agent", func(s room.State) []room.Participant { return s.Participants }, func(p room.Participant) bool { return p.Kind == room.Agent })
}

// WaitTask waits for a Task to be in a state.
func (h *Human) WaitTask(taskID string, state room.TaskState) room.Task {
	h.tb.Helper()
	return await(h, "the Task to be "+string(state), tasks, func(t room.Task) bool { return t.RequestID == taskID && t.State == state })
}

// WaitApproval returns the oldest open approval.
func (h *Human) WaitApproval() room.Approval {
	h.tb.Helper()
	return h.Wait("an approval", func(s room.State) bool { return len(s.Approvals) > 0 }).Approvals[0]
}

// WaitQuestion returns the oldest open question.
func (h *Human) WaitQuestion() room.OpenQuestion {
	h.tb.Helper()
	return h.Wait("a question", func(s room.State) bool { return len(s.Questions) > 0 }).Questions[0]
}

// WaitEvent returns the first event that matches.
func (h *Human) WaitEvent(what string, match func(room.Event) bool) room.Event {
	h.tb.Helper()
	return await(h, what, func(s room.State) []room.Event { return s.Events }, match)
}

// WaitText returns an Agent's first message that contains part.
func (h *Human) WaitText(part string) room.Event {
	h.tb.Helper()
	return h.WaitEvent(fmt.Sprintf("an Agent to say %q", part), func(e room.Event) bool {
		return e.Participant.Kind == room.Agent && e.Type == room.TypeText && strings.Contains(e.Text, part)
	})
}

// Describe returns a Room's events and Tasks, one a line, for a failed test.
func Describe(s room.State) string {
	var b strings.Builder
	for _, e := range s.Events {
		fmt.Fprintf(&b, "%d %s [%.13s] %s\n", e.Sequence, e.Participant.Name, e.ScopeID, Gist(e))
	}
	for _, t := range s.Tasks {
		fmt.Fprintf(&b, "task:%.8s is %s\n", t.RequestID, t.State)
	}
	for _, c := range s.Changes {
		fmt.Fprintf(&b, "change %s of task:%.8s is %s at revision %d; busy %q, note %q, checks %.600v\n", c.ChangeID, c.TaskRequestID, c.State, c.Revision, c.Busy, c.Note, fmt.Sprint(c.Checks))
	}
	return b.String()
}

// Gist returns what an event says, in one line.
func Gist(e room.Event) string {
	switch {
	case e.Collab != nil:
		return fmt.Sprintf("%s %.300q", e.Collab.Kind, e.Collab.Summary)
	case e.Permission != nil && e.Permission.ToolCall != nil:
		return fmt.Sprintf("permission %s %q", e.Permission.Kind, e.Permission.ToolCall.Title)
	case e.Permission != nil:
		return strings.TrimSpace(fmt.Sprintf("permission %s %s", e.Permission.Kind, e.Permission.SelectedOptionID))
	case e.Question != nil && e.Question.Answers != nil:
		return fmt.Sprintf("question %s %v", e.Question.Kind, e.Question.Answers)
	case e.Question != nil:
		return strings.TrimSpace(fmt.Sprintf("question %s %.300s", e.Question.Kind, e.Question.Text))
	case e.Decision != nil:
		return fmt.Sprintf("%s %s", e.Decision.Action, e.Decision.ChangeID)
	case e.Revision > 0:
		return fmt.Sprintf("revision %d of %s", e.Revision, e.ChangeID)
	case e.Attachment != nil:
		return "file " + e.Attachment.FileName
	case e.Type == room.TypeAction:
		return "action " + e.ActionType
	}
	return fmt.Sprintf("%.300q", e.Text)
}
