package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
)

// The limits of a command, and so of a check.
const (
	DefaultTimeoutSeconds = 600
	MaxTimeoutSeconds     = 3600
	DefaultOutputBytes    = 32 << 10
	MaxOutputBytes        = 256 << 10
	maxCommandBytes       = 64 << 10
)

// ErrNotFound is in the error of [Shell.Prepare] when only the program is lacking.
var ErrNotFound = errors.New("not a program on the command's PATH")

// Command is a program to run. Once prepared, it is all that the program gets:
// its paths are absolute and Env is its whole environment, which may hold
// secrets; see [Shell.Shown].
type Command struct {
	Argv           []string          `json:"argv"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"-"`
	TimeoutSeconds int               `json:"timeout_seconds"`
	MaxOutputBytes int               `json:"max_output_bytes"`

	typed string            // Argv[0] before it was prepared
	own   map[string]string // the part of Env that is not the shell's
}

// Line returns the argv that runs a shell line.
func (Shell) Line(line string) []string {
	if isFile("/bin/bash") { // which is what models write for
		return []string{"/bin/bash", "-c", line}
	}
	return []string{"/bin/sh", "-c", line}
}

// Prepare makes a command exact, so that it can be approved. Its Env is added
// to the shell's. An error is worded for the model that wrote the command.
func (s Shell) Prepare(c Command) (Command, error) {
	c.TimeoutSeconds = cmp.Or(c.TimeoutSeconds, DefaultTimeoutSeconds)
	c.MaxOutputBytes = cmp.Or(c.MaxOutputBytes, DefaultOutputBytes)
	cwd, err := s.folder(c.Cwd)
	if err != nil {
		return Command{}, err
	}
	vars := s.variables(cwd)
	c.own = maps.Clone(c.Env)
	maps.DeleteFunc(c.own, func(name, value string) bool {
		given, set := vars[name]
		return set && given == value
	})
	if err := c.validate(); err != nil {
		return Command{}, err
	}
	maps.Copy(vars, c.own)
	c.Cwd, c.Env, c.typed = cwd, vars, c.Argv[0]

	program, found := proc.LookPath(c.Argv[0], cwd, []string{"PATH=" + vars["PATH"]})
	if !found {
		return c, fmt.Errorf("%q is %w; argv is a program and its arguments, so give a shell line as command", c.Argv[0], ErrNotFound)
	}
	c.Argv = append([]string{program}, c.Argv[1:]...)
	return c, nil
}

// folder resolves a working directory.
func (s Shell) folder(cwd string) (string, error) {
	dir, err := filepath.EvalSymlinks(absolute(s.Root, cwd))
	if err != nil || !isDir(dir) {
		return "", fmt.Errorf("cwd %q is not a directory; give one relative to the project's root", plain.Cut(cwd, 200))
	}
	if _, inside := s.rel(dir); !inside {
		return "", fmt.Errorf("cwd %q is outside the project; give a directory relative to its root", cwd)
	}
	return dir, nil
}

// rel returns name relative to the root. It does not look at the disk.
func (s Shell) rel(name string) (rel string, inside bool) {
	rel, err := filepath.Rel(s.Root, absolute(s.Root, name))
	return rel, err == nil && filepath.IsLocal(rel)
}

func (c Command) validate() error {
	switch all := strings.Join(slices.Concat(c.Argv, env.List(c.own)), " "); {
	case len(c.Argv) == 0 || c.Argv[0] == "":
		return errors.New("argv must name a program")
	case len(all) > maxCommandBytes || strings.ContainsRune(all, 0):
		return fmt.Errorf("a command and its env hold at most %d bytes, and no NUL", maxCommandBytes)
	case c.TimeoutSeconds < 1 || c.TimeoutSeconds > MaxTimeoutSeconds:
		return fmt.Errorf("timeout_seconds must be from 1 to %d", MaxTimeoutSeconds)
	case c.MaxOutputBytes < 1 || c.MaxOutputBytes > MaxOutputBytes:
		return fmt.Errorf("max_output_bytes must be from 1 to %d", MaxOutputBytes)
	}
	for name := range c.own {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("%q is not the name of a variable", name)
		}
	}
	return nil
}

// String returns the command as it would be typed. A shell line is itself.
func (c Command) String() string {
	switch {
	case len(c.Argv) == 0:
		return ""
	case len(c.Argv) == 3 && c.Argv[1] == "-c" && (c.Argv[0] == "/bin/bash" || c.Argv[0] == "/bin/sh"):
		return c.Argv[2]
	}
	return plain.Shell(append([]string{cmp.Or(c.typed, c.Argv[0])}, c.Argv[1:]...)...)
}
