package workspace

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/project/checks"
)

const (
	maxDraftDiff   = 1 << 20   // what a person can be asked to review at once
	maxChangeBytes = 128 << 20 // of all the files of one checkpoint, before and after
)

// Draft is edits staged on top of each other. It touches nothing, and is for
// one goroutine. An edit that fails leaves it as it was.
//
// A revision, unless it is empty, must be the file's on disk or its staged one.
type Draft struct {
	project *Project
	staged  net
	files   []FileChange // the sum of staged, described
}

// Draft returns an empty draft.
func (p *Project) Draft() *Draft { return &Draft{project: p, staged: net{}} }

// Reveal lets the draft change a private file. Call it once a person has
// approved that.
func (d *Draft) Reveal(rel string) { d.project = d.project.Revealing(rel) }

// Change returns what the edits add up to, or nil if that is nothing.
func (d *Draft) Change() *Change {
	if len(d.files) == 0 {
		return nil
	}
	return changeOf(slices.Clone(d.files))
}

// Edit replaces the only occurrence of old in a file, or all of them.
func (d *Draft) Edit(ctx context.Context, name, old, replacement, revision string, all bool) (Effect, error) {
	return d.rewrite(ctx, name, revision, func(rel, text string) (string, error) {
		old, plain := withLF(strings.TrimPrefix(old, byteOrderMark)), withLF(text)
		start, end, err := locate(rel, plain, old, all)
		if err != nil {
			return "", err
		}
		if strings.Count(plain, old)*(len(replacement)-len(old)) > maxFileBytes {
			return "", tooLarge(rel)
		}
		return splice(text, rawOffset(text, start), rawOffset(text, end), strings.ReplaceAll(plain[start:end], old, withLF(replacement))), nil
	})
}

// Replace gives an existing file a new text. The file keeps its encoding and
// its line ends.
func (d *Draft) Replace(ctx context.Context, name, content, revision string) (Effect, error) {
	return d.rewrite(ctx, name, revision, func(rel, text string) (string, error) {
		if !utf8.ValidString(text) {
			return "", reject(Unencodable, rel, "%s holds bytes that are not text, which replacing it would lose. Use edit_file.", rel)
		}
		if !strings.Contains(text, "\n") {
			return content, nil // there are no line ends to keep
		}
		return splice(text, 0, len(text), withLF(content)), nil
	})
}

func (d *Draft) rewrite(ctx context.Context, name, revision string, edit func(rel, text string) (string, error)) (Effect, error) {
	rel, before, err := d.existing(name, revision, true)
	if err != nil {
		return Effect{}, err
	}
	doc, err := before.document(rel)
	if err != nil {
		return Effect{}, err
	}
	if doc.text, err = edit(rel, doc.text); err != nil {
		return Effect{}, err
	}
	if doc.mark != "" {
		doc.text = strings.TrimPrefix(doc.text, doc.mark)
	}
	data, err := doc.encode()
	if err != nil {
		return Effect{}, reject(Unencodable, rel, "%s is not UTF-8, so only its ASCII can be changed: %v.", rel, err)
	}
	return d.write(ctx, rel, before, data, doc.mark+doc.text)
}

// Create makes a new file, and the directories that it lacks.
func (d *Draft) Create(ctx context.Context, name, content string) (Effect, error) {
	rel, err := d.vacant(name)
	if err != nil {
		return Effect{}, err
	}
	return d.write(ctx, rel, snapshot{}, []byte(content), content)
}

// write vets and stages data, which spells text, as the next contents of a file.
func (d *Draft) write(ctx context.Context, rel string, before snapshot, data []byte, text string) (Effect, error) {
	if len(data) > maxFileBytes {
		return Effect{}, tooLarge(rel)
	}
	after := before.holding(data)
	if deleted := d.staged[rel].before; !before.exists() && deleted.mode.IsRegular() {
		after.mode = deleted.mode // to delete a file and create it again is an edit
	}
	f := fileChange(rel, rel, before, after)
	shown := f.described()
	switch {
	case f.Before == f.After:
		return Effect{}, reject(Unchanged, rel, "That leaves %s as it is. A file keeps its line ends, so changing only those needs a command.", rel)
	case shown.New != text:
		// The diff must show what the file will be read as.
		return Effect{}, reject(Unencodable, rel, "%s would not read back as that text. Write NUL and unusual characters as escapes.", rel)
	}
	shown.Note = "" // the sum is described anew, and needs only what the guard adds
	if err := d.project.guardSyntax(ctx, &shown); err != nil {
		return Effect{}, err
	}
	return d.stage(shown)
}

func tooLarge(rel string) error { return reject(TooLarge, rel, "%s would be over 8 MiB.", rel) }

// Delete removes a file or a symbolic link, never what the link leads to.
func (d *Draft) Delete(name, revision string) (Effect, error) {
	rel, before, err := d.existing(name, revision, false)
	if err != nil {
		return Effect{}, err
	}
	f := fileChange(rel, rel, before, snapshot{})
	f.Effect = f.described().Effect
	return d.stage(f)
}

