package diff

import (
	"slices"
	"strings"
)

// Merge returns base with both the edits that lead to ours and those that lead
// to theirs. It fails if they meet in a line, or if base is binary.
func Merge(base, ours, theirs string) (merged string, ok bool) {
	type edit struct {
		start, end int
		lines      []string
	}
	var edits []edit
	lines := splitLines(base)
	for _, side := range [][]string{splitLines(ours), splitLines(theirs)} {
		for _, e := range Lines(lines, side) {
			edits = append(edits, edit{e.Start, e.End, side[e.ReplStart:e.ReplEnd]})
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })

	var out []string
	at := 0
	for i, e := range edits {
		if e.start < at || i > 0 && e.start == edits[i-1].start {
			return "", false
		}
		out, at = append(append(out, lines[at:e.start]...), e.lines...), e.end
	}
	out = append(out, lines[at:]...)
	merged = strings.Join(out, "")
	joined := len(splitLines(merged)) < len(out) // a last line with no end is last no longer
	return merged, !joined && !strings.Contains(base, "\x00")
}
