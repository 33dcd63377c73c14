// Package private is the one rule for which files a person must agree to share.
//
// A file is private if its name suggests secrets, backups and variants
// included; if it lies under .git and can hold a credential; or if git ignores
// it, unless it is source code or a lock file, or lies in a dependency or build
// folder. The rule never looks at what a file holds.
package private

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/project/git"
)

// File reports whether the file at an absolute path, in the project or not, is
// private, going by that path and by where it leads. The project's path has no
// symbolic links. If git cannot say whether it ignores the file, it is private.
func File(ctx context.Context, project, abs string) bool {
	target, err := filepath.EvalSymlinks(abs)
	if err != nil {
		target = abs
	}
	spelled, _ := within(project, abs)
	rel, inside := within(project, target)
	if Named(project, spelled) || Named(project, rel) {
		return true
	}
	if !inside || !IfIgnored(rel) {
		return false
	}
	repo, err := git.Open(ctx, project)
	if err != nil {
		return true
	}
	ignored, err := repo.Ignored(ctx, rel)
	return ignored || err != nil
}

// within returns abs from the project's root if it lies there, and else as it is.
func within(project, abs string) (string, bool) {
	if rel, err := filepath.Rel(project, abs); err == nil && filepath.IsLocal(rel) {
		return rel, true
	}
	return abs, false
}

// IfIgnored reports whether a path in the project would be private if git ignored it.
func IfIgnored(rel string) bool {
	name := strings.ToLower(path.Base(rel))
	return !Generated(rel) && (!sourceCode(name) || namesASecret(name)) && !slices.Contains(lockFiles, name)
}

// lockFiles name the packages that are installed. A library often ignores its own.
var lockFiles = strings.Fields(`cargo.lock package-lock.json yarn.lock pnpm-lock.yaml bun.lock poetry.lock uv.lock pdm.lock
	pipfile.lock gemfile.lock composer.lock mix.lock pubspec.lock package.resolved go.work go.work.sum`)

// Built reports whether a file in a build folder is private, such as a .env that
// the build copied there. What is compiled from Token.java is not, and neither
// are an installed package's certificates and test keys.
func Built(project, rel string) bool {
	compiled := slices.Contains([]string{".class", ".jar", ".o", ".a", ".d", ".so", ".dylib", ".rlib", ".rmeta", ".pyc", ".map"}, path.Ext(rel))
	tools := slices.ContainsFunc(strings.Split(path.Dir(rel), "/"), func(dir string) bool { return DependencyFolder(dir) || dir == ".fingerprint" })
	return !compiled && !tools && Named(project, rel)
}

// Source reports whether a path is source code, outside those folders that tools fill.
func Source(rel string) bool { return !Generated(rel) && sourceCode(strings.ToLower(path.Base(rel))) }

// Generated reports whether a path lies in a dependency or a build folder.
func Generated(rel string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(rel), "/"), func(name string) bool { return DependencyFolder(name) || BuildFolder(name) })
}

// DependencyFolder reports whether package managers install into folders of this name.
func DependencyFolder(name string) bool {
	switch name {
	case "node_modules", "bower_components", ".yarn", ".pnpm-store", "vendor", "deps", "Pods",
		".venv", "venv", "site-packages", "__pypackages__", ".tox", ".nox", ".eggs":
		return true
	}
	return false
}

// BuildFolder reports whether compilers and test runners write to folders of this name.
func BuildFolder(name string) bool {
	switch name {
	case "build", "_build", ".build", "dist", "target", "out", "bin", "obj", "coverage", "htmlcov",
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".next", ".nuxt", ".svelte-kit", ".turbo":
		return true
	}
	return strings.HasSuffix(name, ".egg-info") || strings.HasPrefix(name, "cmake-build-")
}
