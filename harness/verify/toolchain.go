package verify

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/workspace"
)

const fixedPath = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"

// A toolchain adds what its programs need to an environment.
type toolchain func(p *workspace.Project, env *environment)

// environment is built up from the operator's. It is shown on every approval
// card, so it takes variables by name and none that holds a credential.
type environment struct {
	dirs []string // go before fixedPath
	vars map[string]string
}

// equip returns the program to look for and the environment to give it, which
// is empty unless the program belongs to a toolchain.
func equip(p *workspace.Project, name string) (program string, env map[string]string) {
	switch filepath.Base(name) {
	case "go", "gofmt":
		return name, environmentOf(p, golang)
	case "cargo", "rustc":
		return name, environmentOf(p, rust)
	case "node", "npm", "npx":
		return name, environmentOf(p, node)
	case "make":
		return name, everyToolchain(p, name)
	case "python", "python3", "pytest":
		if name == "python" || name == "python3" {
			name = cmp.Or(interpreter(p), name)
		}
		return name, environmentOf(p, python)
	}
	return name, map[string]string{}
}

// everyToolchain is the environment of a program that may call any of them.
func everyToolchain(p *workspace.Project, program string) map[string]string {
	own := func(_ *workspace.Project, env *environment) { env.folderOf(installed(program)) }
	return environmentOf(p, python, golang, rust, node, own)
}

func environmentOf(p *workspace.Project, toolchains ...toolchain) map[string]string {
	env := &environment{vars: map[string]string{}}
	env.inherit("HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
	for _, add := range toolchains {
		add(p, env)
	}
	fixed := slices.DeleteFunc(filepath.SplitList(fixedPath), func(dir string) bool { return slices.Contains(env.dirs, dir) })
	env.vars["PATH"] = strings.Join(append(env.dirs, fixed...), ":")
	return env.vars
}

func (e *environment) inherit(names ...string) {
	for _, name := range names {
		// A URL may carry a password before its host.
		if value := os.Getenv(name); value != "" && (!strings.Contains(value, "://") || !strings.Contains(value, "@")) {
			e.vars[name] = value
		}
	}
}

func (e *environment) folderOf(program string) {
	if dir := filepath.Dir(program); program != "" && !slices.Contains(e.dirs, dir) {
		e.dirs = append(e.dirs, dir)
	}
}

func golang(_ *workspace.Project, env *environment) {
	env.folderOf(installed("go"))
	env.inherit("GOROOT", "GOPATH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT",
		"GOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "CGO_ENABLED")
}

func rust(_ *workspace.Project, env *environment) {
	home := os.Getenv("HOME")
	cargoHome := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	cargo := cmp.Or(installed("cargo"), installed(filepath.Join(cargoHome, "bin", "cargo")))
	if cargo == "" {
		return
	}
	env.folderOf(cargo)
	env.vars["CARGO_HOME"] = cargoHome
	env.vars["RUSTUP_HOME"] = filepath.Join(home, ".rustup")
	env.inherit("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_TARGET_DIR", "CARGO_NET_OFFLINE")
}

func node(_ *workspace.Project, env *environment) {
	env.folderOf(installed("node"))
	env.folderOf(installed("npm"))
	env.vars["CI"] = "true" // or test runners wait for files to change
	env.vars["npm_config_update_notifier"] = "false"
}

func python(p *workspace.Project, env *environment) {
	env.folderOf(interpreter(p))
	env.inherit("PYENV_ROOT", "PYENV_VERSION")
	// Cached bytecode would hide an edit of the same size in the same second.
	env.vars["PYTHONDONTWRITEBYTECODE"] = "1"
	src := filepath.Join(p.Root(), "src")
	if !isFile(filepath.Join(src, "__init__.py")) && (hasFile(src, "*.py") || hasFile(src, "*/__init__.py")) {
		env.vars["PYTHONPATH"] = src
	}
}

// interpreter returns the project's own Python, else the active one.
func interpreter(p *workspace.Project) string {
	for _, venv := range []string{filepath.Join(p.Root(), ".venv"), os.Getenv("VIRTUAL_ENV")} {
		if found := installed(filepath.Join(venv, "bin", "python")); found != "" {
			return found
		}
	}
	return cmp.Or(installed("python3"), installed("python"))
}

// installed returns the absolute path of a program of the operator's, or "".
func installed(name string) string {
	if found, err := exec.LookPath(name); err == nil && filepath.IsAbs(found) {
		return found
	}
	return ""
}
