//go:build interop

package interop

import (
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
)

type args = map[string]any

// agent is how one real agent is pointed at a scripted model, and how that
// model gets it to act. In files and env, $URL is the model server.
type agent struct {
	id      string
	program string // that has to be installed
	bridge  string // its folder under the state directory's bridges
	files   map[string]string
	env     []string

	edit func(path, old, text string) []scripted.Reply // one call to a reply
	run  func(command string) scripted.Reply
	ask  func(question string, choices ...string) scripted.Reply // nil if it cannot
	// escalate is run for a command that must leave the agent's own sandbox.
	escalate func(command string) scripted.Reply

	asksToEdit, asksToRun bool
	unpacks               bool // itself into the home folder, the first time that it runs
}

func choicesOf(labels []string) []args {
	var choices []args
	for _, label := range labels {
		choices = append(choices, args{"label": label, "description": "Take " + label})
	}
	return choices
}

// proto is the built-in Harness.
var proto = agent{
	id: "proto", asksToEdit: true, asksToRun: true,
	env: []string{"PROTOAGENT_MODEL=openai-compatible/scripted", "OPENAI_COMPATIBLE_BASE_URL=$URL/v1"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{
			scripted.Call("read_file", args{"path": path}),
			scripted.Call("edit_file", args{"path": path, "old": old, "new": text}),
		}
	},
	run: func(command string) scripted.Reply { return scripted.Call("execute_command", args{"command": command}) },
	ask: func(question string, choices ...string) scripted.Reply {
		return scripted.Call("ask_user", args{"question": question, "options": choices})
	},
}

var agents = []agent{{
	id: "opencode", program: "opencode", asksToEdit: true, asksToRun: true,
	// It says nothing of permissions: asking first is the launcher's doing.
	files: map[string]string{".config/opencode/opencode.json": `{
		"model": "mock/m", "small_model": "mock/m", "share": "disabled", "enabled_providers": ["mock"],
		"provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "$URL/v1", "apiKey": "dummy"}, "models": {"m": {}}}}}`},
	env: []string{
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true",
	},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{
			scripted.Call("read", args{"filePath": path}),
			scripted.Call("edit", args{"filePath": path, "oldString": old, "newString": text}),
		}
	},
	run: func(command string) scripted.Reply {
		return scripted.Call("bash", args{"command": command, "description": "Run it"})
	},
}, {
	id: "claude", program: "claude-agent-acp", bridge: "@agentclientprotocol/claude-agent-acp/0.101.0", asksToEdit: true, asksToRun: true,
	env: []string{
		"ANTHROPIC_BASE_URL=$URL", "ANTHROPIC_API_KEY=dummy",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
	},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{
			scripted.Call("Read", args{"file_path": path}),
			scripted.Call("Edit", args{"file_path": path, "old_string": old, "new_string": text}),
		}
	},
	run: func(command string) scripted.Reply { return scripted.Call("Bash", args{"command": command}) },
	ask: func(question string, choices ...string) scripted.Reply {
		return scripted.Call("AskUserQuestion", args{"questions": []args{
			{"question": question, "header": "Choice", "multiSelect": false, "options": choicesOf(choices)},
		}})
	},
}, {
	id: "codex", program: "codex-acp", bridge: "@agentclientprotocol/codex-acp/2.13.0", asksToEdit: true,
	files: map[string]string{".codex/config.toml": `
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
default_mode_request_user_input = true
[model_providers.mock]
name = "mock"
base_url = "$URL/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
`},
	env: []string{"MOCK_KEY=dummy"},
	edit: func(path, old, text string) []scripted.Reply {
		patch := "*** Begin Patch\n*** Update File: " + path + "\n@@\n-" + old + "\n+" + text + "\n*** End Patch"
		return []scripted.Reply{scripted.Call("exec_command", args{"cmd": "apply_patch <<'EOF'\n" + patch + "\nEOF"})}
	},
	run: func(command string) scripted.Reply {
		return scripted.Call("exec_command", args{"cmd": command, "yield_time_ms": 30000})
	},
	escalate: func(command string) scripted.Reply {
		return scripted.Call("exec_command", args{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It writes"})
	},
	ask: func(question string, choices ...string) scripted.Reply {
		return scripted.Call("request_user_input", args{"questions": []args{
			{"id": "choice", "question": question, "header": "Choice", "options": choicesOf(choices)},
		}})
	},
}, {
	id: "pi", program: "pi", bridge: "pi-acp/0.0.34",
	files: map[string]string{
		".pi/agent/models.json":   `{"providers": {"mock": {"baseUrl": "$URL/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]}}}`,
		".pi/agent/settings.json": `{"defaultProvider": "mock", "defaultModel": "m", "quietStartup": true}`,
	},
	env: []string{"PI_OFFLINE=1", "npm_config_offline=true"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{scripted.Call("edit", args{"path": path, "edits": []args{{"oldText": old, "newText": text}}})}
	},
	run: func(command string) scripted.Reply { return scripted.Call("bash", args{"command": command}) },
}, {
	id: "hermes", program: "hermes", asksToEdit: true,
	files: map[string]string{".hermes/config.yaml": `
model: {provider: custom, default: m, base_url: "$URL/v1", api_key: dummy, context_length: 128000}
model_catalog: {enabled: false}
security: {tirith_enabled: false, allow_lazy_installs: false}
`},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{scripted.Call("patch", args{"mode": "replace", "path": path, "old_string": old, "new_string": text})}
	},
	run: func(command string) scripted.Reply { return scripted.Call("terminal", args{"command": command}) },
}, {
	id: "gemini", program: "gemini", asksToEdit: true, asksToRun: true,
	env: []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=$URL", "GEMINI_MODEL=gemini-2.5-pro"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{scripted.Call("replace", args{"file_path": path, "instruction": "Edit it", "old_string": old, "new_string": text})}
	},
	run: func(command string) scripted.Reply {
		return scripted.Call("run_shell_command", args{"command": command})
	},
}, {
	id: "copilot", program: "copilot", asksToEdit: true, asksToRun: true, unpacks: true,
	env: []string{"COPILOT_PROVIDER_BASE_URL=$URL/v1", "COPILOT_MODEL=m"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{scripted.Call("edit", args{"path": path, "old_str": old, "new_str": text})}
	},
	run: func(command string) scripted.Reply {
		return scripted.Call("bash", args{"command": command, "description": "Run it", "initial_wait": 120})
	},
}, {
	id: "qwen", program: "qwen", asksToEdit: true, asksToRun: true,
	env: []string{"OPENAI_API_KEY=dummy", "OPENAI_BASE_URL=$URL/v1", "OPENAI_MODEL=m"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{
			scripted.Call("read_file", args{"file_path": path}),
			scripted.Call("edit", args{"file_path": path, "old_string": old, "new_string": text}),
		}
	},
	run: func(command string) scripted.Reply {
		return scripted.Call("run_shell_command", args{"command": command})
	},
	ask: func(question string, choices ...string) scripted.Reply {
		return scripted.Call("ask_user_question", args{"questions": []args{
			{"question": question, "header": "Choice", "multiSelect": false, "options": choicesOf(choices)},
		}})
	},
}, {
	id: "goose", program: "goose", asksToEdit: true, asksToRun: true,
	files: map[string]string{".config/goose/config.yaml": "GOOSE_PROVIDER: openai\nGOOSE_MODEL: m\nOPENAI_HOST: $URL\n"},
	env:   []string{"OPENAI_API_KEY=dummy"},
	edit: func(path, old, text string) []scripted.Reply {
		return []scripted.Reply{scripted.Call("edit", args{"path": path, "before": old, "after": text})}
	},
	run: func(command string) scripted.Reply { return scripted.Call("shell", args{"command": command}) },
}}

