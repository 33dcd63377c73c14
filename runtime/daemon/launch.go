package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/redact"
	"free4chat-agent/runtime/review/keeper"
)

// AnyApprover is the value of --approvers that takes decisions from anyone.
const AnyApprover = "anyone"

const defaultTurnTimeout = 6 * time.Hour

// Launch says how a resident is seated. It holds no secret, and is stored so
// that the resident can be seated again after a crash. Paths are absolute.
type Launch struct {
	Endpoint     string   `json:"endpoint"`
	RoomID       string   `json:"room,omitempty"` // empty to create a Room
	Name         string   `json:"name"`
	Capabilities []string `json:"capabilities,omitempty"`

	Agent        string   `json:"agent,omitempty"` // a launcher id, unless there is an AgentCommand or AgentDir
	AgentCommand string   `json:"agentCommand,omitempty"`
	AgentArgs    []string `json:"agentArgs,omitempty"`
	AgentDir     string   `json:"agentDir,omitempty"`
	AllowedTools []string `json:"allowedTools,omitempty"` // of the AgentDir
	// AgentEnv names the variables that are passed on besides the launcher's own.
	// The values of those in PlainEnv are no secret.
	AgentEnv []string `json:"agentEnvNames,omitempty"`
	PlainEnv []string `json:"plainEnvNames,omitempty"`

	Project         string        `json:"project,omitempty"` // empty for a private workspace
	Model           string        `json:"model,omitempty"`
	Mode            string        `json:"mode,omitempty"`
	Lanes           int           `json:"lanes,omitempty"`
	ApprovalTimeout time.Duration `json:"approvalTimeout,omitempty"`
	MaxAgentTurns   int           `json:"maxAgentTurns,omitempty"`
	TraceFile       string        `json:"traceFile,omitempty"`
	Settings        Settings      `json:"settings"`

	InPlace            bool           `json:"inPlace,omitempty"`
	Copies             keeper.Options `json:"copies,omitzero"`
	TrustCollaborators bool           `json:"trustCollaborators,omitempty"`
	Approvers          string         `json:"approvers,omitempty"` // AnyApprover, or empty
}

// Launcher returns the launcher that l selects.
func (l Launch) Launcher() (acp.Launcher, error) {
	if l.AgentCommand != "" {
		return acp.Custom(l.AgentCommand, l.AgentArgs...), nil
	}
	if l.AgentDir != "" {
		return acp.AgentDirectory(l.AgentDir, l.AllowedTools), nil
	}
	return acp.Lookup(l.Agent)
}

// Harness returns how to start l's Harness with the variables of environ. The
// caller adds the paths.
func (l Launch) Harness(environ []string) (acp.Config, error) {
	launcher, err := l.Launcher()
	if err != nil {
		return acp.Config{}, err
	}
	agentEnv, err := forwarded("--agent-env", l.AgentEnv, environ)
	if err != nil {
		return acp.Config{}, err
	}
	plainEnv, err := l.plainEnv(environ)
	if err != nil {
		return acp.Config{}, err
	}
	limits, err := l.Settings.parse()
	return acp.Config{
		Launcher: launcher, Environ: environ, AgentEnv: agentEnv, PlainEnv: plainEnv,
		Mode: l.Mode, Model: l.Model, TraceFile: l.TraceFile,
		TurnTimeout: cmp.Or(limits.turn, defaultTurnTimeout), SilenceTimeout: limits.silence, CancelGrace: limits.cancelGrace,
	}, err
}

// plainEnv refuses a variable that would be redacted all the same.
func (l Launch) plainEnv(environ []string) ([]string, error) {
	entries, err := forwarded("--agent-plain-env", l.PlainEnv, environ)
	if err != nil {
		return nil, err
	}
	for _, name := range l.PlainEnv {
		switch {
		case redact.IsCredential(name):
			return nil, fmt.Errorf("%s is named like a credential, so its value is always redacted; pass it with --agent-env", name)
		case slices.Contains(l.AgentEnv, name):
			return nil, fmt.Errorf("%s is given to both --agent-env, for a secret, and --agent-plain-env; leave out one", name)
		}
	}
	return entries, nil
}

