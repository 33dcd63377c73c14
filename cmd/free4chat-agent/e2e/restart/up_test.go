package restart_test

import (
	"bytes"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/scope"
)

// remembering returns the flags of a scripted Harness that can load its sessions.
func remembering(t *testing.T, m *rig.Machine, more ...string) []string {
	return append([]string{"--agent-command", acptest.Agent(t), "--agent-arg", "--sessions=" + m.Home}, more...)
}

func wantSaid(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("%q is missing from:\n%s", part, output)
		}
	}
}

func wantSame(t *testing.T, first, next *rig.Served) {
	t.Helper()
	if next.OwnerURL != first.OwnerURL || next.RoomURL != first.RoomURL || next.ParticipantID != first.ParticipantID {
		t.Fatalf("up printed\n%sand then\n%s", first.Output(), next.Output())
	}
}

// namedFile returns the file that up has said to open with --data.
func namedFile(t *testing.T, up *rig.Served) string {
	t.Helper()
	return regexp.MustCompile(`--data '?([^'\s]+\.db)`).FindStringSubmatch(up.WaitFor(".db"))[1]
}

func roomFile(t *testing.T, m *rig.Machine) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(m.State, "rooms", "*", "room.db"))
	if len(found) != 1 {
		t.Fatalf("the Rooms are %q", found)
	}
	return found[0]
}

func TestUpIsQuitWithACardOpenAndATaskQueuedAndBothAreFinished(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	ada := browsertest.Start(t).Join(first.OwnerURL, "Ada")
	ada.StartTask("exec echo began >> runs.txt && edit first.txt one")
	ada.Approval("first.txt")
	ada.StartTask("edit second.txt two")
	roomtest.Join(t, first.RoomURL, "Bo").Wait("the queue", func(s room.State) bool { return s.Tasks[1].QueuedCount > 0 })

	wantSaid(t, first.Interrupt().Stderr, "The Room is kept", "Waiting on a card exec echo began", "Queued edit second.txt", "Unverified edits exec echo began", `Write "go on"`)
	m.WaitForNoProcesses()
	ada.See("#offline", "Offline")
	wantSame(t, first, m.Up(remembering(t, m)...))

	ada.Gone("#offline:not(:empty)") // and she is not asked who she is
	ada.Approval("second.txt")
	ada.Allow()
	ada.WaitTask("completed")
	ada.Visit("exec echo began")
	ada.WaitTask("interrupted")
	ada.Say("history && edit first.txt one")
	ada.Approval("first.txt")
	ada.Allow()
	ada.WaitTask("completed")
	if feed := ada.Read("edited first.txt"); strings.Count(feed, "exec echo began >> runs.txt && edit first.txt one") < 2 || strings.Contains(feed, "do not remember") {
		t.Errorf("the Agent does not recall the request:\n%s", feed)
	}
	if got := m.ReadFile("first.txt") + m.ReadFile("second.txt") + m.ReadFile("runs.txt"); got != "onetwobegan\n" {
		t.Errorf("the files hold %q", got)
	}
}

// editor is a model that makes one edit, and later says how many edits it recalls.
func editor(r scripted.Request) scripted.Reply {
	switch request, now := r.Current(); {
	case strings.Contains(request, "Hello"):
		return scripted.Text("Hi.")
	case strings.Contains(request, "go on"):
		return scripted.Text("I recall: " + strings.Repeat("an edit", len(r.Results("edit_file"))))
	case len(now.Results("read_file")) == 0:
		return scripted.Call("read_file", map[string]any{"path": "calc.py"})
	case len(now.Results("edit_file")) == 0:
		return scripted.Call("edit_file", map[string]any{"path": "calc.py", "old": "a - b", "new": "a + b"})
	}
	return scripted.Call("execute_command", map[string]any{"argv": []string{"touch", "checked"}})
}

