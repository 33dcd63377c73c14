package server_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scene is a Room with its owner and one Agent, whose stream is open.
type scene struct {
	*roomtest.Server
	keys  room.Keys
	owner *roomtest.Human
	bot   *agent
}

func newScene(tb testing.TB, config server.Config) *scene {
	tb.Helper()
	s := &scene{Server: roomtest.Start(tb, config)}
	s.keys = s.NewRoom()
	s.owner = roomtest.Join(tb, s.keys.OwnerURL, "Olga")
	s.bot = joinAgent(tb, s.Endpoint, botArgs(s.keys))
	return s
}

func botArgs(keys room.Keys) room.JoinArgs {
	return room.JoinArgs{
		RoomID: keys.RoomID, Name: "Bot", InviteKey: keys.OwnerKey,
		Extensions: room.AllExtensions(), ResumeProof: strings.Repeat("p", 32),
		RuntimeFeatures: room.Features{TaskSessionContinuation: true},
	}
}

// agent is the real client, with its stream open.
type agent struct {
	*client.Seat
	tb     testing.TB
	id     string
	stream *client.Stream
	unread []room.Event
}

func newClient(tb testing.TB, endpoint string) *client.Client {
	tb.Helper()
	c := must(client.New(endpoint, nil))(tb)
	tb.Cleanup(c.Close)
	return c
}

func joinAgent(tb testing.TB, endpoint string, args room.JoinArgs) *agent {
	tb.Helper()
	return joinWith(tb, newClient(tb, endpoint), args)
}

func joinWith(tb testing.TB, c *client.Client, args room.JoinArgs) *agent {
	tb.Helper()
	seat := must(c.Join(tb.Context(), args))(tb)
	a := &agent{Seat: seat, tb: tb, id: seat.Participant.ID}
	a.stream = must(seat.Open(tb.Context(), seat.Cursor))(tb)
	tb.Cleanup(a.stream.Close)
	return a
}

func (a *agent) next() (room.ServerFrame, error) {
	ctx, cancel := context.WithTimeout(a.tb.Context(), testenv.Patience)
	defer cancel()
	return a.stream.Next(ctx)
}

// event returns the next event that the Agent is sent.
func (a *agent) event() room.Event {
	a.tb.Helper()
	for len(a.unread) == 0 {
		a.unread = frame[*room.Batch](a).Events
	}
	event := a.unread[0]
	a.unread = a.unread[1:]
	return event
}

// frame returns the next frame of one type.
func frame[F room.ServerFrame](a *agent) F {
	a.tb.Helper()
	for {
		if f, ok := must(a.next())(a.tb).(F); ok {
			return f
		}
	}
}

// must returns a function that gives v, or ends the test with err.
func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return v
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantCode(tb testing.TB, err error, code room.Code) {
	tb.Helper()
	if !errors.Is(err, code) {
		tb.Errorf("got error %v, want %s", err, code)
	}
}

func card(id, taskID string) room.PermissionRequest {
	return room.PermissionRequest{
		RequestID: id, TaskRequestID: taskID, ToolCall: room.ToolCall{Title: "Edit a.go", Kind: "edit"},
		Options: []room.Option{{OptionID: "y", Name: "Allow", Kind: room.AllowOnce}, {OptionID: "n", Name: "Reject", Kind: room.RejectOnce}},
		Review:  &room.Review{Files: []room.FileChange{{Path: "a.go", Diff: "-a\n+b\n"}}},
	}
}
