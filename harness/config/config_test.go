package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dirWith(t *testing.T, content string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(config.Path(dir), []byte(content), 0o600))
	return dir
}

func load(t *testing.T, dir string) *config.Config {
	t.Helper()
	c, err := config.Load(dir)
	must(t, err)
	return c
}

func update(t *testing.T, dir string, edit func(*config.Config)) {
	t.Helper()
	if err := config.Update(dir, func(c *config.Config) error { edit(c); return nil }); err != nil {
		t.Error(err)
	}
}

func content(t *testing.T, dir string) string {
	data, err := os.ReadFile(config.Path(dir))
	must(t, err)
	return string(data)
}

func TestDirectoryComesFromTheVariablesInOrder(t *testing.T) {
	vars := map[string]string{"PROTOAGENT_CONFIG_DIR": "/a", "PROTOAGENT_HOME": "~/b", "HOME": "/home"}
	for _, step := range [][2]string{{"/a", "PROTOAGENT_CONFIG_DIR"}, {"/home/b", "PROTOAGENT_HOME"}, {"/home/.protoagent", "HOME"}, {"", ""}} {
		if dir, err := config.Dir(func(name string) string { return vars[name] }); dir != step[0] || (err != nil) != (dir == "") {
			t.Errorf("got %q, %v; want %q", dir, err, step[0])
		}
		delete(vars, step[1])
	}
}

func TestOnlyTesterIsOnByDefault(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	if c := load(t, dir); !c.Enabled(config.Tester) || c.Enabled(config.Scout) || c.Enabled(config.MCP) {
		t.Errorf("defaults: %+v", c)
	}
	update(t, dir, func(c *config.Config) { c.SetEnabled(config.Tester, false); c.SetEnabled(config.Scout, true) })
	if c := load(t, dir); c.Enabled(config.Tester) || !c.Enabled(config.Scout) {
		t.Errorf("after toggling: %s", content(t, dir))
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, config.Path(dir): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}

func TestModeAndHistoryBelongToOneProjectHoweverItIsReached(t *testing.T) {
	dir, project, other := t.TempDir(), t.TempDir(), t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(project, link))
	update(t, dir, func(c *config.Config) { c.SetMode(link+"/", approval.Auto); c.SetHistory(link, false) })
	c := load(t, dir)
	if c.Mode(project) != approval.Auto || c.Mode(other) != approval.Ask || c.Mode(project+"/sub") != approval.Ask || c.History(project) || !c.History(other) {
		t.Error(content(t, dir))
	}
	update(t, dir, func(c *config.Config) { c.SetHistory(project, true) })
	if !load(t, dir).History(link) {
		t.Error(content(t, dir))
	}
}

func TestUpdateKeepsWhatItDoesNotKnow(t *testing.T) {
	dir := dirWith(t, `{"theme":{"id":12345678901234567890},"Active_Provider":"OpenAI",
		"providers":{"OpenAI":{"api_key":"old","model":"m","org":"acme"},"future":{"x":1}}}`)
	update(t, dir, func(c *config.Config) {
		c.ActiveProvider = "ollama"
		c.EditProvider("openai", func(p *config.Provider) { p.APIKey, p.ContextWindow = "", 4096 })
	})
	const want = `{"Active_Provider":"ollama","providers":{"OpenAI":{"context_window":4096,"model":"m","org":"acme"},"future":{"x":1}},"theme":{"id":12345678901234567890},"version":1}`
	if got := strings.Join(strings.Fields(content(t, dir)), ""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() { update(t, dir, func(c *config.Config) { c.SetMode(fmt.Sprint("/p", i), approval.Edits) }) })
	}
	all.Wait()
	if n := len(load(t, dir).ApprovalModes); n != 16 {
		t.Errorf("%d of 16 changes survived", n)
	}
}

func TestUpdateWritesThroughALink(t *testing.T) {
	dotfiles, dir := dirWith(t, "{}"), t.TempDir()
	must(t, os.Symlink(config.Path(dotfiles), config.Path(dir)))
	update(t, dir, func(c *config.Config) { c.ActiveProvider = "gemini" })
	if load(t, dotfiles).ActiveProvider != "gemini" {
		t.Error("the link was replaced")
	}
}

func TestFailedOrInvalidEditChangesNothing(t *testing.T) {
	dir := dirWith(t, `{"active_provider":"ollama"}`)
	for _, edit := range []func(*config.Config) error{
		func(c *config.Config) error { c.ActiveProvider = "x"; return errors.New("no") },
		func(c *config.Config) error { c.SetMCPServer("a b", config.MCPServer{Command: "x"}); return nil },
	} {
		if err := config.Update(dir, edit); err == nil || content(t, dir) != `{"active_provider":"ollama"}` {
			t.Errorf("err = %v, file = %s", err, content(t, dir))
		}
	}
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const clean = "{\n\"active_provider\": \"ollama\",\n\"providers\": {\"ollama\": {\"tool_calling\": \"json\"}}\n}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, variant := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.ToUpper(clean), utf16} {
		if diff := cmp.Diff(load(t, dirWith(t, clean)), load(t, dirWith(t, variant))); diff != "" {
			t.Errorf("%q: %s", variant, diff)
		}
	}
	for _, empty := range []string{"", "\n", "null"} {
		update(t, dirWith(t, empty), func(c *config.Config) { c.ActiveProvider = "ollama" })
	}
}

