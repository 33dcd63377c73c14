package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
)

// Change is what a tool call would do to one file. ACP's diffs cannot say that
// a file goes or moves, so that comes from the call's kind and input.
type Change struct {
	Diff           // its Path is absolute; of a moved file, it is the new one
	From    string // where a moved file is now
	Deleted bool
}

type move struct{ From, To string }

// ChangesFiles reports whether the call is of a kind that should have diffs.
func (c ToolCall) ChangesFiles() bool {
	return c.Kind == "edit" || c.Kind == "delete" || c.Kind == "move"
}

// Changes returns the call's files in the order of its diffs, followed by any
// that it moves or deletes without one. Relative paths start at dir.
func (c ToolCall) Changes(dir string) []Change {
	absolute := func(path string) string { return resolve(dir, path) }
	var changes []Change
	for _, d := range c.Diffs {
		d.Path = absolute(d.Path)
		changes = append(changes, Change{Diff: d, Deleted: c.Kind == "delete" && d.New == ""})
	}
	at := func(path string) *Change {
		i := slices.IndexFunc(changes, func(c Change) bool { return c.Path == path })
		if i < 0 {
			i, changes = len(changes), append(changes, Change{Diff: Diff{Path: path}})
		}
		return &changes[i]
	}

	var input struct {
		move    // of a call that moves one file
		Moved   []move
		Deleted []string
	}
	if c.ChangesFiles() {
		_ = json.Unmarshal(c.Input, &input) // an agent may mean something else by these names
	}
	if c.Kind == "move" && input.From != "" && input.To != "" {
		// Some agents show the text leaving one path and arriving at the other.
		left, arrived := *at(absolute(input.From)), at(absolute(input.To))
		arrived.Old, arrived.Created = cmp.Or(left.Old, arrived.Old, arrived.New), false
		changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Path == left.Path && input.From != input.To })
		input.Moved = append(input.Moved, input.move)
	}
	for _, m := range input.Moved {
		if m.From == "" || m.To == "" {
			continue
		}
		moved := at(absolute(m.To))
		if moved.From = absolute(m.From); moved.Created {
			moved.Old, moved.Created = moved.New, false
		}
	}
	for _, path := range input.Deleted {
		if gone := at(absolute(path)); path != "" && gone.New == "" {
			gone.Deleted = true
		}
	}
	return changes
}

// Written returns the absolute paths of the files that the call changes.
func (c ToolCall) Written(dir string) (paths []string) {
	for _, change := range c.Changes(dir) {
		paths = append(paths, change.Path, cmp.Or(change.From, change.Path))
	}
	if paths == nil && c.ChangesFiles() {
		for _, path := range c.Paths {
			paths = append(paths, resolve(dir, path))
		}
	}
	return slices.Compact(paths)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
