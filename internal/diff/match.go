package diff

import (
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// exactUpTo is the number of changed lines below which lcs finds a shortest
// diff. Past it, lcs gives up and reports whatever lies between as replaced.
const exactUpTo = 100

// Lines returns the runs of lines that differ, in order. A change too large
// for lcs is first cut into small ones at lines that occur once on each side,
// so that many scattered edits still read as what they are.
func Lines(before, after []string) []lcs.Diff {
	edits := lcs.DiffLines(before, after)
	changed := 0
	for _, e := range edits {
		changed += e.End - e.Start + e.ReplEnd - e.ReplStart
	}
	if changed < exactUpTo {
		return edits
	}

	edits = nil
	var from pair
	for _, to := range append(anchors(before, after), pair{len(before), len(after)}) {
		if a, b := before[from.old:to.old], after[from.new:to.new]; !slices.Equal(a, b) {
			for _, e := range lcs.DiffLines(a, b) {
				edits = append(edits, lcs.Diff{
					Start: from.old + e.Start, End: from.old + e.End,
					ReplStart: from.new + e.ReplStart, ReplEnd: from.new + e.ReplEnd,
				})
			}
		}
		from = pair{to.old + 1, to.new + 1}
	}
	return edits
}

// pair is the index of one line on each side.
type pair struct{ old, new int }

// anchors returns the longest series of lines that occur exactly once on each
// side and in the same order.
func anchors(before, after []string) []pair {
	type tally struct{ inOld, inNew, newIndex int }
	seen := make(map[string]tally, len(before))
	for _, line := range before {
		seen[line] = tally{inOld: seen[line].inOld + 1}
	}
	for i, line := range after {
		if t, ok := seen[line]; ok {
			seen[line] = tally{t.inOld, t.inNew + 1, i}
		}
	}
	var unique []pair
	for i, line := range before {
		if t := seen[line]; t.inOld == 1 && t.inNew == 1 {
			unique = append(unique, pair{i, t.newIndex})
		}
	}
	return longestIncreasing(unique)
}

// longestIncreasing keeps the most pairs whose new indexes ascend.
func longestIncreasing(pairs []pair) []pair {
	var tails []int // tails[n] ends the best series of length n+1
	previous := make([]int, len(pairs))
	for i, p := range pairs {
		n, _ := slices.BinarySearchFunc(tails, p.new, func(tail, target int) int { return pairs[tail].new - target })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	if len(tails) == 0 {
		return nil
	}
	series := make([]pair, len(tails))
	for n, i := len(tails)-1, tails[len(tails)-1]; n >= 0; n, i = n-1, previous[i] {
		series[n] = pairs[i]
	}
	return series
}
