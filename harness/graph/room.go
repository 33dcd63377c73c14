package graph

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
)

const (
	roomCallTime  = 60 * time.Second
	roomCallGrace = time.Second
)

// roomClient lets Architect act in a Room. It goes through the Runtime's command
// line, as any other Harness does, so the graph never holds a Room credential.
type roomClient struct {
	Room
	binary  string
	environ []string // with no key, since a command could read it while a call runs
	gate    *gate
}

func roomTools(r *run) []tool {
	e := r.session.engine
	c := &roomClient{binary: e.getenv("FREE4CHAT_AGENT_BIN"), environ: env.Keep(e.opts.Environ, "PATH", "HOME", "FREE4CHAT_*"), gate: r.gate}
	if c.binary == "" {
		return nil
	}
	if r.req.Room != nil {
		c.Room = *r.req.Room
	}
	return append([]tool{
		define(loop.Read, "room_context", "Read the Room's recent messages.", c.context).shownAs("fetch"),
		define(loop.Serial, "room_attach", "Share a project file in the Room.", c.attach).shownAs("other"),
		define(loop.Serial, "room_collab", "Ask a participant for work, or answer one.", c.collab).shownAs("other"),
	}, outputTools(c)...)
}

type contextArgs struct {
	Before int `json:"before_sequence,omitempty"`
}

func (c *roomClient) context(ctx context.Context, a contextArgs) (string, error) {
	args := []string{"context", "read", "--limit=20"}
	if a.Before > 0 {
		args = append(args, "--before-sequence="+strconv.Itoa(a.Before))
	}
	return c.call(ctx, args...)
}

type collabArgs struct {
	Action  string `json:"action" enum:"request accepted declined completed failed"`
	ID      string `json:"id" help:"participant to ask, or request to answer"`
	Summary string `json:"summary"`
}

func (c *roomClient) collab(ctx context.Context, a collabArgs) (string, error) {
	summary := "--summary=" + c.gate.log.secrets.String(a.Summary)
	switch {
	case a.Action == "request":
		return c.call(ctx, "collab", "request", "--target="+a.ID, summary)
	case strings.TrimSpace(a.ID) == c.TaskID:
		return "", loop.Reject("own_task", "The evidence decides this Task's result. Reply in plain text instead.")
	case a.Action == "accepted" || a.Action == "declined":
		return c.call(ctx, "collab", "respond", "--request-id="+a.ID, "--decision="+a.Action, summary)
	}
	return c.call(ctx, "collab", "result", "--request-id="+a.ID, "--status="+a.Action, summary)
}

type attachArgs struct {
	Path string `json:"path"`
}

// attach shares a file. A private one needs a card first, in every mode.
func (c *roomClient) attach(ctx context.Context, a attachArgs) (result string, err error) {
	project := c.gate.project
	rel, err := project.Resolve(a.Path)
	if err != nil {
		return "", err
	}
	args := []string{"attach", "--file=" + filepath.Join(project.Root(), rel)}
	if c.TaskID != "" {
		args = append(args, "--task-request-id="+c.TaskID)
	}
	spelled, _ := project.Rel(a.Path) // Resolve has vetted it
	if !project.Secret(filepath.Join(project.Root(), spelled)) {
		return c.call(ctx, args...)
	}
	action := approval.Action{
		Kind: approval.Read, Title: "Share " + rel + " in the Room", Input: attachArgs{rel},
		Note: "This file is private: git ignores it, or it usually holds secrets. Everyone in the Room will be able to read it.",
	}
	err = c.gate.do(ctx, task.Architect, action, func() (err error) {
		result, err = c.call(ctx, args...)
		return err
	})
	return result, err
}

// call acts as the resident. Each value is joined to its flag, so that no text
// from a model can be read as a flag.
func (c *roomClient) call(ctx context.Context, args ...string) (string, error) {
	if c.InstanceID != "" {
		args = append(args, "--instance="+c.InstanceID)
	}
	return c.run(ctx, args...)
}

func (c *roomClient) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, roomCallTime)
	defer cancel()
	stdout, stderr := &proc.Output{Head: 1 << 20}, &proc.Output{Head: 4 << 10}
	err := proc.Run(ctx, proc.Spec{Argv: append([]string{c.binary}, args...), Dir: c.gate.project.Root(), Env: c.environ, Stdout: stdout, Stderr: stderr, Grace: roomCallGrace})
	if err != nil {
		line, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return "", errors.New(plain.Cut(cmp.Or(line, err.Error()), 300))
	}
	var compact bytes.Buffer // indentation only costs tokens
	if json.Compact(&compact, []byte(stdout.String())) != nil {
		return stdout.String(), nil
	}
	return compact.String(), nil
}
