// Package changes tells what a Task has done to a project's files, from the
// files themselves, whatever its Harness says.
//
// A Trail follows the files through one turn, and a Watch its tool calls, which
// tell its work from what people and other turns did meanwhile. A Change adds the
// turns up. It is a plain value, whose JSON form is part of the store's format and
// holds no private file and no known secret.
package changes

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

// maxBytes bounds the contents that a Change holds. Further files are only named.
const maxBytes = 8 << 20

// Version is a file at one moment. The zero value is an absent file.
type Version struct {
	ID   string      `json:"id,omitempty"` // the same for the same bytes
	Mode fs.FileMode `json:"mode,omitempty"`
	Data []byte      `json:"data,omitempty"`
	// Withheld says why there is no Data, in words that follow the file's name.
	Withheld string `json:"withheld,omitempty"`
}

// The reasons for which a file is named and not shown.
const (
	isPrivate  = "private, so not shown"
	isIgnored  = "ignored by git, so not shown"
	isTooLarge = "too large to show"
)

// merged is the ID of a version that never was on the disk.
const merged = "merged"

func (v Version) exists() bool { return v.ID != "" }

func (v Version) same(w Version) bool {
	if v.ID == merged {
		return v.Mode == w.Mode && w.Withheld == "" && bytes.Equal(v.Data, w.Data)
	}
	return v.Mode == w.Mode && v.ID == w.ID
}

// File is one file that differs.
type File struct {
	Path   string  `json:"path"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	Shared bool    `json:"shared,omitempty"` // some of the difference may be another's
}

// Change is all that a Task has changed and not changed back, sorted by path.
type Change []File

// Then returns the Change after further work, oldest first. What others did to a
// file in between is no part of it, where the two can be told apart.
func (c Change) Then(work []File) Change {
	files := map[string]File{}
	for _, f := range c {
		files[f.Path] = f
	}
	for _, f := range work {
		if earlier, ok := files[f.Path]; ok {
			before, apart := earlier.takenFrom(f.Before)
			f.Before, f.Shared = before, f.Shared || earlier.Shared || !apart
			if earlier.After.Withheld == isPrivate { // it may have come from a private name
				f.After.Data, f.After.Withheld = nil, isPrivate
			}
		}
		if files[f.Path] = f; f.Before.same(f.After) {
			delete(files, f.Path)
		}
	}
	all := slices.SortedFunc(maps.Values(files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	left := maxBytes
	for i, f := range all {
		if size := len(f.Before.Data) + len(f.After.Data); size <= left {
			left -= size
		} else {
			all[i].withhold(isTooLarge)
		}
	}
	return all
}

// takenFrom returns what the file, which is now as given, would be without f.
func (f File) takenFrom(now Version) (_ Version, apart bool) {
	switch {
	case f.After.same(now):
		return f.Before, true
	case f.Before.same(now):
		return now, true
	case !f.Before.exists() || !f.After.exists() || !now.exists() || f.withheld()+now.Withheld != "":
		return f.Before, false
	}
	text, ok := diff.Merge(string(f.After.Data), string(f.Before.Data), string(now.Data))
	if !ok {
		return f.Before, false
	}
	mode := now.Mode
	if mode == f.After.Mode {
		mode = f.Before.Mode
	}
	return Version{ID: merged, Mode: mode, Data: []byte(text)}, true
}

func (f File) withheld() string { return cmp.Or(f.After.Withheld, f.Before.Withheld) }

func (f *File) withhold(why string) {
	for _, v := range []*Version{&f.Before, &f.After} {
		if v.exists() {
			v.Data, v.Withheld = nil, why
		}
	}
}

// Summary is a Change as people read it.
type Summary struct {
	Files []room.ChangedFile
	Diff  string // unified
	Patch string // for git apply; it lacks the files that are not shown
}

// Summary describes the Change. exact writes one file's part of the patch.
func (c Change) Summary(exact func(diff.Change) string) Summary {
	var files []room.ChangedFile
	var shown, patch strings.Builder
	for _, f := range c {
		line, notes := room.ChangedFile{Path: f.Path}, []string{f.withheld()}
		d := diff.Change{OldPath: f.Path, NewPath: f.Path, Old: string(f.Before.Data), New: string(f.After.Data), Mode: f.Before.Mode, NewMode: f.After.Mode}
		switch {
		case !f.Before.exists():
			d.OldPath, d.Mode, notes = "", f.After.Mode, []string{"new", f.withheld()}
		case !f.After.exists():
			d.NewPath, notes = "", []string{"deleted", f.withheld()}
		}
		if f.withheld() == "" {
			patch.WriteString(exact(d))
			if both := d.Old + "\n" + d.New; !utf8.ValidString(both) || strings.Contains(both, "\x00") {
				d.Old, d.New, d.Binary = "", "", true
			}
			unified := diff.Unified(d)
			shown.WriteString(unified.Text)
			line.Added, line.Removed = unified.Added, unified.Removed
		}
		if f.Shared {
			notes = append(notes, "may include another's edits")
		}
		line.Note = strings.Join(plain.Distinct(notes), "; ")
		files = append(files, line)
	}
	return Summary{files, shown.String(), patch.String()}
}
