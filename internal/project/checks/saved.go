package checks

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Saved is a project's checks as they were found in one folder, fit to store as
// JSON and to run in another. It holds nothing of the operator's environment.
type Saved struct {
	Root   string       `json:"root"`
	Checks []savedCheck `json:"checks"`
}

type savedCheck struct {
	checkConfig
	Sub       string `json:"sub,omitempty"`
	Bootstrap bool   `json:"bootstrap,omitempty"`
	Untested  bool   `json:"untested,omitempty"`
	WholeEnv  bool   `json:"whole_env,omitempty"`
}

// Save returns checks that this shell found.
func (s Shell) Save(set Set) Saved {
	saved := Saved{Root: s.Root}
	for _, c := range set.checks {
		config := checkConfig{ID: c.ID, Argv: append([]string{c.typed}, c.Argv[1:]...), Env: c.own, Paths: c.Paths, TimeoutSeconds: c.TimeoutSeconds}
		if config.Cwd, _ = s.rel(c.Cwd); c.ownEnv != nil {
			config.Env = c.ownEnv
		}
		saved.Checks = append(saved.Checks, savedCheck{config, c.sub, c.Bootstrap, c.untested, c.ownEnv != nil})
	}
	return saved
}

// Restore prepares saved checks for this shell, whatever its folder defines by
// now. Each uses the tools that are installed there. One whose folder has gone
// is Missing.
func (s Shell) Restore(saved Saved) Set {
	moved := func(text string) string {
		if text == saved.Root {
			return s.Root
		}
		return strings.ReplaceAll(text, saved.Root+"/", s.Root+"/")
	}
	var set Set
	for _, from := range saved.Checks {
		c := Check{
			ID: from.ID, Paths: from.Paths, Bootstrap: from.Bootstrap, sub: from.Sub, untested: from.Untested,
			Command: Command{Argv: slices.Clone(from.Argv), Cwd: from.Cwd, Env: maps.Clone(from.Env), TimeoutSeconds: from.TimeoutSeconds},
		}
		for i, arg := range c.Argv {
			c.Argv[i] = moved(arg)
		}
		for name, value := range c.Env {
			c.Env[name] = moved(value)
		}
		if from.WholeEnv {
			c.ownEnv = c.Env
		}
		prepared, err := s.prepare(c)
		if err != nil {
			prepared = c
			prepared.Cwd, prepared.Missing = filepath.Join(s.Root, from.Cwd), "the folder "+cmp.Or(from.Cwd, ".")
		}
		set.checks = append(set.checks, prepared)
	}
	return set
}
