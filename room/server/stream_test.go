package server_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

// rawHeaders seats an Agent in the Room "r", and returns its headers as pairs.
func rawHeaders(tb testing.TB, s *roomtest.Server) []string {
	tb.Helper()
	var h struct{ Room, ParticipantID, ParticipantToken string }
	check(tb, json.Unmarshal(must(base64.RawURLEncoding.DecodeString(strings.Split(joinRaw(tb, s), `"`)[3]))(tb), &h))
	return []string{room.HeaderRoom, h.Room, room.HeaderParticipant, h.ParticipantID, room.HeaderToken, h.ParticipantToken, "Origin", s.URL}
}

func dial(tb testing.TB, s *roomtest.Server, headers []string) *websocket.Conn {
	tb.Helper()
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	conn, _, err := websocket.Dial(tb.Context(), s.URL+room.PathEvents, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // the connection owns it
	check(tb, err)
	tb.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func wantClose(tb testing.TB, conn *websocket.Conn, want websocket.StatusCode) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), testenv.Patience)
	defer cancel()
	var err error
	for err == nil {
		_, _, err = conn.Read(ctx)
	}
	if websocket.CloseStatus(err) != want {
		tb.Errorf("closed with %v, want %d", err, want)
	}
}

func TestTheStreamOpensWithEverySnapshot(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	_, data, err := dial(t, s, rawHeaders(t, s)).Read(t.Context())
	check(t, err)
	for _, part := range []string{`{"type":"events","events":[],"cursor":0,"expiresAt":4102444800000`, `"name":"Raw"`, `"runtimeHosts":{}`, `"roomApps":[]`, `"routes":[]`, `"mediaAvailable":false`} {
		wantText(t, string(data), part)
	}
}

func TestCloseCodes(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	headers := rawHeaders(t, s)
	for frame, want := range map[string]websocket.StatusCode{
		`{`:                                 websocket.StatusUnsupportedData,
		`{"type":"chat"}`:                   websocket.StatusPolicyViolation,
		`{"type":"heartbeat","cursor":-1}`:  websocket.StatusPolicyViolation,
		`{"type":"heartbeat","cursor":1.5}`: websocket.StatusPolicyViolation,
	} {
		conn := dial(t, s, headers)
		check(t, conn.Write(t.Context(), websocket.MessageText, []byte(frame)))
		wantClose(t, conn, want)
	}
	first, second := dial(t, s, headers), dial(t, s, headers)
	wantClose(t, first, room.CloseReplaced)
	s.Advance(room.Lease)
	wantClose(t, second, room.CloseGone)
	send(t, "GET", s.URL+room.PathEvents, "", append(headers, "Upgrade", "websocket")...).want(t, 401, "unauthorized")
}

func TestARoomKeepsItsOwnTimer(t *testing.T) {
	s := roomtest.Start(t, server.Config{Lease: 2 * time.Second})
	keys := s.NewRoom()
	must(newClient(t, s.Endpoint).Join(t.Context(), botArgs(keys)))(t)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL, nil))(t)
	req.Header.Set("Authorization", "Bearer "+roomtest.Join(t, keys.OwnerURL, "Olga").Token)
	olga := must(s.Authenticate(req, keys.RoomID))(t)
	changed := make(chan struct{}, 1)
	defer must(olga.Watch(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}))(t)()
	for len(must(olga.State(room.Query{}))(t).Away) == 0 {
		select {
		case <-changed:
		case <-time.After(testenv.Patience):
			t.Fatal("the Agent's lease never ran out")
		}
	}
}

