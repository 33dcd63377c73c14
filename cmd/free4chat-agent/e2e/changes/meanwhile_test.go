package changes

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/room"
)

// This file has what can happen around a Change while it waits.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holdChecks has the project's check wait for release. The flag lets it see that.
func holdChecks(t *testing.T, m *rig.Machine) (flag string, release func()) {
	dir := filepath.Join(m.Home, "hold")
	must(t, os.Mkdir(dir, 0o755))
	m.Commit(map[string]string{"check.sh": "until [ -e " + dir + "/over ]; do sleep 0.05; done"})
	return "--allow-read=" + dir, func() { must(t, os.WriteFile(filepath.Join(dir, "over"), nil, 0o644)) }
}

func (w *team) checking(script string) room.Change {
	w.t.Helper()
	w.StartTask(w.agent, script)
	return w.WaitFor("a check to run", func(c room.Change) bool { return len(c.Checks) > 0 && c.Checks[0].Status == room.CheckRunning })
}

func TestAnEditInTheCopyAfterApplyWasChosenIsTheNextChange(t *testing.T) {
	m := newProject(t)
	flag, release := holdChecks(t, m)
	w := open(t, m, flag)
	c := w.checking("edit c.txt approved")
	dir := strings.TrimSpace(w.OK("change", "path", c.ChangeID))
	w.Choose(c, room.DoApply)
	w.WaitFor("the landing to wait", func(c room.Change) bool { return c.Busy == "Applying" })

	must(t, os.WriteFile(filepath.Join(dir, "c.txt"), []byte("unread"), 0o644))
	w.OK("change", "diff", c.ChangeID)
	release()
	w.WaitChange(c.TaskRequestID, room.ChangeApplied)
	w.wantFile("c.txt", "approved")
	wantText(t, w.ChangePatch(w.WaitChange(c.TaskRequestID, room.ChangeOpen)), "-approved", "+unread")
}

func TestAnAgentThatLeavesShowsNoCheckAsRunning(t *testing.T) {
	m := newProject(t)
	flag, _ := holdChecks(t, m)
	w := open(t, m)
	var joined struct{ InstanceID, ParticipantID string }
	w.JSON(&joined, "room", "join", w.up.RoomURL, "--json", "--name", "Wren", "--agent-command", acptest.Agent(t), "--project", ".", flag)
	w.agent = joined.ParticipantID
	c := w.checking("edit c.txt sea")
	w.OK("leave", joined.InstanceID)
	if c = w.WaitChange(c.TaskRequestID, room.ChangeOpen); c.Checks[0].Status == room.CheckRunning {
		t.Errorf("the checks are %+v", c.Checks)
	}
}

func TestOnlyACommandThatRunsTheChecksAllowsThem(t *testing.T) {
	w := start(t, "--no-sandbox")
	task := w.StartTask(w.agent, "edit c.txt sea")
	w.Decide(w.WaitApproval(), room.RejectOnce)
	id := w.WaitChange(task, room.ChangeOpen).ChangeID
	w.up.Interrupt()
	w.OK("change", "discard", id)
	w.OK("change", "restore", id)

	w = open(t, w.Machine, "--no-sandbox")
	s := w.Wait("a card, or a result", func(s room.State) bool { return len(s.Approvals) > 0 || s.Changes[0].Passed() })
	if len(s.Approvals) == 0 {
		t.Error("checks that were rejected have run")
	}
}

func TestWhatIsMissingOnlyWithTheChangeFailsItsCheck(t *testing.T) {
	m := newProject(t)
	m.Commit(map[string]string{"tool": "#!/bin/sh\n", "check.sh": `[ ! -e c.txt ] || [ -e tool ] || a-tool-that-is-gone`})
	w := open(t, m)
	uses, removes := w.work("edit c.txt sea"), w.work("exec rm tool")
	w.land(removes, room.DoApply, room.ChangeApplied)
	w.Choose(uses, room.DoApply)
	c := w.WaitFor("the answer", func(c room.Change) bool { return c.ChangeID == uses.ChangeID && c.Merged && c.Busy == "" })
	if w.wantStatus(" D tool"); !c.Forceable {
		t.Errorf("the Change is %+v", c.ChangeReport)
	}
}

func TestApplyDoesNotPassOverChecksThatCouldNotBeRun(t *testing.T) {
	w := start(t, "--no-sandbox")
	task := w.StartTask(w.agent, "edit c.txt sea")
	w.Decide(w.WaitApproval(), room.RejectOnce)
	id := w.WaitChange(task, room.ChangeOpen).ChangeID
	stages, _ := filepath.Glob(filepath.Join(w.State, "copies", "*", "stages"))
	must(t, os.RemoveAll(stages[0]))
	must(t, os.WriteFile(stages[0], nil, 0o600))

	wantText(t, w.Run("change", "apply", id).Stderr, "could not be run")
	w.wantStatus("")
	wantText(t, w.work("edit d.txt dee").Note, "could not be run")
}

