package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/resident"
)

func TestLeaveEndsAWrappedHarnessAndItsDetachedChild(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		m := rig.New(t)
		m.Serve(profile...)
		a, ada := create(t, m, "--agent-command", "sh", "--agent-arg", "-c", "--agent-arg", acptest.Agent(t)+"; true")
		ada.StartTask(a.ParticipantID, "spawn")
		child := numberAfter(t, reply(ada, "child="), "child=")

		m.OK("leave", a.InstanceID)

		if left := m.Processes(); proc.Alive(child) || len(left) != 2 {
			t.Errorf("only the server and the daemon should be left, not %v", left)
		}
	})
}

func TestAKilledDaemonRerunsNothing(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		m := rig.New(t)
		m.Serve(profile...)
		a, ada := create(t, m, "--project", ".")
		ada.StartTask(a.ParticipantID, "spawn")
		child := numberAfter(t, reply(ada, "child="), "child=")
		task := ada.StartTask(a.ParticipantID, "exec echo once >> runs.txt && edit new.txt hello")
		ada.WaitApproval()

		signalDaemon(t, m, syscall.SIGKILL)
		again := settled(t, m, resident.Waiting)

		if proc.Alive(child) {
			t.Error("a process of the first Harness survived the restart")
		}
		if again.InstanceID != a.InstanceID {
			t.Errorf("instance %s came back as %s", a.InstanceID, again.InstanceID)
		}
		// Under the hosted rules a seat cannot be resumed, nor a card withdrawn.
		if profile == nil {
			ada.WaitTask(task, room.TaskInterrupted)
			ada.Wait("the card to close", func(s room.State) bool { return len(s.Approvals) == 0 })
		}
		ada.StartTask(again.ParticipantID, "say alive")
		reply(ada, "alive")
		if runs := m.ReadFile("runs.txt"); runs != "once\n" {
			t.Errorf("runs.txt = %q", runs)
		}
		if _, err := os.Stat(filepath.Join(m.Project, "new.txt")); err == nil {
			t.Error("the edit that nobody approved was made")
		}
	})
}

func TestAnAgentWhoseVariableIsGoneSaysHowToRejoin(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	plainShell := m.Command("status")
	m.Setenv("DEPLOY_PASS", "forwarded-secret")
	m.Setenv("APP_ENV", "development")
	var a agent
	m.JSON(&a, "room", "create", "--json", "--name", "O'Hara", "--agent-command", acptest.Agent(t), "--agent-env", "DEPLOY_PASS", "--agent-plain-env", "APP_ENV")
	signalDaemon(t, m, syscall.SIGKILL)
	if out, err := plainShell.CombinedOutput(); err != nil {
		t.Fatalf("status: %v\n%s", err, out)
	}

	parked := settled(t, m, daemon.NeedsRejoin)
	wantText(t, parked.LastError, "APP_ENV, DEPLOY_PASS")
	wantText(t, parked.Rejoin, "--agent-plain-env APP_ENV")
	rejoin := exec.Command("sh", "-c", m.Binary+strings.TrimPrefix(parked.Rejoin, "free4chat-agent"))
	rejoin.Env = m.Env()
	if out, err := rejoin.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", parked.Rejoin, err, out)
	}

	if back := settled(t, m, resident.Waiting); back.ParticipantID != a.ParticipantID {
		t.Errorf("participant %s came back as %s", a.ParticipantID, back.ParticipantID)
	}
}

func TestStopClearsUpAfterACrash(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	a, ada := create(t, m)
	ada.StartTask(a.ParticipantID, "spawn")
	reply(ada, "child=")
	signalDaemon(t, m, syscall.SIGKILL)

	m.OK("stop")

	if left := m.Processes(); len(left) != 1 {
		t.Errorf("only the server should be left, not %v", left)
	}
	if status := m.OK("status"); status != "[]\n" {
		t.Errorf("status = %s", status)
	}
}

