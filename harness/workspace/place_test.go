package workspace_test

import (
	"os"
	"strings"
	"testing"

	"free4chat-agent/harness/workspace/workspacetest"
)

func TestPlaceNoticesAnotherBranchAndAnotherFolder(t *testing.T) {
	f := setUp(t, files{"f": ""})
	on := func(want string) {
		t.Helper()
		if branch, err := f.Place(t.Context()); err != nil || branch != want {
			t.Errorf("Place = %q, %v; want %q", branch, err, want)
		}
	}
	on("")
	workspacetest.Commit(t, f.Project)
	on("main")
	workspacetest.Git(t, f.Project, "switch", "-qc", "topic")
	on("topic")

	f.ok(os.Rename(f.Root(), t.TempDir()+"/moved"))
	_, gone := f.Place(t.Context())
	f.write(files{"f": "a fresh checkout"})
	if _, replaced := f.Place(t.Context()); gone == nil || replaced == nil {
		t.Errorf("with the folder gone: %v; replaced: %v", gone, replaced)
	}
}

func TestInstructionsAreAFoldersAgentsFileOrElseItsClaudeFile(t *testing.T) {
	long := strings.Repeat("rule\n", 20_000)
	f := setUp(t, files{
		"AGENTS.md": long, "CLAUDE.md": "second", "case/Agents.MD": "\ufeffa\r\n", "blank/AGENTS.md": "\n", "blank/claude.md": "b",
		"rules.txt": "c", "linked/f": "", "leak/f": "", "local.json": "secret", ".gitignore": "claude.md\nlocal.json\n",
	})
	f.ok(os.Symlink("../rules.txt", f.path("linked/CLAUDE.md")))
	f.ok(os.Symlink("../local.json", f.path("leak/AGENTS.md")))
	for dir, want := range map[string][2]string{
		".": {"AGENTS.md", long}, "case": {"case/Agents.MD", "a\n"}, "blank": {"blank/claude.md", "b"}, "linked": {"linked/CLAUDE.md", "c"},
		"leak": {}, "absent": {}, "..": {},
	} {
		if rel, text := f.Instructions(dir); [2]string{rel, text} != want {
			t.Errorf("%s has %q: %.20q", dir, rel, text)
		}
	}
}
