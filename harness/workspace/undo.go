package workspace

import (
	"slices"

	"free4chat-agent/internal/plain"
)

// All stands for every checkpoint of a session, in [Project.PrepareUndo].
const All = "all"

// PrepareUndo prepares the reverse of checkpoint id, of [All] the session's
// or, if id is empty, of its latest one that still stands. It rejects an undo
// that would lose anything written since.
func (p *Project) PrepareUndo(session, id string) (*Change, error) {
	entries, err := p.toUndo(session, id)
	if err != nil {
		return nil, err
	}
	u := undoing{project: p, steps: net{}, left: map[string]bool{}}
	saved := shelf{}
	var undoes, made []string
	for _, e := range entries {
		saved.add(e)
		undoes, made = append(undoes, e.ID), append(made, e.Dirs...)
		for _, effect := range e.Effects {
			// Another session's people have not agreed to share a private file.
			effect.Private = effect.Private || e.Session != session && slices.ContainsFunc(effect.Paths(), func(rel string) bool { return p.Secret(p.abs(rel)) })
			u.reverse(effect)
		}
		if id == "" && len(u.steps)+len(u.newer) > 0 {
			break // those passed over had nothing left to take back
		}
	}
	files := u.steps.files()
	switch {
	case len(u.newer) > 0:
		return nil, reject(Conflict, u.newer[0],
			"%s changed since, and undoing would lose that, so nothing was undone. First take back the later change: by its ID if /checkpoints lists it, or else by hand.", listed(u.newer))
	case len(files) == 0 && len(u.unsaved) > 0:
		return nil, reject(NothingToUndo, "", "%s cannot be undone: the bytes were not kept.", listed(u.unsaved))
	case len(files) == 0:
		return nil, reject(NothingToUndo, "", "There is nothing to undo: the files are as they were before.")
	case len(u.unsaved) > 0:
		files[0].note("This undo leaves out %s, whose bytes were not kept.", listed(u.unsaved))
	}
	c, err := saved.change(files)
	if err != nil {
		return nil, err
	}
	c.Undoes, c.made = undoes, made
	return c, nil
}

// toUndo returns the checkpoints to take back, newest first. One that was
// interrupted is among them: each file shows whether the write reached it.
func (p *Project) toUndo(session, id string) ([]*entry, error) {
	if id == "" || id == All {
		entries, err := p.journal().find(0, func(e *entry) bool { return e.Session == session && e.State != Restored })
		if err == nil && len(entries) == 0 {
			err = reject(NothingToUndo, "", "This conversation has no applied change to undo.")
		}
		return entries, err
	}
	e, err := p.journal().read(id, false)
	if err == nil && e.State == Restored {
		err = reject(NothingToUndo, "", "Checkpoint %s is already undone.", e.ID)
	}
	return []*entry{e}, err
}

// undoing stages the reverse of effects, newest first.
type undoing struct {
	project        *Project
	steps          net
	newer, unsaved []string        // the files that cannot be taken back, for either reason
	left           map[string]bool // all their paths
}

func (u *undoing) reverse(e Effect) {
	f := e.file()
	now, errNow := u.steps.look(u.project, e.Path)
	source, errSource := u.steps.look(u.project, e.source())
	readable, moved := errNow == nil && errSource == nil, e.Kind == Move
	switch {
	case u.left[e.Path]:
		u.leave(e, nil)
	case e.Unsaved:
		u.leave(e, &u.unsaved)
	case readable && now.same(f.after) && (!moved || !source.exists()):
		if now.exists() && f.before.exists() && (!e.chmods() || now.mode != e.NewMode) && now.mode.Type() == e.OldMode.Type() {
			f.before.mode = now.mode // a person's newer choice
		}
		if back := fileChange(e.Path, e.source(), now, f.before); moved || back.rewrites() {
			back.Private = e.Private
			u.steps.add(back)
		}
	case readable && source.same(f.before) && (!moved || !now.exists()):
		// It is as it was already.
	case moved && now.same(f.after):
		e.Path = e.From
		fallthrough
	default:
		u.leave(e, &u.newer)
	}
}

// leave gives up on a file, and on the earlier effects on it.
func (u *undoing) leave(e Effect, named *[]string) {
	u.left[e.Path], u.left[e.source()] = true, true
	if named != nil {
		*named = append(*named, e.Path)
	}
}

// listed names some paths in a sentence.
func listed(paths []string) string { return plain.Some(paths, summaryFiles) }
