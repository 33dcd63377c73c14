package projection

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// maxFile is the size of the largest file that is read to place a diff in it.
const maxFile = 8 << 20

// current returns a file's text, or "" if that cannot be read, and whether
// there is anything in the file.
func current(path string) (text string, occupied bool) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return "", false
	}
	if info.Mode().IsRegular() && info.Size() <= maxFile {
		data, _ := os.ReadFile(path)
		text = string(data)
	}
	return text, true
}

// mayQuote reports whether a card may show lines of a file that the Harness did
// not send: only of a plain file in the project, and of none that is likely to
// hold credentials.
func (d *describer) mayQuote(path string) bool {
	project, err := filepath.EvalSymlinks(d.project)
	if err != nil {
		return false
	}
	if path, err = filepath.EvalSymlinks(d.absolute(path)); err != nil {
		return false
	}
	rel, _ := filepath.Rel(project, path)
	return filepath.IsLocal(rel) && !slices.ContainsFunc([]string{"/.", ".env", ".pem", ".key", ".tfvars", "/id_", "secret", "credential"},
		func(sign string) bool { return strings.Contains("/"+strings.ToLower(rel), sign) })
}

func (d *describer) files(call acp.ToolCall, in input) []room.FileChange {
	var files []room.FileChange
	diffs := call.Diffs
	if from, to := in.text("from"), in.text("to"); call.Kind == "move" && from != "" && to != "" {
		in.drop("from", "to")
		files, diffs = d.move(from, to, diffs)
	}
	for _, change := range diffs {
		files = append(files, d.file(call.Kind, change, string(in["replace_all"]) == "true"))
	}
	if len(files) == 0 {
		return nil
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

func (d *describer) file(kind string, proposed acp.Diff, everywhere bool) room.FileChange {
	path := d.relative(proposed.Path)
	change := diff.Change{OldPath: path, NewPath: path, Old: proposed.Old, New: proposed.New}
	text, occupied := current(d.absolute(proposed.Path))
	switch places := strings.Count(text, proposed.Old); {
	case kind == "delete" && proposed.New == "":
		change.NewPath = ""
	case proposed.Old == "" && !occupied:
		change.OldPath = ""
	case proposed.Old == "":
		d.warn("%s already exists, and the Harness did not send what is in it: this may replace all of it.", plain.Line(path))
	case (places == 1 || places > 1 && everywhere) && d.mayQuote(proposed.Path):
		// Some agents send only the replaced words, which nobody can review alone.
		change.Old, change.New = text, strings.ReplaceAll(text, proposed.Old, proposed.New)
	case everywhere:
		d.warn("Every occurrence in %s is replaced, though the diff may show only one.", plain.Line(path))
	}
	file := d.patch(change)
	file.Excerpt = change.Old != "" && change.Old != text
	return file
}

// patch redacts before it compares, so that a secret of several lines is still
// found, and so that one far from the change goes unremarked.
func (d *describer) patch(change diff.Change) room.FileChange {
	change.Context = d.context
	patch, hidden := diff.Unified(change), change
	hidden.Old, hidden.New = d.secrets.String(change.Old), d.secrets.String(change.New)
	if hidden != change {
		shown := diff.Unified(hidden)
		d.redacted, patch = d.redacted || shown != patch, shown
	}
	return room.FileChange{Path: cmp.Or(change.NewPath, change.OldPath), Diff: patch.Text, Added: patch.Added, Removed: patch.Removed}
}
