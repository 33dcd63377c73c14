package workspace_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

func TestGitStatusListsChanges(t *testing.T) {
	f := setUp(t, files{"kept": "", "é \"odd\"": "a"})
	if status, err := f.GitStatus(t.Context()); err != nil || status.Repository {
		t.Errorf("outside a repository: %+v, %v", status, err)
	}
	workspacetest.Commit(t, f.Project)
	f.write(files{"é \"odd\"": "changed", "new/file": ""})
	t.Setenv("GIT_DIR", t.TempDir())

	got, err := f.GitStatus(t.Context())
	want := workspace.GitStatus{Repository: true, Branch: "main", Changes: []workspace.GitChange{
		{Status: " M", Path: "é \"odd\""}, {Status: "??", Path: "new/"},
	}}
	if d := cmp.Diff(want, got); err != nil || d != "" {
		t.Errorf("%v\n%s", err, d)
	}
}

func TestGitStatusRunsNothingThatTheRepositoryConfigures(t *testing.T) {
	for _, key := range []string{"core.fsmonitor", "filter.Mine.clean", "filter.Mine.process", "hook"} {
		t.Run(key, func(t *testing.T) {
			f := setUp(t, files{"f": "a", "same": "a", ".gitattributes": "* filter=Mine\n"})
			workspacetest.Commit(t, f.Project)
			script := ".git/hooks/post-index-change"
			if key != "hook" {
				script = ".git/script"
				workspacetest.Git(t, f.Project, "config", key, f.path(script))
			}
			f.write(files{script: "#!/bin/sh\n: > " + f.path("ran") + "\n", "f": "b", "same": "a"})
			f.ok(os.Chmod(f.path(script), 0o755))

			status, err := f.GitStatus(t.Context())
			if err != nil || len(status.Changes) != 1 || f.Revision("ran") != "" {
				t.Fatalf("status = %+v, %v", status, err)
			}
			plain := exec.Command("git", "-C", f.Root(), "status")
			if _ = plain.Run(); f.Revision("ran") == "" {
				t.Error("plain git status does not run it either, so this proves nothing")
			}
		})
	}
}
