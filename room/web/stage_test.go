package web_test

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/room/web"
)

const openCard = browsertest.OpenCard

// stage is a real server with its pages, and one owned Room.
type stage struct {
	room.Keys
	tb  testing.TB
	url string
}

func serve(tb testing.TB, config server.Config) string {
	tb.Helper()
	config.NoRateLimits = true
	srv := server.New(config)
	srv.Mount(web.New(srv))
	listener := httptest.NewServer(srv)
	tb.Cleanup(func() {
		srv.Close()
		listener.Close()
	})
	return listener.URL
}

func newStage(tb testing.TB) *stage {
	tb.Helper()
	s := &stage{tb: tb, url: serve(tb, server.Config{})}
	founder, err := s.client().Create(tb.Context(), room.JoinArgs{Name: "founder", Owned: true, Extensions: room.AllExtensions()})
	s.must(err)
	s.Keys = *founder.Keys
	s.must(founder.Leave(tb.Context()))
	return s
}

func (s *stage) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *stage) client() *client.Client {
	s.tb.Helper()
	c, err := client.New(s.url+room.PathMCP, redact.New())
	s.must(err)
	s.tb.Cleanup(c.Close)
	return c
}

// link returns a new invite link for a role.
func (s *stage) link(role room.Role) string {
	s.tb.Helper()
	owner := roomtest.Join(s.tb, s.OwnerURL, "script")
	defer owner.Send(roomtest.Frame{Type: room.FrameLeave})
	return owner.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: role}).Invite.URL
}

// agent is an Agent whose every move the test makes.
type agent struct {
	*client.Seat
	*stage
	stream *client.Stream

	mu     sync.Mutex // guards frames
	frames []room.ServerFrame
}

func (s *stage) agent(name string, info room.AgentInfo) *agent {
	s.tb.Helper()
	ctx := s.tb.Context()
	seat, err := s.client().Join(ctx, room.JoinArgs{
		RoomID: s.RoomID, Name: name, InviteKey: s.OwnerKey, Extensions: room.AllExtensions(),
		RuntimeFeatures: room.Features{TaskSessionContinuation: true},
	})
	s.must(err)
	a := &agent{Seat: seat, stage: s}
	a.stream, err = seat.Open(ctx, seat.Cursor)
	s.must(err)
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			frame, err := a.stream.Next(ctx)
			if err != nil {
				return
			}
			a.mu.Lock()
			a.frames = append(a.frames, frame)
			a.mu.Unlock()
		}
	})
	reader.Go(func() {
		for a.stream.Heartbeat(ctx) == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(seat.Lease() / 6):
			}
		}
	})
	s.tb.Cleanup(func() {
		a.stream.Close()
		reader.Wait()
	})
	received(a, "the first batch", func(*room.Batch) bool { return true })
	if seat.Extensions.Has(room.ExtAgentInfo) {
		s.must(seat.PublishAgentInfo(ctx, info))
	}
	return a
}

// received waits for a frame of one type.
func received[F room.ServerFrame](a *agent, what string, match func(F) bool) (found F) {
	a.tb.Helper()
	testenv.Eventually(a.tb, what, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return slices.ContainsFunc(a.frames, func(frame room.ServerFrame) (ok bool) {
			found, ok = frame.(F)
			return ok && match(found)
		})
	})
	return found
}

func (a *agent) event(what string, match func(room.Event) bool) room.Event {
	a.tb.Helper()
	events := received(a, what, func(b *room.Batch) bool { return slices.ContainsFunc(b.Events, match) }).Events
	return events[slices.IndexFunc(events, match)]
}

func (a *agent) hears(text string) room.Event {
	a.tb.Helper()
	return a.event("the text "+text, func(e room.Event) bool { return strings.Contains(e.Text, text) })
}

// takes accepts the Task whose summary contains text, and starts its turn.
func (a *agent) takes(text string) string {
	a.tb.Helper()
	e := a.event("the Task "+text, func(e room.Event) bool { return e.Collab != nil && strings.Contains(e.Collab.Summary, text) })
	a.step(room.CollabArgs{RequestID: e.Collab.RequestID, Decision: room.Accepted})
	a.must(a.PublishExecution(a.tb.Context(), room.Execution{TaskRequestID: e.Collab.RequestID, CurrentTurnSequence: e.Sequence, Phase: room.PhaseRunning}))
	return e.Collab.RequestID
}

