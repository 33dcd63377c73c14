package workspace

import (
	"context"
	"slices"
	"strings"

	"free4chat-agent/internal/project/private"
)

// Revealing returns a view of the project in which the named private files can
// be read and changed. Call it once a person has approved that.
func (p *Project) Revealing(names ...string) *Project {
	view := *p
	view.revealed = slices.Clone(p.revealed)
	for _, name := range names {
		if rel, err := p.Resolve(name); err == nil {
			view.revealed = append(view.revealed, rel)
		}
	}
	return &view
}

// Secret reports whether the file at an absolute path, in the project or not,
// is private or belongs to the agent's own configuration.
func (p *Project) Secret(abs string) bool {
	target := canonical(abs)
	return p.inConfigDir(target) || private.Named(p.dir, abs) || private.File(context.Background(), p.dir, target)
}

// inConfigDir takes a clean path. It ignores letter case, as the file system may.
func (p *Project) inConfigDir(abs string) bool {
	n := len(p.configDir)
	return len(abs) >= n && strings.EqualFold(abs[:n], p.configDir) && (len(abs) == n || abs[n] == '/')
}

// readable resolves name and refuses a private file that was not revealed.
func (p *Project) readable(name string) (string, error) {
	rel, err := p.Resolve(name)
	if err != nil {
		return "", err
	}
	spelled, _ := p.Rel(name)
	refusal := p.withhold(spelled, rel)
	if refusal == nil {
		return rel, nil
	}
	f, _, err := p.open(rel) // ask nobody about a file that is not there
	if err != nil {
		return "", err
	}
	f.Close()
	return "", refusal
}

// withhold rejects the private file rel, named as spelled, unless it was revealed.
func (p *Project) withhold(spelled, rel string) error {
	if slices.Contains(p.revealed, rel) || !p.Secret(p.abs(spelled)) {
		return nil
	}
	return reject(SecretFile, rel, "%s usually holds secrets or is ignored by git, so reading it needs approval.", rel)
}
