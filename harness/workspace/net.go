package workspace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// net adds up a series of steps, each starting where those before it ended.
// A draft, an undo and a review are all such sums. It does no I/O.
type net map[string]span

// span is what the steps did to one path.
type span struct {
	before, after    snapshot
	order            int    // in which the paths were first touched
	moved            string // the path that its file came from, or went to
	private, unsaved bool
	note             string // on the last step
}

func (s span) appears() bool  { return !s.before.exists() && s.after.exists() }
func (s span) vanishes() bool { return s.before.exists() && !s.after.exists() }

func (n net) add(f FileChange) {
	put := func(rel string, before, after snapshot, moved string) {
		s, known := n[rel]
		if !known {
			s = span{before: before, order: len(n)}
		}
		s.after, s.moved, s.note = after, cmp.Or(moved, s.moved), f.Note
		s.private, s.unsaved = s.private || f.Private, s.unsaved || f.Unsaved
		n[rel] = s
	}
	if f.Kind != Move {
		put(f.Path, f.before, f.after, "")
		return
	}
	origin := n.origin(f.From)
	f.Private = f.Private || n[f.From].private
	put(f.From, f.before, snapshot{}, "")
	put(origin, snapshot{}, snapshot{}, f.Path)
	put(f.Path, snapshot{}, f.after, origin)
}

// origin returns where the file now at rel began: rel, unless the steps add up
// to a move.
func (n net) origin(rel string) string {
	to := n[rel]
	from := n[to.moved]
	if to.appears() && from.vanishes() && from.moved == rel && from.before.mode.Type() == to.after.mode.Type() && !nested(rel, to.moved) {
		return to.moved
	}
	return rel
}

// nested reports whether one path lies below the other.
func nested(a, b string) bool { return below(a, b) || below(b, a) }

func below(rel, dir string) bool {
	rest, ok := strings.CutPrefix(rel, dir)
	return ok && strings.HasPrefix(rest, "/")
}

// file returns the sum for the file now at rel.
func (n net) file(rel string) FileChange {
	origin := n.origin(rel)
	from, to := n[origin], n[rel]
	f := fileChange(origin, rel, from.before, to.after)
	f.Private, f.Unsaved, f.Note = from.private || to.private, from.unsaved || to.unsaved, to.note
	return f
}

// files returns the sum for each file that does not end as it began.
func (n net) files() []FileChange {
	var files []FileChange
	for _, rel := range slices.SortedFunc(maps.Keys(n), func(a, b string) int { return n[a].order - n[b].order }) {
		if to := n[rel].moved; to != "" && to != rel && n.origin(to) == rel {
			continue // it is told under its new path
		}
		if f := n.file(rel); f.Kind == Move || f.rewrites() {
			files = append(files, f)
		}
	}
	return files
}
