package verify

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/harness/workspace"
)

const (
	checkTimeoutSeconds = 120
	maxManifestBytes    = 1 << 20
	maxTestFilesRead    = 200
)

// Check is a command whose success is evidence that the project works.
type Check struct {
	ID string `json:"id"`
	Command
	Paths     []string `json:"paths,omitempty"`     // a later change to these makes its result stale
	Bootstrap bool     `json:"bootstrap,omitempty"` // it has no tests until a root test_*.py is written
	Missing   string   `json:"missing,omitempty"`   // the program that it lacks; it cannot be run
}

// Discover returns the checks of .protoagent/project.json or, without that
// file, those that the project's files suggest. It runs nothing. An error says
// what is wrong with the file.
func Discover(p *workspace.Project) ([]Check, error) {
	if checks, found, err := configured(p); found {
		return checks, err
	}
	root := p.Root()
	checks := slices.Concat(goChecks(root), pythonChecks(p), rustChecks(root), npmChecks(root), makeChecks(root))
	if len(checks) == 0 && isPython(root) {
		checks = []Check{rootUnittest()}
		checks[0].Bootstrap = true
	}
	for i := range checks {
		if err := checks[i].prepare(p); err != nil {
			return nil, err
		}
	}
	return checks, nil
}

func newCheck(id string, argv ...string) Check {
	return Check{ID: id, Command: Command{Argv: argv, TimeoutSeconds: checkTimeoutSeconds}}
}

func (c *Check) prepare(p *workspace.Project) (err error) {
	c.Command, err = Prepare(p, c.Command)
	if workspace.Rejected(err, ProgramNotFound) {
		c.Missing, err = path.Base(c.Argv[0]), nil
	}
	return err
}

func goChecks(root string) []Check {
	argv := []string{"go", "test"}
	if isFile(filepath.Join(root, "go.mod")) || hasFile(root, "*.go") && above(root, "go.mod") != "" {
		argv = append(argv, "./...")
	} else {
		// "./..." does not reach into the modules of a workspace.
		uses := regexp.MustCompile(`(?m)^\s*(?:use\s+)?(\./[\w./-]+)\s*(?://.*)?$`)
		for _, use := range uses.FindAllStringSubmatch(manifest(root, "go.work"), -1) {
			argv = append(argv, "./"+path.Join(use[1], "..."))
		}
	}
	if len(argv) == 2 {
		return nil
	}
	return []Check{newCheck("go-tests", argv...)}
}

func rustChecks(root string) []Check {
	switch {
	case !isFile(filepath.Join(root, "Cargo.toml")):
		return nil
	case above(root, "Cargo.lock") == "": // with --locked it could only fail
		return []Check{newCheck("rust-tests", "cargo", "test")}
	}
	return []Check{newCheck("rust-tests", "cargo", "test", "--locked")}
}

func npmChecks(root string) []Check {
	var pkg struct{ Scripts map[string]any }
	_ = json.Unmarshal([]byte(manifest(root, "package.json")), &pkg) // a broken one has no scripts to run
	placeholder := regexp.MustCompile(`^(\s*(echo\b[^;&|]*|exit( \d+)?|true|:)?\s*(&&|;|$))*$`)
	var checks []Check
	for _, name := range []string{"test", "typecheck", "lint", "build"} {
		if script, _ := pkg.Scripts[name].(string); !placeholder.MatchString(script) {
			checks = append(checks, newCheck("npm-"+name, "npm", "run", name))
		}
	}
	return checks
}

func makeChecks(root string) []Check {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if text := manifest(root, name); text != "" {
			if regexp.MustCompile(`(?m)^([\w./-]+ +)*test( +[\w./-]+)* *::?([^=:]|$)`).MatchString(text) {
				return []Check{newCheck("make-test", "make", "test")}
			}
			break // make reads only the first
		}
	}
	return nil
}

func pythonChecks(p *workspace.Project) []Check {
	for _, dir := range []string{"tests", "test", "core/tests"} {
		tree, _ := p.Walk(context.Background(), dir) // a directory that leads outside holds no tests of ours
		var files []string
		for _, source := range tree.Sources {
			if name := path.Base(source.Path); matches("test*.py", name) || matches("*_test.py", name) {
				files = append(files, source.Path)
			}
		}
		switch {
		case len(files) == 0:
		case needPytest(p.Root(), files):
			return []Check{newCheck("python-tests", "python", "-m", "pytest", dir, "-q")}
		default:
			return []Check{newCheck("python-tests", "python", "-m", "unittest", "discover", "-s", dir, "-q")}
		}
	}
	switch files := glob(p.Root(), "test_*.py"); {
	case len(files) == 0:
		return nil
	case needPytest(p.Root(), files):
		return []Check{newCheck("python-tests", "python", "-m", "pytest", ".", "-q")}
	}
	return []Check{rootUnittest()}
}

func rootUnittest() Check {
	return newCheck("python-tests", "python", "-m", "unittest", "discover", "-s", ".", "-p", "test_*.py", "-q")
}

// needPytest reports whether unittest would miss some of the tests in files.
func needPytest(root string, files []string) bool {
	marks := regexp.MustCompile(`(?m)^(async +)?def test_|^\s*(import|from) +pytest\b|^class Test\w*(\((object)?\))?:`)
	return slices.ContainsFunc(files[:min(len(files), maxTestFilesRead)], func(file string) bool {
		return !matches("test*.py", path.Base(file)) || marks.MatchString(manifest(root, file))
	})
}

func isPython(root string) bool {
	return slices.ContainsFunc([]string{"pyproject.toml", "setup.cfg", "*.py", "src/*.py", "*/__init__.py", "src/*/__init__.py"},
		func(pattern string) bool { return hasFile(root, pattern) })
}

// HasRootTest reports whether a bootstrap check has anything to run yet.
func HasRootTest(p *workspace.Project) bool { return hasFile(p.Root(), "test_*.py") }

func matches(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}

func glob(dir, pattern string) []string {
	files, _ := fs.Glob(os.DirFS(dir), pattern)
	return files
}

func hasFile(dir, pattern string) bool { return len(glob(dir, pattern)) > 0 }

// above returns the nearest directory, from dir up, that holds the file.
func above(dir, file string) string {
	for ; !isFile(filepath.Join(dir, file)); dir = filepath.Dir(dir) {
		if dir == "/" {
			return ""
		}
	}
	return dir
}

// manifest returns the text of a small file, or nothing.
func manifest(dir, file string) string {
	name := filepath.Join(dir, file)
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxManifestBytes {
		return ""
	}
	data, _ := os.ReadFile(name)
	return strings.ReplaceAll(string(workspace.Text(data)), "\r\n", "\n")
}
