package graph

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/harness/graph/task"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
)

const (
	roomCallTime  = 60 * time.Second
	roomCallGrace = time.Second
)

// roomTools let Architect act in a Room. They go through the Runtime's command
// line, as any other Harness does, so the graph never holds a Room credential.
func (r *run) roomTools(c *conversation) []tool {
	if r.session.engine.getenv("FREE4CHAT_AGENT_BIN") == "" {
		return nil
	}
	type (
		read struct {
			Before int `json:"before_sequence,omitempty"`
		}
		attach struct {
			Path string `json:"path"`
		}
		collab struct {
			Action  string `json:"action" enum:"request accepted declined completed failed"`
			ID      string `json:"id" help:"participant to ask, or request to answer"`
			Summary string `json:"summary"`
		}
	)
	return []tool{
		define(task.Architect, task.RoomAct, "room_context", "Read the Room's recent messages.", func(ctx context.Context, a read) (string, error) {
			args := []string{"context", "read", "--limit=20"}
			if a.Before > 0 {
				args = append(args, "--before-sequence="+strconv.Itoa(a.Before))
			}
			return r.callRuntime(ctx, args...)
		}).shownAs("fetch"),
		define(task.Architect, task.RoomAct, "room_attach", "Share a project file in the Room.", func(ctx context.Context, a attach) (string, error) {
			return r.attach(ctx, a.Path)
		}).shownAs("other"),
		define(task.Architect, task.RoomAct, "room_collab", "Ask a participant for work, or answer one.", func(ctx context.Context, a collab) (string, error) {
			summary := "--summary=" + r.secrets.String(a.Summary)
			switch {
			case a.Action == "request":
				return r.callRuntime(ctx, "collab", "request", "--target="+a.ID, summary)
			case r.req.Room != nil && strings.TrimSpace(a.ID) == r.req.Room.TaskID:
				return "", task.Reject("own_task", "The evidence decides this Task's result. Reply in plain text instead.")
			case a.Action == "accepted" || a.Action == "declined":
				return r.callRuntime(ctx, "collab", "respond", "--request-id="+a.ID, "--decision="+a.Action, summary)
			}
			return r.callRuntime(ctx, "collab", "result", "--request-id="+a.ID, "--status="+a.Action, summary)
		}).shownAs("other"),
		r.outputsTool(c),
	}
}

func (r *run) attach(ctx context.Context, name string) (string, error) {
	rel, err := r.project.Resolve(name)
	if err != nil {
		return "", asMiss(err)
	}
	spelled, _ := r.project.Rel(name) // Resolve has vetted it
	if r.project.Secret(filepath.Join(r.project.Root(), spelled)) {
		return "", miss{fmt.Errorf("%s usually holds secrets, so it is never shared", spelled)}
	}
	args := []string{"attach", "--file=" + filepath.Join(r.project.Root(), rel)}
	if r.req.Room != nil && r.req.Room.TaskID != "" {
		args = append(args, "--task-request-id="+r.req.Room.TaskID)
	}
	return r.callRuntime(ctx, args...)
}

// callRuntime acts as the resident. Each value is joined to its flag, so
// that no text from a model can be read as a flag.
func (r *run) callRuntime(ctx context.Context, args ...string) (string, error) {
	if r.req.Room != nil && r.req.Room.InstanceID != "" {
		args = append(args, "--instance="+r.req.Room.InstanceID)
	}
	return r.runRuntime(ctx, args...)
}

func (r *run) runRuntime(ctx context.Context, args ...string) (string, error) {
	e := r.session.engine
	var stdout, stderr bytes.Buffer
	spec := proc.Spec{
		Argv: append([]string{e.getenv("FREE4CHAT_AGENT_BIN")}, args...),
		Dir:  r.project.Root(), Env: e.opts.Environ, Stdout: &stdout, Stderr: &stderr, Grace: roomCallGrace,
	}
	callCtx, cancel := context.WithTimeout(ctx, roomCallTime)
	defer cancel()
	if err := proc.Run(callCtx, spec); err != nil {
		line, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return "", cmp.Or[error](ctx.Err(), miss{errors.New(plain.Cut(cmp.Or(line, err.Error()), 300))})
	}
	return compactJSON(stdout.Bytes()), nil
}

// compactJSON drops the indentation, which only costs tokens.
func compactJSON(data []byte) string {
	var out bytes.Buffer
	if json.Compact(&out, data) != nil {
		return string(data)
	}
	return out.String()
}
