package markup

import (
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// stretch is a range of a line's bytes.
type stretch struct{ from, to int }

// markWords finds each line's new version and marks what differs in the two.
// Lines keep their order, and the longer side may have a few between pairs.
func markWords(removed, added []row) {
	const maxSkip = 6
	short, long := removed, added
	if len(short) > len(long) {
		short, long = long, short
	}
	for i := range short {
		at := 0
		for j := range min(len(long)-len(short[i:]), maxSkip) + 1 {
			if ours, theirs := changedWords(short[i].Text, long[j].Text); ours != nil || theirs != nil {
				short[i].marks, long[j].marks, at = ours, theirs, j
				break
			}
		}
		long = long[at+1:]
	}
}

// changedWords returns what differs in each of two versions of a line. It
// returns nothing for lines with little in common, where marks would be noise.
func changedWords(before, after string) (removed, added []stretch) {
	if len(before) > longLine || len(after) > longLine {
		return nil, nil
	}
	a, aAt := words(before)
	b, bAt := words(after)
	changed := 0
	for _, d := range lcs.DiffLines(a, b) {
		gone, come := stretch{aAt[d.Start], aAt[d.End]}, stretch{bAt[d.ReplStart], bAt[d.ReplEnd]}
		changed += gone.to - gone.from + come.to - come.from
		removed, added = extend(removed, before, gone), extend(added, after, come)
	}
	if size := len(strings.TrimSpace(before)) + len(strings.TrimSpace(after)); 2*changed > size &&
		strings.TrimSpace(before) != strings.TrimSpace(after) {
		return nil, nil
	}
	return removed, added
}

// extend adds s to marks, joining it to the last one across mere spaces.
func extend(marks []stretch, line string, s stretch) []stretch {
	if s.from == s.to {
		return marks
	}
	if n := len(marks); n > 0 && strings.TrimSpace(line[marks[n-1].to:s.from]) == "" {
		marks[n-1].to = s.to
		return marks
	}
	return append(marks, s)
}

// words cuts a line into identifiers and single other characters. offsets has
// the start of each, and then the end of the line.
func words(line string) (pieces []string, offsets []int) {
	inWord := false
	for i, r := range line {
		wordy := r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if !wordy || !inWord {
			offsets = append(offsets, i)
		}
		inWord = wordy
	}
	offsets = append(offsets, len(line))
	pieces = make([]string, len(offsets)-1)
	for i := range pieces {
		pieces[i] = line[offsets[i]:offsets[i+1]]
	}
	return pieces, offsets
}
