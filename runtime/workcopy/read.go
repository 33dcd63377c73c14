package workcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/safefile"
)

var errManyChanges = fmt.Errorf("the Change is %w: it has over %d files or %d GiB; split it, or have git ignore what is generated",
	ErrTooLarge, MaxChangedFiles, MaxChangedBytes>>30)

// Read returns the difference between the copy's start and its files, whoever
// wrote them and whether or not they were committed there. Ignored files are no
// part of it. The revision lasts until [Project.Forget].
func (c *Copy) Read(ctx context.Context) (r Revision, err error) {
	err = c.locked(ctx, func(s state) error {
		now, err := c.observe(ctx, s)
		if err != nil {
			return err
		}
		if r, err = c.project.described(ctx, Revision{Copy: c.key, Base: s.Base, Start: s.Start, Tree: now.ID}); err == nil && now.ID != s.Tree {
			s.Tree = now.ID
			err = c.save(ctx, s)
		}
		if err == nil && now.read > worthRemembering {
			_ = c.slot.rememberOwn(now.Files) // or the next Read is slower
		}
		return err
	})
	c.project.tidy()
	if err != nil {
		return Revision{}, err
	}
	return r, nil
}

// worthRemembering is how many files are quicker to read again than to note.
const worthRemembering = 100

// observation is a copy's own files at one moment.
type observation struct {
	git.Tree
	read int // how many were not known by their times
}

// observe puts the copy's own files in the store.
func (c *Copy) observe(ctx context.Context, s state) (now observation, err error) {
	recalled := make(chan git.Entries, 1)
	go func() { recalled <- c.slot.ownFiles() }()
	start, files, err := c.list(ctx, s)
	source := git.Source{Dir: c.Top(), Known: <-recalled}
	if err != nil {
		return now, err
	}
	var written []disk.File
	for _, f := range files {
		was := source.Known.Find(f.Path)
		if was.Still(f) {
			continue
		}
		if now.read++; was.ID != "" && was.Size != f.Size || start.Files.Find(f.Path).ID == "" {
			written = append(written, f)
		}
	}
	if len(written) > MaxChangedFiles || size(written) > MaxChangedBytes {
		return now, errManyChanges
	}
	if !s.Overlaid {
		source.Link = relocation{c.Top(), c.project.Top()}.path
	}
	entries, unreadable, err := c.project.store.Add(ctx, source, files)
	if err == nil && unreadable != nil {
		err = fmt.Errorf("%s cannot be read; change its permissions in the copy", unreadable[0])
	}
	if err != nil {
		return now, err
	}
	now.Tree, err = c.project.store.WriteTree(entries, start)
	return now, err
}

// list returns the copy's start, and its own files as they are now, sorted. A
// file is its own if the start has it, or if nothing ignores it.
func (c *Copy) list(ctx context.Context, s state) (start git.Tree, own []disk.File, err error) {
	if start, err = c.project.store.List(ctx, s.Start); err != nil {
		return start, nil, err
	}
	placed := make(git.Entries, len(s.Placed))
	for i, name := range s.Placed {
		placed[i].Path, placed[i].ID = name, s.Tree
	}
	familiar := func(f disk.File) bool {
		if f.Mode.IsDir() {
			return start.Files.HasFolder(f.Path) || placed.HasFolder(f.Path)
		}
		return start.Files.Find(f.Path).ID != "" || placed.Find(f.Path).ID != ""
	}
	for dirs := []string{"."}; len(dirs) > 0; {
		found, err := disk.Walk(ctx, c.Top(), dirs, MaxFiles+MaxIgnoredFiles, familiar)
		if errors.Is(err, disk.ErrTooMany) || len(own) > MaxFiles+MaxIgnoredFiles {
			err = errManyChanges
		}
		var strange []disk.File
		for _, f := range found {
			if !familiar(f) {
				strange = append(strange, f)
			} else if f.HasContent() {
				own = append(own, f)
			}
		}
		if err == nil {
			strange, err = c.notIgnored(ctx, s, strange)
		}
		if err != nil {
			return start, nil, err
		}
		dirs = nil
		for _, f := range strange {
			if f.Mode.IsDir() {
				dirs = append(dirs, f.Path)
			} else if f.HasContent() {
				own = append(own, f)
			}
		}
	}
	slices.SortFunc(own, disk.ByPath)
	return start, own, nil
}

// notIgnored returns those of some new files and folders that count. What came
// from the project as ignored stays so, whatever .gitignore says by now.
func (c *Copy) notIgnored(ctx context.Context, s state, files []disk.File) ([]disk.File, error) {
	var names []string
	files = slices.DeleteFunc(files, func(f disk.File) bool {
		name := f.Path
		if f.Mode.IsDir() {
			name += "/"
		}
		_, carried := slices.BinarySearch(s.Carried, name)
		if carried || git.IsGitDir(path.Base(f.Path)) || f.Mode.IsDir() && git.ToolFolder(c.Top(), f.Path) {
			return true
		}
		names = append(names, f.Path)
		return false
	})
	if len(names) == 0 {
		return nil, nil
	}
	excludes := filepath.Join(c.slot.dir, "excludes")
	written := safefile.WriteUnsynced(excludes, func(w io.Writer) error { _, err := io.Copy(w, strings.NewReader(s.Excludes)); return err })
	ignored, err := c.project.store.Ignored(ctx, c.Top(), excludes, names)
	return slices.DeleteFunc(files, func(f disk.File) bool { return ignored[f.Path] }), cmp.Or(written, err)
}
