package changes

import (
	"cmp"
	"errors"
	"fmt"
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
// setting, if any, is the variable or cargo's own setting that names a build folder.
func builtCrate(t *testing.T, setting string) *rig.Machine {
	m := rig.New(t)
	m.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
	switch builds := filepath.Join(m.Home, "builds"); setting {
	case "CARGO_TARGET_DIR":
		m.Setenv(setting, builds)
	case "target-dir", "build-dir":
		config := filepath.Join(m.Home, ".cargo", "config.toml")
		if err := errors.Join(os.Mkdir(filepath.Dir(config), 0o700), os.WriteFile(config, fmt.Appendf(nil, "[build]\n%s = %q\n", setting, builds), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	m.Commit(map[string]string{
		".gitignore": "/target\nCargo.lock\n", "src/answer": "42",
		"Cargo.toml": "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
		"src/lib.rs": `#[test] fn answers() { assert_eq!(include!("answer"), 42) }`,
	})
	cargoTest(t, m)
	return m
}

func cargoTest(t *testing.T, m *rig.Machine) {
	t.Helper()
	build := exec.Command(testenv.Program(t, "cargo", "rustup"), "test")
	build.Dir, build.Env = m.Project, m.Env()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestNoBuildOfOtherFilesDecidesACheck(t *testing.T) {
	for _, setting := range []string{"", "CARGO_TARGET_DIR", "build-dir"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			w := open(t, builtCrate(t, setting), "--sandbox")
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

func TestWithNoSandboxTheOperatorsBuildDecidesNoCheckAndStaysAsItWas(t *testing.T) {
	for _, setting := range []string{"CARGO_TARGET_DIR", "target-dir", "build-dir"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			m := builtCrate(t, setting)
			w := open(t, m, "--no-sandbox")
			task := w.StartTask(w.agent, "edit src/answer 41")
			w.Decide(w.WaitApproval(), room.AllowOnce)
			if k := w.WaitChange(task, room.ChangeOpen).Checks[0]; k.Status != room.CheckFailed || k.FailedBefore {
				t.Errorf("the Change breaks the test, and its check is %+v", k)
			}
			cargoTest(t, m)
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
