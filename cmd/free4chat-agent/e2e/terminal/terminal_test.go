// Package terminal_test uses the built binary in a real terminal: a tmux server
// of each test's own.
package terminal_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/terminaltest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/internal/version"
)

// machine has the project, the model, and a proto-cli link on its PATH.
func machine(t *testing.T) *rig.Machine {
	m := rig.New(t)
	m.UseModel(terminaltest.Model())
	for name, content := range terminaltest.Files() {
		m.WriteFile(name, content)
	}
	link := filepath.Join(m.Home, "proto-cli")
	if err := os.Symlink(m.Binary, link); err != nil {
		t.Fatal(err)
	}
	m.Setenv("PATH", m.Home+":"+filepath.Dir(m.Binary)+":"+os.Getenv("PATH"))
	return m
}

// window is a shell in tmux.
type window struct {
	*rig.Machine
	t       *testing.T
	program string
	closed  bool
}

func open(t *testing.T, m *rig.Machine, width, height int) *window {
	w := &window{Machine: m, t: t, program: testenv.Program(t, "tmux", "apt-get install tmux")}
	w.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "/bin/sh", "-i")
	t.Cleanup(w.close)
	return w
}

func (w *window) close() {
	if !w.closed {
		w.closed = true
		w.tmux("kill-server")
	}
}

func (w *window) tmux(args ...string) string {
	w.t.Helper()
	cmd := exec.Command(w.program, append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(w.Home, "tmux")}, args...)...)
	cmd.Dir, cmd.Env = w.Project, w.Env()
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}

func (w *window) press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

