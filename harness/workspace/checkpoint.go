package workspace

import (
	"slices"
	"time"
)

const listedCheckpoints = 50

// State is how far a checkpoint's change has come.
type State string

// The states of a checkpoint. Prepared lasts only while the files are written;
// one that remains was interrupted, and is as good as Uncertain.
const (
	Prepared  State = "prepared"
	Applied   State = "applied"
	Restored  State = "restored"
	Uncertain State = "uncertain"
)

// Checkpoint is the receipt of one change or one command, and the key to
// undoing it.
type Checkpoint struct {
	ID      string    `json:"id"` // counts up within the project
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	State   State     `json:"state"`
	Effects []Effect  `json:"effects"`
	Undo    bool      `json:"undo,omitempty"` // it is the receipt of taking back ID, and perhaps earlier ones
}

// Paths returns every path that the checkpoint touches.
func (c Checkpoint) Paths() []string {
	var paths []string
	for _, e := range c.Effects {
		paths = append(paths, e.Paths()...)
	}
	return paths
}

// Checkpoints returns the newest 50 checkpoints of a session, newest first, or
// those of the whole project if session is empty.
func (p *Project) Checkpoints(session string) ([]Checkpoint, error) {
	return checkpoints(p.journal().find(listedCheckpoints, func(e *entry) bool { return session == "" || e.Session == session }))
}

// Standing returns a session's checkpoints that are applied and not undone,
// oldest first.
func (p *Project) Standing(session string) ([]Checkpoint, error) {
	list, err := checkpoints(p.journal().find(0, func(e *entry) bool { return e.Session == session && e.State == Applied }))
	slices.Reverse(list)
	return list, err
}

func checkpoints(entries []*entry, err error) ([]Checkpoint, error) {
	var list []Checkpoint
	for _, e := range entries {
		list = append(list, e.Checkpoint)
	}
	return list, err
}

// Lookup returns a checkpoint of the project.
func (p *Project) Lookup(id string) (Checkpoint, error) {
	e, err := p.journal().read(id, false)
	if err != nil {
		return Checkpoint{}, err
	}
	return e.Checkpoint, nil
}

// Preview returns the change that a checkpoint recorded, to be looked at.
func (p *Project) Preview(id string) (*Change, error) {
	e, err := p.journal().read(id, false)
	if err != nil {
		return nil, err
	}
	saved := shelf{}
	saved.add(e)
	var files []FileChange
	for _, effect := range e.Effects {
		if err := p.withhold(effect.Path, effect.Path); err != nil && !effect.Private {
			return nil, err
		}
		files = append(files, effect.file())
	}
	return saved.change(files)
}

// change loads and describes files.
func (s shelf) change(files []FileChange) (*Change, error) {
	for i, f := range files {
		if !f.Unsaved {
			if err := s.load(&f.before, &f.after); err != nil {
				return nil, err
			}
		}
		files[i] = f.described()
	}
	return changeOf(files), nil
}