// quitBeforeTheCheck leaves an edit of the built-in Harness that nothing has verified.
func quitBeforeTheCheck(t *testing.T) (m *rig.Machine, ada *roomtest.Human, task, said string) {
	t.Helper()
	m = rig.New(t)
	m.WriteFile("calc.py", "a - b\n")
	m.UseModel(scripted.Handler(editor))
	up := m.Up()
	ada = roomtest.Join(t, up.OwnerURL, "Ada")
	task = ada.StartTask(up.ParticipantID, "Fix the sum")
	ada.Decide(ada.WaitApproval(), room.AllowOnce)
	ada.Wait("the command's card", func(s room.State) bool { return len(s.Approvals) == 1 && s.Approvals[0].Command != "" })
	return m, ada, task, up.Interrupt().Stderr
}

func TestATurnThatWasCutOffGoesOnWithItsConversationAndCanBeUndone(t *testing.T) {
	t.Parallel()
	m, ada, task, _ := quitBeforeTheCheck(t)
	m.Up("--model", "openai-compatible/another")
	shows := func(outcome room.Outcome) {
		ada.Wait("the outcome "+string(outcome), func(s room.State) bool {
			return s.Tasks[0].State == room.TaskInterrupted && s.Tasks[0].Result == room.Result{Outcome: outcome}
		})
	}
	shows(room.Changed)

	ada.SayInTask(task, "/undo")
	ada.Decide(ada.WaitApproval(), room.AllowOnce)
	ada.WaitText("Undid")
	shows(room.Reverted)
	ada.SayInTask(task, "go on")
	ada.WaitText("I recall: an edit")
	if _, err := os.Stat(filepath.Join(m.Project, "checked")); err == nil || m.ReadFile("calc.py") != "a - b\n" {
		t.Errorf("calc.py holds %q, and the command's file: %v", m.ReadFile("calc.py"), err)
	}
}

func TestAnOldTaskCanBeUndoneAfterManyOthersAndARestart(t *testing.T) {
	t.Parallel()
	m, ada, task, _ := quitBeforeTheCheck(t)
	up := m.Up()
	for range scope.MaxLive + scope.MaxReleased {
		ada.WaitTask(ada.StartTask(up.ParticipantID, "Hello"), room.TaskCompleted)
	}
	up.Interrupt()
	m.Up()

	ada.SayInTask(task, "/undo")
	ada.Decide(ada.WaitApproval(), room.AllowOnce)
	ada.Wait("the undo", func(s room.State) bool { return s.Tasks[0].Outcome == room.Reverted })
	if got := m.ReadFile("calc.py"); got != "a - b\n" {
		t.Errorf("calc.py holds %q", got)
	}
}

func TestTheTerminalFindsTheEditsOfARoom(t *testing.T) {
	t.Parallel()
	m, _, _, said := quitBeforeTheCheck(t)
	wantSaid(t, said, "Unverified edits Fix the sum", "code diff")
	wantSaid(t, m.OK("code", "diff"), "Fix the sum", "+ a + b")
	// With nobody to ask, the undo is shown and denied.
	undo := m.Run("code", "undo")
	wantSaid(t, undo.Stdout+undo.Stderr, "Undo change 1", "calc.py")
}

func TestAKilledUpLosesNeitherQueueNorConversation(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	ada := roomtest.Join(t, first.OwnerURL, "Ada")
	cut := ada.StartTask(first.ParticipantID, "run echo ran >> runs.txt")
	ada.WaitApproval()
	queued := ada.StartTask(first.ParticipantID, "say second")

	kill(t, first)
	wantSame(t, first, m.Up(remembering(t, m)...))

	ada.WaitTask(queued, room.TaskCompleted)
	ada.WaitTask(cut, room.TaskInterrupted)
	ada.SayInTask(cut, "session")
	ada.WaitText("turn=2 loaded=true")
	if _, err := os.Stat(filepath.Join(m.Project, "runs.txt")); err == nil || len(ada.State().Approvals) > 0 {
		t.Error("the turn that was cut off ran again")
	}
}

