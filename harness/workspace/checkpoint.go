package workspace

import (
	"cmp"
	"time"
)

const listedCheckpoints = 50

// State is how far a checkpoint's change has come.
type State string

// The states of a checkpoint. Prepared and Restoring last only while the file
// is written; one that remains was interrupted, and is as good as Uncertain.
const (
	Prepared  State = "prepared"
	Applied   State = "applied"
	Restoring State = "restoring"
	Restored  State = "restored"
	Uncertain State = "uncertain"
)

// Checkpoint is the receipt of a change, and the key to undoing it.
type Checkpoint struct {
	ID      string    `json:"id"` // counts up within the project
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	State   State     `json:"state"`
	Effect
	Undo bool `json:"undo,omitempty"` // it is the receipt of taking ID back
}

// Current reports whether the project is still as the change left it.
func (p *Project) Current(c Checkpoint) bool {
	return c.State == Applied && p.Revision(c.Path) == c.After
}

// Checkpoints returns the newest 50 checkpoints of a session, newest first, or
// those of the whole project if session is empty.
func (p *Project) Checkpoints(session string) ([]Checkpoint, error) {
	entries, err := p.journal().find(listedCheckpoints, func(e *entry) bool { return session == "" || e.Session == session })
	var list []Checkpoint
	for _, e := range entries {
		list = append(list, e.Checkpoint)
	}
	return list, err
}

// Preview returns the change that a checkpoint recorded, to be looked at.
func (p *Project) Preview(id string) (*Change, error) {
	e, err := p.journal().read(id)
	if err != nil {
		return nil, err
	}
	if err := p.withhold(e.Path, e.Path); err != nil {
		return nil, err
	}
	before, errBefore := e.snapshot(e.Before)
	after, errAfter := e.snapshot(e.After)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return nil, err
	}
	return newChange(e.source(), e.Path, before, after), nil
}

// PrepareUndo prepares the reverse of checkpoint id or, if id is empty, of the
// session's latest change that still stands. It rejects an undo that would
// lose anything written since.
func (p *Project) PrepareUndo(session, id string) (*Change, error) {
	e, err := p.toUndo(session, id)
	if err != nil {
		return nil, err
	}
	overtaken := func(rel string) error {
		return reject(Conflict, rel, "%s has changed since checkpoint %s, and undoing would lose that. Undo the later change first, or edit the file.", rel, e.ID)
	}
	if e.Kind == Delete || e.Kind == Move {
		if _, err := p.vacant(e.source()); err != nil {
			return nil, overtaken(e.source())
		}
	}
	var now snapshot
	if e.Kind != Delete {
		if _, err = p.writable(e.Path); err == nil {
			now, err = p.load(e.Path)
		}
		if err != nil || now.revision != e.After {
			return nil, overtaken(e.Path)
		}
	}
	earlier, err := e.snapshot(e.Before)
	if err != nil {
		return nil, err
	}
	// No change alters a mode, so another mode is a person's newer choice.
	if now.exists() {
		earlier.mode = now.mode
	}
	c := newChange(e.Path, e.source(), now, earlier)
	c.Undoes = e.ID
	return c, nil
}

func (p *Project) toUndo(session, id string) (*entry, error) {
	if id != "" {
		e, err := p.journal().read(id)
		if err != nil {
			return nil, err
		}
		return e, e.undoable()
	}
	latest, err := p.journal().find(1, func(e *entry) bool { return e.Session == session && e.State == Applied })
	if err != nil {
		return nil, err
	}
	if len(latest) == 0 {
		return nil, reject(NothingToUndo, "", "This conversation has no applied change to undo.")
	}
	return latest[0], nil
}

func (e *entry) undoable() error {
	switch e.State {
	case Applied:
		return nil
	case Restored:
		return reject(NothingToUndo, e.Path, "Checkpoint %s is already undone.", e.ID)
	}
	return reject(NothingToUndo, e.Path,
		"Checkpoint %s was interrupted, so %s needs inspection. Its bytes from before and after are under recovery/ in the config directory.", e.ID, e.Path)
}
