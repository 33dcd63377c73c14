package cards

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/store"
)

// stage is a Set between a real Room server and a real agent process.
type stage struct {
	keys    room.Keys
	owner   *roomtest.Human
	task    string
	session *acp.Session
	asker   *Asker
	audit   chan store.Decision
	notices chan string
}

func newStage(t *testing.T, config server.Config) *stage {
	t.Helper()
	rooms := roomtest.Start(t, config)
	s := &stage{keys: rooms.NewRoom(), audit: make(chan store.Decision, 8), notices: make(chan string, 8)}
	c, err := client.New(rooms.Endpoint, nil)
	check(t, err)
	t.Cleanup(c.Close)
	seat, err := c.Join(t.Context(), room.JoinArgs{RoomID: s.keys.RoomID, Name: "Bot", InviteKey: s.keys.OwnerKey, Extensions: room.AllExtensions()})
	check(t, err)
	set := New(Config{
		Seat:    func() (Seat, room.Joined) { return seat, seat.Joined },
		Record:  func(d store.Decision) error { s.audit <- d; return nil },
		Timeout: testenv.Patience,
		Refuse:  func(string, string) {},
		Notify:  func(_, text string) { s.notices <- text },
		Changed: func() {},
	})
	stream, err := seat.Open(t.Context(), seat.Cursor)
	check(t, err)
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	reading.Go(func() {
		for frame, err := stream.Next(t.Context()); err == nil; frame, err = stream.Next(t.Context()) {
			if batch, ok := frame.(*room.Batch); ok {
				for _, event := range batch.Events {
					set.Consume(event)
				}
			}
		}
	})

	project := t.TempDir()
	h, err := acp.Start(t.Context(), acp.Config{Launcher: acp.Custom(acptest.Agent(t)), Dir: project, CancelGrace: testenv.Patience})
	check(t, err)
	t.Cleanup(h.Close)
	s.session, err = h.NewSession(t.Context(), project)
	check(t, err)
	s.owner = roomtest.Join(t, s.keys.OwnerURL, "Ada")
	s.task = s.owner.StartTask(s.owner.WaitAgent().ID, "work")
	s.asker = set.In(Conversation{TaskID: s.task, Project: project, Human: s.owner.ParticipantID})
	return s
}

// play starts a turn, whose reply comes on the channel.
func (s *stage) play(ctx context.Context, script string) <-chan string {
	reply := make(chan string, 1)
	go func() {
		result, _ := s.session.Prompt(ctx, acp.Prompt{Text: script}, acp.Handler{Permission: s.asker.Permission, Question: s.asker.Question})
		reply <- result.Text
	}()
	return reply
}

func allow(card room.Approval) roomtest.Frame {
	return roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: "allow"}
}

func TestAnEditAndAQuestionGoThroughARealRoom(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := newStage(t, config)
		reply := s.play(t.Context(), `edit a.txt hello\n && ask Which? | Red`)
		card := s.owner.WaitApproval()
		shown := card.Diff
		if config.Strict {
			file := s.owner.WaitEvent("the diff", func(e room.Event) bool { return e.Attachment != nil }).Attachment
			if shown = string(s.owner.Download(file.ID)); !strings.Contains(card.Summary, file.FileName) {
				t.Errorf("the card does not name %s: %q", file.FileName, card.Summary)
			}
		}
		if !strings.Contains(shown, "+++ b/a.txt\n@@ -0,0 +1 @@\n+hello\n") || card.TaskRequestID != s.task {
			t.Errorf("the card shows %q", shown)
		}
		s.owner.Decide(card, room.AllowOnce)
		if config.Strict {
			s.owner.Wait("the question's Task", func(state room.State) bool { return len(state.Tasks) == 2 })
			if notice := <-s.notices; !strings.Contains(notice, "Reply here") {
				t.Fatalf("notice = %q", notice)
			}
			s.owner.SayInTask(s.task, "Teal")
		} else {
			s.owner.Answer(s.owner.WaitQuestion(), "Teal")
		}
		if got := <-reply; got != "edited a.txtanswer: Teal" {
			t.Errorf("reply = %q", got)
		}
	})
}

func TestAClickAfterAnInterruptChangesNoFile(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := newStage(t, config)
		ctx, interrupt := context.WithCancel(t.Context())
		reply := s.play(ctx, "both edit a 1 ;; edit b 2")
		cards := s.owner.Wait("two cards", func(state room.State) bool { return len(state.Approvals) == 2 }).Approvals
		interrupt()
		if got := <-reply; strings.Count(got, "cancelled") != 2 {
			t.Errorf("reply = %q", got)
		}
		if _, err := s.owner.Try(allow(cards[0])); !config.Strict && !errors.Is(err, room.CodePermissionClosed) {
			t.Errorf("a click on a withdrawn card gave %v", err)
		}
		<-s.play(t.Context(), "say next")
		if files, _ := os.ReadDir(s.session.Cwd); len(files) > 0 || (<-s.audit).Outcome != outcomeCanceled || (<-s.audit).Outcome != outcomeCanceled {
			t.Errorf("files = %v", files)
		}
	})
}

func TestOfTwoApproversOneDecidesAndAViewerNever(t *testing.T) {
	s := newStage(t, server.Config{})
	invite := func(name string, role room.Role) *roomtest.Human {
		return roomtest.Join(t, s.owner.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: role}).Invite.URL, name)
	}
	watcher, second := invite("Vic", room.Viewer), invite("Bob", room.Approver)
	reply := s.play(t.Context(), "edit a.txt x")
	card := s.owner.WaitApproval()
	if _, err := watcher.Try(allow(card)); err == nil {
		t.Error("a viewer's click was accepted")
	}
	reject := allow(card)
	reject.SelectedOptionID = "reject"
	var adaErr, bobErr error
	var clicks sync.WaitGroup
	clicks.Go(func() { _, adaErr = s.owner.Try(allow(card)) })
	clicks.Go(func() { _, bobErr = second.Try(reject) })
	clicks.Wait()
	<-reply

	entry := <-s.audit
	_, missing := os.Stat(filepath.Join(s.session.Cwd, "a.txt"))
	if adaWon := adaErr == nil; adaWon == (bobErr == nil) || adaWon != (entry.Who == "Ada") || adaWon != (missing == nil) {
		t.Errorf("Ada got %v, Bob got %v; audit %+v; file: %v", adaErr, bobErr, entry, missing)
	} else if told := errors.Join(adaErr, bobErr).Error(); !strings.Contains(told, entry.Who) {
		t.Errorf("the slower approver was told %q", told)
	}
}