// Move gives a file or a symbolic link a path that is not in use.
func (d *Draft) Move(from, to, revision string) (Effect, error) {
	to, err := d.vacant(to)
	if err != nil {
		return Effect{}, err
	}
	from, file, err := d.existing(from, revision, false)
	if err != nil {
		return Effect{}, err
	}
	return d.stage(fileChange(from, to, file, file))
}

// stage adds a step, unless the sum would pass a limit.
func (d *Draft) stage(step FileChange) (Effect, error) {
	known := make(map[string]FileChange, len(d.files))
	for _, f := range d.files {
		known[f.Path] = f
	}
	staged := maps.Clone(d.staged)
	staged.add(step)
	files, shown, held := staged.files(), 0, 0
	for i, f := range files {
		if k, ok := known[f.Path]; ok && k.From == f.From && !slices.Contains(step.Paths(), f.Path) {
			files[i] = k
		} else {
			files[i] = f.described()
		}
		shown, held = shown+len(files[i].diff), held+len(f.before.data)+len(f.after.data)
	}
	if shown > maxDraftDiff || held > maxChangeBytes {
		return Effect{}, reject(TooLarge, step.Path,
			"With %s, the edits of this reply would pass 1 MiB of diff or 128 MiB of files. Make it in a later reply, in parts, or by a command.", step.Path)
	}
	d.staged, d.files = staged, files
	return step.Effect, nil
}

// look returns a path's file as the staged steps leave it.
func (n net) look(p *Project, rel string) (snapshot, error) {
	if s, ok := n[rel]; ok {
		return s.after, nil
	}
	return p.look(rel)
}

// existing loads a file that is about to change.
func (d *Draft) existing(name, revision string, follow bool) (string, snapshot, error) {
	p := d.project
	rel, err := p.writable(name, follow)
	if err != nil {
		return "", snapshot{}, err
	}
	file, err := d.staged.look(p, rel)
	_, staged := d.staged[rel]
	link := file.mode.Type() == fs.ModeSymlink
	switch {
	case err != nil:
	case !file.exists():
		if _, err = p.load(rel); err == nil || staged {
			err = inaccessible(rel, fs.ErrNotExist)
		}
	case link && follow:
		err = reject(SymbolicLink, rel, "%s is a symbolic link that leads to no file. Choose another path.", rel)
	case !link && !staged:
		_, err = p.readable(name) // its diff would show what it holds
	}
	onDisk := d.staged[d.staged.origin(rel)].before.revision
	if err == nil && !link && !slices.Contains([]string{"", file.revision, onDisk}, revision) {
		err = reject(StaleRevision, rel, "%s is no longer at that revision. Read it again, then make the change.", rel)
	}
	return rel, file, err
}

// vacant vets the path of a file that is about to appear.
func (d *Draft) vacant(name string) (string, error) {
	rel, err := d.project.writable(name, false)
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(name, "/") {
		return "", reject(NotAFile, rel, "%s names a directory. Name the file; its directories are made with it.", name)
	}
	info, err := d.project.root.Lstat(rel)
	taken := err == nil && info.IsDir() || slices.ContainsFunc(d.files, func(f FileChange) bool { return strings.HasPrefix(f.Path, rel+"/") })
	for at := rel; at != "."; at = path.Dir(at) {
		switch file, err := d.staged.look(d.project, at); {
		case Rejected(err, InvalidPath):
			return "", err
		case err == nil && !file.exists() && !taken:
		case at == rel:
			return "", reject(AlreadyExists, rel, "%s already exists. Edit or replace it, or choose another path.", rel)
		default:
			return "", reject(InvalidPath, rel, "%s is not a directory. Choose another path.", at)
		}
	}
	return rel, nil
}

// writable vets a path to write to, and returns the file's own name, so that
// the path which is shown and approved is the one that changes. It follows the
// links among its directories and, if told to, a link at its end.
func (p *Project) writable(name string, follow bool) (string, error) {
	spelled, err := p.Rel(name)
	if err != nil {
		return "", err
	}
	if spelled == "." || slices.Contains(strings.Split(name, "/"), "..") {
		return "", reject(InvalidPath, spelled, `Name the file from the project's root, without "..".`)
	}
	rel, err := p.Resolve(spelled)
	if !follow {
		rel, err = p.Resolve(path.Dir(spelled))
		rel = path.Join(rel, spelling(p.abs(rel), path.Base(spelled)))
	}
	if err != nil {
		return "", err
	}
	checksFile, _ := p.Resolve(checks.File)
	for _, at := range []string{spelled, rel} {
		lower := strings.ToLower(at) // the file system may ignore case
		if lower == checks.File || lower == path.Dir(checks.File) || at == checksFile || slices.Contains(strings.Split(lower, "/"), ".git") || p.inConfigDir(p.abs(at)) {
			return "", reject(Protected, at, "%s decides what runs on this machine, so only a person may change it.", at)
		}
	}
	return rel, nil
}
