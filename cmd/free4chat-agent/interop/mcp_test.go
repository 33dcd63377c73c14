//go:build interop

package interop

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestTheOfficialMCPClientDoesATask(t *testing.T) {
	script, err := os.ReadFile("testdata/mcp-client.mjs")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		mode, revision string
		flags          []string
	}{
		"stateless":  {"auto", "2026-07-28", nil},
		"initialize": {"legacy", "2025-11-25", nil},
		"strict":     {"auto", "2026-07-28", []string{"--strict", "--no-rate-limits"}},
	} {
		t.Run(name, func(t *testing.T) {
			origin := rig.New(t).Serve(tc.flags...).URL
			keys := roomtest.Create(t, origin)
			ada := roomtest.Join(t, keys.OwnerURL, "Ada")

			echoAsRoomApp(t, origin+room.APIPath(keys.RoomID), ada)

			node := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", string(script), origin+room.PathMCP, tc.mode, keys.RoomID, keys.InviteKey)
			node.Dir, node.Stderr = filepath.Join(toolsDir(t), "npm"), t.Output() // where its import resolves
			if err := node.Start(); err != nil {
				t.Fatal(err)
			}
			task := ada.StartTask(ada.WaitAgent().ID, "Say hello")
			if err := node.Wait(); err != nil {
				t.Fatal(err)
			}
			ada.WaitText("Say hello over " + tc.revision)
			ada.WaitTask(task, room.TaskCompleted)
		})
	}
}

// echoAsRoomApp opens the first Room App as a person's page would, and answers
// each request with its own payload.
func echoAsRoomApp(t *testing.T, api string, h *roomtest.Human) {
	ctx := t.Context()
	//nolint:bodyclose // Dial closes it
	conn, _, err := websocket.Dial(ctx, api+"/apps/"+h.State().Catalog[0].AppInstanceID,
		&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + h.Token}}})
	if err == nil {
		err = wsjson.Write(ctx, conn, room.AppMessage{Type: room.AppReady})
	}
	if err != nil {
		t.Fatal(err)
	}
	var page sync.WaitGroup
	t.Cleanup(page.Wait)
	page.Go(func() {
		for err := error(nil); err == nil; {
			var m room.AppMessage
			if err = wsjson.Read(ctx, conn, &m); m.Type == room.AppAgentRequest {
				err = wsjson.Write(ctx, conn, room.AppMessage{Type: room.AppAgentResponse, RequestID: m.RequestID, OK: new(true), Result: m.Payload})
			}
		}
	})
	h.Wait("the App to be open", func(s room.State) bool { return s.Catalog[0].Callable })
}