func TestATerminatedDaemonLeavesItsRoomsAndKeepsTheirFiles(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		m := rig.New(t)
		m.Serve(profile...)
		a, ada := create(t, m)
		ada.WaitTask(ada.StartTask(a.ParticipantID, "touch result.txt && say done"), room.TaskCompleted)

		signalDaemon(t, m, syscall.SIGTERM)

		if people, left := ada.State().Participants, m.Processes(); len(people) != 1 || len(left) != 1 {
			t.Errorf("left in the Room: %v; left running: %v", people, left)
		}
		if copies, _ := os.ReadDir(filepath.Join(m.State, "runtime-executables")); len(copies) > 0 {
			t.Errorf("the binary's copy was left: %v", copies)
		}
		m.OK("status") // nor does the next daemon delete the file
		if _, err := os.Stat(filepath.Join(m.State, "workspaces", a.InstanceID, "result.txt")); err != nil {
			t.Error(err)
		}
	})
}

func TestAnInterruptedJoinLeavesNothing(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	log := filepath.Join(m.Project, "agent.log")
	join := m.Start("room", "create", "--agent-command", acptest.Agent(t), "--agent-arg", "--fail=hang", "--agent-arg", "--log="+log)
	testenv.Eventually(t, "the Harness to start", func() bool { _, err := os.Stat(log); return err == nil })

	if r := join.Interrupt(); r.Code != 130 {
		t.Errorf("join ended with %+v", r)
	}
	if left, status := m.Processes(), m.OK("status"); status != "[]\n" || len(left) != 1 {
		t.Errorf("status = %s; running: %v", status, left)
	}
}

func TestRacingCommandsShareOneDaemonAtAnyDepth(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Setenv("FREE4CHAT_AGENT_DIR", filepath.Join(m.State, strings.Repeat("deep/", 30)))
	var commands []*rig.Process
	for range 6 {
		commands = append(commands, m.Start("status"))
	}
	for _, c := range commands {
		if r := c.Wait(); r.Code != 0 || r.Stdout != "[]\n" {
			t.Errorf("status gave %+v", r)
		}
	}
	// One that lost the race and still waited could take over after a stop.
	if left := m.Processes(); len(left) != 1 {
		t.Errorf("the commands left %v", left)
	}
	wantText(t, m.Run("daemon").Stderr, "already running")
}

func TestTheDaemonAnswersAnotherRuntimesBasicCalls(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.OK("status")
	for _, call := range [][2]string{
		{"status", `{"ok":true,"result":[]}`},
		{"daemon-info", `"runtimeRootIdentity":"root-v1:`},
		{"stop", `{"ok":true,"result":{"state":"stopped"}}`},
	} {
		conn, err := net.Dial("unix", filepath.Join(m.State, "daemon.sock"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "{\"op\":%q}\n", call[0])
		answer, _ := io.ReadAll(conn)
		conn.Close()
		wantText(t, string(answer), call[1])
	}
	m.WaitForNoProcesses()
}

func TestADaemonOfAnotherVersionIsNotUsedButCanBeStopped(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	if err := os.Mkdir(m.State, 0o700); err != nil {
		t.Fatal(err)
	}
	other, err := net.Listen("unix", filepath.Join(m.State, "daemon.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	results := map[string]string{"status": `[]`, "daemon-info": `{"daemonVersion":"0.5.56"}`, "stop": `{"state":"stopped"}`}
	go func() {
		for conn, err := other.Accept(); err == nil; conn, err = other.Accept() {
			var request struct{ Op string }
			if json.NewDecoder(conn).Decode(&request) == nil {
				fmt.Fprintf(conn, "{\"ok\":true,\"result\":%s}\n", results[request.Op])
			}
			conn.Close()
		}
	}()

	for _, command := range [][]string{{"room", "create"}, {"up", "--no-open", "--listen", "127.0.0.1:0"}} {
		wantText(t, m.Run(command...).Stderr, "version 0.5.56", "free4chat-agent stop")
	}
	wantText(t, m.OK("readiness", "--room", "r"), `"daemonReady": false`)
	wantText(t, m.OK("provenance"), `"mismatch"`)
	wantText(t, m.OK("stop"), `"stopped"`)
}

func TestFilesOfAHarnessAreKeptInTheRuntimesOwnFoldersToo(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	a, ada := create(t, m)
	ada.WaitTask(ada.StartTask(a.ParticipantID, "exec for d in surfaces .attachments .meeting-notes; do mkdir $d; touch $d/mesh.obj; done; echo done"), room.TaskCompleted)

	wantText(t, m.Run("stop").Stderr, "files are kept")
	if kept, _ := filepath.Glob(filepath.Join(m.State, "workspaces", a.InstanceID, "*", "mesh.obj")); len(kept) != 3 {
		t.Errorf("only %q are kept", kept)
	}
}
