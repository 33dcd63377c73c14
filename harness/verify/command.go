// Package verify finds a project's checks, runs commands, and says what their
// results prove.
//
// It never overstates. A check has passed only if it ran to its end after the
// last edit, exited with zero, and gave no sign of having tested nothing.
package verify

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
)

const (
	defaultTimeoutSeconds = 60
	maxTimeoutSeconds     = 600
	defaultOutputBytes    = 8192
	maxOutputBytes        = 32768
	maxCommandBytes       = 64 << 10
)

// The reasons for which [Prepare] rejects a command, besides those of a path.
const (
	InvalidCommand  workspace.Code = "invalid_command"
	ProgramNotFound workspace.Code = "program_not_found"
)

// Command is a program to run without a shell. Once prepared, it is all that
// the program gets: its paths are absolute and Env is its whole environment.
type Command struct {
	Argv           []string          `json:"argv"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	TimeoutSeconds int               `json:"timeout_seconds"`
	MaxOutputBytes int               `json:"max_output_bytes"`
	// Ledger records its processes while they run, in case of a crash.
	Ledger proc.Ledger `json:"-"`
}

// Prepare makes a command exact, so that it can be approved. Unless Env has a
// PATH, a toolchain's program such as go or npm is given what it needs to
// work. The error is a [workspace.Rejection].
func Prepare(p *workspace.Project, c Command) (Command, error) {
	c.TimeoutSeconds = cmp.Or(c.TimeoutSeconds, defaultTimeoutSeconds)
	c.MaxOutputBytes = cmp.Or(c.MaxOutputBytes, defaultOutputBytes)
	if err := c.validate(); err != nil {
		return Command{}, err
	}
	rel, err := p.Resolve(c.Cwd)
	if err != nil {
		return Command{}, err
	}
	c.Cwd = filepath.Join(p.Root(), rel)
	if !isDir(c.Cwd) {
		return Command{}, rejection(InvalidCommand, "cwd %s is not a directory of the project.", rel)
	}

	name, env := c.Argv[0], map[string]string{}
	c.Argv = slices.Clone(c.Argv)
	if _, own := c.Env["PATH"]; !own {
		c.Argv[0], env = equip(p, name)
	}
	maps.Copy(env, c.Env)
	c.Env = env

	program, found := findProgram(c.Argv[0], c.Cwd, cmp.Or(env["PATH"], fixedPath))
	if found {
		c.Argv[0] = program
		return c, nil
	}
	advice := "argv is a program and its arguments; there is no shell."
	if elsewhere := installed(name); elsewhere != "" {
		advice = "Name it as " + elsewhere + "."
	}
	return c, rejection(ProgramNotFound, "%q is not a program on the command's PATH. %s", name, advice)
}

func (c Command) validate() error {
	words := slices.Concat(c.Argv, c.environ())
	switch all := strings.Join(words, " "); {
	case len(c.Argv) == 0 || c.Argv[0] == "":
		return rejection(InvalidCommand, "argv must name a program.")
	case len(all) > maxCommandBytes || strings.ContainsRune(all, 0):
		return rejection(InvalidCommand, "argv and env hold at most %d bytes, and no NUL.", maxCommandBytes)
	case c.TimeoutSeconds < 1 || c.TimeoutSeconds > maxTimeoutSeconds:
		return rejection(InvalidCommand, "timeout_seconds must be from 1 to %d.", maxTimeoutSeconds)
	case c.MaxOutputBytes < 1 || c.MaxOutputBytes > maxOutputBytes:
		return rejection(InvalidCommand, "max_output_bytes must be from 1 to %d.", maxOutputBytes)
	}
	for name := range c.Env {
		if name == "" || strings.Contains(name, "=") {
			return rejection(InvalidCommand, "%q is not the name of a variable.", name)
		}
	}
	return nil
}

func rejection(code workspace.Code, format string, args ...any) error {
	return &workspace.Rejection{Code: code, Message: fmt.Sprintf(format, args...)}
}

// findProgram leaves symbolic links alone: a virtual environment's python and
// rustup's cargo both go by the name they were called with.
func findProgram(name, cwd, path string) (string, bool) {
	dirs := filepath.SplitList(path)
	if strings.Contains(name, "/") {
		dirs, name = []string{filepath.Dir(name)}, filepath.Base(name)
	}
	for _, dir := range dirs {
		if found, err := exec.LookPath(filepath.Join(absolute(cwd, dir), name)); err == nil {
			return found, true
		}
	}
	return "", false
}

func absolute(cwd, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(cwd, name)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// environ is never nil, which os/exec would take to mean ours.
func (c Command) environ() []string {
	env := []string{}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env = append(env, name+"="+c.Env[name])
	}
	return env
}

// Same reports whether two prepared commands do the same, limits aside.
func (c Command) Same(other Command) bool {
	return slices.Equal(c.Argv, other.Argv) && c.Cwd == other.Cwd && maps.Equal(c.Env, other.Env)
}

// String returns Argv as it would be typed in a shell.
func (c Command) String() string { return plain.Shell(c.Argv...) }

// SecretFiles returns the secret files that a prepared command names, in an
// argument, a glob or a script passed as one. It cannot know what else the
// program will open.
func (c Command) SecretFiles(p *workspace.Project) []string {
	separator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;|&<>()=,:@", r) }
	home := strings.NewReplacer("~/", os.Getenv("HOME")+"/", "$HOME", os.Getenv("HOME"), "${HOME}", os.Getenv("HOME"))
	var secrets []string
	for _, arg := range slices.Concat(c.Argv[1:], slices.Collect(maps.Values(c.Env))) {
		for _, word := range append(strings.FieldsFunc(arg, separator), arg) {
			name := absolute(c.Cwd, home.Replace(word))
			for _, file := range append(shellGlob(name), name) {
				if p.Secret(file) && isFile(file) {
					secrets = append(secrets, strings.TrimPrefix(file, p.Root()+"/"))
				}
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// shellGlob expands a pattern in a path's last element, where a wildcard does
// not match a leading dot.
func shellGlob(pattern string) []string {
	dir, base := filepath.Split(pattern)
	if !strings.ContainsAny(base, "*?[") {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	var files []string
	for _, e := range entries {
		if ok, _ := filepath.Match(base, e.Name()); ok && (e.Name()[0] != '.' || base[0] == '.') {
			files = append(files, dir+e.Name())
		}
	}
	return files
}
