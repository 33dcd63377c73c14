package checks

import (
	"os"
	"path"
	"slices"
	"strings"
)

const maxTestFilesRead = 200

var (
	pytestSection = pattern(`(?m)^\[(tool[.:])?pytest[\].]`)
	testPaths     = pattern(`(?m)^testpaths\s*=\s*(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)`)
	pathWord      = pattern(`([\w.*/-]+)`)
	pytestStyle   = pattern(`(?m)^(async +)?def test_|^\s*(import|from) +pytest\b|^class Test\w*(\((object)?\))?:`)
)

func (f folder) python() []suite {
	config := f.read("pytest.ini") + f.read("pyproject.toml") + f.read("setup.cfg") + f.read("tox.ini")
	configured := f.has("pytest.ini", "conftest.py") || pytestSection().MatchString(config)
	if paths := captures(pathWord(), strings.Join(captures(testPaths(), config), " ")); len(paths) > 0 {
		return f.pytest(paths, "-q")
	}
	if f.has("manage.py") && !configured && strings.Contains(f.read("manage.py"), "django") {
		s := f.pythonSuite("manage.py", "test")
		s.untested = len(f.pythonTests("")) == 0
		return []suite{s}
	}
	for _, dir := range []string{"tests", "test", "core/tests"} {
		switch files := f.pythonTests(dir + "/"); {
		case len(files) == 0:
		case configured || f.needPytest(files):
			return f.pytest([]string{dir}, dir, "-q")
		default:
			return []suite{f.pythonSuite("-m", "unittest", "discover", "-s", dir, "-q")}
		}
	}
	switch files := slices.DeleteFunc(f.pythonTests("test_"), func(rel string) bool { return strings.Contains(rel, "/") }); {
	case len(files) == 0:
	case configured || f.needPytest(files):
		return f.pytest([]string{"."}, ".", "-q")
	default:
		return []suite{f.rootUnittest()}
	}
	return f.packagedTests(configured)
}

// packagedTests finds tests that lie inside a Python project's packages.
func (f folder) packagedTests(configured bool) []suite {
	if !configured && !f.has("pyproject.toml", "setup.py", "setup.cfg") {
		return nil
	}
	files := slices.DeleteFunc(f.pythonTests(""), func(rel string) bool {
		top, _, _ := strings.Cut(strings.TrimPrefix(rel, "src/"), "/")
		return !f.has(top+"/__init__.py", "src/"+top+"/__init__.py")
	})
	switch {
	case len(files) == 0:
		return nil
	case configured || f.needPytest(files):
		return f.pytest([]string{"."}, "-q")
	case strings.HasPrefix(files[0], "src/"):
		return []suite{f.pythonSuite("-m", "unittest", "discover", "-s", "src", "-q")}
	}
	return []suite{f.pythonSuite("-m", "unittest", "discover", "-q")}
}

func (f folder) pythonTests(prefix string) []string {
	var files []string
	for rel := range f.paths(prefix) {
		if name := path.Base(rel); strings.HasSuffix(name, "_test.py") || strings.HasSuffix(name, ".py") && strings.HasPrefix(name, "test") {
			files = append(files, rel)
		}
	}
	return files
}

// needPytest reports whether unittest would miss some of the tests in files.
func (f folder) needPytest(files []string) bool {
	return slices.ContainsFunc(files[:min(len(files), maxTestFilesRead)], func(file string) bool {
		return !strings.HasPrefix(path.Base(file), "test") || pytestStyle().MatchString(f.read(file))
	})
}

// pytest returns a suite that collects all the tests below paths, which may be globs.
func (f folder) pytest(paths []string, args ...string) []suite {
	s := f.pythonSuite(append([]string{"-m", "pytest"}, args...)...)
	s.runs = func(rel string, other suite) bool {
		return other.ID == pythonTests && slices.ContainsFunc(paths, func(p string) bool {
			p = path.Clean(p)
			return p == "." || strings.HasPrefix(rel+"/", p+"/") || matches(p, rel) || matches(p, rel+"/tests")
		})
	}
	return []suite{s}
}

func (f folder) rootUnittest() suite {
	return f.pythonSuite("-m", "unittest", "discover", "-s", ".", "-p", "test_*.py", "-q")
}

// pythonSuite runs the project's own Python: that of its virtual environment,
// else the one that its package manager provides, else the operator's.
func (f folder) pythonSuite(args ...string) suite {
	python := []string{"python3"}
	switch {
	case f.shell.variables(f.dir)["VIRTUAL_ENV"] != "":
		python = []string{"python"}
	case f.nearest("uv.lock") != "" && f.installed("uv"):
		python = []string{"uv", "run", "--frozen", "python"}
	case f.nearest("poetry.lock") != "" && f.installed("poetry"):
		python = []string{"poetry", "run", "python"}
	case !f.installed("python3"):
		python = []string{"python"}
	}
	return newSuite(pythonTests, append(python, args...)...)
}

func (f folder) isPython() bool {
	return f.has("pyproject.toml", "setup.cfg") || holdsPython(f.dir) || holdsPython(f.dir+"/src")
}

// holdsPython reports whether a module or a package lies directly in dir.
func holdsPython(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return strings.HasSuffix(e.Name(), ".py") || e.IsDir() && isFile(path.Join(dir, e.Name(), "__init__.py"))
	})
}

func (f folder) bootstrap() Check {
	c := f.rootUnittest().Check
	c.Bootstrap = true
	return c
}
