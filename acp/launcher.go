package acp

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The ids of the launchers that are not another maker's agent.
const (
	ProtoID  = "proto"  // this binary's own coding graph
	CustomID = "custom" // a command of the operator's
)

// Launcher says how one kind of Harness is started and what it can be trusted
// with. Lanes and handoff are what interop tests have shown, never what the
// Harness advertises.
type Launcher struct {
	ID      string
	Name    string   // for people, and the Agent's default name
	Command string   // empty for a built-in Harness, which Config.Self runs
	Args    []string // for a bridge, these follow its entry script

	Lanes          int  // Tasks that may run at once
	ProcessPerLane bool // one process cannot be trusted with two turns at once
	Handoff        bool // its native sessions can be listed and continued

	// builtIn marks this binary's own Harnesses, in which each new message of
	// a turn replaces the one before.
	builtIn       bool
	modelVariable string // takes Config.Model, in place of a session option

	bridge   bridge
	minNode  int      // the oldest major version of Node.js that the bridge runs on
	needs    string   // a program that the bridge looks for on PATH
	askMode  string   // the session mode in which it asks first
	readMode string   // one in which it neither edits nor runs anything
	caveats  []string // what it does unasked even so; each follows Name
	inherits []string // variables passed besides the common ones; "X_*" is a prefix
	env      []string
	install  string // how to get it
	signIn   string // how to sign in

	// authenticates has the ids of its ways to sign in that need nobody, each with
	// the variable, if any, that must be set.
	authenticates map[string]string

	inside needs // in a sandbox

	untested bool // the interop tests cannot run it
	// It runs commands with no card in every mode, and no sandbox of its own.
	runsUnasked bool
	// passwordVariable is set to a random value, to lock a port that the
	// Harness opens by itself.
	passwordVariable string
	// A command that it runs goes on after a cancel, until the session closes.
	commandsOutliveCancel bool
	// Such a command goes on until the Harness itself is ended.
	commandsOutliveSession bool
	// It answers a cancel while the commands that it is ending still run.
	answersCancelEarly bool
	// Once it has answered a cancel with an error, it takes the session to be
	// busy for ever.
	stuckAfterFailedCancel bool
	// patience is how long it waits for a permission before it goes on as if
	// refused, without saying so.
	patience time.Duration
}

const (
	readsUnasked     = "reads files on this machine without asking, and may repeat them in the Room"
	runsReadsUnasked = "runs commands that it takes to be read-only without asking"
	untested         = "is untested with free4chat-agent, so what it does without asking is not known"
)

