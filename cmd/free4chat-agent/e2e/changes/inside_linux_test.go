package changes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// sandboxedReply waits for the Agent's reply in a Task, which must be sandboxed.
func (w *team) sandboxedReply(task string) string {
	w.t.Helper()
	w.Wait("the Task to say that it is sandboxed", func(s room.State) bool {
		return slices.ContainsFunc(s.Tasks, func(t room.Task) bool {
			return t.RequestID == task && t.Workplace != nil && t.Workplace.Sandboxed
		})
	})
	return w.WaitEvent("the reply", func(e room.Event) bool {
		return room.TaskID(e.ScopeID) == task && e.Participant.Kind == room.Agent && e.Text != ""
	}).Text
}

// once is a model that calls a tool, and replies with its result.
func once(tool string, args map[string]any) http.Handler {
	return scripted.Handler(func(r scripted.Request) scripted.Reply {
		if results := r.Results(tool); len(results) > 0 {
			return scripted.Text(results[0])
		}
		return scripted.Call(tool, args)
	})
}

func TestOllamaOnLoopbackSeesATasksFileAndImageFromTheSandbox(t *testing.T) {
	m := newProject(t)
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	ollama := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		seen := slices.ContainsFunc(r.Messages, func(m model.Message) bool {
			return len(m.Images) == 1 && bytes.Equal(m.Images[0].Data, picture.Bytes())
		})
		return scripted.Text(fmt.Sprintf("path=%s file=%t image=%t", r.Path, r.Mentions("the attached words"), seen))
	}))
	t.Cleanup(ollama.Close)
	m.Setenv("OLLAMA_URL", ollama.URL)
	w := open(t, m, "--agent", "proto", "--model", "ollama/"+scripted.Name)

	task := w.Send(roomtest.Frame{
		Type: room.FrameCollabRequest, TargetParticipantID: w.agent, Summary: "What are these?",
		AttachmentIDs: []string{
			w.Upload(room.Upload{FileName: "notes.txt", MimeType: "text/plain", Data: []byte("the attached words")}).ID,
			w.Upload(room.Upload{FileName: "shot.png", MimeType: "image/png", Data: picture.Bytes()}).ID,
		},
	}).RequestID
	wantText(t, w.sandboxedReply(task), "path=/api/chat file=true image=true")
}

// mcpOverHTTP is a server with one tool, for a caller that has its token.
func mcpOverHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if r.Header.Get("X-Token") != "a-docs-token" || json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	answer, known := map[string]string{
		"initialize": `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"docs","version":"1"}}`,
		"tools/list": `"result":{"tools":[{"name":"search","inputSchema":{"type":"object"}}]}`,
		"tools/call": `"result":{"content":[{"type":"text","text":"found over HTTP"}]}`,
	}[request.Method]
	if !known {
		answer = `"error":{"code":-32601,"message":"unknown"}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}

func TestTheBuiltInAgentReachesAnMCPServerOverHTTPFromTheSandbox(t *testing.T) {
	m := newProject(t)
	m.UseModel(once("call_mcp_tool", map[string]any{"server": "docs", "tool": "search"}))
	server := httptest.NewServer(http.HandlerFunc(mcpOverHTTP))
	t.Cleanup(server.Close)
	entry := filepath.Join(m.Home, "docs.json")
	must(t, os.WriteFile(entry, fmt.Appendf(nil,
		`{"transport":"streamable_http","url":%q,"headers_env":{"X-Token":"DOCS_TOKEN"},"allow_tools":["search"]}`, server.URL), 0o600))
	m.Setenv("DOCS_TOKEN", "a-docs-token")
	m.OK("code", "mcp", "add", "docs", entry)
	m.OK("code", "mcp", "on")
	m.OK("code", "agents", "profile", "large")
	w := open(t, m, "--agent", "proto", "--agent-env", "DOCS_TOKEN")

	task := w.StartTask(w.agent, "Search the docs.")
	for _, title := range []string{"Connect to MCP server", "search"} {
		card := w.WaitApproval()
		wantText(t, card.Title, title)
		w.Decide(card, room.AllowOnce)
	}
	wantText(t, w.sandboxedReply(task), "found over HTTP")
}

func TestTheBuiltInAgentPublishesAnAppAndALiveViewFromTheSandbox(t *testing.T) {
	m := newProject(t)
	var views struct{ Examples []json.RawMessage }
	m.JSON(&views, "live-view", "describe")
	m.UseModel(scripted.Handler(func(r scripted.Request) scripted.Reply {
		type args = map[string]any
		if results := r.Results("room_apps"); len(results) > 0 {
			return scripted.Text(fmt.Sprint(results))
		}
		return scripted.Call("room_apps", args{"tool": "publish_app", "args": args{"title": "Poll", "html": "<h1>Lunch?</h1>"}}).
			And("room_apps", args{"tool": "publish_live_view", "args": args{"view": views.Examples[0]}})
	}))
	w := open(t, m, "--agent", "proto")
	task := w.StartTask(w.agent, "Show a poll.")
	wantText(t, w.sandboxedReply(task), `"bundleRevision":1`)
	w.Wait("the App and the Live View", func(s room.State) bool { return len(s.GeneratedApps) == 1 && s.LiveViews[task] != nil })
}

func TestAnAgentDirectoryRunsItsToolsInTheSandbox(t *testing.T) {
	for name, root := range map[string]string{"beside the project": "../home/clerk", "in the project": "clerk"} {
		t.Run(name, func(t *testing.T) {
			m := newProject(t)
			server := httptest.NewServer(once("sh", map[string]any{"args": []string{"-c", "echo written > " + m.Project + "/b.txt; cat " + m.Project + "/.env"}}))
			t.Cleanup(server.Close)
			m.Setenv("OTTERS_API_BASE", server.URL+"/v1")
			m.WriteFile(".env", "planted")
			m.WriteFile(root+"/etc/agent.yaml", "name: clerk\nmodel: local/scripted\ntools: [{name: sh, binary: /bin/sh}]\n")
			w := open(t, m, "--agent-dir", root, "--project", ".", "--sandbox")

			c := w.work("Write it down.")
			if wantText(t, c.Summary, "No such file"); paths(c.Files) != "b.txt" {
				t.Errorf("the Change is %+v", c.ChangeReport)
			}
			w.wantFile("b.txt", "bee\n")
		})
	}
}

func TestASessionFromTheTerminalGoesOnInASandboxedTask(t *testing.T) {
	m := newProject(t)
	m.UseModel(scripted.Handler(func(r scripted.Request) scripted.Reply {
		return scripted.Text(fmt.Sprint("remembered=", r.Mentions("said in the terminal")))
	}))
	m.OK("code", "run", "What was said in the terminal?")
	w := open(t, m, "--agent", "proto")
	var list struct{ Sessions []struct{ SessionID string } }
	if w.JSON(&list, "handoff", "--list", "--cwd", "."); len(list.Sessions) != 1 {
		t.Fatalf("the sessions are %+v", list.Sessions)
	}
	w.OK("handoff", "--adopt", list.Sessions[0].SessionID, "--cwd", ".")
	wantText(t, w.sandboxedReply(w.StartTask(w.agent, "And then?")), "remembered=true")
	wantText(t, w.sandboxedReply(w.StartTask(w.agent, "And here?")), "remembered=false")
}
