package verify

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"free4chat-agent/harness/workspace"
)

const maxRevisions = 512

// Phase is why a check was run.
type Phase string

// Only a final run verifies anything.
const (
	Baseline Phase = "baseline"
	Final    Phase = "verify"
)

// Revisions maps the files that a result depends on to their revisions, which
// are empty for absent files.
type Revisions map[string]string

// Receipt is the record of a command that ran.
type Receipt struct {
	Phase     Phase     `json:"phase"`
	Command   Command   `json:"command"`
	Revisions Revisions `json:"revisions,omitempty"`
	Result    Result    `json:"result"`
}

// Snapshot records what a check is about to be run against: its own paths, and
// the files that the run has touched by changing or reading them.
func Snapshot(p *workspace.Project, check Check, touched []string) (Revisions, error) {
	files := slices.Clone(touched)
	for _, rel := range check.Paths {
		if !isDir(filepath.Join(p.Root(), rel)) {
			files = append(files, rel)
			continue
		}
		tree, err := p.Walk(context.Background(), rel)
		if err != nil {
			return nil, err
		}
		for _, source := range tree.Sources {
			files = append(files, source.Path)
		}
	}
	slices.Sort(files)
	if files = slices.Compact(files); len(files) > maxRevisions {
		return nil, rejection(workspace.TooLarge,
			"Check %s depends on %d files, and at most %d can be tracked. Narrow its paths or the task.", check.ID, len(files), maxRevisions)
	}
	revisions := Revisions{}
	for _, rel := range files {
		revisions[rel] = p.Revision(rel)
	}
	return revisions, nil
}

// outdated returns a file that has changed since the snapshot, or "". One that
// the run has changed and the snapshot lacks was changed after it.
func (r Revisions) outdated(p *workspace.Project, changed []string) string {
	for _, rel := range changed {
		if _, recorded := r[rel]; !recorded {
			return rel
		}
	}
	for _, rel := range slices.Sorted(maps.Keys(r)) {
		if p.Revision(rel) != r[rel] {
			return rel
		}
	}
	return ""
}
