package changes

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// llamaServer reads its model's file, which names the port of the scripted model,
// and passes each connection on to that.
const llamaServer = `#!/usr/bin/env python3
import socket, sys, threading
flag = lambda name: sys.argv[sys.argv.index(name) + 1]
target = int(open(flag("--model")).read()[4:])
def carry(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)
server = socket.create_server((flag("--host"), int(flag("--port"))))
while True:
    near, far = server.accept()[0], socket.create_connection(("127.0.0.1", target))
    for ends in (near, far), (far, near):
        threading.Thread(target=carry, args=ends).start()
`

const mcpServer = `import json, sys
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "docs", "version": "1"}},
        "tools/list": {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "found by MCP"}]},
    }.get(request["method"])
    if "id" in request:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`

// versatile is a model that tries each tool, and replies with all their results.
func versatile(r scripted.Request) scripted.Reply {
	type args = map[string]any
	var results []string
	for _, step := range []struct {
		tool string
		args args
	}{
		{"room_context", args{}},
		{"execute_command", args{"command": "echo made in the copy > notes.md"}},
		{"room_attach", args{"path": "notes.md"}},
		{"fetch_url", args{"url": "http://docs.test/"}},
		{"call_mcp_tool", args{"server": "docs", "tool": "search"}},
	} {
		if len(r.Results(step.tool)) == 0 {
			return scripted.Call(step.tool, step.args)
		}
		results = append(results, r.Results(step.tool)[0])
	}
	return scripted.Text(strings.Join(results, "\n"))
}

func TestTheBuiltInAgentKeepsItsToolsAndAModelFileInTheSandbox(t *testing.T) {
	m := newProject(t)
	testenv.Program(t, "python3", "apt-get install python3")
	mux := http.NewServeMux()
	mux.Handle("/", scripted.Handler(versatile))
	mux.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status":"ok"}`) })
	model := httptest.NewServer(mux)
	t.Cleanup(model.Close)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "read by Scout") }))
	t.Cleanup(web.Close)
	_, port, _ := strings.Cut(strings.TrimPrefix(model.URL, "http://"), ":")

	at := func(name string) string { return filepath.Join(m.Home, name) }
	for name, content := range map[string]string{
		"bin/llama-server": llamaServer, "models/m-120b.gguf": "GGUF" + port, "mcp/docs.py": mcpServer,
		"docs.json": fmt.Sprintf(`{"command":"python3","args":[%q],"allow_tools":["search"]}`, at("mcp/docs.py")),
	} {
		if os.MkdirAll(filepath.Dir(at(name)), 0o700) != nil || os.WriteFile(at(name), []byte(content), 0o700) != nil {
			t.Fatalf("cannot write %s", name)
		}
	}
	m.Setenv("PATH", at("bin")+":"+os.Getenv("PATH"))
	m.Setenv("HTTP_PROXY", web.URL) // the operator's own, so that no name is looked up
	m.OK("code", "mcp", "add", "docs", at("docs.json"))
	m.OK("code", "mcp", "on")
	m.OK("code", "agents", "scout", "on")
	m.OK("code", "agents", "profile", "large")
	w := open(t, m, "--agent", "proto", "--model", "llama.cpp-local/"+at("models/m-120b.gguf"), "--allow-host", "localhost:"+port)

	w.Say("said in the chat")
	task := w.StartTask(w.agent, "Try everything.")
	for _, title := range []string{"docs.test", "Connect to MCP server", "search"} {
		card := w.WaitApproval()
		wantText(t, card.Title, title)
		w.Decide(card, room.AllowOnce)
	}
	wantText(t, w.WaitChange(task, room.ChangeOpen).Summary, "said in the chat", "read by Scout", "found by MCP")
	file := w.WaitEvent("the file", func(e room.Event) bool { return e.Attachment != nil }).Attachment
	wantText(t, string(w.Download(file.ID)), "made in the copy")
}

func TestASandboxedHarnessCanReadALargeAttachment(t *testing.T) {
	w := start(t, "--sandbox")
	file := w.Upload(room.Upload{FileName: "log.txt", MimeType: "text/plain", Data: []byte(strings.Repeat("a line\n", 30_000) + "the last line\n")})
	w.Send(roomtest.Frame{
		Type: room.FrameCollabRequest, TargetParticipantID: w.agent, AttachmentIDs: []string{file.ID},
		Summary: "exec tail -n 1 " + filepath.Join(w.State, "workspaces", w.up.InstanceID, ".attachments", file.ID),
	})
	w.WaitText("the last line")
}
