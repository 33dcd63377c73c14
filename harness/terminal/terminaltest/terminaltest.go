// Package terminaltest gives the terminal's tests a small project with a bug,
// and a scripted model that knows a few requests about it.
package terminaltest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/terminal/command"
)

// Source is the file with the bug, and Buggy and Fixed are its two states.
const (
	Source = "calc.src"
	Buggy  = "sum = a - b\n"
	Fixed  = "sum = a + b\n"
)

// Escapes would set the title and the clipboard, and clear the screen.
const Escapes = "\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x07\x1b[2J\u009b31m"

// Files is the project. Its check passes once Source is Fixed.
func Files() map[string]string {
	return map[string]string{
		Source:                     Buggy,
		"check.sh":                 "read line < calc.src\n[ \"$line\" = 'sum = a + b' ]\n",
		"notes/read me.txt":        "first\n" + Escapes + "\n",
		".env":                     "TOKEN=hunter2hunter2\n",
		".protoagent/project.json": `{"checks":[{"id":"unit","argv":["/bin/sh","check.sh"]}]}`,
	}
}

// Model replies by the first word of the request: "fix" edits Source and runs
// the check, "tidy" changes three files at once, "twice" runs one command twice,
// "ask" asks a question, "wait" and "hang" never end (before and after some
// text), "flood" sends 5,000 chunks, "sleep" runs a long command and "fail" is
// refused. It repeats a rejection, and any other request.
func Model() http.Handler { return scripted.Handler(reply) }

func reply(r scripted.Request) scripted.Reply {
	type args = map[string]any
	request, r := r.Current()
	word, _, _ := strings.Cut(request, " ")
	var turn int
	var heard string
	for _, m := range r.Messages {
		switch m.Role {
		case model.Assistant:
			turn++
		case model.ToolResult:
			heard = m.Text
		}
	}
	edit, echo := args{"path": Source, "old": "a - b", "new": "a + b"}, scripted.Call("execute_command", args{"command": "echo once"})
	script := map[string][]scripted.Reply{
		"fix": {scripted.Text("Let me see.").And("edit_file", edit), scripted.Call("run_check", args{"check_id": "unit", "phase": "verify"}), scripted.Text("The sum is **right** now.")},
		"tidy": {
			scripted.Call("read_file", args{"path": "notes/read me.txt"}).And("read_file", args{"path": Source}),
			scripted.Call("move_file", args{"from": Source, "to": "sum.src"}).And("delete_file", args{"path": "notes/read me.txt"}).And("create_file", args{"path": "new.md", "content": "hello\n"}),
			scripted.Text("Tidied."),
		},
		"twice": {echo, echo, scripted.Text("Ran it twice.")},
		"ask":   {scripted.Call("ask_user", args{"question": "Which way?", "options": []string{"north", "south"}}), scripted.Text("Heard: " + heard)},
		"wait":  {scripted.Hang("")},
		"hang":  {scripted.Hang("So **far** so good")},
		"flood": {{Chunks: append(slices.Repeat([]string{"word "}, 5000), "last")}},
		"sleep": {scripted.Call("execute_command", args{"argv": []string{"/bin/sh", "-c", ": > started; sleep 600"}})},
		"fail":  {scripted.Fail(http.StatusBadRequest, "no such luck")},
	}[word]
	switch {
	case strings.HasPrefix(r.System, "You are Guide"):
		return scripted.Text("Press Y to approve.")
	case script == nil:
		return scripted.Text("You said: " + request)
	case strings.HasPrefix(heard, "Error: "):
		return scripted.Text("Heard: " + heard)
	}
	return script[min(turn, len(script)-1)]
}

// Project is Files on disk, with settings of its own and Model as the model.
type Project struct {
	command.Options
	Dir, ConfigDir string
	tb             testing.TB
}

// New returns a project whose environment also has the given NAME=value entries.
func New(tb testing.TB, env ...string) *Project {
	server := httptest.NewServer(Model())
	tb.Cleanup(server.Close)
	p := &Project{Dir: config.Canonical(tb.TempDir()), ConfigDir: tb.TempDir(), tb: tb}
	p.Agent = graph.Options{Connect: ollama.Open, Environ: append([]string{
		"PROTOAGENT_WORKSPACE=" + p.Dir, "PROTOAGENT_CONFIG_DIR=" + p.ConfigDir, "PROTOAGENT_MODEL=ollama/scripted",
		"OLLAMA_URL=" + server.URL, "LMSTUDIO_URL=" + server.URL, "LLAMACPP_SERVER_URL=" + server.URL, "OPENAI_BASE_URL=" + server.URL,
	}, env...)}
	for name, content := range Files() {
		p.Write(name, content)
	}
	return p
}

// Write puts a file in the project, and returns its path.
func (p *Project) Write(name, content string) string {
	p.tb.Helper()
	path := filepath.Join(p.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		p.tb.Fatal(err)
	}
	return path
}

// WantSource fails the test unless Source holds that text.
func (p *Project) WantSource(want string) {
	p.tb.Helper()
	if got, err := os.ReadFile(filepath.Join(p.Dir, Source)); string(got) != want {
		p.tb.Fatalf("%s holds %q (%v), want %q", Source, got, err, want)
	}
}
