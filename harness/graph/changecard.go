package graph

import (
	"fmt"
	"path/filepath"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/workspace"
)

// changeAction describes a change for its card.
func changeAction(root string, change *workspace.Change) approval.Action {
	type move struct {
		From string `json:"from"`
		To   string `json:"to"`
	}
	var input struct {
		Deleted []string `json:"deleted,omitempty"`
		Moved   []move   `json:"moved,omitempty"`
	}
	first := change.Files[0]
	a, kind, lone := approval.Action{}, first.Kind, len(change.Files) == 1
	for _, f := range change.Files {
		path := filepath.Join(root, f.Path)
		a.Diffs = append(a.Diffs, approval.Diff{Path: path, Old: f.Old, New: f.New, Created: f.Kind == workspace.Create})
		switch {
		case lone:
			a.Note = f.Note
		case f.Note != "":
			a.Note += f.Path + ": " + f.Note + "\n"
		}
		switch f.Kind {
		case workspace.Delete:
			input.Deleted = append(input.Deleted, path)
		case workspace.Move:
			input.Moved = append(input.Moved, move{filepath.Join(root, f.From), path})
		}
		a.AlwaysAsk = a.AlwaysAsk || unignores(f)
		if f.Kind != kind {
			kind = workspace.Edit
		}
	}

	what := fmt.Sprintf("%d files", len(change.Files))
	switch {
	case lone && kind == workspace.Move:
		what, a.Input = first.From+" to "+first.Path, input.Moved[0]
	case lone:
		what = first.Path
	case len(input.Deleted)+len(input.Moved) > 0:
		a.Input = input
	}
	switch kind {
	case workspace.Create:
		a.Kind, a.Title = approval.Edit, "Create "+what
	case workspace.Delete:
		a.Kind, a.Title = approval.Delete, "Delete "+what
	case workspace.Move:
		a.Kind, a.Title = approval.Move, "Move "+what
	default:
		a.Kind, a.Title = approval.Edit, "Edit "+what
	}
	if len(change.Undoes) > 0 {
		a.Title, a.AlwaysAsk = "Undo "+undone(change)+": "+a.Title, true
	}
	return a
}

// unignores reports whether a change may have git stop ignoring a file, which
// would then no longer be private.
func unignores(f workspace.FileChange) bool {
	rules := func(name string) bool { return strings.EqualFold(filepath.Base(name), ".gitignore") }
	return (rules(f.Path) || rules(f.From)) && (f.Removed > 0 || f.From != "" || strings.Count(f.New, "!") > strings.Count(f.Old, "!"))
}

func undone(change *workspace.Change) string {
	if len(change.Undoes) == 1 {
		return "change " + change.Undoes[0]
	}
	return fmt.Sprintf("%d changes", len(change.Undoes))
}
