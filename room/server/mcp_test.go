package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

// reply is an HTTP response, read whole.
type reply struct {
	status int
	header http.Header
	body   string
}

// send makes a request. headers are pairs, of which an empty value deletes.
func send(tb testing.TB, method, url, body string, headers ...string) reply {
	tb.Helper()
	req := must(http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body)))(tb)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		switch name, value := headers[i], headers[i+1]; {
		case name == "Host":
			req.Host = value
		case value == "":
			req.Header.Del(name)
		default:
			req.Header.Set(name, value)
		}
	}
	resp, err := http.DefaultClient.Do(req)
	check(tb, err)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body))(tb))}
}

func (r reply) want(tb testing.TB, status int, part string) reply {
	tb.Helper()
	if r.status != status || !strings.Contains(r.body, part) {
		tb.Errorf("got %d %.300s, want %d with %s", r.status, r.body, status, part)
	}
	return r
}

const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func toolBody(tool, args string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + args + `,` + meta + `}}`
}

// callTool calls a tool as the official Runtime does, with no version header,
// and returns the text of the result.
func callTool(tb testing.TB, s *roomtest.Server, tool, args string) string {
	tb.Helper()
	r := send(tb, "POST", s.Endpoint, toolBody(tool, args), "Mcp-Method", "tools/call", "Mcp-Name", tool).want(tb, 200, `"resultType":"complete"`)
	var message struct {
		Result struct{ Content []struct{ Text string } }
	}
	check(tb, json.Unmarshal([]byte(r.body), &message))
	return message.Result.Content[len(message.Result.Content)-1].Text
}

// joinRaw returns the handle of a new Agent in the Room "r", as an argument.
func joinRaw(tb testing.TB, s *roomtest.Server) string {
	tb.Helper()
	return regexp.MustCompile(`"participantHandle":"[\w-]+"`).FindString(callTool(tb, s, room.ToolJoin, `{"roomId":" r ","name":"Raw"}`))
}

func wantText(tb testing.TB, got, part string) {
	tb.Helper()
	if !strings.Contains(got, part) {
		tb.Errorf("got %.400s, want %s", got, part)
	}
}

func TestBothErasOfMCPWork(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-03-26"} {
		c := must(mcpclient.NewStreamableHttpClient(s.Endpoint))(t)
		defer c.Close()
		var hello mcp.InitializeRequest
		hello.Params.ProtocolVersion = revision
		check(t, c.Start(t.Context()))
		if got := must(c.Initialize(t.Context(), hello))(t).ProtocolVersion; got != revision {
			t.Errorf("asked for %s, got %s", revision, got)
		}
		if tools := must(c.ListTools(t.Context(), mcp.ListToolsRequest{}))(t).Tools; len(tools) != 20 {
			t.Errorf("%s: %d tools", revision, len(tools))
		}
		var request mcp.CallToolRequest
		request.Params.Name, request.Params.Arguments = room.ToolCreate, map[string]any{"name": "Bot"}
		wantText(t, must(c.CallTool(t.Context(), request))(t).Content[0].(mcp.TextContent).Text, `"roomUrl":"`+s.URL+`/room?id=`)
	}
}

