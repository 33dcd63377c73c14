package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

func described(checks []Check) string {
	var lines []string
	for _, c := range checks {
		lines = append(lines, c.ID+": "+strings.Join(c.Argv[1:], " "))
	}
	return strings.Join(lines, "; ")
}

func TestChecksAreDiscoveredByRealEvidence(t *testing.T) {
	const testCase = "import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self): pass\n"
	for name, tt := range map[string]struct {
		files files
		want  string
	}{
		"nothing":               {files{"README.md": "", "tests/data.txt": ""}, ""},
		"Go with a tests dir":   {files{"go.mod": "", "tests/a_test.go": "", "gen.py": ""}, "go-tests: test ./..."},
		"Go workspace":          {files{"go.work": "go 1.21\nuse ./a\nuse (\n\t./b/c // x\n)\n"}, "go-tests: test ./a/... ./b/c/..."},
		"unittest":              {files{"test/test_a.py": testCase}, "python-tests: -m unittest discover -s test -q"},
		"unittest at the root":  {files{"test_a.py": testCase}, "python-tests: -m unittest discover -s . -p test_*.py -q"},
		"pytest function":       {files{"core/tests/unit/test_a.py": "\ufeffdef test_a(): pass\r\n"}, "python-tests: -m pytest core/tests -q"},
		"pytest import":         {files{"tests/test_a.py": "import pytest\n" + testCase}, "python-tests: -m pytest tests -q"},
		"pytest class":          {files{"test_a.py": "class TestA:\n    pass\n"}, "python-tests: -m pytest . -q"},
		"Rust":                  {files{"Cargo.toml": "", "Cargo.lock": "", "tests/a.rs": ""}, "rust-tests: test --locked"},
		"Rust without its lock": {files{"Cargo.toml": ""}, "rust-tests: test"},
		"npm": {files{"package.json": "\ufeff" + `{"scripts":{"build":"tsc","lint":"echo x && eslint .","start":"x",` +
			`"typecheck":"","test":"echo \"Error: no test specified\" && exit 1"}}`}, "npm-lint: run lint; npm-build: run build"},
		"broken package.json": {files{"package.json": "{"}, ""},
		"make":                {files{"Makefile": "check test: all\r\n\ttrue\r\n", "go.mod": ""}, "go-tests: test ./...; make-test: test"},
		"make without it":     {files{"Makefile": ".PHONY: test\ntest := 1\nunit-test:\ntest-all:\n"}, ""},
	} {
		if got := described(discover(t, workspacetest.New(t, tt.files))); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestPythonWithoutTestsGetsABootstrapCheck(t *testing.T) {
	p := workspacetest.New(t, files{"app.py": ""})
	if checks := discover(t, p); len(checks) != 1 || !checks[0].Bootstrap || HasRootTest(p) {
		t.Fatalf("checks = %+v", checks)
	}
	workspacetest.Write(t, p, files{"test_app.py": ""})
	if !HasRootTest(p) {
		t.Error("the new test was not noticed")
	}
}

func TestProjectFileReplacesDiscovery(t *testing.T) {
	p := workspacetest.New(t, files{"go.mod": "", "sub/run.sh": "#!/bin/sh\n", workspace.ChecksFile: `{"checks":[]}`})
	if checks := discover(t, p); len(checks) > 0 {
		t.Errorf("an empty list gives %+v", checks)
	}

	if err := os.Chmod(filepath.Join(p.Root(), "sub/run.sh"), 0o755); err != nil {
		t.Fatal(err)
	}
	workspacetest.Write(t, p, files{workspace.ChecksFile: "\ufeff\r\n" + `{"version":1,"Checks":[
		{"id":"script","argv":["./run.sh"],"cwd":"sub","env":{"A":"1"},"paths":["./sub/"],"timeout_seconds":300},
		{"id":"exact","argv":["sh"],"env":{"PATH":"/bin"}},
		{"id":"absent","argv":["absent-runner"]}]}` + "\r\n"})
	checks := discover(t, p)
	if c := checks[0]; c.Argv[0] != p.Root()+"/sub/run.sh" || c.Cwd != p.Root()+"/sub" || c.Env["A"] != "1" || c.Env["PATH"] == "" ||
		c.Paths[0] != "sub" || c.TimeoutSeconds != 300 {
		t.Errorf("script = %+v", c)
	}
	if c := checks[1]; c.Argv[0] != "/bin/sh" || len(c.Env) != 1 {
		t.Errorf("exact = %+v", c)
	}
	if c := checks[2]; c.Missing != "absent-runner" {
		t.Errorf("absent = %+v", c)
	}
}

func TestBadProjectFileNamesItsFault(t *testing.T) {
	list := func(checks string) string { return `{"checks":[` + checks + `]}` }
	for text, want := range map[string]string{
		"":                                     "empty",
		"{}":                                   "no list of checks",
		"[]":                                   "the file cannot be a JSON array",
		"{\n\"checks\":[,]}":                   "line 2",
		list("") + "x":                         "after the closing brace",
		`{"version":2,"new":1}`:                "newer",
		strings.Repeat(" ", 32_769):            "over 32768 bytes",
		list(strings.Repeat(`{},`, 16) + `{}`): "over 16 checks",
		list(`{"id":"a","argv":"go test"}`):    "argv cannot be a JSON string",
		list(`{"id":"a","argv":["sh"],"envs":{}}`):                `unknown field "envs"`,
		list(`{"id":"a"}`):                                        "check 1: argv must name a program",
		list(`{"argv":["sh"]}`):                                   "check 1: its id",
		list(fmt.Sprintf(`{"id":"%065d","argv":["sh"]}`, 0)):      "1 to 64",
		list(`{"id":"a","argv":["sh"]},{"id":"a","argv":["sh"]}`): `check 2: the id "a" is used twice`,
		list(`{"id":"a","argv":["sh"],"cwd":".."}`):               "outside the project",
		list(`{"id":"a","argv":["sh"],"paths":["../x"]}`):         "outside the project",
		list(`{"id":"a","argv":["sh"],"timeout_seconds":601}`):    "from 1 to 600",
	} {
		_, err := Discover(workspacetest.New(t, files{workspace.ChecksFile: text}))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), workspace.ChecksFile) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestProjectFileMayNotBeALink(t *testing.T) {
	p := workspacetest.New(t, files{"editable/project.json": `{"checks":[]}`})
	if err := os.Symlink("editable", filepath.Join(p.Root(), ".protoagent")); err != nil {
		t.Fatal(err)
	}
	if _, err := Discover(p); err == nil || !strings.Contains(err.Error(), "symbolic link") {
		t.Errorf("got %v", err)
	}
}
