package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
)

// toolPlaces are where toolchains keep what is not beside their programs, and
// the operator's certificates. Each is a pattern for [Operator.Expand].
const toolPlaces = `
	$GOROOT $RUSTUP_HOME|~/.rustup $CARGO_HOME/bin|~/.cargo/bin
	$PYENV_ROOT|~/.pyenv $VIRTUAL_ENV $CONDA_PREFIX $PYTHONUSERBASE/lib|~/.local/lib
	$UV_PYTHON_INSTALL_DIR|$XDG_DATA_HOME/uv/python|~/.local/share/uv/python
	$NVM_DIR/versions|~/.nvm/versions $NVM_DIR/alias|~/.nvm/alias $VOLTA_HOME/tools|~/.volta/tools $PNPM_HOME/global $NPM_CONFIG_PREFIX/lib
	$JAVA_HOME $MAVEN_HOME $M2_HOME $ANDROID_HOME|$ANDROID_SDK_ROOT ~/.m2/toolchains.xml
	$ASDF_DIR $ASDF_DATA_DIR/installs|~/.asdf/installs ~/.tool-versions $MISE_DATA_DIR/installs|$XDG_DATA_HOME/mise/installs|~/.local/share/mise/installs
	$PLAYWRIGHT_BROWSERS_PATH|$XDG_CACHE_HOME/ms-playwright|~/.cache/ms-playwright $XDG_CONFIG_HOME/git/ignore|~/.config/git/ignore
	$SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE $PIP_CERT $GIT_SSL_CAINFO`

// cachePlaces name the caches themselves, and never the folders above them,
// where cargo, Maven and Gradle keep credentials.
const cachePlaces = `
	$GOCACHE|$XDG_CACHE_HOME/go-build|~/.cache/go-build $GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod $GOPATH/pkg/sumdb|~/go/pkg/sumdb
	$UV_CACHE_DIR|$XDG_CACHE_HOME/uv|~/.cache/uv $PIP_CACHE_DIR|$XDG_CACHE_HOME/pip|~/.cache/pip
	$POETRY_CACHE_DIR|$XDG_CACHE_HOME/pypoetry|~/.cache/pypoetry
	$npm_config_cache/_cacache|$NPM_CONFIG_CACHE/_cacache|~/.npm/_cacache $npm_config_cache/_npx|$NPM_CONFIG_CACHE/_npx|~/.npm/_npx
	$PNPM_HOME/store|$XDG_DATA_HOME/pnpm/store|~/.local/share/pnpm/store $XDG_CACHE_HOME/pnpm|~/.cache/pnpm
	$YARN_CACHE_FOLDER|$XDG_CACHE_HOME/yarn|~/.cache/yarn ~/.yarn/berry $COREPACK_HOME|$XDG_CACHE_HOME/node/corepack|~/.cache/node/corepack
	$BUN_INSTALL/install/cache|~/.bun/install/cache
	$CARGO_HOME/registry|~/.cargo/registry $CARGO_HOME/git|~/.cargo/git
	~/.m2/repository ~/.m2/wrapper
	$GRADLE_USER_HOME/caches|~/.gradle/caches $GRADLE_USER_HOME/wrapper|~/.gradle/wrapper $GRADLE_USER_HOME/jdks|~/.gradle/jdks`

// homePlaces are folders that tools write to, and that may lie outside the home folder.
const homePlaces = `$CARGO_HOME $GRADLE_USER_HOME $GOPATH $GOTMPDIR $npm_config_cache|$NPM_CONFIG_CACHE
	$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME`

