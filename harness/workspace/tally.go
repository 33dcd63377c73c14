package workspace

import (
	"maps"
	"slices"

	"free4chat-agent/internal/diff"
)

// tally is the sum of a run's receipts, without what others wrote between them.
type tally struct {
	net
	saved    shelf
	edits    int
	undone   map[string]bool         // paths of checkpoints that have been undone since
	doubtful map[string]bool         // paths whose write is uncertain
	shared   map[string]bool         // paths that someone else wrote between steps
	apart    map[string][]FileChange // their earlier steps, where the two writers' lines meet
}

func (p *Project) tally(run []Checkpoint) *tally {
	t := &tally{net: net{}, saved: shelf{}, undone: map[string]bool{}, doubtful: map[string]bool{}, shared: map[string]bool{}, apart: map[string][]FileChange{}}
	restored := map[string]bool{}
	for _, c := range run {
		if restored[c.ID] = restored[c.ID] || c.State == Restored; restored[c.ID] {
			continue // and likewise the receipt of its undo
		}
		undone := false
		if e, err := p.journal().read(c.ID, c.Undo); err == nil {
			t.saved.add(e)
			c.Effects, undone = e.Effects, e.State == Restored
		}
		for _, e := range c.Effects {
			f := e.file()
			t.catchUp(e.source(), f.before)
			if e.Kind == Move {
				t.catchUp(e.Path, snapshot{})
			}
			t.add(f)
			t.undone[e.Path], t.undone[e.source()] = undone, undone
			if c.State == Applied {
				t.edits++
			} else {
				t.doubtful[e.Path] = true
			}
		}
	}
	return t
}

// files also returns those of which only the earlier steps remain.
func (t *tally) files() []FileChange {
	files := t.net.files()
	for _, rel := range slices.Sorted(maps.Keys(t.apart)) {
		if !slices.ContainsFunc(files, func(f FileChange) bool { return f.Path == rel }) {
			files = append(files, t.file(rel))
		}
	}
	return files
}

// catchUp takes in that a step found rel otherwise than the one before left it.
// The difference is someone else's, so it moves to before the first step.
func (t *tally) catchUp(rel string, found snapshot) {
	last, known := t.net[rel]
	if !known || last.unsaved {
		return
	}
	f, origin := t.file(rel), t.origin(rel)
	start := f.before
	switch {
	case found.same(f.after):
	case f.before.same(f.after) && found.exists(), origin == rel && found.same(f.before):
		start = found
	default:
		merged, ok := t.without(f, found)
		if t.shared[rel] = true; ok {
			start = start.holding([]byte(merged))
			break
		}
		if f.rewrites() || f.Kind == Move {
			t.apart[rel] = append(t.apart[rel], f)
		}
		first := t.net[origin]
		first.before, first.moved, last.moved = first.after, "", ""
		t.net[origin], t.net[rel] = first, last
		origin, start = rel, found
	}
	if start.exists() && found.exists() && !f.chmods() {
		start.mode = found.mode
	}
	first := t.net[origin]
	first.before = start
	t.net[origin] = first
}

// without returns the text of found with f taken out of it.
func (t *tally) without(f FileChange, found snapshot) (string, bool) {
	if !f.before.exists() || !f.after.exists() || !found.exists() || t.saved.load(&f.before, &f.after, &found) != nil {
		return "", false
	}
	return diff.Merge(string(f.after.data), string(f.before.data), string(found.data))
}
