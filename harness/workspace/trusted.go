package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Two programs run without approval: git, for the status, and Python, to parse.
// Neither may come from the project or see the operator's credentials.

// trustedPath is PATH without the folders that the project could fill.
func (p *Project) trustedPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, inside := within(p.dir, canonical(dir))
		return inside || !filepath.IsAbs(dir)
	})
}

// trustedProgram finds a program to run without approval, or returns "".
func (p *Project) trustedProgram(name string) string {
	for _, dir := range p.trustedPath() {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found
		}
	}
	return ""
}

// toolEnv is the environment of a trusted program: HOME, PATH and the named
// variables.
func (p *Project) toolEnv(names ...string) []string {
	env := []string{"LC_ALL=C", "PATH=" + strings.Join(p.trustedPath(), ":")}
	for _, name := range append(names, "HOME") {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