// toolVariables names what tools need in order to find those places, and so
// what every program inside is given.
func toolVariables() []string {
	names := []string{"HOME", "GOENV", "GOFLAGS", "GOTOOLCHAIN", "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "PIP_CONFIG_FILE", "GIT_CONFIG_GLOBAL", "CARGO_TARGET_DIR"}
	for _, word := range strings.FieldsFunc(toolPlaces+" "+cachePlaces+" "+homePlaces, func(r rune) bool { return strings.ContainsRune("/| \t\n", r) }) {
		if name, ok := strings.CutPrefix(word, "$"); ok {
			names = append(names, name)
		}
	}
	return names
}

func (o Operator) places(patterns string) (paths []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		if path := o.Expand(pattern); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

func (o Operator) caches() (mounts []Mount) {
	o.Environ = append(o.goSettings(), o.Environ...)
	home := o.Expand("~")
	for _, path := range o.places(homePlaces) {
		if !within(path, home) {
			mounts = append(mounts, Private(path))
		}
	}
	for _, path := range append(o.places(cachePlaces), o.Expand(o.maven().LocalRepository)) {
		if exists(path) {
			mounts = append(mounts, Overlay(path))
		} else if !within(path, home) {
			mounts = append(mounts, Private(path))
		}
	}
	return append(mounts, Built(o.Expand("$CARGO_TARGET_DIR")))
}

func (o Operator) toolchains() []Mount {
	paths := o.places(toolPlaces)
	for _, dir := range filepath.SplitList(env.Get(o.Environ, "PATH")) {
		if !filepath.IsAbs(dir) || !o.mayShow(dir) || exists(dir+"/.git") {
			continue
		}
		paths = append(paths, dir, installation(filepath.Clean(dir)+"/program"))
		if realPath(dir) == "/usr/bin" || realPath(dir) == "/usr/sbin" { // hundreds of links, which stay among the system's folders
			continue
		}
		for _, entry := range entries(dir) {
			if entry.Kind == link {
				paths = append(paths, programPaths(entry.Path)...)
			}
		}
	}
	slices.Sort(paths)
	var mounts []Mount
	for _, path := range slices.Compact(paths) {
		if exists(path) {
			mounts = append(mounts, ReadOnly(path))
		}
	}
	return mounts
}

// Program returns the mounts that let the program at path run.
func (o Operator) Program(path string) (mounts []Mount) {
	for _, path := range programPaths(path) {
		if o.mayShow(path) {
			mounts = append(mounts, ReadOnly(path))
		}
	}
	return mounts
}

// programPaths returns a program, what it was installed with, and the same for
// the Python of a virtual environment.
func programPaths(path string) []string {
	root := installation(realPath(path))
	if python := root + "/bin/python"; exists(root + "/pyvenv.cfg") {
		return []string{path, root, python, installation(realPath(python))}
	}
	return []string{path, root}
}

// installation returns the folder that a program was installed with, or the
// program alone. The folder above any bin will not do: that may be ~/.local, or
// another project.
func installation(program string) string {
	if before, _, found := strings.Cut(program, "/node_modules/"); found {
		return before + "/node_modules"
	}
	root := filepath.Dir(filepath.Dir(program))
	if name := filepath.Base(filepath.Dir(program)); name != "bin" && name != "shims" && name != "condabin" || filepath.Base(root) == ".local" {
		return program
	}
	for mark := range strings.FieldsSeq(`pyvenv.cfg conda-meta lib/python3*/os.py lib/node_modules include/node pkg/tool lib/modules lib/rustlib
		boot/plexus* lib/gradle* lib/ruby lib/gcc lib/clang lib/kotlin* Cellar libexec/*env`) {
		if found, _ := fs.Glob(os.DirFS(root), mark); len(found) > 0 {
			return root
		}
	}
	return program
}

// Arguments returns the mounts for those of a program's arguments that are
// absolute paths of files, such as its script.
func (o Operator) Arguments(args []string) (mounts []Mount) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && filepath.IsAbs(arg) && info.Mode().IsRegular() {
			mounts = append(mounts, o.Program(arg)...)
		}
	}
	return mounts
}

// Linked returns the mounts for what the links directly in dir lead to, as they
// do for people who keep their settings in a repository.
func (o Operator) Linked(dir string) (mounts []Mount) {
	for _, entry := range entries(dir) {
		if entry.Kind == link && o.mayShow(entry.Path) {
			mounts = append(mounts, ReadOnly(entry.Path))
		}
	}
	return mounts
}
