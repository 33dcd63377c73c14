package graph

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/workspace"
)

// maxReviewedBytes keeps a change's card within what an ACP client accepts.
const maxReviewedBytes = 1 << 20

func (r *run) writeTools() []tool {
	type (
		edit struct {
			Path     string `json:"path"`
			Old      string `json:"old" help:"exact text that occurs once in the file"`
			New      string `json:"new"`
			Revision string `json:"expected_revision,omitempty" help:"defaults to the one you last read"`
		}
		whole struct {
			Path    string `json:"path"`
			Content string `json:"content"`
		}
		remove struct {
			Path string `json:"path"`
		}
		move struct {
			From string `json:"from"`
			To   string `json:"to"`
		}
	)
	editFile := writeTool(r, "edit_file", "Replace one piece of text in a file.", func(ctx context.Context, a edit) (*workspace.Change, error) {
		if a.Revision == "" {
			a.Revision = r.lastRead(a.Path)
		}
		return r.project.PrepareEdit(ctx, a.Path, a.Old, a.New, a.Revision)
	})
	if r.model.Spec().Profile == model.Small {
		editFile = editFile.without("expected_revision") // a small model miscopies a hash
	}
	return []tool{
		editFile,
		writeTool(r, "create_file", "Create a new file.", func(ctx context.Context, a whole) (*workspace.Change, error) {
			return r.project.PrepareCreate(ctx, a.Path, a.Content)
		}),
		writeTool(r, "replace_file", "Rewrite the whole of an existing file.", func(ctx context.Context, a whole) (*workspace.Change, error) {
			return r.project.PrepareReplace(ctx, a.Path, a.Content, r.lastRead(a.Path))
		}),
		writeTool(r, "delete_file", "Delete a file.", func(_ context.Context, a remove) (*workspace.Change, error) {
			return r.project.PrepareDelete(a.Path, r.lastRead(a.Path))
		}),
		writeTool(r, "move_file", "Move or rename a file.", func(_ context.Context, a move) (*workspace.Change, error) {
			return r.project.PrepareMove(a.From, a.To, r.lastRead(a.From))
		}),
		r.previewChange(), r.restoreChange(),
	}
}

func (r *run) lastRead(name string) string {
	rel, _ := r.project.Rel(name) // preparing the change reports a bad path
	return r.revisions[rel]
}

// writeTool makes a tool that prepares a change, has it approved and applies it.
func writeTool[A any](r *run, name, description string, prepare func(context.Context, A) (*workspace.Change, error)) tool {
	return define(task.Coder, task.Write, name, description, func(ctx context.Context, a A) (string, error) {
		if err := r.becomeChange(ctx); err != nil {
			return "", err
		}
		change, err := revealing(ctx, r, task.Coder, func() (*workspace.Change, error) { return prepare(ctx, a) })
		if err != nil {
			return "", asRejection(r.suggest(err))
		}
		for _, path := range change.Paths() {
			if err := r.record.PermitPath(path); err != nil {
				return "", err
			}
		}
		if len(change.Diff) > maxReviewedBytes {
			return "", task.Reject("too_large", "That change is over 1 MiB, which nobody can review. Make a smaller one.")
		}
		r.record.ProposeWrite()
		receipt, err := r.apply(ctx, change)
		if errors.Is(err, workspace.ErrUncertain) {
			r.record.MarkUncertain()
		}
		if err != nil {
			return "", err
		}
		delete(r.revisions, receipt.From)
		r.revisions[receipt.Path] = receipt.After
		return fmt.Sprintf("Applied: %s %s (+%d -%d) change_id=%s source_revision=%s",
			receipt.Kind, receipt.Path, receipt.Added, receipt.Removed, receipt.ID, receipt.After), nil
	})
}

// asRejection sorts the workspace's refusals into those that the model may
// correct and those that a policy stops.
func asRejection(err error) error {
	rejection, ok := errors.AsType[*workspace.Rejection](err)
	switch {
	case !ok:
		return err
	case rejection.Code == workspace.Protected:
		return task.Deny("%s", rejection.Message)
	}
	return task.Reject(string(rejection.Code), "%s", rejection.Message)
}

// apply makes a change, if it is approved and the file is still as its diff shows.
func (r *run) apply(ctx context.Context, c *workspace.Change) (receipt workspace.Checkpoint, err error) {
	r.proposals = append(r.proposals, c.Diff)
	err = r.gate(ctx, task.Coder, r.changeAction(c), func() error {
		receipt, err = r.project.Apply(r.session.id, c)
		if err == nil || errors.Is(err, workspace.ErrUncertain) {
			r.writes = append(r.writes, receipt)
			return err
		}
		return failedAction{err}
	})
	return receipt, err
}

func (r *run) changeAction(c *workspace.Change) approval.Action {
	abs := func(rel string) string { return filepath.Join(r.project.Root(), rel) }
	a := approval.Action{
		Kind: approval.Edit, Title: "Edit " + c.Path, Note: c.Note,
		Diffs: []approval.Diff{{Path: abs(c.Path), Old: c.Old, New: c.New, Created: c.Kind == workspace.Create}},
	}
	switch c.Kind {
	case workspace.Create:
		a.Title = "Create " + c.Path
	case workspace.Delete:
		a.Kind, a.Title = approval.Delete, "Delete "+c.Path
	case workspace.Move:
		a.Kind, a.Title = approval.Move, "Move "+c.From+" to "+c.Path
		a.Input = map[string]string{"from": abs(c.From), "to": abs(c.Path)}
	}
	if c.Undoes != "" {
		a.Title, a.AlwaysAsk = "Undo change "+c.Undoes+": "+a.Title, true
	}
	return a
}

type changeRef struct {
	ID string `json:"change_id"`
}

// own refuses the ID of another session's change: sessions share nothing.
func (r *run) own(id string) error {
	saved, err := r.project.Checkpoints(r.session.id)
	if err == nil && !slices.ContainsFunc(saved, func(c workspace.Checkpoint) bool { return c.ID == id }) {
		err = task.Reject("unknown_change", "This conversation made no change %q. task_status lists this task's changes.", id)
	}
	return err
}

func (r *run) previewChange() tool {
	return define(task.Coder, task.ReadFile, "preview_change", "Show the diff of an applied change.", func(ctx context.Context, a changeRef) (string, error) {
		if err := r.own(a.ID); err != nil {
			return "", err
		}
		change, err := revealing(ctx, r, task.Coder, func() (*workspace.Change, error) { return r.project.Preview(a.ID) })
		if err != nil {
			return "", asMiss(err)
		}
		return change.Diff, nil
	})
}

func (r *run) restoreChange() tool {
	t := writeTool(r, "restore_change", "Take back an applied change.", func(_ context.Context, a changeRef) (*workspace.Change, error) {
		if err := r.own(a.ID); err != nil {
			return nil, err
		}
		return r.project.PrepareUndo(r.session.id, a.ID)
	})
	t.needs = task.Restore
	return t
}
