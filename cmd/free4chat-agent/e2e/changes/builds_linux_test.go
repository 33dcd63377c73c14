package changes

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
)

// builtCrate is a library that ignores its lock file, and whose test has passed.
func builtCrate(t *testing.T, targetDir string) *rig.Machine {
	cargo := testenv.Program(t, "cargo", "rustup")
	m := rig.New(t)
	m.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
	if targetDir != "" {
		m.Setenv("CARGO_TARGET_DIR", filepath.Join(m.Home, targetDir))
	}
	m.Commit(map[string]string{
		".gitignore": "/target\nCargo.lock\n", "src/answer": "42",
		"Cargo.toml": "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
		"src/lib.rs": `#[test] fn answers() { assert_eq!(include!("answer"), 42) }`,
	})
	build := exec.Command(cargo, "test")
	build.Dir, build.Env = m.Project, m.Env()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return m
}

func TestNoBuildOfOtherFilesDecidesACheck(t *testing.T) {
	for name, targetDir := range map[string]string{"in the project": "", "outside it": "builds"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := open(t, builtCrate(t, targetDir), "--sandbox")
			const test = "exec cat Cargo.lock; cargo test 2>&1 | grep 'test result'"
			c := w.work("edit src/answer 41 && " + test)
			if k := c.Checks[0]; k.Command != "cargo test" || k.Status != room.CheckFailed || k.FailedBefore {
				t.Fatalf("the Change breaks the test, and its check is %+v", k)
			}

			// The Agent does not get what was built without its Change, and the checks
			// do not get what it built before it took the edit back.
			w.SayInTask(c.TaskRequestID, test+" && exec git checkout -q src/answer && edit NOTES none")
			c = w.revised(c)
			wantText(t, c.Summary, `name = "sum"`)
			if strings.Count(c.Summary, "test result: FAILED") != 2 || !c.Passed() {
				t.Errorf("revision 2 is %+v", c.ChangeReport)
			}
		})
	}
}

func TestAFailureFromAPackageThatTheAgentInstalledIsNew(t *testing.T) {
	m := newProject(t)
	m.Commit(map[string]string{"check.sh": "echo checked; grep -q v1 node_modules/left/version\n"})
	m.WriteFile("node_modules/left/version", "v1")
	c := open(t, m, "--sandbox").work("exec echo v2 > node_modules/left/version && edit b.txt upgraded")
	if k := c.Checks[0]; k.Status != room.CheckFailed || k.FailedBefore {
		t.Errorf("the check is %+v", k)
	}
}
