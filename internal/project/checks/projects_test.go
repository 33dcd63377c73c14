package checks

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/testenv"
)

type files = map[string]string

// project returns the shell of a new project, for this process's environment
// and the given entries.
func project(tb testing.TB, content files, environ ...string) Shell {
	tb.Helper()
	root, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	p := Shell{Root: root, Environ: append(env.Without(os.Environ(), "VIRTUAL_ENV", "PYTHONPATH", "CI"), environ...)}
	write(tb, p, content)
	return p
}

// write makes executable those files that start with #!.
func write(tb testing.TB, p Shell, content files) {
	tb.Helper()
	for name, text := range content {
		name, mode := filepath.Join(p.Root, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), mode)); err != nil {
			tb.Fatal(err)
		}
	}
}

func find(tb testing.TB, p Shell) Set {
	tb.Helper()
	set, err := p.Find(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

func discover(t *testing.T, p Shell) []Check {
	t.Helper()
	return find(t, p).All()
}

func judged(t *testing.T, p Shell, c Check) Outcome {
	t.Helper()
	r := p.Run(t.Context(), c.Command, nil)
	t.Logf("%s\n%s%s", c.Command, r.Stdout, r.Stderr)
	return p.Judge(c, r, nil)
}

// trial is a change to a working project, and the verdict that it deserves,
// followed by the names of any failures.
type trial struct {
	change files
	want   string
}

// try runs the project's only check for each trial, and then with its program
// uninstalled.
func try(t *testing.T, working files, program string, trials map[string]trial) {
	for name, tt := range trials {
		t.Run(name, func(t *testing.T) {
			content := maps.Clone(working)
			maps.Copy(content, tt.change)
			p := project(t, content)
			checks := discover(t, p)
			if len(checks) != 1 {
				t.Fatalf("checks = %+v", checks)
			}
			o := judged(t, p, checks[0])
			line := strings.TrimSuffix(strings.TrimPrefix(Combine([]Outcome{o}).Line(), "Verification: "), ". Details: /trace.")
			if got := strings.Join(append([]string{line}, o.Failures...), ": "); !matches(tt.want, got) && got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
	t.Run("no toolchain", func(t *testing.T) {
		p := project(t, working, "PATH="+t.TempDir())
		if v := p.Judge(discover(t, p)[0], Result{}, nil); v.Status != Unavailable || v.Code != RunnerUnavailable || v.Detail != "missing "+program {
			t.Errorf("got %+v", v)
		}
	})
}

func TestGoProject(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	const goMod = "module example.com/m\n\ngo 1.21\n"
	importing := func(pkg string) string { return "package m\n\nimport _ \"" + pkg + "\"\n\nconst N = 1\n" }
	skipping := func(line string) string {
		return "package m\n\nimport \"testing\"\n\nfunc TestS(t *testing.T) {\n" + line + "\n}\n"
	}
	try(t, files{
		"go.mod": goMod, "m.go": "package m\n\nconst N = 1\n", "untested/u.go": "package untested\n",
		"m_test.go": "package m\n\nimport \"testing\"\n\nfunc TestN(t *testing.T) {\n\tif N != 1 {\n\t\tt.Fail()\n\t}\n}\n",
	}, "go", map[string]trial{
		"passing":       {nil, "passed (go-tests)"},
		"failing":       {files{"m.go": "package m\n\nconst N = 2\n"}, "failed (go-tests exited with 1): TestN"},
		"broken":        {files{"m.go": "package m\n"}, "failed (go-tests exited with 1): example.com/m"},
		"no tests":      {files{"m_test.go": "package m\n"}, "failed (go-tests ran no tests)"},
		"all skipped":   {files{"m_test.go": skipping("t.Skip()")}, "failed (go-tests ran no tests)"},
		"may skip":      {files{"m_test.go": skipping("if testing.Short() { t.Skip() }")}, "passed (go-tests)"},
		"one skipped":   {files{"other_test.go": skipping("t.SkipNow()")}, "passed (go-tests)"},
		"own package":   {files{"m.go": importing("example.com/m/absent")}, "failed (go-tests exited with 1)*/m"},
		"undeclared":    {files{"m.go": importing("example.org/dep")}, "unavailable (missing example.org/dep)"},
		"not installed": {files{"m.go": importing("example.org/dep"), "go.mod": goMod + "require example.org/dep v1.0.0\n"}, "unavailable (missing example.org/dep)"},
	})
}

func TestUnittestProject(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	const test = "import unittest, app\nclass T(unittest.TestCase):\n    def test_n(self): self.assertEqual(app.N, 1)\n"
	try(t, files{"src/app/__init__.py": "N = 1\n", "tests/test_app.py": test}, "python", map[string]trial{
		"passing":     {nil, "passed (python-tests)"},
		"failing":     {files{"src/app/__init__.py": "N = 2\n"}, "failed (python-tests exited with 1): test_n (test_app.T*)"},
		"no tests":    {files{"tests/test_app.py": "import unittest\n"}, "failed (python-tests ran no tests)"},
		"all skipped": {files{"tests/test_app.py": strings.Replace(test, "class", "@unittest.skip('')\nclass", 1)}, "failed (python-tests ran no tests)"},
		"own module":  {files{"src/app/__init__.py": "import app.absent\n"}, "failed (python-tests exited with 1): test_app (*)"},
		"dependency":  {files{"src/app/__init__.py": "import absent_dep.sub\n"}, "unavailable (missing absent_dep)"},
	})
}

func TestPytestProject(t *testing.T) {
	if exec.Command(testenv.Program(t, "python3", "apt install python3"), "-c", "import pytest").Run() != nil {
		testenv.Missing(t, "pytest", "python3 -m pip install pytest")
	}
	const test = "import app, pytest\ndef test_n(): assert app.N == 1\n"
	try(t, files{"app.py": "N = 1\n", "test_app.py": test}, "python", map[string]trial{
		"passing":     {nil, "passed (python-tests)"},
		"failing":     {files{"app.py": "N = 2\nprint('No module named quoted')\n"}, "failed (python-tests exited with 1): test_app.py::test_n"},
		"no tests":    {files{"test_app.py": "import pytest\n"}, "failed (python-tests ran no tests)"},
		"all skipped": {files{"test_app.py": strings.Replace(test, "def", "@pytest.mark.skip\ndef", 1)}, "failed (python-tests ran no tests)"},
		"dependency":  {files{"app.py": "import absent_dep\n"}, "unavailable (missing absent_dep)"},
	})
}

func TestVirtualEnvironmentWithoutPytestIsUnavailable(t *testing.T) {
	p := project(t, files{"tests/test_a.py": "def test_a(): pass\n"})
	venv := filepath.Join(p.Root, ".venv")
	if out, err := exec.Command(testenv.Program(t, "python3", "apt install python3"), "-m", "venv", "--without-pip", venv).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	checks := discover(t, p)
	v := Combine([]Outcome{judged(t, p, checks[0])})
	if checks[0].Argv[0] != venv+"/bin/python" || v.Code != RunnerUnavailable || v.Line() != "Verification: unavailable (missing pytest). Details: /trace." {
		t.Errorf("%s gives %+v", checks[0].Command, v)
	}
}

func TestRustProject(t *testing.T) {
	testenv.Program(t, "cargo", "apt install cargo")
	t.Setenv("CARGO_NET_OFFLINE", "true")
	const manifest = "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"
	try(t, files{
		"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn n() { assert_eq!(1, 1) }\n",
		"Cargo.lock": "version = 3\n\n[[package]]\nname = \"m\"\nversion = \"0.1.0\"\n",
	}, "cargo", map[string]trial{
		"passing":    {nil, "passed (rust-tests)"},
		"failing":    {files{"src/lib.rs": "#[test]\nfn n() { assert_eq!(1, 2) }\n"}, "failed (rust-tests exited with 101): n"},
		"no tests":   {files{"src/lib.rs": ""}, "failed (rust-tests ran no tests)"},
		"dependency": {files{"Cargo.toml": manifest + "[dependencies]\nabsent-dep = \"1\"\n"}, "unavailable (missing absent-dep)"},
	})
}

func TestNpmProject(t *testing.T) {
	testenv.Program(t, "npm", "apt install npm")
	t.Setenv("HOME", t.TempDir())
	const test = "require('node:test')('n', () => require('node:assert').equal(require('./app'), 1))\n"
	try(t, files{"package.json": `{"scripts":{"test":"node --test"}}`, "app.js": "module.exports = 1\n", "app.test.js": test}, "npm", map[string]trial{
		"passing":    {nil, "passed (npm-test)"},
		"failing":    {files{"app.js": "module.exports = 2\n"}, "failed (npm-test exited with 1): n"},
		"no tests":   {files{"package.json": `{"scripts":{"test":"cd empty && node --test"}}`, "empty/x": ""}, "failed (npm-test ran no tests)"},
		"own module": {files{"app.js": "require('./absent')\n"}, "failed (npm-test exited with 1): n"},
		"dependency": {files{"app.js": "require('@absent/dep/file')\n"}, "unavailable (missing @absent/dep)"},
		"runner":     {files{"package.json": `{"scripts":{"test":"absent-runner"}}`}, "unavailable (missing absent-runner)"},
	})
}

func TestMakeProject(t *testing.T) {
	testenv.Program(t, "make", "apt install make")
	try(t, files{"Makefile": "test:\n\tgo version\n"}, "make", map[string]trial{
		"passing":       {nil, "passed (make-test)"},
		"failing":       {files{"Makefile": "test:\n\tfalse\n"}, "failed (make-test exited with 2)"},
		"not phony":     {files{"test/data": ""}, "failed (make-test ran no tests)"},
		"runner":        {files{"Makefile": "test:\n\tabsent-runner -v\n"}, "unavailable (missing absent-runner)"},
		"optional tool": {files{"Makefile": "test:\n\tabsent-tool; false\n"}, "failed (make-test exited with 2)"},
		"in a subshell": {files{"Makefile": "test:\n\tcd . && absent-runner\n"}, "unavailable (missing absent-runner)"},
	})
}

func TestGoTestsThatAllSkipUnderAConditionAreNoPass(t *testing.T) {
	const need, rarely = `if os.Getenv("DATABASE") == "" { t.Skip() }`, `if os.Getenv("SHORT") != "" { t.Skip() }`
	for name, c := range map[string]struct{ tests, want string }{
		"itself":            {"func TestA(t *testing.T) { " + need + " }", "go test -v ./...: failed"},
		"by a helper":       {"func need(t *testing.T) { " + need + " }\nfunc TestA(t *testing.T) { need(t) }", "go test -v ./...: failed"},
		"in subtests":       {`func TestA(t *testing.T) { t.Run("a", func(t *testing.T) { ` + need + ` }) }`, "go test -v ./...: failed"},
		"but for a subtest": {`func TestA(t *testing.T) { t.Run("a", func(t *testing.T) {}); t.Run("b", func(t *testing.T) { ` + need + ` }) }`, "go test -v ./...: passed"},
		"by TestMain":       {`func TestMain(m *testing.M) { if os.Getenv("DATABASE") == "" { return }; m.Run() }` + "\nfunc TestA(t *testing.T) { t.Log() }", "go test -v ./...: failed"},
		"by its exit":       {`func TestMain(m *testing.M) { if os.Getenv("DATABASE") == "" { os.Exit(0) }; m.Run() }` + "\nfunc TestA(t *testing.T) { t.Log() }", "go test -v ./...: failed"},
		"or prints":         {`func TestA(t *testing.T) { ` + rarely + `; os.Stdout.WriteString("no newline") }`, "go test -v ./...: passed"},
		"or is silenced":    {`func TestMain(m *testing.M) { func() { os.Stdout, _ = os.Open(os.DevNull); return }(); os.Exit(m.Run()) }` + "\nfunc TestA(t *testing.T) { " + rarely + " }", "go test -v ./...: passed"},
		"or runs":           {"func TestA(t *testing.T) { " + rarely + " }", "go test -v ./...: passed"},
		"but for one":       {"func TestA(t *testing.T) { " + need + " }\nfunc TestB(t *testing.T) { t.Log() }", "go test ./...: passed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := project(t, files{"go.mod": "module m\n", "m_test.go": "package m\nimport (\"os\"; \"testing\")\n" + c.tests})
			check := discover(t, p)[0]
			if got := "go " + strings.Join(check.Argv[1:], " ") + ": " + string(judged(t, p, check).Status); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestProjectThatNeverHadTestsHasNoCheckToFail(t *testing.T) {
	p := project(t, files{"go.mod": "module m\n", "m.go": "package m\n"})
	check := discover(t, p)[0]
	if o := judged(t, p, check); o.Status != NotRun || o.Code != NoChecks {
		t.Errorf("got %+v", o)
	}
	write(t, p, files{"m.go": "package"})
	if o := judged(t, p, check); o.Status != Failed {
		t.Errorf("with a file that does not build: %+v", o)
	}
}

func TestCheckElsewhereTestsTheCopyWithTheProjectsTools(t *testing.T) {
	testenv.Program(t, "npm", "apt install npm")
	const test = "import unittest, app\nclass T(unittest.TestCase):\n    def test_n(self): self.assertEqual(app.N, 1)\n"
	content := files{
		"src/app/__init__.py": "N = 1\n", "tests/test_app.py": test,
		"web/package.json": `{"scripts":{"test":"node test.js"}}`, "web/test.js": "require('dep')\n",
	}
	before, p := project(t, content), project(t, content, "HOME="+t.TempDir())
	write(t, p, files{
		"src/app/__init__.py": "N = 2\n", "web/test.js": "throw 1\n", "web/node_modules/dep/index.js": "",
		".venv/bin/python": "#!/bin/sh\nHOME='" + os.Getenv("HOME") + "' exec " + testenv.Program(t, "python3", "apt install python3") + ` "$@"`,
	})
	checks := discover(t, p)
	if len(checks) != 2 {
		t.Fatalf("checks = %s", described(checks))
	}
	for _, c := range checks {
		if there, here := judged(t, p, p.Elsewhere(c, before.Root)), judged(t, p, c); here.Status != Failed || there.Status != Passed {
			t.Errorf("in the project %+v, in the copy %+v", here, there)
		}
	}
}
