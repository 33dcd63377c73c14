package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
)

// revisions holds the revision of each file as one conversation last saw it, so
// that no edit is made on a reading that someone else's has outdated.
type revisions struct {
	mu    sync.Mutex
	Files map[string]string `json:"files,omitempty"`
}

func (r *revisions) get(file string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Files[file]
}

func (r *revisions) set(file, revision string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Files == nil {
		r.Files = map[string]string{}
	}
	r.Files[file] = revision
}

// follow moves on with the run's own effects, such as a formatter's.
func (r *revisions) follow(effects []workspace.Effect) {
	for _, e := range effects {
		if source := cmp.Or(e.From, e.Path); r.get(source) == e.Before || e.Before == "" {
			r.set(source, "")
			r.set(e.Path, e.After)
		}
	}
}

// editor holds one role's tools that change files. The edits of one reply are
// staged, and then approved and applied together.
type editor struct {
	role    task.Role
	reader  *reader
	changes *changes
	record  *task.Record
	seen    *revisions

	draft *workspace.Draft
}

// editTools name the calls that mean to write, even if they are unusable.
var editTools = []string{"edit_file", "create_file", "replace_file", "delete_file", "move_file"}

func (e *editor) tools() []tool {
	type (
		edit struct {
			Path     string `json:"path"`
			Old      string `json:"old" help:"exact text that occurs once, without line numbers"`
			New      string `json:"new"`
			All      bool   `json:"replace_all,omitempty"`
			Revision string `json:"expected_revision,omitempty" help:"-"` // a model miscopies a hash, and need not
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
	return []tool{
		define(loop.Staged, "edit_file", "Replace text in a file.", func(ctx context.Context, a edit) (string, error) {
			return e.stage(ctx, func(read string) (workspace.Effect, error) {
				return e.draft.Edit(ctx, a.Path, a.Old, a.New, cmp.Or(a.Revision, read), a.All)
			}, a.Path)
		}),
		define(loop.Staged, "create_file", "Create a new file.", func(ctx context.Context, a whole) (string, error) {
			return e.stage(ctx, func(string) (workspace.Effect, error) { return e.draft.Create(ctx, a.Path, a.Content) }, a.Path)
		}),
		define(loop.Staged, "replace_file", "Rewrite the whole of an existing file.", func(ctx context.Context, a whole) (string, error) {
			return e.stage(ctx, func(read string) (workspace.Effect, error) { return e.draft.Replace(ctx, a.Path, a.Content, read) }, a.Path)
		}),
		define(loop.Staged, "delete_file", "Delete a file.", func(ctx context.Context, a remove) (string, error) {
			return e.stage(ctx, func(read string) (workspace.Effect, error) { return e.draft.Delete(a.Path, read) }, a.Path)
		}),
		define(loop.Staged, "move_file", "Move or rename a file.", func(ctx context.Context, a move) (string, error) {
			return e.stage(ctx, func(read string) (workspace.Effect, error) { return e.draft.Move(a.From, a.To, read) }, a.From, a.To)
		}),
		define(loop.Read, "preview_change", "Show the diff of an applied change.", e.preview),
		define(loop.Serial, "restore_change", "Take back an applied change.", e.restore),
	}
}

// stage adds an edit of the named files to the draft. It is given the revision
// at which the first of them was last read.
func (e *editor) stage(ctx context.Context, edit func(read string) (workspace.Effect, error), names ...string) (string, error) {
	if err := e.changes.begin(ctx); err != nil {
		return "", err
	}
	for i, name := range names {
		rel, err := e.changes.project.Resolve(name)
		if err = cmp.Or(err, e.record.Permit(rel)); err != nil {
			return "", err
		}
		names[i] = rel
		e.reader.instructions.touch(rel)
	}
	if e.draft == nil {
		e.draft = e.reader.view().Draft()
	}
	effect, err := edit(e.seen.get(names[0]))
	if workspace.Rejected(err, workspace.SecretFile) {
		if err := e.reader.reveal(ctx, e.role, names[0]); err != nil {
			return "", err
		}
		e.draft.Reveal(names[0])
		effect, err = edit(e.seen.get(names[0]))
	}
	if err != nil {
		if e.draft.Change() == nil {
			e.draft = nil // no commit follows, and the files may be others by the next reply
		}
		return "", e.reader.suggest(err)
	}
	return fmt.Sprintf("Applied: %s %s (+%d -%d) source_revision=%s", effect.Kind, effect.Path, effect.Added, effect.Removed, effect.After), nil
}

// commit has the draft approved, and applies it.
func (e *editor) commit(ctx context.Context) (note string, err error) {
	var change *workspace.Change
	if e.draft != nil {
		change, e.draft = e.draft.Change(), nil
	}
	if change == nil {
		return "\nTogether, this reply's edits leave the files as they were.", nil
	}
	receipt, err := e.changes.apply(ctx, e.role, change)
	if err != nil {
		return "", err
	}
	for _, effect := range receipt.Effects {
		e.seen.set(effect.Path, effect.After)
	}
	return "\nAll the edits of this reply are change_id=" + receipt.ID, nil
}

type changeRef struct {
	ID string `json:"change_id"`
}

// own refuses the ID of another session's change: sessions share nothing.
func (e *editor) own(id string) error {
	if c, err := e.changes.project.Lookup(id); err != nil || c.Session != e.changes.session {
		return loop.Reject("unknown_change", "This conversation made no change %q. task_status lists this run's changes.", id)
	}
	return nil
}

func (e *editor) preview(ctx context.Context, a changeRef) (string, error) {
	if err := e.own(a.ID); err != nil {
		return "", err
	}
	change, err := revealing(ctx, e.reader, e.role, func(p *workspace.Project) (*workspace.Change, error) { return p.Preview(a.ID) })
	if err != nil {
		return "", err
	}
	return change.Diff, nil
}

func (e *editor) restore(ctx context.Context, a changeRef) (string, error) {
	if err := cmp.Or(e.changes.begin(ctx), e.own(a.ID)); err != nil {
		return "", err
	}
	change, err := e.changes.project.PrepareUndo(e.changes.session, a.ID)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(change.Files, func(f workspace.FileChange) bool { return e.record.Permit(f.Path) != nil }); i >= 0 {
		return "", e.record.Permit(change.Files[i].Path)
	}
	_, err = e.changes.apply(ctx, e.role, change)
	return "Change " + a.ID + " is taken back.", err
}
