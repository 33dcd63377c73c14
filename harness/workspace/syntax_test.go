package workspace_test

import (
	"os"
	"strings"
	"testing"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/testenv"
)

func TestNewSyntaxErrorsAreRejectedAndOldOnesTolerated(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	for _, tt := range []struct {
		file, good, bad string
		code            workspace.Code
	}{
		{"a.go", "package a\n", "package a\nfunc {\n", "introduced_go_syntax"},
		{"a.py", "\ufeffx = f'{1!r}é'\r\n", "def f(:\n", "introduced_python_syntax"},
		{"A.JSON", "\ufeff{\"a\": 1}\n", "{\"a\": 1,}\n", "introduced_json_syntax"},
		{"a.yml", "a: !Ref b\n---\nc: &x [1]\nd: *x\n", "a: 1\n---\nb: [\n", "introduced_yaml_syntax"},
	} {
		t.Run(tt.file, func(t *testing.T) {
			f, ctx := setUp(t, nil), t.Context()
			wantRejection(t, errOf(f.PrepareCreate(ctx, tt.file, tt.bad)), tt.code)
			f.create(tt.file, tt.good)
			wantRejection(t, errOf(f.PrepareReplace(ctx, tt.file, tt.bad, "")), tt.code)
			wantRejection(t, errOf(f.PrepareEdit(ctx, tt.file, tt.good, tt.bad, "")), tt.code)
			f.write(files{tt.file: tt.bad})
			f.apply(f.PrepareReplace(ctx, tt.file, "\n"+tt.bad, ""))
		})
	}
}

func TestDoubleEscapedNewlinesAreCalledOut(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	_, err := setUp(t, nil).PrepareCreate(t.Context(), "a.py", `def f():\n    return 1\n`)
	wantRejection(t, err, "introduced_python_syntax", "line 1", `literal \n`)
}

func TestFilesMalformedOnPurposeAreNotParsed(t *testing.T) {
	f := setUp(t, nil)
	for _, rel := range []string{"testdata/bad.go", "chart/templates/a.yaml", "tsconfig.base.json", ".vscode/settings.json"} {
		f.create(rel, "{{ // not valid")
	}
}

func TestSyntaxGuardRunsNothingFromTheProject(t *testing.T) {
	testenv.Program(t, "python3", "apt install python3")
	f := setUp(t, nil)
	payload := "open('" + f.path("ran") + "', 'w')\n"
	script := "#!/bin/sh\n: > " + f.path("ran") + "\n"
	f.write(files{"ast.py": payload, "sitecustomize.py": payload, ".venv/bin/python": script, ".venv/bin/python3": script})
	f.ok(os.Chmod(f.path(".venv/bin/python"), 0o755))
	f.ok(os.Chmod(f.path(".venv/bin/python3"), 0o755))
	t.Setenv("PATH", f.path(".venv/bin")+":"+os.Getenv("PATH"))
	t.Setenv("PYTHONPATH", f.Root())
	t.Chdir(f.Root())

	f.create("a.py", payload)
	wantRejection(t, errOf(f.PrepareCreate(t.Context(), "b.py", "(")), "introduced_python_syntax")
	if f.Revision("ran") != "" {
		t.Error("the project's code ran")
	}
}

func TestWithoutPythonTheChangeSaysItWasNotChecked(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	c, err := setUp(t, nil).PrepareCreate(t.Context(), "a.py", "(")
	if err != nil || !strings.Contains(c.Files[0].Note, "not checked") {
		t.Errorf("got %+v, %v", c, err)
	}
}