func TestBadFilesAreRefusedWithThePlaceAndLeftAlone(t *testing.T) {
	server := func(entry string) string { return `{"mcp_servers":{"s":` + entry + `}}` }
	var nine []string
	for i := range 9 {
		nine = append(nine, fmt.Sprintf(`"s%d":{"command":"x"}`, i))
	}
	for file, want := range map[string]string{
		"{\n\"a\": 1,\n}":              "config.json:3: invalid character",
		`{"version":2,"providers":[]}`: "upgrade free4chat-agent",
		`[]`:                           "expected an object",
		"{\"providers\":{\"x\":{\n\"context_window\":\"8k\"}}}": "config.json:2: providers.context_window must be a whole number",
		`{"providers":{"x":{"context_window":100}}}`:            "providers.x.context_window: 100 is not between",
		`{"providers":{"x":{"tool_calling":"xml"}}}`:            "use one of auto, native, json",
		`{"providers":{"x":{"fallback_models":["a","b","c"]}}}`: "at most 2",
		`{"providers":{"x":{},"X":{}}}`:                         "appears twice",
		`{"approval_modes":{"/p":"always"}}`:                    "use read, ask, edits or auto",
		`{"agent_prompt_profile":"huge"}`:                       "unknown profile",
		strings.Repeat(" ", 1<<20) + "{}":                       "larger than 1 MiB",

		`{"mcp_servers":{` + strings.Join(nine, ",") + `}}`: "at most 8",
		`{"mcp_servers":{"a/b":{"command":"x"}}}`:           "1 to 48 letters",
		server(`{}`):                                           "needs a command",
		server(`{"command":"x","env":{}}`):                     `unknown field "env"`,
		server(`{"url":"http://h"}`):                           `need "transport"`,
		server(`{"transport":"ws"}`):                           "use one of stdio, sse, streamable_http",
		server(`{"transport":"sse","url":"file:///x"}`):        "must start with http",
		server(`{"transport":"sse","url":"http://u:p@h"}`):     "no credentials",
		server(`{"transport":"sse","url":"http://h?token=1"}`): "no credentials",
		server(`{"command":"x","allow_tools":["*"]}`):          "exact names",
		server(`{"command":"x","read_only_tools":["a"]}`):      "add it there too",

		server(`{"transport":"sse","url":"http://h","headers_env":{"Authorization":"Bearer abc"}}`): "name of a variable",
	} {
		dir := dirWith(t, file)
		if err := config.Update(dir, func(*config.Config) error { return nil }); err == nil || !strings.Contains(err.Error(), want) || content(t, dir) != file {
			t.Errorf("%.80s: %v; want %q", file, err, want)
		}
	}
}

func TestServerIsAddedFromAFileAndRemoved(t *testing.T) {
	s, err := config.ReadMCPServer(config.Path(dirWith(t, "\ufeff"+`{"command":"docs","allow_tools":["find"]}`)))
	must(t, err)
	dir := t.TempDir()
	update(t, dir, func(c *config.Config) { c.SetMCPServer("docs", s); c.SetMCPServer("Docs", s) })
	update(t, dir, func(c *config.Config) { delete(c.MCPServers, "docs") })
	want := map[string]config.MCPServer{"Docs": {Transport: config.Stdio, Command: "docs", AllowTools: []string{"find"}}}
	if diff := cmp.Diff(want, load(t, dir).MCPServers); diff != "" {
		t.Error(diff)
	}
}

func TestMaskedSettingsHoldNoCredential(t *testing.T) {
	c := load(t, dirWith(t, `{"providers":{"a":{"api_key":"sk-canary-0123456789-tail","base_url":"https://u:canary@h/v1"},"b":{"api_key":"canary"}},
		"mcp_servers":{"s":{"command":"x","args":["--token","canary","--api-key=canary","postgres://u:canary@h/db","--port","80"]}}}`))
	shown, err := json.Marshal(c.Masked())
	must(t, err)
	if s := string(shown); strings.Contains(s, "canary") || !strings.Contains(s, "****tail") || !strings.Contains(s, `"--port","80"`) {
		t.Error(s)
	}
	if len(c.Secrets()) != 2 || c.Providers["b"].APIKey != "canary" || c.MCPServers["s"].Args[1] != "canary" {
		t.Error("masking changed the settings themselves")
	}
}