func TestStopKeepsTheAgentOfUpAndLeaveEndsIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	m.OK("stop")
	first.WaitFor("no longer in the Room")
	if s := roomtest.Join(t, first.OwnerURL, "Ada").State(); len(s.Agents) != 0 {
		t.Errorf("the stopped Agent is shown as present:\n%s", roomtest.Describe(s))
	}
	first.Interrupt()
	m.OK("stop") // with no daemon

	second := m.Up(remembering(t, m)...)
	wantSame(t, first, second)
	m.OK("leave", second.InstanceID)
	second.Interrupt()
	if third := m.Up(remembering(t, m)...); third.ParticipantID == first.ParticipantID || third.RoomURL != first.RoomURL {
		t.Errorf("after leave, up printed %s", third.Output())
	}
}

func TestAnotherHarnessIsAnotherAgentAndTheFirstCanReturn(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	ada := roomtest.Join(t, first.OwnerURL, "Ada")
	task := ada.StartTask(first.ParticipantID, "say one")
	ada.WaitTask(task, room.TaskCompleted)
	first.Interrupt()

	other := m.Up()
	wantSaid(t, other.WaitFor("is away"), "--agent-command "+acptest.Agent(t))
	if s := ada.State(); other.RoomURL != first.RoomURL || len(s.Agents) != 1 || s.Agents[0].ParticipantID == first.ParticipantID {
		t.Errorf("the Room is:\n%s", roomtest.Describe(s))
	}
	other.Interrupt()

	wantSame(t, first, m.Up(remembering(t, m, "--name", "Wren", "--model", "large")...))
	ada.SayInTask(task, "session")
	ada.WaitText("turn=2 loaded=true")
}

func TestAStartThatFailsForgetsNothing(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	ada := roomtest.Join(t, first.OwnerURL, "Ada")
	task := ada.StartTask(first.ParticipantID, "say one")
	ada.WaitTask(task, room.TaskCompleted)
	first.Interrupt()

	if r := m.Run(append([]string{"up", "--no-open"}, remembering(t, m, "--agent-arg", "--fail=exit")...)...); r.Code != 1 {
		t.Fatalf("with a broken Harness: %+v", r)
	}
	wantSame(t, first, m.Up(remembering(t, m)...))
	ada.SayInTask(task, "session")
	ada.WaitText("turn=2 loaded=true")
}

func TestAnOlderCopyOfTheRoomGetsAnAgentThatWorks(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Up(remembering(t, m)...).Interrupt()
	older, err := os.ReadFile(roomFile(t, m))
	up := m.Up(remembering(t, m)...)
	ada := roomtest.Join(t, up.OwnerURL, "Ada")
	ada.WaitTask(ada.StartTask(up.ParticipantID, "say one"), room.TaskCompleted)
	up.Interrupt()
	if err := errors.Join(err, os.WriteFile(roomFile(t, m), older, 0o600)); err != nil {
		t.Fatal(err)
	}

	up = m.Up(remembering(t, m)...)
	up.WaitFor("new participant")
	ada = roomtest.Join(t, up.OwnerURL, "Ada")
	ada.WaitTask(ada.StartTask(up.ParticipantID, "say two"), room.TaskCompleted)
}

func TestFreshSetsTheRoomAsideAndTemporaryKeepsNothing(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	temporary := m.Up(remembering(t, m, "--temporary")...)
	temporary.Interrupt()
	if kept, _ := filepath.Glob(filepath.Join(m.State, "rooms", "*")); len(kept) > 0 {
		t.Errorf("--temporary left %q", kept)
	}

	first := m.Up(remembering(t, m)...)
	first.Interrupt()
	fresh := m.Up(remembering(t, m, "--fresh")...)
	if fresh.Interrupt(); fresh.RoomID == first.RoomID || first.RoomID == temporary.RoomID {
		t.Errorf("the Rooms are %s, %s and %s", temporary.RoomID, first.RoomID, fresh.RoomID)
	}
	old := m.Up(remembering(t, m, "--data", namedFile(t, fresh))...)
	wantSame(t, first, old)
	old.Interrupt()
	wantSame(t, fresh, m.Up(remembering(t, m)...))
}