// toolsDir returns where scripts/interop.sh has put the packages. It also
// refuses to go on where the programs could reach a network.
func toolsDir(tb testing.TB) string {
	tb.Helper()
	dir := os.Getenv("INTEROP_TOOLS")
	if dir == "" {
		tb.Fatal("run these tests with make interop")
	}
	links, err := net.Interfaces()
	if err != nil {
		tb.Fatal(err)
	}
	for _, link := range links {
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			tb.Fatalf("the interface %s is up; run these tests with make interop", link.Name)
		}
	}
	return dir
}

// machine returns a machine on which the agent is set up to use the model.
func (a agent) machine(tb testing.TB, script func(scripted.Request) scripted.Reply) *rig.Machine {
	tb.Helper()
	tools := toolsDir(tb)
	if a.program != "" {
		testenv.Program(tb, a.program, "make interop")
	}
	server := httptest.NewServer(scripted.Handler(script))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m := rig.New(tb)
	// Whatever an agent still wants from the internet ends at a port of ours.
	nowhere := rig.DeadURL(tb)
	for _, entry := range append([]string{"HTTP_PROXY=" + nowhere, "HTTPS_PROXY=" + nowhere, "NO_PROXY=127.0.0.1,localhost"}, a.env...) {
		name, value, _ := strings.Cut(entry, "=")
		m.Setenv(name, strings.ReplaceAll(value, "$URL", server.URL))
	}
	place := func(path string, create func() error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			tb.Fatal(err)
		} else if err := create(); err != nil {
			tb.Fatal(err)
		}
	}
	for name, text := range a.files {
		path := filepath.Join(m.Home, name)
		place(path, func() error { return os.WriteFile(path, []byte(strings.ReplaceAll(text, "$URL", server.URL)), 0o600) })
	}
	if a.bridge != "" {
		path := filepath.Join(m.State, "bridges", a.bridge)
		place(path, func() error { return os.Symlink(filepath.Join(tools, "npm"), path) })
	}
	if a.unpacks {
		if err := proc.Run(tb.Context(), proc.Spec{Argv: []string{testenv.Program(tb, a.program, "make interop"), "--help"}, Env: m.Env()}); err != nil {
			tb.Fatal(err)
		}
	}
	return m
}
