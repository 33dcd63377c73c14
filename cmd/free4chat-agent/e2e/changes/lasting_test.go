package changes

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"free4chat-agent/room"
)

func TestTheCommandsNeedNoRoom(t *testing.T) {
	w := start(t)
	first, second := w.work("edit c.txt sea").ChangeID, w.work("edit d.txt dee").ChangeID
	wantText(t, w.up.Interrupt().Stdout+w.up.Output(), "change list")
	wantText(t, w.OK("change", "list"), first+"  open", "passed", "edit d.txt dee")

	// An edit in the copy is a new revision, which must be read before it lands.
	copyDir := strings.TrimSpace(w.OK("change", "path", first[:6]))
	if err := os.WriteFile(filepath.Join(copyDir, "c.txt"), []byte("BROKEN"), 0o644); err != nil {
		t.Fatal(err)
	}
	wantText(t, w.Run("change", "apply", first).Stderr, "Read revision 2")
	wantText(t, w.OK("change", "diff", first), "+BROKEN")
	w.WriteFile("b.txt", "moved\n")
	wantText(t, w.Run("change", "apply", first).Stderr, "a check fails", "--force")
	w.wantStatus(" M b.txt")
	w.OK("change", "apply", first, "--force")
	w.wantFile("c.txt", "BROKEN")
	w.OK("change", "revert", first)

	w.OK("change", "discard", second)
	wantText(t, w.Run("change", "apply", second).Stderr, "is discarded")
	w.OK("change", "restore", second)
	wantText(t, w.OK("change", "commit", second, "-m", "Add dee"), "free4chat/add-dee")
	wantText(t, w.Run("change", "diff", "nonsense").Stderr, "change list")
	w.wantStatus(" M b.txt")
	w.WaitForNoProcesses()

	// The Room learns of it when it is back.
	w = open(t, w.Machine)
	s := w.Wait("the outcomes", func(s room.State) bool {
		return s.Tasks[0].Outcome == room.Reverted && s.Tasks[1].Outcome == room.Committed
	})
	w.WaitChange(s.Tasks[1].RequestID, room.ChangeCommitted)
}

func TestAChangeOutlastsUpAndIsLandedInTheNextRun(t *testing.T) {
	w := start(t)
	c := w.work("edit c.txt sea")
	w.up.Interrupt()
	w = open(t, w.Machine)
	w.SayInTask(c.TaskRequestID, "exec cat c.txt c.txt > d.txt")
	w.land(w.revised(c), room.DoApply, room.ChangeApplied)
	w.wantFile("d.txt", "seasea")
}

func TestWorkThatACrashCutIsKeptAsAChange(t *testing.T) {
	w := start(t, "--temporary")
	w.StartTask(w.agent, "edit c.txt sea && ask Written? && block")
	w.WaitQuestion()
	for _, command := range []string{"free4chat-agent up", "free4chat-agent daemon"} {
		for pid, line := range w.Processes() {
			if strings.Contains(line, command) {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // or each would see to the other's end
			}
		}
	}
	for pid := range w.Processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	w.WaitForNoProcesses()

	all := listed(w.Machine)
	if len(all) != 1 || all[0].State != room.ChangeOpen || paths(all[0].Files) != "c.txt" {
		t.Fatalf("the daemon has %+v", all)
	}
	w.OK("change", "apply", all[0].ChangeID)
	w.wantFile("c.txt", "sea")
}

func TestAnInterruptedTurnLeavesItsChangeAndStartsNoRepair(t *testing.T) {
	w := start(t)
	task := w.StartTask(w.agent, "edit c.txt BROKEN && ask Written? && then edit c.txt fine")
	w.WaitQuestion()
	w.Interrupt(task)
	if c := w.WaitChange(task, room.ChangeOpen); c.Revision != 1 || c.Checks[0].Status != room.CheckFailed {
		t.Errorf("the Change is %+v", c.ChangeReport)
	}
}

func TestARequestTooLongForATitleGivesWayToTheSessionTitle(t *testing.T) {
	w := start(t)
	const short = "edit c.txt sea && title Add sea"
	for request, want := range map[string]string{short: short, short + " && say" + strings.Repeat(" and more", 9): "Add sea"} {
		c := w.land(w.work(request), room.DoCommit, room.ChangeCommitted)
		if got := w.Git("log", "-1", "--format=%s", c.Branch); got != want {
			t.Errorf("the commit's subject is %q, want %q", got, want)
		}
	}
}

func TestACommandLandsNoRevisionAfterTheOneThatItPrinted(t *testing.T) {
	w := start(t)
	c := w.work("edit c.txt read")
	w.OK("change", "diff", c.ChangeID)
	w.SayInTask(c.TaskRequestID, "edit c.txt unread")
	w.revised(c)
	wantText(t, w.Run("change", "apply", c.ChangeID).Stderr, "Read revision 2")
	w.wantStatus("")
	w.OK("change", "diff", c.ChangeID)
	w.OK("change", "apply", c.ChangeID)
	w.wantFile("c.txt", "unread")
}
