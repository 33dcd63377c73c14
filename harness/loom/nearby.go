package loom

import (
	"path"
	"slices"
	"strings"
)

const (
	nearestFiles = 5
	otherFiles   = 20
)

// Nearest returns the indexed files that a wrong path most likely meant.
func (x *Index) Nearest(guess string) []string { return x.nearest(guess, nearestFiles) }

// Beside returns files to name beside a pack that is not full, so that a model
// need not guess at paths. Those like its best file come first, such as the
// source that belongs to a test.
func (x *Index) Beside(p Pack) []string {
	if len(p.Items) == packFiles {
		return nil
	}
	var best string
	if len(p.Items) > 0 {
		best = p.Items[0].Path
	}
	others := slices.DeleteFunc(x.nearest(best, otherFiles+len(p.Items)), func(rel string) bool {
		return slices.ContainsFunc(p.Items, func(item Item) bool { return item.Path == rel })
	})
	return others[:min(len(others), otherFiles)]
}

// nearest returns the n files whose paths are most like target.
func (x *Index) nearest(target string, n int) (paths []string) {
	c := x.current.Load()
	if c == nil {
		return nil
	}
	var top []Item
	for _, source := range c.sources {
		item := Item{Path: source.Path, Score: likeness(source.Path, target)}
		if at, _ := slices.BinarySearchFunc(top, item, byRank); at < n {
			top = slices.Insert(top, at, item)[:min(len(top)+1, n)]
		}
	}
	for _, item := range top {
		paths = append(paths, item.Path)
	}
	return paths
}

// likeness weighs the name most, then the folder and the extension. Among
// equals it prefers the file nearer the root.
func likeness(rel, target string) int {
	stem := func(p string) string { return strings.ToLower(strings.TrimSuffix(path.Base(p), path.Ext(p))) }
	a, b := stem(rel), stem(target)
	score := -strings.Count(rel, "/")
	if a == b {
		score += 80
	} else if min(len(a), len(b)) >= 3 && (strings.Contains(a, b) || strings.Contains(b, a)) {
		score += 40
	}
	if path.Dir(rel) == path.Dir(target) {
		score += 20
	}
	if path.Ext(rel) == path.Ext(target) {
		score += 10
	}
	return score
}
