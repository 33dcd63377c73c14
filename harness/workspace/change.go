package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"free4chat-agent/internal/diff"
)

// Kind is what a change does to a file.
type Kind string

// The kinds of change.
const (
	Edit   Kind = "edit"
	Create Kind = "create"
	Delete Kind = "delete"
	Move   Kind = "move" // which may edit the file too
)

// Effect is what a change does to one file, in brief.
type Effect struct {
	Kind    Kind        `json:"kind"`
	Path    string      `json:"path"`
	From    string      `json:"from,omitempty"`   // where a moved file was
	Before  string      `json:"before,omitempty"` // revision; empty for a created file
	After   string      `json:"after,omitempty"`  // revision; empty for a deleted file
	Added   int         `json:"added"`
	Removed int         `json:"removed"`
	OldMode fs.FileMode `json:"old_mode,omitempty"`
	NewMode fs.FileMode `json:"new_mode,omitempty"` // zero leaves it to the umask
	Private bool        `json:"private,omitempty"`  // a command changed a private file, which is never shown
	Unsaved bool        `json:"unsaved,omitempty"`  // past a limit: it cannot be shown or undone, and the revisions are no digests
}

// Paths returns every path that the change touches.
func (e Effect) Paths() []string {
	if e.Kind == Move {
		return []string{e.From, e.Path}
	}
	return []string{e.Path}
}

// source is where the file is before the change.
func (e Effect) source() string { return cmp.Or(e.From, e.Path) }

// file returns the effect as a change whose bytes are yet to be loaded.
func (e Effect) file() FileChange {
	return FileChange{Effect: e, before: snapshot{revision: e.Before, mode: e.OldMode}, after: snapshot{revision: e.After, mode: e.NewMode}}
}

// Change is a write of one file or several, ready to be reviewed and applied.
type Change struct {
	Files  []FileChange // no two share a path
	Diff   string
	Undoes []string // the IDs of the checkpoints that it takes back, newest first

	made []string // the directories that those checkpoints made
}

func changeOf(files []FileChange) *Change {
	var whole strings.Builder
	for _, f := range files {
		whole.WriteString(f.diff)
	}
	return &Change{Files: files, Diff: whole.String()}
}

// FileChange is one file's part of a Change.
type FileChange struct {
	Effect
	Old, New string // the whole text, in UTF-8; empty for a binary file
	Note     string // what a reviewer should know that the diff cannot show

	before, after snapshot
	diff          string
}

// fileChange is the step from one snapshot to another.
func fileChange(from, to string, before, after snapshot) FileChange {
	e := Effect{Kind: Edit, Path: to, Before: before.revision, After: after.revision, OldMode: before.mode, NewMode: after.mode}
	switch {
	case !before.exists():
		e.Kind = Create
	case !after.exists():
		e.Kind, e.Path = Delete, from
	case from != to:
		e.Kind, e.From = Move, from
	}
	return FileChange{Effect: e, before: before, after: after}
}

// reversed returns the step that takes f back.
func (f FileChange) reversed() FileChange { return fileChange(f.Path, f.source(), f.after, f.before) }

// rewrites reports whether f does more to a file than rename it.
func (f FileChange) rewrites() bool { return !f.before.same(f.after) || f.chmods() }

func (e Effect) chmods() bool { return e.OldMode != e.NewMode && e.OldMode != 0 && e.NewMode != 0 }

// same reports whether two snapshots hold the same, whatever their permissions.
func (s snapshot) same(other snapshot) bool {
	return s.revision == other.revision && s.mode.Type() == other.mode.Type()
}

// described returns f with its text, its diff and its notes.
func (f FileChange) described() FileChange {
	oldDoc, oldIsText := decode(f.before.data)
	newDoc, newIsText := decode(f.after.data)
	text := oldIsText && newIsText && !f.Private && !f.Unsaved
	switch {
	case text:
		f.Old, f.New = oldDoc.mark+oldDoc.text, newDoc.mark+newDoc.text
		if f.Kind == Edit && oldDoc.charset != utf8Text && oldDoc.charset == newDoc.charset {
			f.note("The file is in %s, and stays so.", oldDoc.charset)
		}
	case f.Unsaved:
		f.note("Its bytes were not kept, so it is not shown and cannot be undone.")
	case f.Private:
		f.note("The file is private, so its content is not shown.")
	default:
		f.note("Binary file of %d bytes.", max(len(f.before.data), len(f.after.data)))
	}
	if f.Kind == Edit && f.before.links > 1 {
		f.note("The file has %d hard links; its other names keep the old text.", f.before.links)
	}
	if f.chmods() {
		f.note("Its mode goes from %v to %v.", f.OldMode, f.NewMode)
	} else if (f.OldMode | f.NewMode).Type() == fs.ModeSymlink {
		f.note("It is a symbolic link.")
	}
	shown := f.between(f.Old, f.New)
	shown.Binary = f.Before != f.After && f.Old == f.New
	patch := diff.Unified(shown)
	f.diff, f.Added, f.Removed = patch.Text, patch.Added, patch.Removed
	return f
}

// between returns f for package diff, with the given contents.
func (f FileChange) between(before, after string) diff.Change {
	c := diff.Change{Old: before, New: after, Mode: cmp.Or(f.OldMode, f.NewMode), NewMode: f.NewMode}
	if f.Kind != Create {
		c.OldPath = f.source()
	}
	if f.Kind != Delete {
		c.NewPath = f.Path
	}
	return c
}

func (f *FileChange) note(format string, args ...any) {
	f.Note = strings.TrimSpace(f.Note + " " + fmt.Sprintf(format, args...))
}
