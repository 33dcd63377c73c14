package proc

import (
	"os/exec"
	"path/filepath"
	"strings"

	"free4chat-agent/internal/env"
)

// LookPath finds an executable as a shell with that environment would, since
// a daemon's own PATH may be older than its caller's. A name with a slash is
// taken against dir, or the working directory if that is empty. Relative
// entries of PATH are skipped, as os/exec refuses them. Links are kept.
func LookPath(name, dir string, environ []string) (path string, found bool) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name, _ = filepath.Abs(filepath.Join(dir, name)) // empty, and so not found, on an error
		}
		path, err := exec.LookPath(name)
		return path, err == nil
	}
	for _, dir := range filepath.SplitList(env.Get(environ, "PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, true
		}
	}
	return "", false
}
