package workspace

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"free4chat-agent/internal/project/git"
)

// Place returns the branch that the project is on: the commit if there is none,
// and "" outside git. It fails if the folder that was opened has left its path,
// since edits would then go to one tree and commands would see another.
func (p *Project) Place(ctx context.Context) (branch string, err error) {
	opened, err := p.root.Stat(".")
	for _, name := range []string{p.dir, p.given} {
		if now, _ := os.Stat(name); err != nil || !os.SameFile(opened, now) {
			return "", errors.New("the project's folder was moved or replaced after it was opened; start the agent again in the folder that you mean")
		}
	}
	repo, err := git.Open(ctx, p.dir)
	if errors.Is(err, git.ErrNotInstalled) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return repo.Branch(ctx)
}

// GitStatus asks git what has changed in the project.
func (p *Project) GitStatus(ctx context.Context) (git.Status, error) {
	repo, err := git.Open(ctx, p.dir)
	if err != nil {
		return git.Status{}, err
	}
	return repo.Status(ctx)
}

var instructionFiles = []string{"agents.md", "claude.md"}

// Instructions returns the path and the whole text of what one folder tells
// agents: its AGENTS.md, else its CLAUDE.md, in any letter case. People often
// have git ignore theirs, so it is withheld only as a link to a private file.
func (p *Project) Instructions(dir string) (rel, text string) {
	dir, entries, _ := p.entries(dir)
	for _, wanted := range instructionFiles {
		for _, e := range entries {
			if !strings.EqualFold(e.Name(), wanted) {
				continue
			}
			rel, view := path.Join(dir, e.Name()), p
			if target, _ := p.Resolve(rel); slices.Contains(instructionFiles, strings.ToLower(path.Base(target))) {
				view = p.Revealing(target)
			}
			if _, _, text, err := view.readText(rel); err == nil && strings.TrimSpace(text) != "" {
				return rel, text
			}
		}
	}
	return "", ""
}
