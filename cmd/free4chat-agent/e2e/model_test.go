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
		"a refused key": {scripted.Fail(http.StatusUnauthorized, "bad key "+key), "OPENAI_COMPATIBLE_API_KEY"},
		"nonsense":      {scripted.Reply{Raw: []byte("<html>hello</html>")}, "openai-compatible"},
	} {
		t.Run(name, func(t *testing.T) {
			m := rig.New(t)
			m.Setenv("OPENAI_COMPATIBLE_API_KEY", key)
			m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply { return c.reply }))
			said := failedTask(t, m.Up())
			if !strings.Contains(said, c.want) || strings.Contains(said, key) {
				t.Errorf("the Room should say %q, with no key:\n%s", c.want, said)
			}
		})
	}
}

func TestAClaimOfWorkStandsBesideTheFactThatNothingChanged(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(scripted.Handler(func(scripted.Request) scripted.Reply { return scripted.Text("I fixed it, and all tests pass.") }))
	up := m.Up()
	owner := roomtest.Join(t, up.OwnerURL, "Ada")
	owner.StartTask(up.ParticipantID, "Fix the failing test")
	if r := owner.WaitText("I fixed it").Report; r == nil || r.Note != "Answered. No files changed." || r.Verification.Status != "" || len(r.Files) > 0 {
		t.Errorf("the report is %+v", r)
	}

	for want, flags := range map[int][]string{0: nil, 3: {"--expect-change"}} {
		if r := m.Run(append([]string{"code", "run", "-q", "Fix the failing test"}, flags...)...); r.Code != want || !strings.Contains(r.Stdout, "No files changed.") {
			t.Errorf("with %q: %+v", flags, r)
		}
	}
	if r := m.Run("code", "run", "--mode", "always", "Fix it"); r.Code != 2 || !strings.Contains(r.Stderr, "read, ask, edits or auto") {
		t.Errorf("with an unknown mode: %+v", r)
	}
}