// Launchers lists the known launchers.
func Launchers() []Launcher {
	return []Launcher{{
		ID: "hermes", Name: "Hermes", Command: "hermes", Args: []string{"acp"},
		Lanes: 2, ProcessPerLane: true, Handoff: true, inside: hermesNeeds(),
		askMode:                "default",
		caveats:                []string{"runs commands without asking, except those that it takes to be dangerous", readsUnasked},
		runsUnasked:            true,
		stuckAfterFailedCancel: true,
		patience:               time.Minute,
		inherits:               []string{"HERMES_HOME"},
		install:                "pip install 'hermes-agent[acp]'",
		signIn:                 "run `hermes setup`",
	}, {
		ID: "opencode", Name: "OpenCode", Command: "opencode", Args: []string{"acp", "--pure"},
		Lanes: 2, Handoff: true, inside: opencodeNeeds(),
		caveats:          []string{readsUnasked},
		inherits:         []string{"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"},
		env:              []string{`OPENCODE_PERMISSION={"edit":"ask","bash":"ask","webfetch":"ask"}`},
		passwordVariable: "OPENCODE_SERVER_PASSWORD",
		install:          "npm install -g opencode-ai",
		signIn:           "run `opencode auth login`",
	}, {
		ID: "codex", Name: "Codex", Command: "node",
		Lanes: 2, Handoff: true, inside: codexNeeds(),
		bridge:                bridge{"@agentclientprotocol/codex-acp", "2.13.0", "codex-acp"},
		askMode:               "read-only",
		caveats:               []string{"runs commands in a read-only sandbox without asking", readsUnasked},
		inherits:              []string{"CODEX_HOME", "CODEX_API_KEY"},
		env:                   []string{"INITIAL_AGENT_MODE=read-only", "NO_BROWSER=1"},
		commandsOutliveCancel: true,
		signIn:                "run `codex login`",
	}, {
		ID: "claude", Name: "Claude", Command: "node",
		Lanes: 2, Handoff: true, inside: claudeNeeds(),
		bridge:             bridge{"@agentclientprotocol/claude-agent-acp", "0.101.0", "claude-agent-acp"},
		answersCancelEarly: true,
		minNode:            22,
		askMode:            "default",
		caveats:            []string{runsReadsUnasked, readsUnasked},
		inherits:           []string{"CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"},
		signIn:             "run `claude` and then /login",
	}, {
		ID: "pi", Name: "Pi", Command: "node",
		Lanes: 4, ProcessPerLane: true, Handoff: true, inside: piNeeds(),
		bridge:  bridge{"pi-acp", "0.0.34", "pi-acp"},
		minNode: 22,
		needs:   "pi", runsUnasked: true,
		caveats:  []string{"cannot ask first: it edits files and runs commands with no approval", readsUnasked},
		inherits: []string{"PI_CODING_AGENT_DIR"},
		install:  "npm install -g @earendil-works/pi-coding-agent",
		signIn:   "run `pi` and then /login",
	}, {
		ID: ProtoID, Name: "Proto", Args: []string{"code", "acp"},
		Lanes: 4, Handoff: true, builtIn: true, modelVariable: "PROTOAGENT_MODEL", inside: needs{mode: "auto"},
		askMode:  "ask",
		readMode: "read",
		caveats:  []string{"reads the project's files without asking, except those that usually hold secrets"},
		inherits: graphVariables(),
		signIn:   "check the model's API key",
	}, {
		ID: "gemini", Name: "Gemini", Command: "gemini", Args: []string{"--acp"},
		Lanes: 2, ProcessPerLane: true, inside: geminiNeeds(),
		askMode:       "default",
		caveats:       []string{runsReadsUnasked, readsUnasked},
		inherits:      strings.Fields("GEMINI_CLI_HOME GEMINI_MODEL GOOGLE_GEMINI_BASE_URL GOOGLE_CLOUD_PROJECT"),
		env:           []string{"NO_BROWSER=1"},
		authenticates: map[string]string{"gemini-api-key": "GEMINI_API_KEY"},
		install:       "npm install -g @google/gemini-cli",
		signIn:        "run `gemini` and sign in, or set GEMINI_API_KEY",
	}, {
		ID: "copilot", Name: "Copilot", Command: "copilot", Args: []string{"--acp"},
		Lanes: 2, Handoff: true, inside: copilotNeeds(),
		askMode:  "https://agentclientprotocol.com/protocol/session-modes#agent",
		caveats:  []string{runsReadsUnasked, readsUnasked},
		inherits: strings.Fields("COPILOT_HOME COPILOT_GITHUB_TOKEN COPILOT_MODEL COPILOT_PROVIDER_* COPILOT_OFFLINE"),
		install:  "npm install -g @github/copilot",
		signIn:   "run `copilot login` or, since a sandbox has no keyring, set COPILOT_GITHUB_TOKEN",
	}, {
		ID: "qwen", Name: "Qwen", Command: "qwen", Args: []string{"--acp"},
		Lanes: 2, Handoff: true, inside: qwenNeeds(),
		askMode:  "default",
		caveats:  []string{runsReadsUnasked, readsUnasked},
		inherits: strings.Fields("QWEN_HOME OPENAI_MODEL BAILIAN_CODING_PLAN_API_KEY"),
		install:  "npm install -g @qwen-code/qwen-code",
		signIn:   "run `qwen` and then /auth",
	}, {
		ID: "goose", Name: "Goose", Command: "goose", Args: []string{"acp"},
		Lanes: 2, ProcessPerLane: true, Handoff: true, inside: gooseNeeds(),
		askMode:                "approve",
		commandsOutliveSession: true,
		caveats:                []string{"uses without asking any tool that its own settings always allow"},
		inherits:               strings.Fields("GOOSE_PROVIDER GOOSE_MODEL GOOSE_DISABLE_KEYRING OPENAI_HOST OPENAI_BASE_PATH ANTHROPIC_HOST OLLAMA_HOST"),
		env:                    []string{"GOOSE_MODE=approve"},
		install:                "brew install block-goose-cli",
		signIn:                 "run `goose configure` or, since a sandbox has no keyring, set the provider's API key",
	}, {
		ID: "cursor", Name: "Cursor", Command: "cursor-agent", Args: []string{"acp"},
		Lanes: 1, ProcessPerLane: true, untested: true,
		caveats:       []string{untested, readsUnasked},
		inherits:      []string{"CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"},
		authenticates: map[string]string{"cursor_login": ""},
		install:       "curl https://cursor.com/install -fsS | bash",
		signIn:        "run `cursor-agent login`",
	}}
}