func TestPrivateRouteRefusals(t *testing.T) {
	s := roomtest.Start(t, server.Config{Strict: true})
	headers := rawHeaders(t, s)
	post := func(path, body string, more ...string) reply {
		return send(t, "POST", s.URL+path, body, slices.Concat(headers, more)...)
	}
	const working = `{"scopeId":"room","activity":"working","turnSequence":1}`
	post(room.PathActivity, working).want(t, 200, `{"ok":true,"changed":true}`)
	post(room.PathActivity, working).want(t, 200, `{"ok":true,"changed":false}`)
	post(room.PathActivity, working, "Origin", "").want(t, 403, "forbidden_origin")
	post(room.PathActivity, working, room.HeaderToken, "").want(t, 400, "missing_room_capability")
	post(room.PathActivity, working, "Authorization", "Bearer other").want(t, 400, "missing_room_capability")
	post(room.PathActivity, working, room.HeaderToken, "wrong").want(t, 401, "unauthorized")
	post(room.PathActivity, working, room.HeaderRoom, "other").want(t, 410, "room_expired")
	post(room.PathActivity, strings.Repeat(" ", 4097)).want(t, 413, `"request_too_large"`)
	post(room.PathActivity, `{"scopeId":"task:nope","activity":"working","turnSequence":1}`).want(t, 403, "invalid_activity_scope")
	post(room.PathPermission, strings.Repeat(" ", 65<<10)).want(t, 413, "permission_request_too_large")
	post(room.PathQuestion, `{}`).want(t, 404, "")
	send(t, "GET", s.URL+room.PathActivity, "", headers...).want(t, 405, "method_not_allowed")
	send(t, "GET", s.URL+room.PathEvents, "", headers...).want(t, 426, "websocket_upgrade_required")

	const id, call, options = `{"requestId":"card"`, `,"toolCall":{"title":"t"}`, `,"options":[{"optionId":"y","name":"Y"}]`
	for _, tc := range []struct{ path, body, code string }{
		{room.PathActivity, `[`, "invalid_request"},
		{room.PathActivity, `{"scopeId":"x","activity":"working","turnSequence":1}`, "invalid_activity_scope"},
		{room.PathActivity, `{"scopeId":"room","activity":"thinking","turnSequence":1}`, "invalid_activity_state"},
		{room.PathActivity, `{"scopeId":"room","activity":null}`, "invalid_activity_turn"},
		{room.PathExecution, `{"taskRequestId":"task","queuedCount":0,"currentTurnSequence":0}`, "invalid_task_execution"},
		{room.PathExecution, `{"taskRequestId":"task","queuedCount":0,"phase":"queued"}`, "invalid_task_execution"},
		{room.PathPermission, `{}`, "permission_request_id_required"},
		{room.PathPermission, id + `}`, "tool_call_required"},
		{room.PathPermission, id + `,"toolCall":{"title":1}}`, "tool_call_title"},
		{room.PathPermission, id + `,"toolCall":{"title":" "}}`, "tool_call_title_required"},
		{room.PathPermission, id + `,"toolCall":{"title":"` + strings.Repeat("x", 201) + `"}}`, "tool_call_title_too_long"},
		{room.PathPermission, id + call + `}`, "permission_options_required"},
		{room.PathPermission, id + call + `,"options":[{"name":"Y"}]}`, "permission_option_id"},
		{room.PathPermission, id + call + `,"options":[{"optionId":"y","name":"Y"},{"optionId":" y","name":"N"}]}`, "duplicate_permission_option"},
		{room.PathPermission, id + call + options + `,"expiresInMs":0}`, "invalid_permission_lifetime"},
		{room.PathPermission, id + call + options + `,"taskRequestId":"nope"}`, "unknown_task_request"},
	} {
		post(tc.path, tc.body).want(t, 400, `"`+tc.code+`"`)
	}
}

func TestAStalledReaderSlowsNobody(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	dial(t, s, rawHeaders(t, s)) // and never read
	bot := joinAgent(t, s.Endpoint, room.JoinArgs{RoomID: "r", Name: "Bot"})
	ann := roomtest.Join(t, room.Link{Origin: s.URL, RoomID: "r"}.String(), "Ann")
	text := strings.Repeat("語", room.MaxLongText)
	for range 60 { // 11 MiB, which is more than a socket's buffers take
		if sequence := ann.Say(text); bot.event().Sequence != sequence {
			t.Fatalf("lost message %d", sequence)
		}
	}
}

func TestASessionListIsAnsweredInTheReply(t *testing.T) {
	s := newScene(t, server.Config{})
	var result room.FrameResult
	replied := make(chan error)
	go func() {
		var err error
		result, err = s.owner.Try(roomtest.Frame{Type: room.FrameSessionList, TargetParticipantID: s.bot.id})
		replied <- err
	}()
	control := frame[*room.SessionControl](s.bot)
	check(t, s.bot.stream.Answer(t.Context(), room.SessionResult{
		Operation: control.Operation, RequestID: control.RequestID, OK: true, NextPageToken: "n",
		Sessions: []room.SessionEntry{{Token: "s", Title: "Parser", ProjectToken: "p"}},
	}))
	check(t, <-replied)
	if len(result.Sessions) != 1 || !result.HasMore || control.HumanParticipantID != s.owner.ParticipantID {
		t.Errorf("%+v gave %+v", control, result)
	}
}

// BenchmarkDelivery takes a message from a person's POST to an Agent's stream.
// The cost should not depend on how many Rooms the server has.
func BenchmarkDelivery(b *testing.B) {
	for _, rooms := range []int{1, 100, 1000} {
		b.Run(fmt.Sprint("rooms=", rooms), func(b *testing.B) {
			s := roomtest.Start(b, server.Config{NoRateLimits: true})
			c := newClient(b, s.Endpoint)
			people, bots := make([]*roomtest.Human, rooms), make([]*agent, rooms)
			for i := range rooms {
				keys := s.NewRoom()
				people[i], bots[i] = roomtest.Join(b, keys.RoomURL, "Ann"), joinWith(b, c, botArgs(keys))
			}
			for i := 0; b.Loop(); i = (i + 1) % rooms {
				people[i].Say("hello")
				bots[i].event()
			}
		})
	}
}
