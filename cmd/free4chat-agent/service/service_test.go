package service_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/service"
	"free4chat-agent/internal/testenv"
)

func awkward(t *testing.T, system string) (service.Service, service.Manager) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	s := service.Service{
		Name: "f4c-test", Description: "A test", Dir: "/",
		Argv: []string{"/bin/sh", `say "$HOME" <100%h> & \`}, Env: map[string]string{"PATH": "/a b:/50%"},
	}
	m, err := service.For(system, s)
	if err != nil {
		t.Fatal(err)
	}
	return s, m
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze := testenv.Program(t, "systemd-analyze", "apt-get install systemd")
	_, m := awkward(t, "linux")
	if want := `ExecStart="/bin/sh" "say \"$$HOME\" <100%%h> & \\"` + "\n"; !strings.Contains(m.Content, want) {
		t.Errorf("the unit lacks %s:\n%s", want, m.Content)
	}
	path := filepath.Join(t.TempDir(), filepath.Base(m.Path))
	if err := os.WriteFile(path, []byte(m.Content), 0o644); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(analyze, "verify", "--recursive-errors=no", path).CombinedOutput(); err != nil || strings.Contains(string(out), "f4c-test") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestPropertyListReadsBackAsWritten(t *testing.T) {
	python := testenv.Program(t, "python3", "apt-get install python3")
	parse := exec.Command(python, "-c", "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))")
	parse.Env = os.Environ()
	s, m := awkward(t, "darwin")
	parse.Stdin = strings.NewReader(m.Content)
	out, err := parse.CombinedOutput()
	var got struct {
		ProgramArguments     []string
		EnvironmentVariables map[string]string
		RunAtLoad            bool
	}
	if json.Unmarshal(out, &got) != nil || !slices.Equal(got.ProgramArguments, s.Argv) || got.EnvironmentVariables["PATH"] != s.Env["PATH"] || !got.RunAtLoad {
		t.Errorf("%v: %s", err, out)
	}
}

func TestLineBreakCannotAddToTheUnit(t *testing.T) {
	if _, err := service.For("linux", service.Service{Argv: []string{"/bin/sh", "a\nExecStartPre=b"}}); err == nil {
		t.Error("no error")
	}
}

func TestWithNoServiceManagerBothCommandsSayWhatWasDone(t *testing.T) {
	_, m := awkward(t, "linux")
	t.Setenv("PATH", t.TempDir())
	if err := m.Install(t.Context()); err == nil || !strings.Contains(err.Error(), "is written, but the service did not start") {
		t.Errorf("install: %v", err)
	}
	if found, err := m.Uninstall(t.Context()); !found || err == nil || !strings.Contains(err.Error(), "is removed") {
		t.Errorf("uninstall: %v, %v", found, err)
	}
	if found, err := m.Uninstall(t.Context()); found || err != nil {
		t.Errorf("a second uninstall: %v, %v", found, err)
	}
}

// slowLaunchd is a launchctl whose service is still there for three looks after a bootout.
const slowLaunchd = `#!/bin/sh
read -r left < "$HOME/left"
case $1 in
bootout) echo 3 > "$HOME/left" ;;
print) [ "$left" -gt 0 ] && echo $((left - 1)) > "$HOME/left" ;;
bootstrap) [ "$left" -eq 0 ] || { echo "Bootstrap failed: 5: Input/output error"; exit 5; } ;;
esac
`

func TestReinstallingWaitsUntilLaunchdHasLetGo(t *testing.T) {
	_, m := awkward(t, "darwin")
	home := os.Getenv("HOME")
	for name, content := range map[string]string{"launchctl": slowLaunchd, "left": "1\n"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", home)
	if err := m.Install(t.Context()); err != nil {
		t.Error(err)
	}
}