func TestTheHostedTransportRules(t *testing.T) {
	s := roomtest.Start(t, server.Config{Strict: true})
	info := toolBody(room.ToolRoomInfo, `{"roomId":"r"}`)
	post := func(body string, headers ...string) reply {
		return send(t, "POST", s.Endpoint, body, append([]string{"Mcp-Method", "tools/call", "Mcp-Name", room.ToolRoomInfo}, headers...)...)
	}
	post(info).want(t, 200, `\"exists\":false,\"expiresAt\":null`).want(t, 200, "free4chat-agent-room")
	post(info, "Mcp-Name", "other").want(t, 400, "-32020")
	post(info, "Mcp-Method", "").want(t, 400, "-32020")
	post(info, "Origin", "https://elsewhere.example").want(t, 403, "-32000")
	post(info, "Content-Type", "text/plain").want(t, 415, "-32000")
	post(toolBody("nope", "{}"), "Mcp-Name", "nope").want(t, 200, "-32602")
	post("["+info+"]").want(t, 400, "-32600")
	post(`{"jsonrpc":"2.0","id":1,"method":"ping","params":{`+meta+`}}`, "Mcp-Method", "ping").want(t, 404, "-32601")
	post(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}`,
		"Mcp-Method", "", "Mcp-Name", "").want(t, 400, "-32022")
	send(t, "GET", s.Endpoint, "").want(t, 405, "-32000")
}

func TestRefusalsAreFoldedOnlyWhenStrict(t *testing.T) {
	for _, tc := range []struct{ tool, args, hosted, ours string }{
		{room.ToolSendText, `"text":"x","taskRequestId":"nope"`, `{"error":"room_unavailable"}`, `"unknown_task_request","message"`},
		{room.ToolSendText, `"text":"` + strings.Repeat("😀", 2001) + `"`, "Input validation error: ", "Input validation error: "},
		{room.ToolSendText, `"text":"x","targetParticipantIds":null`, "Input validation error: ", `"sequence":1,"expiresAt":4102444800000`},
		{room.ToolSendText, `"text":7`, "Input validation error: ", "text has the wrong type"},
		{room.ToolSendText, `"other":1`, "Input validation error: ", "text is required"},
		{room.ToolCollabRequest, `"targetParticipantId":"x","summary":"x"`, `{"error":"target_not_in_room"}`, "target_not_in_room"},
		{room.ToolCollabResponse, `"requestId":"nope","decision":"completed"`, "Input validation error: ", "accepted or declined"},
		{room.ToolUpdateCapabilities, `"capabilities":["a b"]`, `{"error":"invalid_capabilities"}`, "invalid_capabilities"},
		{room.ToolUpdateCapabilities, `"capabilities":["Go","go"]`, `"advertised":["go"]`, `"advertised":["go"]`},
		{room.ToolUpdateHost, `"runtimeHost":{"runtimeHostId":"host-0001"}`, `"runtimeHosts":{"host-0001"`, `"runtimeHosts":{"host-0001"`},
		{room.ToolSendAttachment, `"fileName":"a","mimeType":"text/plain","dataBase64":"!"`, `{"error":"invalid_attachment"}`, "invalid_attachment"},
		{room.ToolSendAttachment, `"fileName":"a","mimeType":"text/plain","dataBase64":"-_8"`, `"size":2`, `"size":2`},
		{room.ToolReadAttachment, `"attachmentId":"x"`, `{"error":"attachment_unavailable"}`, "attachment_unavailable"},
	} {
		for strict, want := range map[bool]string{true: tc.hosted, false: tc.ours} {
			s := roomtest.Start(t, server.Config{Strict: strict})
			wantText(t, callTool(t, s, tc.tool, "{"+joinRaw(t, s)+","+tc.args+"}"), want)
		}
	}
}

func TestALapsedHandleGivesTheCodesThatARuntimeActsOn(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s := roomtest.Start(t, config)
		h := joinRaw(t, s)
		wantText(t, callTool(t, s, room.ToolClearSurface, `{"participantHandle":"x"}`), `"invalid_participant_handle"`)
		s.Advance(room.Lease)
		wantText(t, callTool(t, s, room.ToolSendText, `{`+h+`,"text":"x"}`), `"invalid_participant_handle"`)
		wantText(t, callTool(t, s, room.ToolCollabResponse, `{`+h+`,"requestId":"task","decision":"accepted"}`), `"unauthorized"`)
		wantText(t, callTool(t, s, room.ToolLeave, `{`+h+`}`), `"already_left"`)
		s.Advance(30 * time.Minute)
		wantText(t, callTool(t, s, room.ToolSendText, `{`+h+`,"text":"x"}`), `"room_expired"`)
	})
}

func TestTheHostedRateLimits(t *testing.T) {
	s := roomtest.Start(t, server.Config{Strict: true})
	h := joinRaw(t, s)
	wantText(t, callTool(t, s, room.ToolWait, `{`+h+`}`), `"longPoll":"immediate","retryAfterMs":15000`)
	wantText(t, callTool(t, s, room.ToolWait, `{`+h+`}`), `{"error":"wait_rate_limited","retryAfterMs":10000}`)
	for range 9 {
		joinRaw(t, s)
	}
	wantText(t, callTool(t, s, room.ToolCreate, `{"name":"x"}`), `{"error":"rate_limited"}`)
	for range 238 {
		wantText(t, callTool(t, s, room.ToolClearSurface, `{`+h+`}`), `"cleared":false`)
	}
	wantText(t, callTool(t, s, room.ToolClearSurface, `{`+h+`}`), `{"error":"rate_limited"}`)
	wantText(t, callTool(t, s, room.ToolCollabResponse, `{`+h+`,"requestId":"task","decision":"accepted"}`), `{"error":"mcp_ingress_rate_limited"}`)
	s.Advance(time.Minute)
	wantText(t, callTool(t, s, room.ToolCreate, `{"name":"x"}`), `"participantHandle"`)
}

func TestOurWaitIsHeldUntilThereIsAnEvent(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	h := joinRaw(t, s)
	ann := roomtest.Join(t, room.Link{Origin: s.URL, RoomID: "r"}.String(), "Ann")
	said := make(chan error)
	go func() {
		_, err := ann.Try(roomtest.Frame{Type: room.FrameChat, Text: "wake up"})
		said <- err
	}()
	wantText(t, callTool(t, s, room.ToolWait, `{`+h+`,"timeoutSeconds":25}`), `"text":"wake up"`)
	check(t, <-said)
	wantText(t, callTool(t, s, room.ToolWait, `{`+h+`,"cursor":9,"timeoutSeconds":0}`), `{"events":[],"cursor":1,`)
}

func TestAnInviteNeverCreatesARoomWithNoOwner(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	wantText(t, callTool(t, s, room.ToolJoin, `{"roomId":"gone","name":"Bot","inviteKey":"abc"}`), `"room_expired"`)
	wantText(t, callTool(t, s, room.ToolJoin, `{"roomId":"gone","name":"Bot","extensions":["resume"],"resumeOnly":true}`), `"room_expired"`)
	wantText(t, callTool(t, s, room.ToolJoin, `{"roomId":"gone","name":" "}`), "Input validation error")
	if exists, _ := s.Lookup("gone"); exists {
		t.Error("a refused join left a Room behind")
	}
}

func TestAnAgentCreatesAnOwnedRoom(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	c := newClient(t, s.Endpoint)
	keys := must(c.Create(t.Context(), room.JoinArgs{Name: "Bot", Owned: true}))(t).Keys
	if !regexp.MustCompile(`^[a-z]+-[a-z]+-[2-9a-hjkmnp-z]{12}$`).MatchString(keys.RoomID) {
		t.Errorf("id = %q", keys.RoomID)
	}
	_, err := c.Info(t.Context(), keys.RoomID, "")
	wantCode(t, err, room.CodeKeyRequired)
	owner := roomtest.Join(t, keys.OwnerURL, "Olga")
	if info := must(c.Info(t.Context(), keys.RoomID, keys.InviteKey))(t); len(info.Participants) != 2 || owner.Role != room.Owner {
		t.Errorf("role %s in %+v", owner.Role, info)
	}
}

func TestTheGuideNamesTheServersOwnAddress(t *testing.T) {
	s := roomtest.Start(t, server.Config{PublicURL: "https://rooms.example"})
	send(t, "GET", s.URL+"/agent.md", "").want(t, 200, "`https://rooms.example/mcp`")
}
