package state_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/state"
)

// pair returns a Room with a person and an Agent that is doing the Task "task".
func pair(tb testing.TB, kind string) (*stage, state.Human, state.Agent) {
	s := &stage{t: tb}
	for _, line := range []string{"room " + kind, "ann enters owner", "bot joins owner", `ann collab-request {targetParticipantId:$bot, requestId:"task", summary:"x"}`} {
		s.play(line)
	}
	ann, errAnn := s.room.Human(s.actor("ann").token)
	bot, errBot := s.room.Agent(s.actor("bot").id, s.actor("bot").token)
	if err := errors.Join(errAnn, errBot); err != nil {
		tb.Fatal(err)
	}
	return s, ann, bot
}

func send(tb testing.TB, h state.Human, f roomtest.Frame) room.FrameResult {
	tb.Helper()
	call := h.Apply(f.Decoded())
	if call.Err != nil {
		tb.Fatal(call.Err)
	}
	return call.Result
}

func chat(tb testing.TB, h state.Human, n int, text string) {
	tb.Helper()
	for range n {
		send(tb, h, roomtest.Frame{Type: room.FrameChat, Text: text})
	}
}

func TestAHostedTaskDiesWithItsRequest(t *testing.T) {
	for name, flood := range map[string]struct {
		n    int
		text string
	}{"by count": {100, "x"}, "by size": {7, strings.Repeat("語", room.MaxText)}} {
		t.Run(name, func(t *testing.T) {
			s, ann, bot := pair(t, "strict")
			chat(t, ann, flood.n-1, flood.text)
			if len(s.room.Tasks()) != 1 {
				t.Fatal("the Task died early")
			}
			chat(t, ann, 1, flood.text)
			if _, err := bot.SendText(room.TextArgs{Text: "done", TaskRequestID: "task"}); !errors.Is(err, room.CodeUnknownTask) {
				t.Errorf("text to an evicted Task: %v", err)
			}
			if batch := bot.Events(0); !batch.Truncated || len(s.room.Tasks()) != 0 {
				t.Errorf("truncated = %v, tasks = %v", batch.Truncated, s.room.Tasks())
			}
		})
	}
}

func TestAFollowUpThatEvictsItsOwnHostedTaskReachesNoAgent(t *testing.T) {
	for chatter, want := range map[int]int{98: 1, 99: 0} {
		_, ann, bot := pair(t, "strict")
		chat(t, ann, chatter, "x")
		if call := ann.Apply(roomtest.Frame{Type: room.FrameChat, TaskRequestID: "task", Text: "and this"}.Decoded()); call.Err != nil {
			t.Fatal(call.Err)
		}
		if batch := bot.Events(int64(1 + chatter)); len(batch.Events) != want || batch.Truncated {
			t.Errorf("after %d messages: got %d events, truncated = %v; want %d and no sign of a loss", chatter, len(batch.Events), batch.Truncated, want)
		}
	}
}

func TestOurTaskOutlivesItsMessages(t *testing.T) {
	_, ann, bot := pair(t, "ownerless")
	for range 5001 {
		if _, err := bot.SendText(room.TextArgs{Text: "x", TaskRequestID: "task"}); err != nil {
			t.Fatal(err)
		}
	}
	view := ann.State(room.Query{})
	if len(view.Events) != 5000 || !view.Truncated || len(view.Tasks) != 1 || !view.Tasks[0].Truncated {
		t.Errorf("%d events, truncated = %v, Tasks %+v", len(view.Events), view.Truncated, view.Tasks)
	}
	if view.Events[0].Collab == nil || bot.Events(0).Truncated {
		t.Error("the Agent's messages pushed out the request")
	}
	for range 5000 {
		send(t, ann, roomtest.Frame{Type: room.FrameChat, Text: "x", TaskRequestID: "task"})
	}
	if !bot.Events(0).Truncated || bot.Events(9000).Truncated {
		t.Error("truncated must mean that an event for this Agent was lost")
	}
}

func TestFinishedTasksMakeSpaceAndLiveOnesDoNot(t *testing.T) {
	s, ann, bot := pair(t, "ownerless")
	start := func() error {
		return ann.Apply(roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: bot.ID, Summary: "x"}.Decoded()).Err
	}
	for start() == nil {
		continue
	}
	full := len(s.room.Tasks())
	if _, err := bot.Collab(room.Completed, room.CollabArgs{RequestID: "task", Summary: "done"}); err != nil {
		t.Fatal(err)
	}
	if err := start(); err != nil || full != 256 || len(s.room.Tasks()) != full || s.room.Tasks()[0].RequestID == "task" {
		t.Errorf("err = %v with %d Tasks, then %d", err, full, len(s.room.Tasks()))
	}
}

func TestAHostedRoomKeepsEightFiles(t *testing.T) {
	_, _, bot := pair(t, "strict")
	var ids []string
	for range 9 {
		file, err := bot.Attach(room.Upload{FileName: "a", MimeType: "text/plain", Data: []byte("x")})
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, file.ID)
	}
	_, _, first := bot.ReadFile(ids[0])
	_, _, second := bot.ReadFile(ids[1])
	if !errors.Is(first, room.CodeAttachmentUnavailable) || second != nil {
		t.Errorf("first: %v, second: %v", first, second)
	}
}

