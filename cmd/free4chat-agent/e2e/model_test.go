package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// failedTask runs a Task that must fail, and returns all that the Room shows.
func failedTask(t *testing.T, up *rig.Served) string {
	t.Helper()
	owner := roomtest.Join(t, up.OwnerURL, "Ada")
	owner.WaitTask(owner.StartTask(up.ParticipantID, "Fix the failing test"), room.TaskFailed)
	var said strings.Builder
	for _, e := range owner.State().Events {
		said.WriteString(e.Text + "\n")
	}
	return said.String()
}

func TestWithNoModelBothTerminalAndRoomSayHowToAddOne(t *testing.T) {
	t.Parallel()
	up := rig.New(t).Up()
	for where, text := range map[string]string{"terminal": up.WaitFor("--agent"), "Room": failedTask(t, up)} {
		for _, want := range []string{"API_KEY", "--model", "--agent"} {
			if !strings.Contains(text, want) {
				t.Errorf("the %s does not mention %s:\n%s", where, want, text)
			}
		}
	}
}

func TestFailingModelFailsTheTaskWithItsCause(t *testing.T) {
	t.Parallel()
	const key = "dummy-key-1234567890"
	for name, c := range map[string]struct {
		reply scripted.Reply
		want  string
	}{
		"a refused key":   {scripted.Fail(http.StatusUnauthorized, "bad key "+key), "OPENAI_COMPATIBLE_API_KEY"},
		"nonsense":        {scripted.Reply{Raw: []byte("<html>hello</html>")}, "openai-compatible"},
		"a claim of work": {scripted.Text("I fixed it, and all tests pass."), "No files were changed"},
	} {
		t.Run(name, func(t *testing.T) {
			m := rig.New(t)
			m.Setenv("OPENAI_COMPATIBLE_API_KEY", key)
			m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply { return c.reply }))
			said := failedTask(t, m.Up())
			if !strings.Contains(said, c.want) || strings.Contains(said, key) || strings.Contains(said, "all tests pass") {
				t.Errorf("the Room should say %q, with no key and no claim:\n%s", c.want, said)
			}
		})
	}
}
