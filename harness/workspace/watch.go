package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"

	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/project/private"
)

const maxSavedFiles = 10_000 // of one command

// Watch is the project's files as they were before a command.
type Watch struct {
	project *Project
	before  *git.Snapshot
}

// Watch notes the files as they are now, so that whatever changes them next can
// be shown and undone. Ignored files, and the folders that tools fill, are no
// part of it.
func (p *Project) Watch(ctx context.Context) (*Watch, error) {
	before, err := p.tracker.Snapshot(ctx)
	if err != nil {
		return nil, fmt.Errorf("note the project's files: %w", err)
	}
	return &Watch{p, before}, nil
}

// Record makes a checkpoint of what has changed since the watch began, if
// anything has. Hold [Project.Lock]. It goes on if ctx is cancelled, since a
// command that was interrupted has effects too.
func (w *Watch) Record(ctx context.Context, session string) (c Checkpoint, changed bool, err error) {
	ctx, p := context.WithoutCancel(ctx), w.project
	differences, err := w.before.Changes(ctx)
	if err != nil {
		return c, false, fmt.Errorf("find what the command changed: %w", err)
	}
	if len(differences) == 0 {
		return c, false, nil
	}
	var saving []git.Version
	room := int64(maxChangeBytes)
	for _, d := range differences {
		if size := d.Before.Size + d.After.Size; max(d.Before.Size, d.After.Size) <= git.MaxKept && size <= room && len(saving) < 2*maxSavedFiles {
			saving, room = append(saving, d.Before, d.After), room-size
		}
	}
	contents := git.Contents(ctx, saving)

	var change Change
	var made []string
	for _, d := range differences {
		f := commandChange(d, contents)
		f.Private = private.Named(p.dir, f.Path) || private.Named(p.dir, f.source()) || d.After.Ignored && private.IfIgnored(f.Path)
		f.Effect = f.described().Effect
		change.Files, made = append(change.Files, f), append(made, w.before.Lacks(f.Path)...)
	}
	e, err := p.journal().begin(session, &change, made, Applied)
	if err != nil {
		return c, true, fmt.Errorf("the command changed files, but its checkpoint could not be recorded: %w", err)
	}
	return e.Checkpoint, true, nil
}

func commandChange(d git.Difference, contents map[string][]byte) FileChange {
	unsaved := false
	of := func(v git.Version) snapshot {
		file := snapshot{revision: v.ID, mode: v.Mode}
		if v.Mode.Type() == fs.ModeSymlink {
			file.mode = fs.ModeSymlink
		}
		if data, ok := contents[v.ID]; ok {
			return file.holding(data)
		}
		unsaved = unsaved || file.exists()
		return file
	}
	f := fileChange(d.Before.Path, cmp.Or(d.After.Path, d.Before.Path), of(d.Before), of(d.After))
	f.Unsaved = unsaved
	return f
}

// State returns a digest of the project's files as they are now, and of the
// extra ones even if they are ignored.
func (p *Project) State(ctx context.Context, extra ...string) (string, error) {
	var named []string
	for _, name := range extra {
		if rel, err := p.Resolve(name); err == nil {
			named = append(named, rel)
		}
	}
	return p.tracker.Digest(ctx, named...)
}