func TestABacklogComesInFramesThatFit(t *testing.T) {
	_, ann, bot := pair(t, "ownerless")
	chat(t, ann, 30, strings.Repeat("<", room.MaxLongText)) // six bytes each in JSON
	stream, next := bot.Connect(1), int64(2)
	for stream.Pending() {
		frame, _ := stream.Next()
		batch := frame.(*room.Batch)
		if n := len(batch.Events) * room.MaxLongText * 6; n > room.MaxFrameBytes {
			t.Errorf("a frame of %d bytes", n)
		}
		for _, e := range batch.Events {
			if e.Sequence != next {
				t.Fatalf("got %d, want %d", e.Sequence, next)
			}
			next++
		}
	}
	if next != 32 {
		t.Errorf("stopped before %d", next)
	}
}

func TestLongTextIsAttachedWhole(t *testing.T) {
	for _, kind := range []string{"ownerless", "strict"} {
		_, ann, bot := pair(t, kind)
		long := strings.Repeat("😀", room.MaxLongText)
		chat(t, ann, 1, long)
		ann.Apply(roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: bot.ID, Summary: long}.Decoded())
		events := bot.Events(1).Events
		message, request := events[1], events[3].Collab
		if room.Length(message.Text) > room.MaxText || !strings.Contains(message.Text, events[0].Attachment.ID) || room.Length(request.Summary) > room.MaxSummary {
			t.Errorf("%s: the message or the summary is too long, or does not point to its file", kind)
		}
		for _, id := range []string{events[0].Attachment.ID, request.AttachmentIDs[0]} {
			if _, data, err := bot.ReadFile(id); string(data) != long {
				t.Errorf("%s: read %d bytes: %v", kind, len(data), err)
			}
		}
	}
}

func TestContextPages(t *testing.T) {
	_, ann, bot := pair(t, "ownerless")
	chat(t, ann, 9, "x")
	for want, args := range map[string]room.ContextArgs{
		"[1 2 3] false true": {Limit: 3},
		"[5 6 7] true true":  {Limit: 3, BeforeSequence: new(int64(8))},
		"[9 10] true false":  {Limit: 3, AfterSequence: new(int64(8))},
		"[3 4] true true":    {AfterSequence: new(int64(2)), BeforeSequence: new(int64(5))},
		"[] false true":      {BeforeSequence: new(int64(0))},
		"[] true true":       {AfterSequence: new(int64(7)), BeforeSequence: new(int64(3))},
	} {
		page, err := bot.Context(args)
		var sequences []int64
		for _, e := range page.Events {
			sequences = append(sequences, e.Sequence)
		}
		if got := fmt.Sprint(sequences, page.HasMoreBefore, page.HasMoreAfter); got != want || err != nil || page.NewestSequence != 10 {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}

func TestAFullRoomStillAdmitsItsOwner(t *testing.T) {
	s, _, _ := pair(t, "owned")
	for round := range 10 { // more seats than the Room remembers
		var err error
		for err == nil {
			_, err = s.room.Enter(room.Entry{Name: "guest", Key: s.keys["invite"]}, "")
		}
		if _, owner := s.room.Enter(room.Entry{Name: "olga", Key: s.keys["owner"]}, ""); !errors.Is(err, room.Code("room_full")) || owner != nil {
			t.Fatalf("round %d: guest: %v, owner: %v", round, err, owner)
		}
		s.play("wait " + room.Lease.String())
	}
}

func TestAPageKeepsItsHumanPresent(t *testing.T) {
	s, ann, _ := pair(t, "strict")
	socket, _ := ann.Open(true)
	s.play("wait 1h")
	socket.Close()
	s.play("wait 29s")
	if info, _ := s.room.Info(""); len(info.Participants) != 1 {
		t.Fatalf("present: %v", info.Participants)
	}
	if got := s.room.Deadline().Sub(s.now); got != time.Second {
		t.Errorf("the next deadline is in %v", got)
	}
	s.play("wait 1s")
	if _, err := s.room.Human(s.actor("ann").token); !errors.Is(err, room.CodeUnauthorized) {
		t.Errorf("after the grace: %v", err)
	}
}

// BenchmarkCatchUp fetches the newest message as a page would. The cost should
// not depend on the length of the history.
func BenchmarkCatchUp(b *testing.B) {
	for _, history := range []int{10, 5000} {
		b.Run(fmt.Sprint("history=", history), func(b *testing.B) {
			_, ann, _ := pair(b, "ownerless")
			chat(b, ann, history, "x")
			for b.Loop() {
				ann.State(room.Query{After: int64(history)})
			}
		})
	}
}

// BenchmarkPost sends a message to a conversation that is full, so that each
// also evicts one.
func BenchmarkPost(b *testing.B) {
	_, ann, _ := pair(b, "ownerless")
	chat(b, ann, 5000, "x")
	frame := roomtest.Frame{Type: room.FrameChat, Text: "x"}.Decoded()
	for b.Loop() {
		ann.Apply(frame)
	}
}