func TestASecondUpAndATakenPortStillStartAndSayWhatDiffers(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first, second := m.Up(remembering(t, m)...), m.Up(remembering(t, m, "--fresh")...)
	if second.WaitFor("Another up is running"); second.RoomID == first.RoomID {
		t.Error("both serve the same Room")
	}
	second.Interrupt()
	first.Interrupt()

	taken, err := net.Listen("tcp", strings.TrimPrefix(first.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	moved := m.Up(remembering(t, m)...)
	wantSaid(t, moved.WaitFor("is in use"), "The links have changed", first.URL)
	if moved.OwnerKey != first.OwnerKey || moved.ParticipantID != first.ParticipantID {
		t.Errorf("up printed\n%sand then\n%s", first.Output(), moved.Output())
	}
	moved.Interrupt()
	wantSame(t, moved, m.Up(remembering(t, m)...))
}

func TestAProjectIsKnownThroughALinkAndItsRoomIsOfferedAfterAMove(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	first := m.Up(remembering(t, m)...)
	first.Interrupt()
	link, moved := m.Project+"-link", m.Project+"-moved"
	if err := os.Symlink(m.Project, link); err != nil {
		t.Fatal(err)
	}
	linked := m.Up(remembering(t, m, "--project", link)...)
	wantSame(t, first, linked)
	linked.Interrupt()

	if err := os.Rename(m.Project, moved); err != nil {
		t.Fatal(err)
	}
	m.Project = moved
	next := m.Up(remembering(t, m)...)
	next.Interrupt()
	if old := m.Up(remembering(t, m, "--data", namedFile(t, next))...); next.RoomID == first.RoomID || old.OwnerURL != first.OwnerURL {
		t.Errorf("up printed\n%sthen\n%sand then\n%s", first.Output(), next.Output(), old.Output())
	}
}

func TestADamagedRoomIsLeftAloneAndFreshGetsPastIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Up(remembering(t, m)...).Interrupt()
	if err := os.WriteFile(roomFile(t, m), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantSaid(t, m.Run("up", "--no-open", "--listen", "127.0.0.1:0").Stderr, roomFile(t, m), "is damaged", "--fresh")
	if kept, err := os.ReadFile(namedFile(t, m.Up(remembering(t, m, "--fresh")...))); string(kept) != "damaged" {
		t.Errorf("what was set aside is %q, %v", kept, err)
	}
}

func TestWhatUpKeepsIsPrivateAndHoldsNoKey(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up(remembering(t, m)...)
	roomtest.Join(t, up.OwnerURL, "Ada")
	up.Interrupt()
	if err := filepath.WalkDir(m.State, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		data, _ := os.ReadFile(path) // nothing, of a folder
		if err == nil && (info.Mode().Perm()&0o077 != 0 || bytes.Contains(data, []byte(up.OwnerKey)) || bytes.Contains(data, []byte(up.InviteKey))) {
			t.Errorf("%s is %v, or holds a key", path, info.Mode())
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestCtrlCNamesWhatIsUnderWayInRoomChatAndNoOldEdits(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up(remembering(t, m)...)
	ada := roomtest.Join(t, up.OwnerURL, "Ada")
	ada.WaitTask(ada.StartTask(up.ParticipantID, "touch old.txt && say done"), room.TaskCompleted)
	wantSaid(t, up.Interrupt().Stderr, "Unverified edits touch old.txt")

	up = m.Up(remembering(t, m)...)
	ada.Say("block", up.ParticipantID)
	ada.Wait("the turn", func(s room.State) bool { return len(s.Agents[0].Activity) > 0 })
	said := up.Interrupt().Stderr
	if wantSaid(t, said, "Running (Room chat)"); strings.Contains(said, "old.txt") {
		t.Errorf("an earlier run's edit is named again:\n%s", said)
	}
}
