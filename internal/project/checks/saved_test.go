package checks

import (
	"encoding/json"
	"strings"
	"testing"

	"free4chat-agent/internal/proc"
)

// carried finds checks in one folder, and restores them in another by way of JSON.
func carried(t *testing.T, from, to Shell) Set {
	t.Helper()
	data, err := json.Marshal(from.Save(find(t, from)))
	var saved Saved
	if err != nil || json.Unmarshal(data, &saved) != nil || strings.Contains(string(data), "the operator's own") {
		t.Fatalf("saved as %s, %v", data, err)
	}
	return to.Restore(saved)
}

func TestSavedChecksRunElsewhereAsTheyWereDefined(t *testing.T) {
	start := project(t, files{"sub/check": "#!/bin/sh\nexit 0\n", "old/x": ""}, "NOTE=the operator's own")
	write(t, start, files{File: `{"checks":[{"id":"a","cwd":"sub","argv":["./check","` + start.Root + `/data"],"env":{"MODE":"strict"}},
		{"id":"b","cwd":"old","argv":["true"]}, {"id":"c","argv":["env"],"env":{"PATH":"/usr/bin:/bin"}}]}`})
	stage := project(t, files{File: `{"checks":[]}`, "data": "staged", "sub/check": "#!/bin/sh\necho $MODE $(cat $1); exit 3\n"})
	started := 0
	stage.Start = func(s proc.Spec) (*proc.Tree, error) { started++; return proc.Start(s) }

	all := carried(t, start, stage).All()
	r := stage.Run(t.Context(), all[0].Command, nil)
	if got := stage.Judge(all[0], r, nil); r.Stdout != "strict staged\n" || got.Status != Failed || started != 1 {
		t.Errorf("output %q, outcome %+v, %d started by the hook", r.Stdout, got, started)
	}
	if got := stage.Judge(all[1], Result{}, nil); got.Status != Unavailable || got.Detail != "missing the folder old" {
		t.Errorf("a check whose folder has gone: %+v", got)
	}
	if len(all[2].Env) != 1 {
		t.Errorf("a check with its own PATH got %d variables", len(all[2].Env))
	}
}

func TestSavedChecksUseTheToolsOfTheirNewFolder(t *testing.T) {
	content := files{"api/tests/test_a.py": "import pytest", "api/setup.py": "", "api/.venv/bin/python": "#!", "web/go.mod": ""}
	stage := project(t, content)
	got := carried(t, project(t, content), stage).For([]string{"api/a.py"})
	if len(got) != 1 || got[0].Argv[0] != stage.Root+"/api/.venv/bin/python" || got[0].Cwd != stage.Root+"/api" {
		t.Errorf("checks = %+v", got)
	}
}

func TestFilesThatDecideChecksOrRunUnaskedHaveARole(t *testing.T) {
	for role, names := range map[Role]string{
		Tests:         "a/b_test.go test_a.py web/App.spec.tsx src/test/java/A.java src/CartTest.java pkg/testdata/x Tests/a.swift",
		Definitions:   ".protoagent/project.json Makefile web/package.json tests/conftest.py vitest.config.ts",
		CI:            ".github/workflows/test.yml .gitlab-ci.yml Jenkinsfile",
		Hooks:         ".husky/pre-commit .pre-commit-config.yaml .envrc .vscode/tasks.json",
		AgentSettings: ".claude/hooks/a.sh CLAUDE.md api/AGENTS.md .mcp.json .github/copilot-instructions.md",
		"":            "main.go src/hooks/useCart.ts contest/latest.java README.md .github/CODEOWNERS test",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := RoleOf(name); got != role {
				t.Errorf("RoleOf(%q) = %q, want %q", name, got, role)
			}
		}
	}
}
