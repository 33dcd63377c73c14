package projection

import (
	"cmp"
	"os"
	"slices"

	"free4chat-agent/acp"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// presence is how a file compares with the old text of a diff.
type presence int

const (
	absent presence = iota // or empty
	same
	different
)

func compareFile(path, text string) presence {
	info, err := os.Stat(path)
	switch {
	case err != nil || info.Size() == 0:
		return absent
	case !info.Mode().IsRegular() || info.Size() != int64(len(text)):
		return different
	}
	if data, err := os.ReadFile(path); err != nil || string(data) != text {
		return different
	}
	return same
}

func (d *describer) files(call acp.ToolCall, in input) []room.FileChange {
	var files []room.FileChange
	diffs := call.Diffs
	if from, to := in.text("from"), in.text("to"); call.Kind == "move" && from != "" && to != "" {
		in.drop("from", "to")
		files, diffs = d.move(from, to, diffs)
	}
	for _, change := range diffs {
		files = append(files, d.file(call.Kind, change))
	}
	if len(files) == 0 {
		return nil
	}
	if string(in["replace_all"]) == "true" {
		d.warn("Every occurrence in the file is replaced, though the diff may show only one.")
	}
	// These repeat the diff, in one agent's words or another's.
	in.drop("path", "file_path", "filePath", "filepath", "content", "old_string", "new_string", "replace_all", "diff")
	return files
}

// move returns a move as one change, and the diffs that say more than that its
// text leaves one path and arrives at the other.
func (d *describer) move(from, to string, diffs []acp.Diff) ([]room.FileChange, []acp.Diff) {
	var before, after string
	others := slices.DeleteFunc(slices.Clone(diffs), func(change acp.Diff) bool {
		path := d.absolute(change.Path)
		ofMove := path == d.absolute(from) || path == d.absolute(to)
		if ofMove {
			before, after = cmp.Or(before, change.Old), cmp.Or(change.New, after)
		}
		return ofMove
	})
	moved := d.patch(diff.Change{OldPath: d.relative(from), NewPath: d.relative(to), Old: cmp.Or(before, after), New: after})
	moved.OldPath = d.relative(from)
	return []room.FileChange{moved}, others
}

func (d *describer) file(kind string, proposed acp.Diff) room.FileChange {
	path := d.relative(proposed.Path)
	change := diff.Change{OldPath: path, NewPath: path, Old: proposed.Old, New: proposed.New}
	found := compareFile(d.absolute(proposed.Path), proposed.Old)
	switch {
	case kind == "delete" && proposed.New == "":
		change.NewPath = ""
	case proposed.Old == "" && found == absent:
		change.OldPath = ""
	case proposed.Old == "":
		d.warn("%s already exists, and the Harness did not send what is in it: this may replace all of it.", plain.Line(path))
	}
	file := d.patch(change)
	file.Excerpt = proposed.Old != "" && found != same
	return file
}

// patch redacts before it compares, so that a secret of several lines is still
// found, and so that one far from the change goes unremarked.
func (d *describer) patch(change diff.Change) room.FileChange {
	patch, hidden := diff.Unified(change), change
	hidden.Old, hidden.New = d.secrets.String(change.Old), d.secrets.String(change.New)
	if hidden != change {
		shown := diff.Unified(hidden)
		d.redacted, patch = d.redacted || shown != patch, shown
	}
	return room.FileChange{Path: cmp.Or(change.NewPath, change.OldPath), Diff: patch.Text, Added: patch.Added, Removed: patch.Removed}
}

