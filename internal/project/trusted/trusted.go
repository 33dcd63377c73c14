// Package trusted finds the programs that run without approval: git, and the
// Python that checks syntax. Neither may come from the project or see the
// operator's credentials.
package trusted

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
)

// Program returns the path of a program on PATH that does not lie in the
// project, or "".
func Program(project, name string) string {
	for _, dir := range searchPath(project) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && Outside(project, found) {
			return found
		}
	}
	return ""
}

// Env is the environment for such a program: HOME, the named variables, and
// PATH without the folders that the project could fill.
func Env(project string, names ...string) []string {
	return append(env.Keep(os.Environ(), append(names, "HOME")...), "LC_ALL=C", "PATH="+strings.Join(searchPath(project), ":"))
}

// Outside reports whether an absolute path leads to something that exists
// outside the project, whose own path has no symbolic links.
func Outside(project, path string) bool {
	target, err := filepath.EvalSymlinks(path)
	rel, _ := filepath.Rel(project, target)
	return err == nil && filepath.IsAbs(path) && !filepath.IsLocal(rel)
}

func searchPath(project string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !Outside(project, dir) })
}
