package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/review/keeper"
)

// The operations on Changes. They need no resident and no Room.
const (
	OpChangeList   ipc.Op[None, []Change]        = "change-list"
	OpChangePath   ipc.Op[ChangeCommand, string] = "change-path"
	OpChangeDecide ipc.Op[ChangeCommand, Change] = "change-decide"
	OpChangeDiff   ipc.Op[ChangeCommand, None]   = "change-diff" // the patch comes in notes
)

// patchPiece keeps a note well within what a call may answer in one line.
const patchPiece = 1 << 20

// ChangeCommand names a Change, by its id or the start of that, and may say what
// the operator wants done with it.
type ChangeCommand struct {
	room.ChangeDecision
	Environ []string `json:"environ,omitempty"` // for checks and a push, if its Agent is not running
}

// Change is a Change as the commands print it.
type Change struct {
	ChangeID      string            `json:"changeId"`
	TaskRequestID string            `json:"taskRequestId,omitempty"`
	RoomID        string            `json:"roomId"`
	Project       string            `json:"project"`
	Title         string            `json:"title"`
	Began         time.Time         `json:"began"`
	Revision      int               `json:"revision"`
	Digest        string            `json:"digest"`
	State         room.ChangeState  `json:"state"`
	Files         []room.ChangeFile `json:"files"`
	Checks        []room.Check      `json:"checks"` // with no output
	ApprovedBy    []string          `json:"approvedBy"`
	Conflicts     []string          `json:"conflicts,omitempty"`
	Branch        string            `json:"branch,omitempty"`
	Link          string            `json:"link,omitempty"`
	Note          string            `json:"note,omitempty"`
}

func changeOf(c keeper.Listed) Change {
	r := c.Report()
	shown := Change{
		ChangeID: c.ID, TaskRequestID: c.TaskID, RoomID: c.RoomID, Project: c.Project, Title: c.Title, Began: c.Began,
		Revision: c.Number, Digest: r.Digest, State: c.State, Files: r.Files, Checks: append([]room.Check{}, c.Checks...), ApprovedBy: []string{},
		Conflicts: c.Conflicts, Branch: r.Branch, Link: r.Link, Note: c.Note,
	}
	for i := range shown.Checks {
		shown.Checks[i].Output = ""
	}
	for _, a := range c.Approvals {
		shown.ApprovedBy = append(shown.ApprovedBy, a.ID)
	}
	return shown
}

// OnChanges runs one of those operations, for as long as it takes. A daemon that
// it has to start goes again afterwards. patch gets that of OpChangeDiff.
func OnChanges[A, R any](ctx context.Context, dir statedir.Dir, op ipc.Op[A, R], args A, patch io.Writer) (result R, err error) {
	var pid int
	var errWrite error
	defer func() { release(ctx, dir, pid) }()
	err = withDaemon(ctx, dir, WhileUsed, func() error {
		info, err := handshake(ctx, dir)
		if err != nil {
			return err
		}
		pid = info.Pid
		result, err = call(ctx, dir, op, args, func(note json.RawMessage) {
			var piece []byte
			if errWrite == nil && json.Unmarshal(note, &piece) == nil {
				_, errWrite = patch.Write(piece)
			}
		})
		return err
	})
	return result, errors.Join(err, errWrite)
}

func (d *daemon) handleChanges(mux ipc.Mux) {
	OpChangeList.Handle(mux, always(func() []Change {
		all := []Change{}
		for _, c := range d.keeper.List() {
			all = append(all, changeOf(c))
		}
		return all
	}))
	OpChangePath.Handle(mux, func(ctx context.Context, command ChangeCommand) (string, error) {
		c, dir, err := d.reread(ctx, command.ChangeID)
		if err == nil && !c.State.Waits() {
			err = fmt.Errorf("the Change is %s, so no copy holds it; read it with: free4chat-agent change diff %s", c.State, c.ID)
		}
		return dir, err
	})
	OpChangeDiff.Handle(mux, func(ctx context.Context, command ChangeCommand) (None, error) {
		c, _, err := d.reread(ctx, command.ChangeID)
		if err != nil {
			return None{}, err
		}
		patch, err := c.Place.Patches(c.Change, nil).Whole(ctx)
		if err == nil {
			c.Place.Printed(c.Change)
		}
		for piece := range slices.Chunk(patch, patchPiece) {
			ipc.Note(ctx, piece)
		}
		return None{}, err
	})
	OpChangeDecide.Handle(mux, d.decide)
}

// reread returns a Change as its copy now holds it, and that copy's folder.
func (d *daemon) reread(ctx context.Context, id string) (c keeper.Listed, dir string, err error) {
	if c, err = d.keeper.Lookup(id); err != nil || !c.State.Waits() {
		return c, "", err
	}
	if dir, err = c.Place.Reread(ctx); err == nil {
		c, err = d.keeper.Lookup(c.ID)
	}
	return c, dir, err
}

// decide acts on the revision that was last read, so that the operator lands
// nothing that has appeared in the copy since.
func (d *daemon) decide(ctx context.Context, command ChangeCommand) (Change, error) {
	c, err := d.keeper.Lookup(command.ChangeID)
	if err != nil {
		return Change{}, err
	}
	decision := review.Decision{ChangeDecision: command.ChangeDecision, By: room.Author{ID: "operator", Name: "the operator", Kind: room.Human}}
	decision.ChangeID, decision.Digest, decision.Person = c.ID, c.Current.Digest, decision.By.ID
	if command.Action == room.DoApply || command.Action == room.DoCommit {
		decision.Digest = cmp.Or(c.Printed, decision.Digest)
	}
	visitor := &keeper.Agent{Secrets: redact.New(redact.FromEnv(command.Environ)...)}
	visitor.Harness.Environ = command.Environ
	c.Change, err = c.Place.Command(ctx, decision, visitor)
	return changeOf(c), err
}
