package acp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
)

const probeTimeout = 5 * time.Second

// Probe is what can be learnt about a launcher without starting a session.
type Probe struct {
	ID                  string `json:"id"`
	Maturity            string `json:"maturity"` // "native" or "bridge"
	Security            string `json:"security"`
	Executable          string `json:"executable"`
	ExecutableAvailable bool   `json:"executableAvailable"`
	Ready               bool   `json:"ready"`
	Untested            bool   `json:"untested,omitempty"`
	Note                string `json:"note,omitempty"`
}

// Probe runs the launcher's executable with --version, for at most 5 s and with
// no credentials. Of c it reads Environ, StateDir and Self.
func (l Launcher) Probe(ctx context.Context, c Config) Probe {
	p := Probe{ID: l.ID, Maturity: "native", Security: "trusted-room", Executable: l.Command, Untested: l.untested}
	if l.ID == ProtoID {
		p.Executable, p.ExecutableAvailable, p.Ready, p.Note = "free4chat-agent", true, true, "Built in."
		return p
	}
	if l.bridge != (bridge{}) {
		p.Maturity = "bridge"
	}
	environ := append(env.Keep(c.Environ, "PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERM", "NO_COLOR"), l.env...)
	program, err := l.program(c.Self, environ)
	if err != nil {
		p.Note = err.Error()
		return p
	}
	version, err := versionOf(ctx, program, environ)
	if err != nil {
		p.Note = fmt.Sprintf("`%s --version` failed: %v.", l.Command, err)
		return p
	}
	p.ExecutableAvailable, p.Ready = true, true
	if l.bridge != (bridge{}) {
		p.Ready, p.Note = l.bridgeState(c.StateDir, version, environ)
	}
	return p
}

// Installed reports whether the operator has installed another maker's agent, and
// it could start. A join would install its bridge.
func (l Launcher) Installed(ctx context.Context, environ []string) bool {
	if l.bridge == (bridge{}) {
		_, found := proc.LookPath(l.Command, "", environ)
		return found && !l.builtIn
	}
	node, err := l.program("", environ)
	if _, found := proc.LookPath(l.ID, "", environ); !found || err != nil {
		return false
	}
	version, err := versionOf(ctx, node, env.Keep(environ, "PATH", "HOME"))
	return err == nil && l.checkNode(version) == nil
}

func versionOf(ctx context.Context, program string, environ []string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer in %s", probeTimeout))
	defer cancel()
	output := new(stderrLog)
	err := proc.Run(ctx, proc.Spec{Argv: []string{program, "--version"}, Env: environ, Stdout: output})
	return output.tail(), err
}

func (l Launcher) bridgeState(stateDir, nodeVersion string, environ []string) (ready bool, note string) {
	_, notInstalled := l.bridge.entry(l.bridge.dir(stateDir))
	_, hasNpm := proc.LookPath("npm", "", environ)
	switch {
	case notInstalled == nil:
		ready, note = true, l.bridge.String()+" is installed."
	case !hasNpm:
		note = l.bridge.String() + " is not installed, and npm is not on PATH."
	default:
		note = l.bridge.String() + " will be installed at the first join."
	}
	if err := l.checkNode(nodeVersion); err != nil {
		ready, note = false, err.Error()
	}
	if l.lacksProgram(environ) {
		ready, note = false, note+" "+l.notInstalled(l.needs).Text
	}
	return ready, note
}

// Step is one stage of a Check.
type Step struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// checkPatience is how long Check waits for the reply to its prompt.
const checkPatience = 2 * time.Minute

// Check tries a Harness as the Runtime would use it: it starts it, opens a
// session in c.Dir, sends one short prompt and stops it. It approves nothing.
// The steps end with the first that failed.
func Check(ctx context.Context, c Config) []Step {
	var steps []Step
	passed := func(name string, err error, detail func() string) bool {
		if err != nil {
			detail = err.Error
		}
		steps = append(steps, Step{name, err == nil, plain.Line(detail())})
		return err == nil
	}
	c.TurnTimeout = checkPatience
	h, err := Start(ctx, c)
	if !passed("initialize", err, func() string { return h.capabilities.describe() }) {
		return steps
	}
	defer h.Close()
	s, err := h.NewSession(ctx, c.Dir)
	if !passed("session/new", err, func() string {
		controls := s.Controls()
		return fmt.Sprintf("%d modes, %d options, %d commands", len(controls.Modes), len(controls.Options), len(controls.Commands))
	}) {
		return steps
	}
	const text = "Reply with the word ready. Use no tools."
	meta := object{"text": text, "scope": "room", "author": object{"name": "doctor", "kind": "human", "role": "owner"}}
	result, err := s.Prompt(ctx, Prompt{Text: text, Meta: object{"free4chat": meta}}, Handler{
		Permission: func(_ context.Context, r PermissionRequest) Decision {
			return Decision{OptionID: r.OptionOfKind(RejectOnce)}
		},
	})
	if err == nil && result.Stop != StopEndTurn {
		err = h.errorf(CodeProtocol, "ended the turn with %q, not %q.", result.Stop, StopEndTurn)
	}
	passed("session/prompt", err, func() string {
		return fmt.Sprintf("it replied %q", plain.Cut(h.config.Secrets.String(result.Text), 80))
	})
	return steps
}

func (c Capabilities) describe() string {
	yes := map[bool]string{true: "yes", false: "no"}
	return fmt.Sprintf("%s speaks ACP %d; loads sessions: %s; lists sessions: %s; takes images: %s",
		cmp.Or(strings.TrimSpace(c.Name+" "+c.Version), "it"), protocolVersion, yes[c.Load], yes[c.List], yes[c.Images])
}
