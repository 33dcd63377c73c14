package cards

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/private"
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

// onDisk returns where the Runtime finds a file that the Harness has named.
func (d *describer) onDisk(path string) string {
	path = d.absolute(path)
	if rel, err := filepath.Rel(d.project, path); d.outside != "" && err == nil && filepath.IsLocal(rel) {
		return filepath.Join(d.outside, rel)
	}
	return path
}

// mayQuote reports whether a card may show lines of a file that the Harness did
// not send: only of a file in the project that is not private.
func (d *describer) mayQuote(path string) bool {
	project, err := filepath.EvalSymlinks(d.onDisk("."))
	if err != nil {
		return false
	}
	target, err := filepath.EvalSymlinks(d.onDisk(path))
	rel, _ := filepath.Rel(project, target)
	return err == nil && filepath.IsLocal(rel) && !private.File(context.Background(), project, d.onDisk(path))
}

func (d *describer) files(call acp.ToolCall, in input) []room.FileChange {
	changes := call.Changes(d.project)
	if len(changes) == 0 {
		return nil
	}
	vacated := map[string]bool{}
	for _, change := range changes {
		vacated[change.From] = true
		if change.From != "" {
			in.drop("from", "to", "moved")
		} else if change.Deleted {
			in.drop("deleted")
		}
	}
	files := make([]room.FileChange, len(changes))
	for i, change := range changes {
		files[i] = d.file(change, vacated[change.Path], string(in["replace_all"]) == "true")
	}
	// These repeat the diff, in one agent's words or another's.
	in.drop("path", "file_path", "filePath", "filepath", "content", "old_string", "new_string", "replace_all", "diff")
	return files
}

// file describes one change. A vacated path is one whose file moves away first.
func (d *describer) file(proposed acp.Change, vacated, everywhere bool) room.FileChange {
	source, path := cmp.Or(proposed.From, proposed.Path), d.relative(proposed.Path)
	change := diff.Change{OldPath: path, NewPath: path, Old: proposed.Old, New: proposed.New}
	text, occupied := current(d.onDisk(source))
	switch places := strings.Count(text, proposed.Old); {
	case proposed.Deleted:
		change.NewPath = ""
	case proposed.From != "":
		change.OldPath = d.relative(proposed.From)
	case proposed.Old == "" && (!occupied || vacated):
		change.OldPath = ""
	case proposed.Old == "":
		d.warn("%s already exists, and the Harness did not send what is in it: this may replace all of it.", plain.Line(path))
	case proposed.Old == text:
	case (places == 1 || places > 1 && everywhere) && d.mayQuote(source):
		// Some agents send only the replaced words, which nobody can review alone.
		change.Old, change.New = text, strings.ReplaceAll(text, proposed.Old, proposed.New)
	case everywhere:
		d.warn("Every occurrence in %s is replaced, though the diff may show only one.", plain.Line(path))
	}
	file := d.patch(change)
	file.Excerpt = change.Old != "" && change.Old != text && change.Old != change.New
	if proposed.From != "" {
		file.OldPath = change.OldPath
	}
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
