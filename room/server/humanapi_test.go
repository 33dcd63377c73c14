package server_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

const chatFrame = `{"type":"chat","text":"hi"}`

func TestACookieCountsOnlyFromOurOwnPages(t *testing.T) {
	s := roomtest.Start(t, server.Config{})
	keys := s.NewRoom()
	api := s.URL + room.APIPath(keys.RoomID)
	entry := send(t, "POST", api+"/humans", `{"name":"Ann","key":"`+keys.InviteKey+`"}`, "Origin", s.URL).want(t, 200, `"role":"collaborator"`)
	set := must(http.ParseSetCookie(entry.header.Get("Set-Cookie")))(t)
	if !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || set.Path != room.APIPath(keys.RoomID)+"/" {
		t.Errorf("cookie = %+v", set)
	}
	cookie := set.Name + "=" + set.Value

	send(t, "POST", api+"/frames", chatFrame, "Cookie", cookie, "Origin", s.URL).want(t, 200, `"ok":true`)
	send(t, "POST", api+"/frames", chatFrame, "Cookie", cookie).want(t, 403, "forbidden_origin")
	send(t, "POST", api+"/frames", chatFrame, "Cookie", cookie, "Origin", "http://127.0.0.1:1").want(t, 403, "forbidden_origin")
	send(t, "GET", api+"/state", "", "Cookie", cookie, "Sec-Fetch-Site", "same-site").want(t, 403, "forbidden_origin")
	send(t, "GET", api+"/state", "").want(t, 401, "unauthorized")
	send(t, "GET", s.URL+room.APIPath(s.NewRoom().RoomID)+"/state", "", "Cookie", cookie).want(t, 401, "unauthorized")
	send(t, "POST", s.URL+room.PathRooms, "{}", "Origin", "null").want(t, 403, "forbidden_origin")

	// A locked phone comes back as the same person, and the page never sees the token again.
	s.Advance(time.Hour)
	id, _, _ := strings.Cut(set.Value, ".")
	send(t, "POST", api+"/humans", `{"name":"Ann"}`, "Cookie", cookie, "Origin", s.URL).want(t, 200, `{"participantId":"`+id+`","token":"",`)
	if state := send(t, "GET", api+"/state", "", "Cookie", cookie).want(t, 200, `"text":"hi"`); strings.Contains(state.body, keys.InviteKey) {
		t.Error("a collaborator was shown a key")
	}
}

func TestOnlyKnownHostsAreServed(t *testing.T) {
	s := roomtest.Start(t, server.Config{PublicURL: "https://rooms.example", Hosts: []string{"laptop.local"}})
	for host, status := range map[string]int{
		"localhost:1": 200, "[::1]:80": 200, "ROOMS.example": 200, "laptop.local:4747": 200,
		"rebound.example": 403, "rooms.example.rebound.example": 403,
	} {
		send(t, "GET", s.URL+"/agent.md", "", "Host", host).want(t, status, "")
	}
}

func TestStateIsHeldUntilThereIsNews(t *testing.T) {
	s := newScene(t, server.Config{})
	get := func(query string) reply {
		return send(t, "GET", s.URL+room.APIPath(s.keys.RoomID)+"/state?"+query, "", "Authorization", "Bearer "+s.owner.Token)
	}
	s.owner.Say("first")
	said := make(chan error)
	go func() {
		_, err := s.bot.SendText(t.Context(), room.TextArgs{Text: "second"})
		said <- err
	}()
	if r := get("after=1&wait=50").want(t, 200, `"second"`); strings.Contains(r.body, `"first"`) {
		t.Error("got an event from before the cursor")
	}
	check(t, <-said)
	get("after=2").want(t, 200, `"events":[],`).want(t, 200, `"tasks":[],"approvals":[],"questions":[]`).want(t, 200, s.keys.RoomURL)
	get("limit=1").want(t, 200, `"hasMore":true`)
	get("after=x").want(t, 400, "after must be")
}

func TestFilesTravelBothWaysAndNeverRunAsAPage(t *testing.T) {
	roomtest.Profiles(t, func(t *testing.T, config server.Config) {
		s, ctx := newScene(t, config), t.Context()
		api, auth := s.URL+room.APIPath(s.keys.RoomID), []string{"Authorization", "Bearer " + s.owner.Token}
		task := s.owner.StartTask(s.bot.id, "look")
		s.bot.event()

		upload := room.Upload{FileName: "x\r\n\".html", MimeType: "text/markdown", Data: []byte("<script>"), TaskRequestID: task, Wake: true, ClientKey: "k"}
		file := s.owner.Upload(upload)
		if again, e := s.owner.Upload(upload), s.bot.event(); again.ID != file.ID || !e.Addressed || e.Attachment.ID != file.ID {
			t.Errorf("the repeat is %+v, and the event %+v", again, e)
		}
		if _, data, err := s.bot.ReadAttachment(ctx, file.ID); !bytes.Equal(data, upload.Data) {
			t.Errorf("the Agent read %q: %v", data, err)
		}
		_, _, err := joinAgent(t, s.Endpoint, room.JoinArgs{RoomID: s.keys.RoomID, Name: "Other", InviteKey: s.keys.InviteKey}).ReadAttachment(ctx, file.ID)
		wantCode(t, err, room.CodeAttachmentUnavailable)
		header := send(t, "GET", api+"/attachments/"+file.ID, "", auth...).want(t, 200, "<script>").header
		wantText(t, header.Get("Content-Type")+header.Get("Content-Security-Policy"), "text/plain; charset=utf-8default-src 'none'; sandbox")
		send(t, "POST", api+"/attachments?fileName=a", "<svg/>", append(auth, "Content-Type", "image/svg+xml")...).want(t, 400, "must be one of")
		send(t, "POST", api+"/attachments?fileName=a", strings.Repeat("x", room.MaxAttachmentBytes+1), auth...).want(t, 413, "attachment_too_large")

		surface := must(s.bot.PublishSurface(ctx, "image/png", []byte("pixels")))(t)
		_, err = s.bot.PublishSurface(ctx, "image/png", []byte("too soon"))
		wantCode(t, err, "surface_rate_limited")
		send(t, "GET", api+"/surfaces/"+s.bot.id+"/"+surface.SnapshotID, "", auth...).want(t, 200, "pixels")
		if _, image, err := s.bot.ReadSurface(ctx, s.bot.id, surface.SnapshotID); string(image) != "pixels" {
			t.Errorf("read %q: %v", image, err)
		}
		_, _, err = s.bot.ReadSurface(ctx, s.bot.id, "older")
		wantCode(t, err, "surface_changed")
	})
}