// The bounds of --agent-env, and of --agent-plain-env.
const (
	maxForwarded      = 16
	maxForwardedBytes = 32768
)

// forwarded returns the NAME=value entries of environ for a flag's names.
// Its errors never show a value.
func forwarded(flag string, names, environ []string) ([]string, error) {
	if len(names) > maxForwarded {
		return nil, fmt.Errorf("%s was given %d times; forward at most %d variables", flag, len(names), maxForwarded)
	}
	var entries []string
	size := 0
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		value, set := env.Lookup(environ, name)
		switch {
		case strings.Contains(name, "="):
			return nil, errors.New(flag + " takes a name, not NAME=value, which other users could read; export the variable and give its name")
		case !isVariableName(name):
			return nil, errors.New(flag + " takes the name of a variable, such as MY_TOKEN, without a $")
		case reserved(name):
			return nil, fmt.Errorf("%s is reserved and cannot be forwarded; leave out %s %[1]s", name, flag)
		case !set:
			return nil, fmt.Errorf("%s is not set here; export it, or leave out %s %[1]s", name, flag)
		case strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("the value of %s holds a NUL byte, which no program can be given", name)
		}
		if size += len(value); size > maxForwardedBytes {
			return nil, fmt.Errorf("the %s values are larger than %d bytes together; put large ones in a file", flag, maxForwardedBytes)
		}
		entries = append(entries, name+"="+value)
	}
	return entries, nil
}

// reserved reports whether a variable steers the Runtime, or how a Harness asks first.
func reserved(name string) bool {
	return name == "CODEX_CONFIG" || name == "INITIAL_AGENT_MODE" || strings.HasPrefix(name, "FREE4CHAT_")
}

const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

func isVariableName(name string) bool {
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+digits) == ""
}

// Settings are the timing variables as the joining command had them, each
// empty if it was unset.
type Settings struct {
	IdleReapMs        string `json:"idleReapMs"`
	CancelGraceMs     string `json:"cancelGraceMs"`
	TurnTimeoutMs     string `json:"turnTimeoutMs"`
	TurnIdleTimeoutMs string `json:"turnIdleTimeoutMs"`
}

// limits are parsed Settings. Zero leaves a limit at its default.
type limits struct{ idleReap, cancelGrace, turn, silence time.Duration }

type setting struct {
	variable string
	text     *string
	value    *time.Duration
}

func (s *Settings) table(l *limits) []setting {
	return []setting{
		{"FREE4CHAT_ACP_IDLE_REAP_MS", &s.IdleReapMs, &l.idleReap},
		{"FREE4CHAT_ACP_CANCEL_GRACE_MS", &s.CancelGraceMs, &l.cancelGrace},
		{"FREE4CHAT_ACP_TURN_TIMEOUT_MS", &s.TurnTimeoutMs, &l.turn},
		{"FREE4CHAT_ACP_TURN_IDLE_TIMEOUT_MS", &s.TurnIdleTimeoutMs, &l.silence},
	}
}

// SettingsFrom reads the timing variables.
func SettingsFrom(environ []string) Settings {
	var s Settings
	for _, row := range s.table(new(limits)) {
		*row.text = env.Get(environ, row.variable)
	}
	return s
}

func (s Settings) parse() (limits, error) {
	var l limits
	for _, row := range s.table(&l) {
		text := strings.TrimSpace(*row.text)
		if text == "" {
			continue
		}
		ms, err := strconv.ParseInt(text, 10, 64)
		if err != nil || ms < 1 {
			return l, fmt.Errorf("%s is %.40q; set it to a whole number of milliseconds, 1 or more, or unset it", row.variable, text)
		}
		*row.value = time.Duration(min(ms, math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond
	}
	return l, nil
}
