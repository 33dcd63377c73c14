package checks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func described(checks []Check) string {
	var lines []string
	for _, c := range checks {
		lines = append(lines, c.ID+": "+c.String())
	}
	return strings.Join(lines, "; ")
}

func TestEachSuiteIsFoundOnceWithItsOwnTools(t *testing.T) {
	const jest = `{"scripts":{"test":"jest"}}`
	const testCase = "import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self): pass\n"
	for name, tt := range map[string]struct {
		files files
		want  string
	}{
		"nothing":               {files{"README.md": "", "tests/data.txt": ""}, ""},
		"Go with a tests dir":   {files{"go.mod": "", "tests/a_test.go": "", "gen.py": ""}, "go-tests: go test ./..."},
		"Go workspace":          {files{"go.work": "go 1.21\nuse ./a\nuse (\n\t./b/c // x\n)\n"}, "go-tests: go test ./a/... ./b/c/..."},
		"unittest":              {files{"test/test_a.py": testCase}, "python-tests: python3 -m unittest discover -s test -q"},
		"unittest at the root":  {files{"test_a.py": testCase}, "python-tests: python3 -m unittest discover -s . -p 'test_*.py' -q"},
		"pytest function":       {files{"core/tests/unit/test_a.py": "\ufeffdef test_a(): pass\r\n"}, "python-tests: python3 -m pytest core/tests -q"},
		"pytest import":         {files{"tests/test_a.py": "import pytest\n" + testCase}, "python-tests: python3 -m pytest tests -q"},
		"pytest class":          {files{"test_a.py": "class TestA:\n    pass\n"}, "python-tests: python3 -m pytest . -q"},
		"Rust":                  {files{"Cargo.toml": "", "Cargo.lock": "", "tests/a.rs": ""}, "rust-tests: cargo test --locked"},
		"Rust without its lock": {files{"Cargo.toml": ""}, "rust-tests: cargo test"},
		"npm": {files{"package.json": "\ufeff" + `{"scripts":{"build":"tsc","lint":"echo x && eslint .","start":"x",` +
			`"typecheck":"","test":"echo \"Error: no test specified\" && exit 1"}}`}, "npm-lint: npm run lint; npm-build: npm run build"},
		"broken package.json": {files{"package.json": "{"}, ""},
		"make":                {files{"Makefile": "check test: all\r\n\ttrue\r\n", "go.mod": ""}, "go-tests: go test ./...; make-test: make test"},
		"make without it":     {files{"Makefile": ".PHONY: test\ntest := 1\nunit-test:\ntest-all:\n"}, ""},

		"pytest's own paths":   {files{"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = [\"checks\"]\n"}, "python-tests: python3 -m pytest -q"},
		"tests in a package":   {files{"setup.py": "", "app/__init__.py": "", "app/tests/test_a.py": "def test_a(): pass\n"}, "python-tests: python3 -m pytest -q"},
		"Django":               {files{"manage.py": "import django\n", "shop/tests.py": ""}, "python-tests: python3 manage.py test"},
		"virtual environment":  {files{"test/test_a.py": testCase, "uv.lock": "", "venv/bin/python": "#!"}, "python-tests: python -m unittest discover -s test -q"},
		"uv":                   {files{"tests/test_a.py": "import pytest", "uv.lock": "", "bin/uv": "#!"}, "python-tests: uv run --frozen python -m pytest tests -q"},
		"poetry":               {files{"tests/test_a.py": "import pytest", "poetry.lock": "", "bin/poetry": "#!"}, "python-tests: poetry run python -m pytest tests -q"},
		"uv, not installed":    {files{"tests/test_a.py": "import pytest", "uv.lock": ""}, "python-tests: python3 -m pytest tests -q"},
		"pnpm by its lock":     {files{"pnpm-lock.yaml": "", "web/package.json": jest}, "npm-test:web: pnpm run test"},
		"yarn as declared":     {files{"package.json": `{"packageManager":"yarn@4.1.0","scripts":{"test":"jest"}}`, "package-lock.json": ""}, "npm-test: yarn run test"},
		"bun":                  {files{"package.json": jest, "bun.lock": ""}, "npm-test: bun run test"},
		"Maven":                {files{"pom.xml": ""}, "maven-tests: mvn -B test"},
		"wrapper above":        {files{"api/pom.xml": "", "mvnw": "#!"}, "maven-tests:api: ../mvnw -B test"},
		"wrapper with no mode": {files{"build.gradle.kts": "", "gradlew": ""}, "gradle-tests: sh gradlew test"},
		"fixtures and ignored": {files{"a/testdata/go.mod": "", "out/package.json": jest, ".gitignore": "out\n"}, ""},

		"make as another name": {files{"go.mod": "", "Makefile": "GO ?= go\ntest: deps\n\t$(info testing)\n\t@$(GO) test -v ./...\ndeps:\n\tgo get -v ./...\n"}, "go-tests: go test ./..."},
		"make with its flags":  {files{"go.mod": "", "Makefile": "test: unit\nunit:\n\tgo test -tags db \\\n\t  ./...\n"}, "make-test: make test"},
		"make with variables":  {files{"go.mod": "", "Makefile": "export DB = x\ntest:\n\tgo test ./...\n"}, "make-test: make test"},
		"make that only says":  {files{"go.mod": "", "Makefile": "test:\n\t@echo run go test\n"}, "go-tests: go test ./...; make-test: make test"},
		"make by a script":     {files{"go.mod": "", "Makefile": "test:\n\t./ci/test.sh\n", "ci/test.sh": "set -e\ngo test -race \\\n ./...\n"}, "make-test: make test"},
		"make by an include":   {files{"go.mod": "", "Makefile": "include go.mk\ntest: unit\n", "go.mk": "unit:\n\tgo test -race ./...\n"}, "make-test: make test"},
		"make for a part":      {files{"go.mod": "", "Makefile": "test:\n\tgo test -run Smoke ./...\n"}, "go-tests: go test ./...; make-test: make test"},
		"make for a folder":    {files{"go.mod": "", "web/package.json": jest, "Makefile": "test:\n\tcd web && npm test\n"}, "go-tests: go test ./...; make-test: make test"},
		"script in a script":   {files{"package.json": `{"scripts":{"pretest":"npm run lint","test":"jest","lint":"x","build":"x"}}`}, "npm-test: npm run test; npm-build: npm run build"},
		"npm workspaces": {files{"package.json": `{"workspaces":["packages/*"],"scripts":{"test":"npm test --workspaces"}}`,
			"packages/a/package.json": jest, "site/package.json": jest}, "npm-test: npm run test; npm-test:site: npm run test"},
		"workspaces left out": {files{"package.json": `{"workspaces":["a"],"scripts":{"test":"node --test test/"}}`, "a/package.json": jest},
			"npm-test: npm run test; npm-test:a: npm run test"},
		"pnpm workspace": {files{"package.json": `{"scripts":{"test":"pnpm -r test"}}`, "pnpm-lock.yaml": "",
			"pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n", "libs/x/y/package.json": jest}, "npm-test: pnpm run test"},
		"Maven modules": {files{"pom.xml": "<module>a</module><!-- <module>c</module> -->", "a/pom.xml": "<module>b</module>", "a/b/pom.xml": "", "c/pom.xml": ""},
			"maven-tests: mvn -B test; maven-tests:c: mvn -B test"},
		"Gradle projects": {files{"settings.gradle": "", "gradlew": "#!", "a/build.gradle": "", "b/settings.gradle": ""},
			"gradle-tests: ./gradlew test; gradle-tests:b: ../gradlew test"},
		"cargo workspace": {files{"Cargo.toml": "[workspace]\nmembers = [\n  \"a\",\n]\nexclude = [\"fuzz\"]\n", "a/Cargo.toml": "", "fuzz/Cargo.toml": ""},
			"rust-tests: cargo test --workspace; rust-tests:fuzz: cargo test"},
		"Go modules":           {files{"go.mod": "", "tools/go.mod": ""}, "go-tests: go test ./...; go-tests:tools: go test ./..."},
		"modules of a go.work": {files{"go.work": "use ./a\n", "a/go.mod": ""}, "go-tests: go test ./a/..."},
	} {
		p := project(t, tt.files)
		write(t, p, files{"bin/python3": "#!", "bin/go": "#!", "bin/make": "#!", "bin/npm": "#!", "bin/pnpm": "#!", "bin/cargo": "#!", "bin/mvn": "#!"})
		p.Environ = []string{"PATH=" + p.Root + "/bin"}
		if got := described(discover(t, p)); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestAChangeSelectsTheSubProjectsThatItTouches(t *testing.T) {
	const jest = `{"scripts":{"test":"jest"}}`
	content := files{"web/package.json": jest, "web/admin/package.json": jest, "website/package.json": jest}
	parts := find(t, project(t, content))
	content["go.mod"] = ""
	whole := find(t, project(t, content))
	for _, tt := range []struct {
		set           Set
		changed, want string
	}{
		{parts, "", "npm-test:web npm-test:website"},
		{parts, "web/admin/a.js", "npm-test:web npm-test:web/admin"},
		{parts, "run.sh", ""},
		{whole, "", "go-tests"},
		{whole, "main.go website/a.js", "go-tests npm-test:website"},
	} {
		var ids []string
		for _, c := range tt.set.For(strings.Fields(tt.changed)) {
			ids = append(ids, c.ID)
		}
		if got := strings.Join(ids, " "); got != tt.want {
			t.Errorf("for %q: got %q, want %q", tt.changed, got, tt.want)
		}
	}
}

func TestPythonWithoutTestsGetsABootstrapCheck(t *testing.T) {
	p := project(t, files{"app.py": ""})
	set := find(t, p)
	if checks := set.For(nil); len(checks) != 1 || !checks[0].Bootstrap || len(set.For([]string{"app.py"})) > 0 {
		t.Fatalf("checks = %+v", checks)
	}
	write(t, p, files{"test_app.py": ""})
	if len(set.For([]string{"app.py"})) != 1 {
		t.Error("the new test was not noticed")
	}
}

func BenchmarkFindAmong100000Files(b *testing.B) {
	content := files{"go.mod": "module m\n"}
	for i := range 500 {
		content[fmt.Sprintf("packages/p%d/package.json", i)] = `{"scripts":{"test":"jest","lint":"eslint ."}}`
		for j := range 199 {
			content[fmt.Sprintf("packages/p%d/src/f%d.js", i, j)] = ""
		}
	}
	p := project(b, content)
	for b.Loop() {
		if n := len(find(b, p).All()); n != 1001 {
			b.Fatalf("%d checks", n)
		}
	}
}

func TestProjectFileReplacesDiscovery(t *testing.T) {
	p := project(t, files{"go.mod": "", "sub/run.sh": "#!/bin/sh\n", File: `{"checks":[]}`})
	if checks := discover(t, p); len(checks) > 0 {
		t.Errorf("an empty list gives %+v", checks)
	}

	write(t, p, files{File: "\ufeff\r\n" + `{"version":1,"Checks":[
		{"id":"script","argv":["./run.sh"],"cwd":"sub","env":{"A":"1"},"paths":["./sub/"],"timeout_seconds":300},
		{"id":"exact","argv":["sh"],"env":{"PATH":"/bin"}},
		{"id":"absent","argv":["absent-runner"]}]}` + "\r\n"})
	checks := discover(t, p)
	if c := checks[0]; c.Argv[0] != p.Root+"/sub/run.sh" || c.Cwd != p.Root+"/sub" || c.Env["A"] != "1" || c.Env["PATH"] == "" ||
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
		list(`{"id":"a","argv":["sh"],"timeout_seconds":3601}`):   "from 1 to 3600",
	} {
		_, err := project(t, files{File: text}).Find(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), File) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestProjectFileMayNotBeALink(t *testing.T) {
	p := project(t, files{"editable/project.json": `{"checks":[]}`})
	if err := os.Symlink("editable", filepath.Join(p.Root, ".protoagent")); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Find(t.Context()); err == nil || !strings.Contains(err.Error(), "symbolic link") {
		t.Errorf("got %v", err)
	}
}