func TestCreatingARoomCanNeedAKey(t *testing.T) {
	s := roomtest.Start(t, server.Config{CreateKey: "sesame"})
	send(t, "POST", s.URL+room.PathRooms, `{}`).want(t, 403, "key_required")
	send(t, "POST", s.URL+room.PathRooms, `{"key":"barley"}`).want(t, 403, "invalid_key")
	send(t, "POST", s.URL+room.PathRooms, `{"key":"sesame"}`).want(t, 200, `"ownerKey"`)
	wantText(t, callTool(t, s, room.ToolCreate, `{"name":"Bot"}`), "key_required")
	wantText(t, callTool(t, s, room.ToolJoin, `{"name":"Bot","roomId":"r"}`), "key_required")
	wantText(t, callTool(t, s, room.ToolJoin, `{"name":"Bot","roomId":"r","inviteKey":"sesame"}`), "participantHandle")
	wantText(t, callTool(t, s, room.ToolJoin, `{"name":"Bot","roomId":"r"}`), "participantHandle")
}

func TestWrongKeysLockOutOnlyTheirSender(t *testing.T) {
	s := roomtest.Start(t, server.Config{PublicURL: "https://rooms.example"})
	keys := s.NewRoom()
	enter := func(key, from string) reply {
		return send(t, "POST", s.URL+room.APIPath(keys.RoomID)+"/humans", `{"name":"x","key":"`+key+`"}`, "X-Forwarded-For", from)
	}
	for i := range 30 { // the proxy adds the last address; the client chooses the others
		enter("wrong", fmt.Sprintf("192.0.2.%d, 198.51.100.1", i)).want(t, 403, "invalid_key")
	}
	enter(keys.OwnerKey, "198.51.100.1").want(t, 429, "rate_limited")
	enter(keys.OwnerKey, "198.51.100.2").want(t, 200, "owner")
	s.Advance(time.Minute)
	enter(keys.OwnerKey, "198.51.100.1").want(t, 200, "owner")
}

func TestAPersonSendsAtMost300FramesIn10Seconds(t *testing.T) {
	frozen := time.Now()
	s := server.New(server.Config{Now: func() time.Time { return frozen }})
	defer s.Close()
	listener := httptest.NewServer(s)
	defer listener.Close()
	keys := must(s.CreateRoom(listener.URL))(t)
	ann, bea := roomtest.Join(t, keys.RoomURL, "Ann"), roomtest.Join(t, keys.RoomURL, "Bea")
	for range 300 {
		ann.Say("x")
	}
	_, err := ann.Try(roomtest.Frame{Type: room.FrameChat, Text: "x"})
	wantCode(t, err, "message_rate_limited")
	bea.Say("x")
}

func TestServerWideCaps(t *testing.T) {
	s := newScene(t, server.Config{MaxRooms: 1, MaxSockets: 1, MaxBytes: 10_000})
	send(t, "POST", s.URL+room.PathRooms, `{}`).want(t, 503, "too_many_rooms")
	poll := func() reply {
		return send(t, "GET", s.URL+room.APIPath(s.keys.RoomID)+"/state?after=99&wait=1", "", "Authorization", "Bearer "+s.owner.Token)
	}
	poll().want(t, 503, "too_many_sockets")

	// A full server takes no more content, but lets work finish.
	must(s.bot.RequestPermission(t.Context(), card("card", "")))(t)
	s.owner.Say(strings.Repeat("x", 10_000))
	_, err := s.owner.Try(roomtest.Frame{Type: room.FrameChat, Text: "x"})
	wantCode(t, err, room.CodeOverBudget)
	_, err = s.bot.SendText(t.Context(), room.TextArgs{Text: "x"})
	wantCode(t, err, room.CodeOverBudget)
	s.owner.Decide(s.owner.WaitApproval(), room.RejectOnce)

	// All three come back.
	s.bot.stream.Close()
	testenv.Eventually(t, "the socket to be free", func() bool { return poll().status == 200 })
	s.Advance(room.Lease)
	s.Advance(24 * time.Hour)
	roomtest.Join(t, s.NewRoom().OwnerURL, "Olga").Say("x")
}

func TestClosingEndsStreamsAndLongPolls(t *testing.T) {
	s := newScene(t, server.Config{})
	polled := make(chan error)
	go func() {
		_, err := s.owner.Try(roomtest.Frame{Type: room.FrameSessionList, TargetParticipantID: s.bot.id})
		polled <- err
	}()
	frame[*room.SessionControl](s.bot)
	s.Close()
	wantCode(t, <-polled, "server_closing")
	if frame, err := s.bot.next(); err == nil {
		t.Errorf("the stream gave %+v", frame)
	}
}