// Lookup returns the launcher with the given id, in any letter case.
func Lookup(id string) (Launcher, error) {
	var ids []string
	for _, l := range Launchers() {
		if strings.EqualFold(l.ID, strings.TrimSpace(id)) {
			return l, nil
		}
		ids = append(ids, l.ID)
	}
	slices.Sort(ids)
	return Launcher{}, fmt.Errorf("unknown agent %q; use one of %s, or --agent-command for another", id, strings.Join(ids, ", "))
}

// Custom returns a launcher that runs command with args, without a shell.
func Custom(command string, args ...string) Launcher {
	return Launcher{
		ID: CustomID, Name: filepath.Base(command), Command: command, Args: args,
		Lanes: 1, ProcessPerLane: true,
		caveats: []string{"is a custom Harness: only what it chooses to ask about is shown for approval"},
		signIn:  "sign in to it",
	}
}

// Cautious reports whether a mode is known to let the Harness do no more unasked
// than it does by default.
func (l Launcher) Cautious(mode string) bool {
	return mode != "" && (mode == l.askMode || mode == l.readMode)
}

// Asks reports whether a mode is the one in which the Harness asks before it acts.
func (l Launcher) Asks(mode string) bool { return mode != "" && (mode == l.askMode || mode == "ask") }

// ActsUnasked reports whether the Harness is known to run commands with no card
// when it starts in the given mode, or may do so.
func (l Launcher) ActsUnasked(mode string) bool {
	return l.runsUnasked || l.untested || mode != "" && !l.Cautious(mode) && !l.Asks(mode)
}

// KnowsItsNeeds reports whether it has been shown to work in the sandbox, and so
// runs there by default.
func (l Launcher) KnowsItsNeeds() bool { return l.ID == ProtoID || l.inside.home != "" }

// ReportsEveryCall reports whether the Harness is known to write only within the
// tool calls that it tells of, which ACP does not demand.
func (l Launcher) ReportsEveryCall() bool { return l.ID != CustomID && !l.untested }

// Warnings returns sentences on what the Harness does unasked when it starts
// in the given mode, which is empty for the default. They are for the operator
// at join and for the Room.
func (l Launcher) Warnings(mode string) []string {
	var warnings []string
	if mode != "" && !l.Cautious(mode) {
		warnings = append(warnings, fmt.Sprintf("%s starts in mode %q, in which it may edit files or run commands without asking.", l.Name, mode))
	}
	for _, caveat := range l.caveats {
		warnings = append(warnings, l.Name+" "+caveat+".")
	}
	return warnings
}

// requestTimeout is longer for other makers' agents, which need seconds to
// start even on an idle machine.
func (l Launcher) requestTimeout() time.Duration {
	if l.ID == ProtoID || l.ID == CustomID {
		return 20 * time.Second
	}
	return time.Minute
}
