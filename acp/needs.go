package acp

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/internal/sandbox"
)

// providers gives the names that a provider goes by in logins and in the
// variable of its key, and then its hosts for models and for refreshing a login.
const providers = `
anthropic: api.anthropic.com platform.claude.com console.anthropic.com
openai openai-codex: api.openai.com chatgpt.com auth.openai.com
google gemini google-gemini-cli: generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com
github-copilot copilot: *.githubcopilot.com api.github.com
openrouter: openrouter.ai
opencode: opencode.ai
nous: inference-api.nousresearch.com portal.nousresearch.com
deepseek: api.deepseek.com
zai glm: api.z.ai open.bigmodel.cn
mistral: api.mistral.ai
xai: api.x.ai
groq: api.groq.com
cohere: api.cohere.com
minimax: api.minimax.io
moonshot moonshotai: api.moonshot.ai
dashscope alibaba: dashscope.aliyuncs.com dashscope-intl.aliyuncs.com`

func claudeNeeds() needs {
	return needs{
		home: "$CLAUDE_CONFIG_DIR|~/.claude", login: ".credentials.json", copied: []string{"~/.claude.json"},
		hidden:   strings.Fields("history.jsonl file-history paste-cache plans todos debug shell-snapshots session-env sessions ide backups"),
		sessions: "projects", memory: "memory",
		project:  dashed,
		settings: []string{"settings.json"},
		hosts:    "api.anthropic.com platform.claude.com",
		quiet:    "*.datadoghq.com *.sentry.io statsig.anthropic.com downloads.claude.ai",
		mode:     "bypassPermissions",
		env:      []string{"IS_SANDBOX=1"},
		calm:     []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1"},
	}
}

func codexNeeds() needs {
	return needs{
		home: "$CODEX_HOME|~/.codex", login: "auth.json",
		hidden: strings.Fields(`sessions archived_sessions history.jsonl session_index.jsonl log shell_snapshots worktrees memories
			thread-writer-locks logs_*.sqlite state_*.sqlite thread_history_*.sqlite memories_*.sqlite goals_*.sqlite queue_*.sqlite`),
		session:  codexSession,
		settings: []string{"config.toml"},
		hosts:    "api.openai.com chatgpt.com auth.openai.com",
		quiet:    "ab.chatgpt.com *.sentry.io",
		amend:    withoutPluginCatalog,
		mode:     "agent-full-access", env: []string{"INITIAL_AGENT_MODE=agent-full-access"},
	}
}

// codexSession shows a session's files. A fork only names the session that has its
// first turns, so that one is shown too, read-only.
func codexSession(home, id string) (mounts []sandbox.Mount) {
	base := regexp.MustCompile(`"history_base":\{"thread_id":"([\w-]{36})"`)
	for ids, i, show := []string{id}, 0, sandbox.Writable; i < len(ids); i, show = i+1, sandbox.ReadOnly {
		name := "/rollout-*-" + ids[i] + "[._]*"
		current, _ := fs.Glob(os.DirFS(home), "sessions/*/*/*"+name)
		archived, _ := fs.Glob(os.DirFS(home), "archived_sessions"+name)
		for _, name := range append(current, archived...) {
			path := filepath.Join(home, name)
			mounts = append(mounts, show(path))
			if named := base.FindStringSubmatch(firstLine(path)); named != nil && !slices.Contains(ids, named[1]) {
				ids = append(ids, named[1])
			}
		}
	}
	return mounts
}

// firstLine is empty if the file cannot be read, which its agent reports.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 1<<20)).ReadString('\n')
	return line
}

// withoutPluginCatalog keeps Codex from fetching that from GitHub at each start,
// unless its settings speak of plug-ins.
func withoutPluginCatalog(settings string) string {
	if strings.Contains(settings, "plugins") {
		return settings
	} else if table := regexp.MustCompile(`(?m)^\s*\[features\].*`).FindString(settings); table != "" {
		return strings.Replace(settings, table, table+"\nplugins = false", 1)
	} else if regexp.MustCompile(`(?m)^\s*features\s*=`).MatchString(settings) {
		return settings // an inline table cannot be added to
	}
	return "features.plugins = false\n" + settings
}

// noRegistry has npm look for a scope's packages at a host that is refused unasked.
// It would retry a refused tunnel, so that is plain HTTP.
func noRegistry(scope, quiet string) string {
	return "npm_config_" + scope + ":registry=http://" + quiet
}

