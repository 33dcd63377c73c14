package e2e_test

import (
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room/server/roomtest"
)

func TestRoomServeRunsUntilInterrupted(t *testing.T) {
	m := rig.New(t)
	served := m.Serve("--strict")
	if state := roomtest.Join(t, roomtest.Create(t, served.URL).RoomURL, "Ada").State(); !state.Strict || served.MCPURL != served.URL+"/mcp" {
		t.Errorf("strict = %v at %s", state.Strict, served.MCPURL)
	}
	second := m.Run("room", "serve", "--listen", strings.TrimPrefix(served.URL, "http://"))
	if second.Code != 1 || strings.Count(second.Stderr, "\n") != 1 || !strings.Contains(second.Stderr, "already in use") {
		t.Errorf("a second server on the port: %+v", second)
	}
	if end := served.Interrupt(); end.Code != 0 || end.Stderr != "" {
		t.Errorf("after Ctrl-C: %+v", end)
	}
}
