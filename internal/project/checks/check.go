package checks

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/project/cargo"
)

// Check is a prepared command whose success is evidence that the project works.
type Check struct {
	ID string `json:"id"` // that of a sub-project ends in a colon and its folder
	Command
	Paths     []string `json:"paths,omitempty"`     // a later change to these makes its result stale
	Bootstrap bool     `json:"bootstrap,omitempty"` // it has no tests until a root test_*.py is written
	Missing   string   `json:"missing,omitempty"`   // the program that it lacks; it cannot be run

	sub      string            // the sub-project's folder and a slash; empty for the project's own
	untested bool              // it had no tests when it was found, so running none is no failure
	ownEnv   map[string]string // its whole environment, if the project gave one with a PATH
}

func (s Shell) prepare(c Check) (Check, error) {
	var err error
	if c.Command, err = s.Prepare(c.Command); errors.Is(err, ErrNotFound) {
		c.Missing, err = path.Base(c.Argv[0]), nil
	}
	if c.ownEnv != nil {
		c.Env = c.ownEnv
	}
	return c, err
}

// AwaitsTests reports whether the check has no test to run yet.
func (c Check) AwaitsTests() bool { return c.Bootstrap && !hasFile(c.Cwd, "test_*.py") }

var scriptRun = pattern(`^(npm|pnpm|yarn) run test$`)

// RunBy reports whether a prepared command, as argv or as a shell line, is
// this check and nothing more.
func (c Check) RunBy(cmd Command) bool {
	spelling := func(c Command) string {
		return scriptRun().ReplaceAllString(strings.TrimSuffix(strings.TrimSpace(c.String()), " 2>&1"), "$1 test")
	}
	vars := maps.Clone(c.Env)
	if _, set := cmd.Env["CI"]; !set && scriptRun().MatchString(c.String()) {
		delete(vars, "CI") // it is there only to keep the runner from watching
	}
	return c.Missing == "" && c.Cwd == cmd.Cwd && maps.Equal(vars, cmd.Env) &&
		(slices.Equal(c.Argv, cmd.Argv) || spelling(c.Command) == spelling(cmd))
}

// Elsewhere returns the same check on a copy of the project's files. The copy
// has no installed tools, so the check keeps the project's, and node_modules
// is linked into the copy.
func (s Shell) Elsewhere(c Check, copyRoot string) Check {
	moved := func(name string) string {
		rel, _ := s.rel(name)
		return filepath.Join(copyRoot, rel)
	}
	// move leaves alone what is no path of the project's, or is not in the copy.
	move := func(name string) string {
		if _, inside := s.rel(name); inside && filepath.IsAbs(name) {
			if _, err := os.Lstat(moved(name)); err == nil {
				return moved(name)
			}
		}
		return name
	}
	c.Argv, c.Env = slices.Clone(c.Argv), maps.Clone(c.Env)
	for i, arg := range c.Argv {
		if !slices.Contains(filepath.SplitList(c.Env["PATH"]), filepath.Dir(arg)) {
			c.Argv[i] = move(arg)
		}
	}
	for name, value := range c.Env {
		if list := strings.Split(value, ":"); name != "PATH" && name != "VIRTUAL_ENV" && name != "HOME" {
			for i := range list {
				list[i] = move(list[i])
			}
			c.Env[name] = strings.Join(list, ":")
		}
	}
	c.Env = env.Map(cargo.Apart(env.List(c.Env), copyRoot))
	for dir := range s.upFrom(c.Cwd) {
		if modules := dir + "/node_modules"; isDir(modules) {
			_ = os.Symlink(modules, moved(modules)) // without it, the check says what it lacks
		}
	}
	if c.Cwd = moved(c.Cwd); c.Env["VIRTUAL_ENV"] != "" { // which may have the project's own files installed
		c.Env["PYTHONPATH"] = strings.TrimPrefix(c.Env["PYTHONPATH"]+":"+c.Cwd, ":")
	}
	return c
}

// Set is a project's checks, as they were at one moment.
type Set struct{ checks []Check }

// All returns every check, the project's own first. A large repository may
// have thousands.
func (s Set) All() []Check { return slices.Clone(s.checks) }

// For returns the project's own checks, and those of the sub-projects that
// hold a changed path. With nothing changed, it returns those that a developer
// would run: the project's own, or else those of its outermost sub-projects.
func (s Set) For(changed []string) []Check {
	if len(changed) == 0 {
		var outermost []Check
		for _, c := range s.checks { // a folder comes before those below it
			within := func(outer Check) bool { return c.sub != outer.sub && strings.HasPrefix(c.sub, outer.sub) }
			if len(outermost) < maxChecks && !slices.ContainsFunc(outermost, within) {
				outermost = append(outermost, c)
			}
		}
		return outermost
	}
	return slices.DeleteFunc(s.All(), func(c Check) bool {
		return c.AwaitsTests() || !slices.ContainsFunc(changed, func(rel string) bool { return strings.HasPrefix(rel, c.sub) })
	})
}
