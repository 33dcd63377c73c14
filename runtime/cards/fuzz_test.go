package cards

import (
	"encoding/json"
	"strings"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
)

func FuzzAnyRequestMakesACardThatTheRoomTakes(f *testing.F) {
	const secret = "hunter2-hunter2"
	f.Add("Run", "execute", `{"command":"echo `+secret+`","argv":["echo",1],"env":{"A":"b"},"cwd":"/p"}`)
	f.Add(" \n", "fetch", `{"url":"x","description":"`+secret+`","`+secret+`":[{"`+secret+`":1}]}`)
	f.Add(strings.Repeat("😀", 300), "", `[null]`)
	f.Fuzz(func(t *testing.T, title, kind, input string) {
		if !json.Valid([]byte(input)) || kind == "move" { // which reads the files that it names
			return
		}
		request := acp.PermissionRequest{
			Title: title, Call: acp.ToolCall{Kind: kind, Input: json.RawMessage(input)},
			Options: []acp.PermissionOption{{ID: "yes", Name: title, Kind: acp.AllowOnce}},
		}
		p := newApproval(request, Conversation{Project: "/p"}, redact.New(secret), hosted.Of(room.AllExtensions()))
		short, _ := hosted.Room{}.Card(p.card())
		for _, c := range []struct {
			card room.PermissionRequest
			has  room.Extensions
		}{{p.card(), room.AllExtensions()}, {short, nil}} {
			c.card.RequestID, c.card.ExpiresInMs = "card-0001", 60_000
			shown, _ := json.Marshal(c.card)
			if err := c.card.Clean(c.has); err != nil || strings.Contains(string(shown), secret) {
				t.Errorf("%v: %s", err, shown)
			}
		}
	})
}