func (a *agent) step(args room.CollabArgs) {
	a.tb.Helper()
	_, err := a.SendCollab(a.tb.Context(), args)
	a.must(err)
}

func (a *agent) finishes(task string, status room.CollabKind, summary string) {
	a.tb.Helper()
	a.must(a.PublishProgress(a.tb.Context(), room.Progress{ScopeID: room.Scope(task)}))
	a.must(a.PublishExecution(a.tb.Context(), room.Execution{TaskRequestID: task}))
	a.step(room.CollabArgs{RequestID: task, Status: status, Summary: summary})
}

func (a *agent) says(args room.TextArgs) {
	a.tb.Helper()
	_, err := a.SendText(a.tb.Context(), args)
	a.must(err)
}

func (a *agent) attaches(task, name, mimeType, content string) {
	a.tb.Helper()
	_, err := a.SendAttachment(a.tb.Context(), room.AttachmentArgs{
		TaskRequestID: task, FileName: name, MimeType: mimeType, DataBase64: base64.StdEncoding.EncodeToString([]byte(content)),
	})
	a.must(err)
}

// cardLifetime outlasts a slow test, where the Room lets it.
func (a *agent) cardLifetime() int64 {
	if a.Extensions.Has(room.ExtReview) {
		return time.Hour.Milliseconds()
	}
	return room.MaxCardLifetime.Milliseconds()
}

// proposes posts an approval card, by default with Allow and Reject.
func (a *agent) proposes(task string, card room.PermissionRequest) string {
	a.tb.Helper()
	card.RequestID, card.TaskRequestID = rand.Text(), task
	card.ExpiresInMs = cmp.Or(card.ExpiresInMs, a.cardLifetime())
	if card.Options == nil {
		card.Options = []room.Option{{OptionID: "yes", Name: "Allow", Kind: room.AllowOnce}, {OptionID: "no", Name: "Reject", Kind: room.RejectOnce}}
	}
	_, err := a.RequestPermission(a.tb.Context(), card)
	a.must(err)
	return card.RequestID
}

func (a *agent) asks(task, text string, fields ...room.Field) {
	a.tb.Helper()
	_, err := a.Ask(a.tb.Context(), room.QuestionRequest{
		RequestID: rand.Text(), TaskRequestID: task, ExpiresInMs: a.cardLifetime(), Text: text, Fields: fields,
	})
	a.must(err)
}

func (a *agent) decision(card string) *room.Permission {
	a.tb.Helper()
	return a.event("a decision", func(e room.Event) bool { return e.Permission != nil && e.Permission.RequestID == card }).Permission
}

// edit returns a card for changes of files.
func edit(title string, changes ...diff.Change) room.PermissionRequest {
	review := &room.Review{Fingerprint: "5f2c9a1be07d44c8"}
	for _, c := range changes {
		c.Context = 25
		patch := diff.Unified(c)
		review.Files = append(review.Files, room.FileChange{Path: cmp.Or(c.NewPath, c.OldPath), Diff: patch.Text, Added: patch.Added, Removed: patch.Removed})
	}
	return room.PermissionRequest{ToolCall: room.ToolCall{Title: title, Kind: "edit"}, Review: review}
}

func change(path, before, after string) diff.Change {
	return diff.Change{OldPath: path, NewPath: path, Old: before, New: after}
}

func fix() room.PermissionRequest {
	const source = "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n"
	return edit("Edit calc.go", change("calc.go", source, strings.Replace(source, "-", "+", 1)))
}

var proto = room.AgentInfo{
	Harness: "proto", Model: "ollama/qwen3", Project: "checkout", DefaultModeID: "ask",
	Modes: []room.Mode{
		{ID: "ask", Name: "Ask", Description: "Ask before every edit and command"},
		{ID: "edits", Name: "Edits", Description: "Apply edits, and ask before commands"},
	},
	Commands: []room.SlashCommand{{Name: "diff", Description: "Show the applied change"}, {Name: "undo", Description: "Take the last change back"}},
}