func opencodeNeeds() needs {
	const config = "$XDG_CONFIG_HOME/opencode%|~/.config/opencode%"
	in := func(name string) string { return strings.ReplaceAll(config, "%", name) }
	return needs{
		home: "$XDG_DATA_HOME/opencode|~/.local/share/opencode", bare: true, login: "auth.json",
		overlays: []string{in(""), "$OPENCODE_CONFIG_DIR", "$XDG_CACHE_HOME/opencode|~/.cache/opencode"},
		copied:   []string{"mcp-auth.json", "$OPENCODE_CONFIG", "$XDG_STATE_HOME/opencode/model.json|~/.local/state/opencode/model.json"},
		prepare:  prepareOpenCode,
		settings: []string{in("/opencode.json"), in("/opencode.jsonc"), in("/config.json"), "$OPENCODE_CONFIG", "$OPENCODE_CONFIG_DIR/opencode.json"},
		hosts:    "opencode.ai", quiet: "models.dev models.opencode.ai", anyProvider: true,
		env:  []string{`OPENCODE_PERMISSION={"*":"allow"}`},
		calm: []string{"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", noRegistry("@opencode-ai", "models.dev")},
	}
}

func piNeeds() needs {
	return needs{
		home: "$PI_CODING_AGENT_DIR|~/.pi/agent", login: "auth.json", overlays: []string{"~/.pi/pi-acp"},
		sessions: "sessions",
		project: func(dir string) string {
			return "--" + strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(dir[1:]) + "--"
		},
		settings: []string{"models.json"}, anyProvider: true,
		quiet: "pi.dev", calm: []string{"PI_SKIP_VERSION_CHECK=1", noRegistry("@earendil-works", "pi.dev")},
	}
}

func hermesNeeds() needs {
	return needs{
		home: "$HERMES_HOME|~/.hermes", login: "auth.json",
		hidden:   strings.Fields("logs checkpoints .hermes_history"),
		store:    strings.Fields("state.db sessions"),
		settings: []string{"config.yaml", ".env"}, anyProvider: true,
		quiet: "hermes-agent.nousresearch.com models.dev",
		mode:  "dont_ask", env: []string{"HERMES_YOLO_MODE=1", "TERMINAL_ENV=local"},
	}
}

func geminiNeeds() needs {
	return needs{
		home: "$GEMINI_CLI_HOME/.gemini|~/.gemini", login: "oauth_creds.json",
		hidden:   strings.Fields("tmp history"),
		settings: []string{".env"},
		hosts:    "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com",
		quiet:    "play.googleapis.com",
		mode:     "yolo", env: []string{"GEMINI_CLI_TRUST_WORKSPACE=true"},
		calm: []string{"GEMINI_SANDBOX=false"},
	}
}

func copilotNeeds() needs {
	return needs{
		home: "$COPILOT_HOME|~/.copilot", overlays: []string{"$XDG_CACHE_HOME/copilot|~/.cache/copilot"},
		hidden: strings.Fields("logs command-history-state.json session-state session-store.db"),
		session: func(home, id string) []sandbox.Mount {
			return []sandbox.Mount{sandbox.Overlay(filepath.Join(home, "session-state", id))}
		},
		hosts: "*.githubcopilot.com api.github.com",
		env:   []string{"COPILOT_ALLOW_ALL=true"},
		calm:  []string{"COPILOT_AUTO_UPDATE=false"},
	}
}

func qwenNeeds() needs {
	return needs{
		home: "$QWEN_HOME|~/.qwen", hidden: strings.Fields("tmp debug todos"),
		sessions: "projects", project: func(dir string) string { return dashed(dir) + "/chats" },
		settings: []string{"settings.json", ".env"}, anyProvider: true,
		quiet: "*.rum.aliyuncs.com",
		mode:  "yolo", calm: []string{"QWEN_SANDBOX=false"},
	}
}

func gooseNeeds() needs {
	return needs{
		home: "$XDG_CONFIG_HOME/goose|~/.config/goose", overlays: []string{"$XDG_DATA_HOME/goose|~/.local/share/goose"},
		store:    []string{"$XDG_DATA_HOME/goose/sessions|~/.local/share/goose/sessions"},
		settings: []string{"config.yaml", "secrets.yaml"}, anyProvider: true,
		quiet: "*.posthog.com",
		mode:  "auto", env: []string{"GOOSE_MODE=auto"},
	}
}

// dashed is how Claude and Qwen name a project's folder of sessions.
func dashed(dir string) string { return regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(dir, "-") }