func TestACredentialReachesTheRoomInNoPartOfAPatch(t *testing.T) {
	m := newProject(t)
	m.Setenv("SERVICE_TOKEN", "a-known-credential")
	m.Setenv("SIGNING_KEY", "its-first-line\nits-second-line")
	w := open(t, m, "--agent-env", "SERVICE_TOKEN", "--agent-env", "SIGNING_KEY")
	c := w.work(`exec head -c 9 /dev/zero | tee plain.bin > held.bin; echo "$SERVICE_TOKEN" >> held.bin; echo "$SIGNING_KEY" > c.txt`)
	patch := w.ChangePatch(c)
	if strings.Contains(patch, "-line") || !c.Redacted {
		t.Errorf("the Room has the patch:\n%s", patch)
	}
	held, plain, _ := strings.Cut(patch, "diff --git a/plain.bin")
	if strings.Contains(held, "\nliteral ") || !strings.Contains(plain, "\nliteral 9\n") {
		t.Errorf("of the binary files, the Room has:\n%s", patch)
	}
	w.land(c, room.DoApply, room.ChangeApplied)
	wantText(t, w.ReadFile("held.bin"), "a-known-credential")
}

func TestACopyThatHoldsWorkHasWhatThisRunShares(t *testing.T) {
	m := newProject(t)
	m.WriteFile(".env", "private")
	w := open(t, m)
	c := w.work("edit c.txt sea")
	for _, run := range []struct{ flag, sees string }{{"--share=.env", "private"}, {"--lanes=1", "nothing"}} {
		w.up.Interrupt()
		w = open(t, m, run.flag)
		w.SayInTask(c.TaskRequestID, "exec (cat .env || echo nothing) > c.txt")
		c = w.revised(c)
		wantText(t, w.ChangePatch(c), "+"+run.sees)
	}
}

func TestAChangeOutlastsASharedFileAndItsProject(t *testing.T) {
	m := newProject(t)
	wantText(t, m.Run("up", "--share", ".env").Stderr, "names nothing")
	m.WriteFile(".env", "private")
	w := open(t, m, "--share", ".env")
	first, second := w.work("edit c.txt sea").ChangeID, w.work("edit d.txt dee").ChangeID
	dir := strings.TrimSpace(w.OK("change", "path", second))
	w.up.Interrupt()
	w.WaitForNoProcesses()

	must(t, os.Remove(filepath.Join(m.Project, ".env")))
	w.OK("change", "apply", first)
	w.WaitForNoProcesses()

	must(t, os.RemoveAll(filepath.Join(m.Project, ".git")))
	wantText(t, w.Run("change", "diff", second).Stderr, dir)
	w.OK("change", "discard", second)

	// An Agent then works in the folder itself.
	w = open(t, m)
	task := w.StartTask(w.agent, "edit b.txt here")
	w.Decide(w.WaitApproval(), room.AllowOnce)
	w.outcome(task, room.Changed, room.TaskCompleted)
}

func TestAChangeOutlastsItsCopyAndALinkInItsProjectsPlace(t *testing.T) {
	w := start(t)
	id := w.work("edit c.txt sea").ChangeID
	dir := strings.TrimSpace(w.OK("change", "path", id))
	w.up.Interrupt()
	for _, deleted := range []string{dir, filepath.Dir(filepath.Dir(dir))} {
		w.WaitForNoProcesses()
		must(t, os.RemoveAll(deleted))
		if patch := w.OK("change", "diff", id); !strings.Contains(patch, "+sea") || strings.Contains(patch, "a.txt") {
			t.Fatalf("without %s, the patch is:\n%s", deleted, patch)
		}
	}
	w.WaitForNoProcesses()

	moved := filepath.Join(w.Home, "moved")
	must(t, errors.Join(os.Rename(w.Project, moved), os.Symlink(moved, w.Project)))
	wantText(t, w.Run("change", "diff", id).Stderr, "put the project back", dir)
	w.WaitForNoProcesses()
	must(t, errors.Join(os.Remove(w.Project), os.Rename(moved, w.Project)))
	w.OK("change", "apply", id)
	w.wantStatus("?? c.txt")
}

func TestTheCredentialsOfASharedFileDoNotReachTheRoom(t *testing.T) {
	m := newProject(t)
	m.Commit(map[string]string{"check.sh": "cat .env"})
	m.WriteFile(".env", "\ufeffAPI_KEY=hidden-one\r\nexport A_TOKEN = 'hidden two' # old\nDB=\"postgres://me:hidden@db/x\"\nMODE=development\n")
	w := open(t, m, "--share", ".env")
	c := w.work("exec cat .env | tee c.txt")
	for _, text := range []string{c.Checks[0].Output, c.Summary, w.ChangePatch(c)} {
		if strings.Contains(text, "hidden") || !strings.Contains(text, "MODE=development") {
			t.Errorf("the Room has:\n%s", text)
		}
	}
}
