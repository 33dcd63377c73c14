package agentdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/harness/approval"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
)

const exitGrace = time.Second

// programInput is what a model gives a program. Input is the older form of Args.
type programInput struct {
	Args  []string `json:"args,omitempty" help:"Arguments, one to an item. There is no shell."`
	Stdin string   `json:"stdin,omitempty"`
	Input *string  `json:"input,omitempty" help:"-"`
}

// command is one run of a program, and all that its card shows.
type command struct {
	Argv           []string          `json:"argv"`
	Stdin          string            `json:"stdin,omitempty"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	TimeoutSeconds int               `json:"timeout_seconds"`
	MaxOutputBytes int               `json:"max_output_bytes"`

	declared []string // NAME=value; a card shows only the names
	ledger   proc.Ledger
	secrets  *redact.Secrets
}

func (a *Agent) programTool(t manifest.Tool) tool {
	return define(t.Name, t.Description, func(in programInput) (plan, error) {
		if a.Manifest.Declarative && in.Args == nil && in.Input == nil && in.Stdin == "" {
			return plan{}, errors.New(`nothing was run: give args or stdin, or "args":[] to run it with neither`)
		}
		c := a.command(t, in, a.Manifest.ToolTimeout)
		return plan{
			tool:   t.Name,
			action: approval.Action{Kind: approval.Execute, Title: "Run " + t.Name, Input: c},
			run:    func(ctx context.Context) (string, error) { return c.run(ctx).forModel() },
		}, nil
	})
}

// ledger records running programs, so that those of a crash can be ended.
func (a *Agent) ledger() proc.Ledger { return proc.Ledger(filepath.Join(a.Manifest.Root, "var/run")) }

func (a *Agent) command(t manifest.Tool, in programInput, timeout time.Duration) command {
	if in.Args == nil && in.Input != nil {
		in.Args = splitWords(*in.Input)
	}
	root := a.Manifest.Root
	c := command{
		Argv: slices.Concat([]string{t.Binary}, t.Args, in.Args), Stdin: in.Stdin, Cwd: root,
		TimeoutSeconds: int(timeout.Seconds()), MaxOutputBytes: a.Manifest.ToolOutputBytes, ledger: a.ledger(), secrets: a.secrets,
		Env: map[string]string{
			"PATH":              filepath.Join(root, "usr/bin") + ":" + cmp.Or(a.getenv("PATH"), "/usr/bin:/bin"),
			"HOME":              filepath.Join(root, "workspace"),
			"TMPDIR":            filepath.Join(root, "tmp"),
			"LANG":              cmp.Or(a.getenv("LANG"), "C.UTF-8"),
			"OTTERS_AGENT_ROOT": root,
		},
	}
	for _, name := range a.Manifest.Variables {
		if value := a.getenv(name); value != "" {
			c.Env[name], c.declared = "(the operator's value)", append(c.declared, name+"="+value)
		}
	}
	return c
}

// splitWords splits at spaces and tabs, except inside quotes. Nothing is
// escaped or expanded.
func splitWords(input string) (words []string) {
	var word strings.Builder
	var quote rune
	flush := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
			word.Reset()
		}
	}
	for _, r := range strings.TrimSpace(input) {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote == 0 && (r == ' ' || r == '\t'):
			flush()
		default:
			word.WriteRune(r)
		}
	}
	flush()
	return words
}

// exit is how a command ended.
type exit struct {
	stdout, stderr string
	err            error
}

// run returns once the program and all that it started have ended.
func (c command) run(ctx context.Context) exit {
	timeout := time.Duration(c.TimeoutSeconds) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	stdout, stderr := &proc.Output{Head: c.MaxOutputBytes}, &proc.Output{Head: c.MaxOutputBytes}
	err := proc.Run(ctx, proc.Spec{
		Argv: c.Argv, Dir: c.Cwd, Env: append(env.List(c.Env), c.declared...),
		Stdin: strings.NewReader(c.Stdin), Stdout: stdout, Stderr: stderr, Ledger: c.ledger, Grace: exitGrace,
	})
	return exit{c.printed(stdout), c.printed(stderr), err}
}

// printed redacts at once: a secret is no longer recognised after the limit
// has cut it short, or a job's status has spelt it as JSON.
func (c command) printed(output *proc.Output) string {
	text := strings.ToValidUTF8(output.String(), "\ufffd")
	if output.Dropped() == 0 {
		return c.secrets.String(text)
	}
	safe, held := c.secrets.Prefix(text)
	return safe + fmt.Sprintf("\n[%d more bytes of output were dropped]", output.Dropped()+len(held))
}

func (e exit) forModel() (string, error) {
	switch stderr := strings.TrimSpace(e.stderr); {
	case e.err != nil && e.stdout != "": // many programs explain a failure there
		return "", fmt.Errorf("execution error: %w\n%s\nstdout:\n%s", e.err, stderr, e.stdout)
	case e.err != nil:
		return "", fmt.Errorf("execution error: %w\n%s", e.err, stderr)
	case e.stdout != "":
		return e.stdout, nil
	case stderr != "":
		return "(exit 0, no stdout; stderr: " + stderr + ")", nil
	default:
		return "(exit 0, no output)", nil
	}
}
