//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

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
