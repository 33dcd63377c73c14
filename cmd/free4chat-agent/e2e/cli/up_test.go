package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/resident"
)

func wantNothingLeft(t *testing.T, m *rig.Machine) {
	t.Helper()
	if left := m.Processes(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
	for _, pattern := range []string{"daemon.sock", "workspaces/*", "runtime-executables/*", "processes/*", "../free4chat-demo-*"} {
		if left, _ := filepath.Glob(filepath.Join(m.State, pattern)); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

// follow returns where a link leads.
func follow(t *testing.T, link string) (location string, status int) {
	t.Helper()
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Get(link)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.Header.Get("Location"), response.StatusCode
}

func TestUpWithNoModelOpensTheBrowserAndSaysHowToAddOne(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("browser.sh", `echo "$1" > opened.new && mv opened.new opened`)
	m.Setenv("BROWSER", "sh browser.sh")

	up := m.Start("up", "--listen", "127.0.0.1:0")
	wantText(t, up.WaitFor("Ctrl-C"), "Proto is in your Room", m.Project, "Invite link", "Only you", "--model", "--agent")
	testenv.Eventually(t, "the browser", func() bool { _, err := os.Stat(filepath.Join(m.Project, "opened")); return err == nil })
	opened := strings.TrimSpace(m.ReadFile("opened"))
	link, _ := follow(t, opened)
	if role := roomtest.Join(t, link, "Ada").Role; role != room.Owner {
		t.Errorf("the browser's link gives the role %q", role)
	}
	_, key, _ := strings.Cut(link, "#key=")
	if _, status := follow(t, opened); status != http.StatusGone || strings.Contains(fmt.Sprint(opened, m.Processes()), key) {
		t.Errorf("ps showed %s, which a second time gives %d", opened, status)
	}

	if r := up.Interrupt(); r.Code != 0 || strings.Contains(r.Stdout, "\x1b") {
		t.Errorf("up ended with %+v", r)
	}
	wantNothingLeft(t, m)
}

func TestTheDemoSaysThatItIsScriptedAndCleansUp(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Project = m.Home // the current folder does not matter
	up := m.Up("--demo")
	up.WaitFor("scripted")
	roomtest.Join(t, up.RoomURL, "Ada").Wait("a suggested Task", func(s room.State) bool {
		return len(s.Agents) == 1 && s.Agents[0].Info != nil && len(s.Agents[0].Info.SuggestedTasks) == 1
	})
	up.Interrupt()
	wantNothingLeft(t, m)
}

func TestUpBehindATunnelAlertsAPhoneWithALinkThatHasNoKey(t *testing.T) {
	t.Parallel()
	const public = "https://rooms.example"
	m := rig.New(t)
	up := m.Up("--public-url", public, "--notify-command", "cat > alert.new && mv alert.new alert", "--agent-command", acptest.Agent(t))
	ada := roomtest.Join(t, strings.Replace(up.OwnerURL, public, strings.TrimSuffix(up.MCPURL, room.PathMCP), 1), "Ada")
	ada.StartTask(ada.WaitAgent().ID, "run true")
	testenv.Eventually(t, "the alert", func() bool { _, err := os.Stat(filepath.Join(m.Project, "alert")); return err == nil })
	wantText(t, m.ReadFile("alert"), `"kind":"approval"`, `"url":"`+public+"/room?id="+up.RoomID+`"`)
}

func TestUpRestartsADaemonThatDies(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Setenv("DEPLOY_PASS", "forwarded-secret")
	up := m.Up("--agent-command", acptest.Agent(t), "--agent-env", "DEPLOY_PASS")
	ada := roomtest.Join(t, up.OwnerURL, "Ada")
	task := ada.StartTask(up.ParticipantID, "exec echo once >> runs.txt && edit new.txt hello")
	ada.WaitApproval()

	signalDaemon(t, m, syscall.SIGKILL)
	up.WaitFor("is back in the Room")

	ada.WaitTask(task, room.TaskInterrupted)
	ada.Wait("the card to close", func(s room.State) bool { return len(s.Approvals) == 0 })
	ada.Send(roomtest.Frame{Type: room.FrameChat, TaskRequestID: task, Targets: []string{up.ParticipantID}, Text: "env"})
	reply(ada, "DEPLOY_PASS=")
	if runs := m.ReadFile("runs.txt"); runs != "once\n" {
		t.Errorf("runs.txt = %q", runs)
	}
	up.Interrupt()
	wantNothingLeft(t, m)
}

func TestAKilledUpTakesItsAgentAndDaemonAlong(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up("--agent-command", acptest.Agent(t))
	if err := syscall.Kill(up.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	m.WaitForNoProcesses()
	wantNothingLeft(t, m)
}

func TestUpLeavesADaemonThatOthersUse(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first, second := m.Up("--agent-command", acptest.Agent(t)), m.Up("--agent-command", acptest.Agent(t))

	first.Interrupt()
	if s := settled(t, m, resident.Waiting); s.InstanceID != second.InstanceID {
		t.Errorf("the Agent that stayed is %+v", s)
	}
	second.Interrupt()
	wantNothingLeft(t, m)

	m.OK("status") // starts a daemon that is not up's to end
	m.Up("--agent-command", acptest.Agent(t)).Interrupt()
	if left := m.Processes(); len(left) != 1 {
		t.Errorf("only the daemon should be left, not %v", left)
	}
}

func TestStopEndsTheAgentOfUpButNotItsRoom(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up("--agent-command", acptest.Agent(t))

	m.OK("stop")

	up.WaitFor("no longer in the Room")
	response, err := http.Get(up.RoomURL)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if left := m.Processes(); response.StatusCode != http.StatusOK || len(left) != 1 {
		t.Errorf("the page gave %s; running: %v", response.Status, left)
	}
}

func TestUpThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	taken := strings.TrimPrefix(rig.DeadURL(t), "http://")
	for want, flags := range map[string][]string{
		"--listen":  {"--listen", taken},
		"not found": {"--listen", "127.0.0.1:0", "--agent-command", "./missing"},
		"exited":    {"--listen", "127.0.0.1:0", "--agent-command", acptest.Agent(t), "--agent-arg", "--fail=exit"},
	} {
		m := rig.New(t)
		r := m.Run(append([]string{"up", "--no-open"}, flags...)...)
		if r.Code != 1 || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("up %q gave %+v, want one line with %q", flags, r, want)
		}
		wantNothingLeft(t, m)
	}
}

func TestASuspendedDaemonIsNamedWithinFiveSeconds(t *testing.T) {
	m := rig.New(t)
	up := m.Up("--agent-command", acptest.Agent(t))
	pid := findDaemon(t, m)
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()

	for _, commands := range [][]string{
		{"audit", "diagnostics", "status", "stop", "leave x", "provenance"},
		{"readiness --room x", "context read", "capability list", "create --name x --agent proto", "up --no-open --temporary --listen 0"},
	} {
		began, running := time.Now(), map[string]*rig.Process{}
		for _, command := range commands {
			running[command] = m.Start(strings.Fields(command)...)
		}
		if up != nil {
			running["Ctrl-C"], up = up.Process, nil
			running["Ctrl-C"].Interrupt()
		}
		for command, p := range running {
			if r := p.Wait(); !strings.Contains(r.Stderr, fmt.Sprint("kill -CONT ", pid)) || time.Since(began) > 5*time.Second {
				t.Errorf("%s gave %+v, and %v have passed", command, r, time.Since(began))
			}
		}
	}
}
