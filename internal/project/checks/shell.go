// Package checks runs commands in a project as its operator's shell would,
// finds the project's checks, and says what their results prove.
//
// It never overstates. A check has passed only if it ran to its end, exited
// with zero, and gave no sign of having tested nothing.
package checks

import (
	"cmp"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
)

// Shell is the operator's shell, in one project.
type Shell struct {
	Root    string   // absolute, and without symbolic links
	Environ []string // the Harness's own
	Ledger  proc.Ledger
	// Start, if it is set, starts each command in place of [proc.Start], for
	// instance in a sandbox.
	Start func(proc.Spec) (*proc.Tree, error)
}

// unattended keeps a program from waiting for a person.
func unattended() map[string]string {
	return map[string]string{
		"PAGER": "cat", "GIT_PAGER": "cat",
		"EDITOR": "true", "VISUAL": "true", "GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true",
		// Cached bytecode would hide an edit of the same size in the same second.
		"PYTHONDONTWRITEBYTECODE": "1",
	}
}

// variables returns the environment of a command in dir. A credential is in it
// only if the operator passed it on by name, and a provider's key not even then.
func (s Shell) variables(dir string) map[string]string {
	withheld := append(env.ProviderKeys(), "FREE4CHAT_*", "PROTOAGENT_*", "PWD", "OLDPWD", "_",
		"OPENAI_COMPATIBLE_API_KEY", "OLLAMA_API_KEY", "LMSTUDIO_API_KEY", "LLAMACPP_SERVER_API_KEY", "BRAVE_SEARCH_API_KEY")
	passed := env.Listed(s.Environ, env.SecretList)
	vars := map[string]string{}
	for _, entry := range env.Without(s.Environ, withheld...) {
		if name, value, _ := strings.Cut(entry, "="); name != "" && (!redact.IsCredential(name) || slices.Contains(passed, name)) {
			vars[name] = value
		}
	}
	maps.Copy(vars, unattended())

	vars["PATH"] = cmp.Or(vars["PATH"], "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin")
	prepend := func(name, dir string) {
		rest := slices.DeleteFunc(filepath.SplitList(vars[name]), func(other string) bool { return other == dir })
		vars[name] = strings.Join(append([]string{dir}, rest...), ":")
	}
	if venv := vars["VIRTUAL_ENV"]; venv != "" && !strings.Contains(vars["PATH"], venv) {
		prepend("PATH", venv+"/bin")
	}
	for _, dir := range slices.Backward(slices.Collect(s.upFrom(dir))) { // so that the nearest wins
		if tools := dir + "/node_modules/.bin"; isDir(tools) {
			prepend("PATH", tools)
		}
		for _, venv := range []string{dir + "/venv", dir + "/.venv"} {
			if isFile(venv + "/bin/python") {
				vars["VIRTUAL_ENV"] = venv
				prepend("PATH", venv+"/bin")
			}
		}
		// Otherwise an installed copy of the package would be tested.
		if src := dir + "/src"; holdsPython(src) && !isFile(src+"/__init__.py") {
			prepend("PYTHONPATH", src)
		}
	}
	return vars
}

// upFrom yields a folder of the project and those above it, the root last.
func (s Shell) upFrom(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && len(dir) > len(s.Root) {
			dir = filepath.Dir(dir)
		}
	}
}

// secrets holds every credential of the operator's that a command might print.
func (s Shell) secrets() *redact.Secrets {
	return redact.New(append(redact.FromEnv(s.Environ), redact.Logins(s.Environ)...)...)
}

// Shown returns a prepared command's environment for a card or a record. Any
// variable of the operator's may hold a secret, so its value is given only if
// it is known not to.
func (s Shell) Shown(c Command) map[string]string {
	harmless := slices.Concat(env.Login(), env.Development(), env.Listed(s.Environ, env.PlainList), slices.Collect(maps.Keys(unattended())))
	passed, secrets := env.Listed(s.Environ, env.SecretList), s.secrets()
	shown := map[string]string{}
	for name := range c.Env {
		shown[name] = "(the operator's value)"
	}
	for _, entry := range append(env.Without(env.Keep(env.List(c.Env), harmless...), passed...), env.List(c.own)...) {
		name, value, _ := strings.Cut(entry, "=")
		shown[name] = secrets.String(value)
	}
	return shown
}

// Inherited names the variables that a prepared command gets from the shell, as
// any other in its folder would, rather than sets for itself.
func (c Command) Inherited() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Env)), func(name string) bool { _, own := c.own[name]; return own })
}
