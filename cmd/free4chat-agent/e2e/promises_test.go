package e2e_test

import (
	"encoding/json"
	"io/fs"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func TestOnlyAnApproversFirstChoiceApproves(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "old\n")
	up := m.Up("--agent-command", acptest.Agent(t))
	owner, collaborator := roomtest.Join(t, up.OwnerURL, "Ada"), roomtest.Join(t, up.RoomURL, "Bo")

	task := collaborator.StartTask(up.ParticipantID, `edit notes.txt new\n`)
	card := owner.WaitApproval()
	allow := roomtest.Frame{Type: room.FramePermissionResponse, RequestID: card.RequestID, SelectedOptionID: card.Options[0].OptionID}
	if card.Options[0].Kind != room.AllowOnce {
		t.Fatalf("options = %+v", card.Options)
	}
	invented := allow
	invented.SelectedOptionID = "yes"
	answer := roomtest.Frame{Type: room.FrameQuestionResponse, RequestID: card.RequestID, Answer: allow.SelectedOptionID}
	for what, err := range map[string]error{
		"a collaborator's click": second(collaborator.Try(allow)),
		"an option not offered":  second(owner.Try(invented)),
		"an answer":              second(owner.Try(answer)),
	} {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
	owner.SayInTask(task, "Yes, allow it")

	owner.Decide(card, room.RejectOnce)
	if _, err := owner.Try(allow); err == nil {
		t.Error("a second choice was accepted")
	}
	owner.WaitText("rejected notes.txt")
	owner.WaitText("You said: Yes, allow it")
	if got := m.ReadFile("notes.txt"); got != "old\n" {
		t.Errorf("the file holds %q", got)
	}

	// The approved command reads the audit record, so its own approval must
	// be there before it runs.
	owner.SayInTask(task, `run FREE4CHAT_AGENT_DIR=`+m.State+` "$FREE4CHAT_AGENT_BIN" audit --json > seen.json; echo read-$?`)
	card = owner.WaitApproval()
	owner.Decide(card, room.AllowOnce)
	owner.WaitText("read-0")
	if seen := m.ReadFile("seen.json"); !strings.Contains(seen, card.Review.Fingerprint) || !strings.Contains(seen, "Ada") {
		t.Errorf("the command saw this record:\n%s", seen)
	}
}

func second[T any](_ T, err error) error { return err }

func TestUnansweredCardIsRefusedAndTheRoomIsTold(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "old\n")
	up := m.Up("--agent-command", acptest.Agent(t), "--approval-timeout", "1s")
	owner := roomtest.Join(t, up.OwnerURL, "Ada")

	owner.StartTask(up.ParticipantID, `edit notes.txt new\n`)
	owner.WaitText("rejected notes.txt")
	owner.WaitEvent("a notice", func(e room.Event) bool { return e.Notice && strings.Contains(e.Text, "again") })
	if got := m.ReadFile("notes.txt"); got != "old\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestHandleStaysInTheDaemonsMemory(t *testing.T) {
	t.Parallel()
	// A proxy of the test's learns the token, which nothing else may show.
	s := roomtest.Start(t, server.Config{})
	target, _ := url.Parse(s.URL)
	var token atomic.Value
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if seen := r.In.Header.Get(room.HeaderToken); seen != "" {
			token.Store(seen)
		}
		r.SetURL(target)
		r.Out.Header.Set("Origin", s.URL)
	}})
	t.Cleanup(proxy.Close)

	m, keys := rig.New(t), s.NewRoom()
	shown := map[string]string{"room join": m.OK("room", "join", keys.OwnerURL, "--endpoint", proxy.URL+room.PathMCP,
		"--agent-command", acptest.Agent(t), "--agent-arg", "--log="+filepath.Join(m.Project, "acp.log"))}
	owner := roomtest.Join(t, keys.OwnerURL, "Ada")
	task := owner.StartTask(owner.WaitAgent().ID, "env && prompt && meta")
	owner.WaitTask(task, room.TaskCompleted)
	owner.WaitText("FREE4CHAT_AGENT_BIN=")

	state, _ := json.Marshal(owner.State())
	shown["the Room"], shown["the ACP messages"] = string(state), m.ReadFile("acp.log")
	for _, command := range []string{"status", "diagnostics --json", "logs", "audit --json", "context read"} {
		shown[command] = m.OK(strings.Fields(command)...)
	}
	_ = filepath.WalkDir(m.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			shown[path] = string(data)
		}
		return nil
	})
	const handleStart = "eyJyb29tIjoi" // {"room":" in base64
	for where, text := range shown {
		if strings.Contains(text, token.Load().(string)) || strings.Contains(text, handleStart) {
			t.Errorf("the handle is in %s", where)
		}
	}
}

func TestOnlyAddressedMessagesStartTurnsAndScopesShareNothing(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up("--agent-command", acptest.Agent(t), "--name", "Bot")
	owner := roomtest.Join(t, up.OwnerURL, "Ada")

	owner.Say("@Bot chatter between people")
	owner.Say("session && prompt", up.ParticipantID)
	if reply := owner.WaitText("session=").Text; !strings.Contains(reply, "turn=1 ") || !strings.Contains(reply, "chatter between people") {
		t.Errorf("the chatter should be context, and no turn of its own:\n%s", reply)
	}

	owner.WaitTask(owner.StartTask(up.ParticipantID, "say the first Task's business"), room.TaskCompleted)
	task := owner.StartTask(up.ParticipantID, "session && prompt && history")
	reply := owner.WaitEvent("the second Task's reply", func(e room.Event) bool {
		return e.ScopeID == room.Scope(task) && e.Type == room.TypeText
	}).Text
	if !strings.Contains(reply, "turn=1 ") || strings.Contains(reply, "chatter") || strings.Contains(reply, "business") {
		t.Errorf("the second Task should start with nothing:\n%s", reply)
	}
}
