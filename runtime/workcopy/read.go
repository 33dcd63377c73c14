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
		now, err := c.reader(s).observe(ctx)
		if err != nil {
			return err
		}
		if r, err = c.project.described(ctx, Revision{Copy: c.key, Base: s.Base, Start: s.Start, Tree: now.ID}); err == nil && now.ID != s.Tree {
			s.Tree = now.ID
			err = c.save(ctx, s)
		}
		if err == nil && (len(now.read) > worthRemembering || size(now.read) > 1<<20) {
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
	read []disk.File // those that were not known by their times
}

// reader finds a copy's own files. It uses nothing in any .git there.
type reader struct {
	project *original
	slot    slot
	state   state
}

func (c *Copy) reader(s state) reader { return reader{c.project.files, c.slot, s} }

// observe puts the copy's own files in the store.
func (r reader) observe(ctx context.Context) (now observation, err error) {
	recalled := make(chan git.Entries, 1)
	go func() { recalled <- r.slot.ownFiles() }()
	start, files, err := r.list(ctx)
	source := git.Source{Dir: r.slot.top, Known: <-recalled}
	if err != nil {
		return now, err
	}
	var written []disk.File
	for _, f := range files {
		was := source.Known.Find(f.Path)
		if was.Still(f) {
			continue
		}
		now.read = append(now.read, f)
		if was.ID != "" && was.Size != f.Size || start.Files.Find(f.Path).ID == "" {
			written = append(written, f)
		}
	}
	if len(written) > MaxChangedFiles || size(written) > MaxChangedBytes {
		return now, errManyChanges
	}
	if !r.state.Overlaid {
		source.Link = relocation{r.slot.top, r.project.top}.path
	}
	entries, unreadable, err := r.project.store.Add(ctx, source, files)
	if err == nil && unreadable != nil {
		err = fmt.Errorf("%s cannot be read; change its permissions in the copy", unreadable[0])
	}
	if err != nil {
		return now, err
	}
	now.Tree, err = r.project.store.WriteTree(entries, start)
	return now, err
}

// list returns the copy's start, and its own files as they are now, sorted. A
// file is its own if the start has it, or if nothing ignores it.
func (r reader) list(ctx context.Context) (start git.Tree, own []disk.File, err error) {
	if start, err = r.project.store.List(ctx, r.state.Start); err != nil {
		return start, nil, err
	}
	placed := make(git.Entries, len(r.state.Placed))
	for i, name := range r.state.Placed {
		placed[i].Path, placed[i].ID = name, r.state.Tree
	}
	familiar := func(f disk.File) bool {
		if f.Mode.IsDir() {
			return start.Files.HasFolder(f.Path) || placed.HasFolder(f.Path)
		}
		return start.Files.Find(f.Path).ID != "" || placed.Find(f.Path).ID != ""
	}
	for dirs := []string{"."}; len(dirs) > 0; {
		found, err := disk.Walk(ctx, r.slot.top, dirs, MaxFiles+MaxIgnoredFiles, familiar)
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
			strange, err = r.notIgnored(ctx, strange)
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
func (r reader) notIgnored(ctx context.Context, files []disk.File) ([]disk.File, error) {
	var names []string
	files = slices.DeleteFunc(files, func(f disk.File) bool {
		name := f.Path
		if f.Mode.IsDir() {
			name += "/"
		}
		_, carried := slices.BinarySearch(r.state.Carried, name)
		if carried || git.IsGitDir(path.Base(f.Path)) || f.Mode.IsDir() && git.ToolFolder(r.slot.top, f.Path) {
			return true
		}
		names = append(names, f.Path)
		return false
	})
	if len(names) == 0 {
		return nil, nil
	}
	excludes := filepath.Join(r.slot.dir, "excludes")
	written := safefile.WriteUnsynced(excludes, func(w io.Writer) error { _, err := io.Copy(w, strings.NewReader(r.state.Excludes)); return err })
	ignored, err := r.project.store.Ignored(ctx, r.slot.top, excludes, names)
	return slices.DeleteFunc(files, func(f disk.File) bool { return ignored[f.Path] }), cmp.Or(written, err)
}
