package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/diff"
)

// Kind is what a change does to a file.
type Kind string

// The kinds of change.
const (
	Edit   Kind = "edit"
	Create Kind = "create"
	Delete Kind = "delete"
	Move   Kind = "move"
)

// Effect is what a change does, in brief.
type Effect struct {
	Kind    Kind   `json:"kind"`
	Path    string `json:"path"`
	From    string `json:"from,omitempty"`   // where a moved file was
	Before  string `json:"before,omitempty"` // revision; empty for a created file
	After   string `json:"after,omitempty"`  // revision; empty for a deleted file
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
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

// Change is a write that is ready to be reviewed and applied.
type Change struct {
	Effect
	Old, New string // the whole text, in UTF-8; empty for a binary file
	Diff     string
	Note     string // what a reviewer should know that the diff cannot show
	Undoes   string // the ID of the checkpoint that it takes back

	before, after snapshot
}

// newChange describes the step from one snapshot to another.
func newChange(from, to string, before, after snapshot) *Change {
	c := &Change{Effect: Effect{Kind: Edit, Path: to, Before: before.revision, After: after.revision}, before: before, after: after}
	switch {
	case !before.exists():
		c.Kind, from = Create, ""
	case !after.exists():
		c.Kind, c.Path, to = Delete, from, ""
	case from != to:
		c.Kind, c.From = Move, from
	}

	oldDoc, oldIsText := decode(before.data)
	newDoc, newIsText := decode(after.data)
	binary := !oldIsText || !newIsText
	if binary {
		c.note("Binary file of %d bytes.", max(len(before.data), len(after.data)))
	} else {
		c.Old, c.New = oldDoc.mark+oldDoc.text, newDoc.mark+newDoc.text
	}
	if c.Kind == Edit && !binary && oldDoc.charset != utf8Text {
		c.note("The file is in %s, and stays so.", oldDoc.charset)
	}
	if c.Kind == Edit && before.links > 1 {
		c.note("The file has %d hard links; its other names keep the old text.", before.links)
	}
	patch := diff.Unified(diff.Change{
		OldPath: from, NewPath: to, Old: c.Old, New: c.New,
		Mode: before.mode | after.mode, Binary: binary && c.Before != c.After,
	})
	c.Diff, c.Added, c.Removed = patch.Text, patch.Added, patch.Removed
	return c
}

func (c *Change) note(format string, args ...any) {
	c.Note = strings.TrimSpace(c.Note + " " + fmt.Sprintf(format, args...))
}

// PrepareEdit prepares to replace the only occurrence of old in a file. Here
// and below, a revision that is not empty must be the file's current one.
func (p *Project) PrepareEdit(ctx context.Context, name, old, replacement, revision string) (*Change, error) {
	return p.rewrite(ctx, name, revision, func(rel, text string) (string, error) {
		old := withLF(strings.TrimPrefix(old, byteOrderMark))
		at, err := locate(rel, withLF(text), old)
		if err != nil {
			return "", err
		}
		return splice(text, rawOffset(text, at), rawOffset(text, at+len(old)), withLF(replacement)), nil
	})
}

// PrepareReplace prepares to give an existing file a new text. The file keeps
// its encoding and its line ends.
func (p *Project) PrepareReplace(ctx context.Context, name, content, revision string) (*Change, error) {
	return p.rewrite(ctx, name, revision, func(rel, text string) (string, error) {
		if !utf8.ValidString(text) {
			return "", reject(Unencodable, rel, "%s holds bytes that are not text, which replacing it would lose. Use edit_file.", rel)
		}
		if !strings.Contains(text, "\n") {
			return content, nil // there are no line ends to keep
		}
		return splice(text, 0, len(text), withLF(content)), nil
	})
}

func (p *Project) rewrite(ctx context.Context, name, revision string, edit func(rel, text string) (string, error)) (*Change, error) {
	rel, before, err := p.existing(name, revision)
	if err != nil {
		return nil, err
	}
	doc, err := before.document(rel)
	if err != nil {
		return nil, err
	}
	if doc.text, err = edit(rel, doc.text); err != nil {
		return nil, err
	}
	if doc.mark != "" {
		doc.text = strings.TrimPrefix(doc.text, doc.mark)
	}
	data, err := doc.encode()
	if err != nil {
		return nil, reject(Unencodable, rel, "%s keeps its encoding, and %v. Write that character as an escape.", rel, err)
	}
	return p.writing(ctx, rel, before, data, doc.mark+doc.text)
}

// PrepareCreate prepares a new file, and the directories that it lacks.
func (p *Project) PrepareCreate(ctx context.Context, name, content string) (*Change, error) {
	rel, err := p.vacant(name)
	if err != nil {
		return nil, err
	}
	return p.writing(ctx, rel, snapshot{}, []byte(content), content)
}

// writing vets data, which spells text, as the next contents of a file.
func (p *Project) writing(ctx context.Context, rel string, before snapshot, data []byte, text string) (*Change, error) {
	if len(data) > maxFileBytes {
		return nil, reject(TooLarge, rel, "%s would be over 8 MiB.", rel)
	}
	c := newChange(rel, rel, before, before.holding(data))
	switch {
	case c.Before == c.After:
		return nil, reject(Unchanged, rel, "That leaves %s as it is. A file keeps its line ends, so changing only those needs a command.", rel)
	case c.New != text:
		// The diff must show what the file will be read as.
		return nil, reject(Unencodable, rel, "%s would not read back as that text. Write NUL and unusual characters as escapes.", rel)
	}
	if err := p.guardSyntax(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

// PrepareDelete prepares to remove a file.
func (p *Project) PrepareDelete(name, revision string) (*Change, error) {
	rel, before, err := p.existing(name, revision)
	if err != nil {
		return nil, err
	}
	return newChange(rel, rel, before, snapshot{}), nil
}

// PrepareMove prepares to give a file a path that is not in use.
func (p *Project) PrepareMove(from, to, revision string) (*Change, error) {
	to, err := p.vacant(to)
	if err != nil {
		return nil, err
	}
	from, file, err := p.existing(from, revision)
	if err != nil {
		return nil, err
	}
	return newChange(from, to, file, file), nil
}

// existing loads a file that is about to change.
func (p *Project) existing(name, revision string) (string, snapshot, error) {
	rel, err := p.writable(name)
	if err == nil {
		_, err = p.readable(rel) // its diff would show what it holds
	}
	if err != nil {
		return "", snapshot{}, err
	}
	file, err := p.load(rel)
	if err == nil && revision != "" && revision != file.revision {
		err = reject(StaleRevision, rel, "%s is no longer at that revision. Read it again, then make the change.", rel)
	}
	return rel, file, err
}

// vacant vets the path of a file that is about to appear.
func (p *Project) vacant(name string) (string, error) {
	rel, err := p.writable(name)
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(name, "/") {
		return "", reject(NotAFile, rel, "%s names a directory. Name the file; its directories are made with it.", name)
	}
	switch _, err := p.root.Lstat(rel); {
	case err == nil:
		return "", reject(AlreadyExists, rel, "%s already exists. Edit or replace it, or choose another path.", rel)
	case !errors.Is(err, fs.ErrNotExist):
		return "", inaccessible(rel, err)
	}
	return rel, nil
}

// writable vets a path to write to. It must be the file's own name, so that
// the path which is planned, shown and approved is the one that changes.
func (p *Project) writable(name string) (string, error) {
	rel, err := p.Rel(name)
	if err != nil {
		return "", err
	}
	lower := strings.ToLower(rel) // the file system may ignore case
	switch {
	case rel == "." || slices.Contains(strings.Split(name, "/"), ".."):
		return "", reject(InvalidPath, rel, `Name the file from the project's root, without "..".`)
	case lower == ChecksFile || slices.Contains(strings.Split(lower, "/"), ".git") || p.inConfigDir(p.abs(rel)):
		return "", reject(Protected, rel, "%s decides what runs on this machine, so only a person may change it.", rel)
	}
	target, err := p.Resolve(rel)
	if err != nil {
		return "", err
	}
	if target != rel {
		return "", reject(SymbolicLink, rel, "%s leads through a symbolic link to %s. Use that path.", rel, target)
	}
	for at := rel; at != "."; at = path.Dir(at) {
		if info, err := p.root.Lstat(at); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return "", reject(SymbolicLink, rel, "%s is a broken symbolic link. Choose another path.", at)
		}
	}
	return rel, nil
}
