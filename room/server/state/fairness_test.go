package state_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/server/state"
)

// flooder is a collaborator, and an Agent that does as they say.
type flooder struct {
	t   *testing.T
	cal state.Human
	bot state.Agent
}

func (f flooder) must(_ any, err error) {
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f flooder) task() string {
	id := send(f.t, f.cal, roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: f.bot.ID, Summary: "x"}).RequestID
	f.must(f.bot.Collab(room.Completed, room.CollabArgs{RequestID: id, Summary: "x"}))
	return id
}

func (f flooder) write(task string, n int, text string) {
	for range n {
		send(f.t, f.cal, roomtest.Frame{Type: room.FrameChat, Text: text, TaskRequestID: task})
	}
}

func TestAFloodPushesOutOnlyItsOwnHistory(t *testing.T) {
	for name, flood := range map[string]func(flooder){
		"many messages":     func(f flooder) { f.write("", 5100, "x") },
		"long messages":     func(f flooder) { f.write("", 88, strings.Repeat("<", room.MaxLongText)) },
		"in another's Task": func(f flooder) { f.write("task", 5100, "x") },
		"over many Tasks": func(f flooder) {
			for range 100 {
				f.write(f.task(), 210, "x")
			}
		},
		"many Tasks": func(f flooder) {
			for range 300 {
				f.task()
			}
		},
		"by way of the Agent": func(f flooder) {
			task := f.task()
			for range 21_000 {
				f.must(f.bot.SendText(room.TextArgs{Text: "x", TaskRequestID: task}))
			}
		},
		"many files": func(f flooder) {
			for range 600 {
				f.must(f.cal.Attach(room.Upload{FileName: "a", MimeType: "text/plain", Data: []byte("x")}))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, ann, bot := pair(t, "owned")
			for _, line := range []string{
				"cal enters invite", `bot card {requestId:"card", taskRequestId:"task"}`, `ann permission-response {requestId:"card", selectedOptionId:"y"}`,
				`bot completed {requestId:"task", summary:"done"}`, `ann chat {text:"hello"}`,
			} {
				s.play(line)
			}
			cal, _ := s.room.Human(s.actor("cal").token)
			f := flooder{t, cal, bot}
			f.must(ann.Attach(room.Upload{FileName: "notes", MimeType: "text/plain", Data: []byte("x")}))
			before := ann.State(room.Query{})
			flood(f)

			after := ann.State(room.Query{})
			if diff := cmp.Diff(before.Events, after.Events[:len(before.Events)]); diff != "" || after.Tasks[0].RequestID != "task" {
				t.Errorf("the first Task is %s, and the first events differ:\n%s", after.Tasks[0].RequestID, diff)
			}
			if !after.Truncated && after.TasksGone == 0 && !slices.ContainsFunc(after.Events, func(e room.Event) bool { return e.FileGone }) {
				t.Error("nothing is said to be gone")
			}
			if own := name == "in another's Task"; after.Tasks[0].Truncated != own || ann.State(room.Query{Scope: "task:task"}).Truncated != own {
				t.Errorf("the first Task is truncated: %v", !own)
			}
		})
	}
}

func TestInAFullRoomWhoeverAskedForTheMostTasksMakesWay(t *testing.T) {
	s, ann, bot := pair(t, "ownerless")
	s.play(`bot completed {requestId:"task", summary:"done"}`)
	request := roomtest.Frame{Type: room.FrameCollabRequest, TargetParticipantID: bot.ID, Summary: "x"}
	var last state.Human
	for i := range 1023 {
		if name := fmt.Sprint("guest", i/256); i%256 == 0 {
			s.play(name + " enters")
			last, _ = s.room.Human(s.actor(name).token)
		}
		request.RequestID = fmt.Sprint("task-", i)
		send(t, last, request)
	}
	request.RequestID = ""
	if err := last.Apply(request.Decoded()).Err; !errors.Is(err, room.Code("too_many_tasks")) {
		t.Errorf("with only another's one Task finished: %v", err)
	}
	s.play(`bot completed {requestId:"task-0", summary:"done"}`)
	send(t, ann, request)
	if view := ann.State(room.Query{Limit: 1}); view.Tasks[0].RequestID != "task" || view.Tasks[1].RequestID != "task-1" || view.TasksGone != 1 {
		t.Errorf("first are %s and %s, with %d gone", view.Tasks[0].RequestID, view.Tasks[1].RequestID, view.TasksGone)
	}
}

func TestHistoryIsReadInPartsOfASize(t *testing.T) {
	_, ann, _ := pair(t, "ownerless")
	chat(t, ann, 10, strings.Repeat("x", 10_000))
	for bytes, want := range map[int]int{1: 1, 35_000: 3, 1 << 20: 10} {
		if events, more := ann.Events(room.Query{Scope: room.RoomScope, Bytes: bytes}); len(events) != want || more != (want < 10) || events[want-1].Sequence != 11 {
			t.Errorf("%d bytes gave %d events, more = %v", bytes, len(events), more)
		}
	}
}