// awaits waits until the screen has all the texts, and returns it.
func (w *window) awaits(texts ...string) (screen string) {
	w.t.Helper()
	seen := false
	defer func() {
		if !seen {
			w.t.Logf("the screen:\n%s", screen)
		}
	}()
	testenv.Eventually(w.t, strings.Join(texts, " and "), func() bool {
		screen = w.tmux("capture-pane", "-p")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
	seen = true
	return screen
}

func (w *window) approveFix() {
	w.t.Helper()
	w.awaits("File change", "+ sum = a + b", "Y approve")
	w.press("v")
	w.awaits("Details: Edit")
	w.press("y")
	w.awaits("$ /bin/sh check.sh", "Y approve")
	w.press("y")
	w.awaits("1 file changed", "Verification: passed")
	if got := w.ReadFile(terminaltest.Source); got != terminaltest.Fixed {
		w.t.Errorf("the file holds %q", got)
	}
}

func (w *window) sleeping() {
	testenv.Eventually(w.t, "the command", func() bool { _, err := os.Stat(filepath.Join(w.Project, "started")); return err == nil })
}

func TestTheFullScreenFixesABugAndResumes(t *testing.T) {
	t.Parallel()
	w := open(t, machine(t), 100, 30)
	w.press("free4chat-agent code; echo exit=$?", "Enter")
	w.awaits("Describe a change")
	w.tmux("set-buffer", "fix the sum\nplease\n")
	w.tmux("paste-buffer", "-p")
	w.awaits("│ › fix the sum", "│   please")
	w.press("Enter")
	w.approveFix()
	w.tmux("resize-window", "-x", "40", "-y", "20")
	w.press("/diff", "Enter")
	w.awaits("Applied changes", "1   - sum = a - b")
	w.press("q")
	w.awaits("Ask, or describe")
	w.press("C-d")
	w.awaits("exit=0")
	w.press("proto-cli", "Enter")
	w.awaits("The sum is right now.", "ask mode")
}

func TestNoColorAndEscapesInANarrowWindow(t *testing.T) {
	t.Parallel()
	m := machine(t)
	m.Setenv("NO_COLOR", "1")
	w := open(t, m, 40, 24)
	w.press("proto-cli tui", "Enter")
	w.awaits("Describe a change")
	w.press("/cat notes/read me.txt", "Enter")
	w.awaits(`\x1b]0;owned`)
	w.press("fix the sum", "Enter")
	w.approveFix()
	if colour := regexp.MustCompile(`\x1b\[([0-9]+;)*([349][0-8]|10[0-7])[;m]`).FindString(w.tmux("capture-pane", "-p", "-e")); colour != "" {
		t.Errorf("the screen has the colour %q", colour)
	}
	if title := w.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "owned") {
		t.Error("a file set the window's title")
	}
}

func TestRunAsksInATerminalAndIgnoresKeysTypedAhead(t *testing.T) {
	t.Parallel()
	w := open(t, machine(t), 80, 30)
	w.press("proto-cli run fix the sum; echo exit=$?", "Enter", "nnn")
	w.approveFix()
	w.awaits("exit=0")
	w.press("clear; proto-cli run -q ask me; echo exit=$?", "Enter")
	w.awaits("Which way?")
	w.press("due west", "Enter")
	if screen := w.awaits("Heard:", "due west", "exit=0"); strings.Contains(screen, "Architect asks") {
		t.Errorf("the prompt was left on the screen:\n%s", screen)
	}
}

func TestRunStreamsAndCtrlCCancelsIt(t *testing.T) {
	t.Parallel()
	w := open(t, machine(t), 80, 3) // so that the progress would fill it
	w.press("proto-cli run hang on; echo exit=$?", "Enter")
	w.awaits("So far so good_")
	w.press("C-c")
	w.awaits("exit=130")
	if all := w.tmux("capture-pane", "-p", "-S", "-"); !strings.Contains(all, "architect · canceled") || strings.Contains(all, "good_") {
		t.Errorf("want the outcome and none of the progress, got:\n%s", all)
	}
}

func TestRedirectedStdoutAsksNothingEvenWithAKeyboard(t *testing.T) {
	t.Parallel()
	w := open(t, machine(t), 80, 30)
	w.press("proto-cli run fix the sum >/dev/null; echo exit=$?", "Enter")
	w.awaits("Denied", "exit=5")
}

func TestClosingTheWindowEndsARunningCommand(t *testing.T) {
	t.Parallel()
	m := machine(t)
	m.OK("code", "approvals", "auto")
	w := open(t, m, 80, 24)
	w.press("exec proto-cli", "Enter")
	w.awaits("auto mode")
	w.press("sleep a while", "Enter")
	w.sleeping()
	w.close()
	m.WaitForNoProcesses()
}

func TestEveryCommandAndAliasIsReachedThroughTheLink(t *testing.T) {
	t.Parallel()
	m := machine(t)
	if out := m.OK("code", "help"); !strings.Contains(out, "approvals [status") {
		t.Errorf("help printed:\n%s", out)
	}
	binary := m.Binary
	defer func() { m.Binary = binary }()
	m.Binary = filepath.Join(m.Home, "proto-cli")
	for _, c := range command.All() {
		for _, name := range append(c.Aliases, c.Name) {
			if out := m.OK(name, "--help"); !strings.Contains(out, "code "+c.Name) {
				t.Errorf("%s --help printed:\n%s", name, out)
			}
		}
	}
	for _, flag := range []string{"-V", "--version", "versions"} {
		if out := m.OK(flag); !strings.Contains(out, version.Number) {
			t.Errorf("%s printed %q", flag, out)
		}
	}
	var res struct{ Status, Answer string }
	if m.JSON(&res, "run", "--json", "what", "is", "this"); res.Status != "completed" || res.Answer != "You said: what is this" {
		t.Errorf("the run gave %+v", res)
	}
	for args, want := range map[string]int{"": 1, "frobnicate": 2, "run": 2, "run fix it": 5, "cat nothing": 1} {
		if got := m.Run(strings.Fields(args)...); got.Code != want || got.Stderr == "" {
			t.Errorf("%q gave %+v, want exit code %d and a reason", args, got, want)
		}
	}
}
