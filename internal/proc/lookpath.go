package proc

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// LookPath finds an executable as a shell with the environment env would, since
// a daemon's own PATH may be older than its caller's. A name with a slash is
// taken against dir, or the working directory if that is empty. Relative
// entries of PATH are skipped, as os/exec refuses them. Links are kept.
func LookPath(name, dir string, env []string) (path string, found bool) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name, _ = filepath.Abs(filepath.Join(dir, name)) // empty, and so not found, on an error
		}
		path, err := exec.LookPath(name)
		return path, err == nil
	}
	var dirs []string
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = filepath.SplitList(value)
		}
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, true
		}
	}
	return "", false
}
