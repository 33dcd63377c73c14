package daemon

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident"
)

// vacancyPatience is how long a kept resident may take to stop.
const vacancyPatience = 15 * time.Second

var errStillHeld = errors.New("another up command has this Agent in a copy of the same Room; end that one, or add --fresh")

// Identity returns the flags that make a kept Agent who it is. Its conversations
// are good only for that Harness in that project; any other flag may change
// from one run to the next.
func (l Launch) Identity() string {
	harness := "--agent " + plain.Shell(l.Agent)
	if l.AgentCommand != "" {
		harness = "--agent-command " + plain.Shell(l.AgentCommand)
	} else if l.AgentDir != "" {
		harness = "--agent-dir " + plain.Shell(resolved(l.AgentDir))
	}
	return harness + " --project " + plain.Shell(resolved(l.Project))
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// keptID is the instance id under which the store has the resident's work.
func (l Launch) keptID() string {
	return uuid.NewSHA1(uuid.Nil, []byte(l.RoomID+"\n"+l.Identity())).String()
}

// awaitVacancy waits for the run before, whose holder may only just have been killed.
func (d *daemon) awaitVacancy(ctx context.Context, id string) error {
	t := d.find(id)
	if t == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, vacancyPatience, errStillHeld)
	defer cancel()
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// seatLost reports whether the Room no longer has the seat that a resident's
// saved work belongs to: the Agent was removed, or the Room's file is an older copy.
func seatLost(err error) bool {
	return errors.Is(err, resident.ErrRoomGone) || errors.Is(err, room.CodeRemoved)
}
