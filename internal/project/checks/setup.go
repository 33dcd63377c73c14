package checks

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// setupProblem returns what a failed command lacked that no edit can supply.
// What the project has, or had until this run, is an ordinary failure.
func setupProblem(root string, c Command, r Result, changed []string) (code, name string) {
	if r.clues.unstarted {
		return RunnerUnavailable, path.Base(c.Argv[0])
	}
	dirs := searchedDirs(root, c)
	for _, l := range r.clues.lacks {
		switch l.kind {
		case lackToolchain:
			return RunnerUnavailable, l.name
		case lackCommand:
			// Otherwise the script went on, and failed for another reason.
			if r.ExitCode == notStarted || r.clues.make127 {
				return RunnerUnavailable, l.name
			}
		case lackDownload:
			return DependencyUnavailable, l.name
		case lackGoPackage:
			if !inGoModule(c.Cwd, l.name) {
				return DependencyUnavailable, l.name
			}
		case lackNodePackage:
			if name := nodePackage(l.name); !hasModule(dirs, changed, name) {
				return DependencyUnavailable, name
			}
		case lackPythonModule:
			name, _, _ := strings.Cut(l.name, ".")
			if m := slices.Index(c.Argv, "-m"); m >= 0 && slices.Index(c.Argv, name) == m+1 && l.name == name {
				return RunnerUnavailable, name
			}
			if !hasModule(dirs, changed, name) {
				return DependencyUnavailable, name
			}
		}
	}
	return "", ""
}

// searchedDirs returns where a project keeps modules of its own.
func searchedDirs(root string, c Command) []string {
	dirs := []string{root, filepath.Join(root, "src"), c.Cwd, filepath.Join(c.Cwd, "src")}
	for _, arg := range c.Argv[1:] {
		if filepath.IsLocal(arg) {
			dirs = append(dirs, filepath.Join(c.Cwd, arg))
		}
	}
	return dirs
}

func hasModule(dirs, changed []string, name string) bool {
	for _, dir := range dirs {
		if isDir(filepath.Join(dir, name)) || isFile(filepath.Join(dir, name+".py")) || isFile(filepath.Join(dir, name+".js")) {
			return true
		}
	}
	return slices.ContainsFunc(changed, func(rel string) bool {
		return slices.Contains(strings.Split(strings.TrimSuffix(rel, path.Ext(rel)), "/"), name)
	})
}

// nodePackage returns the package of an import such as "@scope/name/file".
func nodePackage(specifier string) string {
	parts := strings.Split(specifier, "/")
	if strings.HasPrefix(specifier, "@") {
		return path.Join(parts[:min(2, len(parts))]...)
	}
	return parts[0]
}

func inGoModule(dir, pkg string) bool {
	module := regexp.MustCompile(`(?m)^module\s+"?([^\s"]+)`).FindStringSubmatch(manifest(above(dir, "go.mod"), "go.mod"))
	return module != nil && strings.HasPrefix(pkg+"/", module[1]+"/")
}
