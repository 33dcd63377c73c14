package kill

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// In each of the folders, the Agent edits one file, removes one and adds one.
const folders = 30

// The scripts leave marks in a folder that the sandbox lets them write, and
// linger for as long as it has the file "hold".
const (
	rewrite = `for d in d*; do echo new > $d/edited; rm $d/removed; echo new > $d/added; touch MARKS/$d; done
`
	check = `setsid sleep 600 >/dev/null 2>&1 &
touch MARKS/checking
while [ -e MARKS/hold ]; do sleep 0.05; done
`
)

// work is a round in a git project, whose Agent is in the sandbox.
type work struct {
	*round
	roomtest.Reviewer
	marks         string
	daemon        []int
	before, after map[string]string // the project's files
	bystander     room.Change       // of another Task
}

func inACopy(play func(work)) func(*round) {
	return func(r *round) {
		if runtime.GOOS != "linux" {
			r.t.Skip("only Linux has a sandbox")
		}
		w := work{round: r, marks: r.t.TempDir()}
		w.before = map[string]string{
			"rewrite.sh": strings.ReplaceAll(rewrite, "MARKS", w.marks), "check.sh": strings.ReplaceAll(check, "MARKS", w.marks),
			".protoagent/project.json": `{"checks":[{"id":"lint","argv":["sh","check.sh"]}]}`,
		}
		w.after = maps.Clone(w.before)
		for n := range folders {
			w.before[folder(n)+"/edited"], w.before[folder(n)+"/removed"] = "old\n", fmt.Sprintln("only in", n)
			w.after[folder(n)+"/edited"], w.after[folder(n)+"/added"] = "new\n", "new\n"
		}
		r.Commit(w.before)
		r.seat("--agent-command", acptest.Agent(r.t), "--sandbox", "--allow-write", w.marks)
		w.Reviewer = r.ada.Review()
		w.bystander = w.WaitChange(w.StartTask(r.agent(), "edit other.txt mine"), room.ChangeOpen)
		w.daemon = r.find(daemonCommand)
		play(w)
	}
}

func folder(n int) string { return fmt.Sprintf("d%02d", n) }

func (w work) duringTurn() {
	task := w.StartTask(w.agent(), "spawn && exec sh rewrite.sh && block")
	w.strike(exists(w.marks, folder(w.dice.IntN(folders))))
	w.WaitText("My Runtime stopped")
	c := w.settled(task)
	w.wantFiles(w.before)
	patch := w.ChangePatch(c)
	for n := range folders {
		if exists(w.marks, folder(n))() && !strings.Contains(patch, folder(n)+"/added") {
			w.t.Errorf("the work in %s is not in the Change:\n%s", folder(n), patch)
		}
	}
	w.SayInTask(task, "exec sh rewrite.sh && say all rewritten")
	w.Wait("the rest of the work", func(s room.State) bool { return said(s, "all rewritten") > 0 })
	w.land(w.WaitChange(task, room.ChangeOpen), room.DoApply, room.ChangeApplied)
	w.wantFiles(w.after)
}

func (w work) duringChecks() {
	hold := filepath.Join(w.marks, "hold")
	w.must(os.Rename(filepath.Join(w.marks, "checking"), hold))
	task := w.StartTask(w.agent(), "exec sh rewrite.sh")
	w.WaitFor("the checks to be due", func(c room.Change) bool { return c.TaskRequestID == task })
	w.strike(w.soon(), exists(w.marks, "checking"))
	w.must(os.Remove(hold))

	c := w.settled(task)
	if c.State != room.ChangeOpen || !c.Passed() {
		w.t.Errorf("the Change is %+v", c.ChangeReport)
	}
	w.wantFiles(w.before)
	w.land(c, room.DoApply, room.ChangeApplied)
	w.wantFiles(w.after)
}

func (w work) duringApply() {
	w.duringMerge(w.rewritten(), room.DoApply, room.ChangeApplied, w.before, w.after)
}

func (w work) duringRevert() {
	applied := w.land(w.rewritten(), room.DoApply, room.ChangeApplied)
	w.duringMerge(applied, room.DoRevert, room.ChangeReverted, w.after, w.before)
}

func (w work) duringMerge(c room.Change, action room.ChangeAction, landed room.ChangeState, from, to map[string]string) {
	dir := folder(w.dice.IntN(folders))
	moments := []func() bool{w.soon(), touched(w.Project), touched(w.Project, dir), touched(w.Project, dir, "edited")}
	w.Choose(c, action)
	w.strike(moments...)
	if now := w.settled(c.TaskRequestID); now.State == c.State {
		w.wantFiles(from)
		w.land(now, action, landed)
	} else if now.State != landed {
		w.t.Errorf("the Change is %+v", now.ChangeReport)
	}
	w.wantFiles(to)
}

func (w work) duringCommit() {
	c := w.rewritten()
	stored, named := touched(w.Project, ".git/objects"), touched(w.Project, ".git/refs/heads")
	moments := []func() bool{w.soon(), func() bool { return stored() || named() }, named}
	branches := func() string { return w.Git("branch", "--format=%(refname:short)", "--no-merged") }
	w.Choose(c, room.DoCommit)
	w.strike(moments...)
	if c = w.settled(c.TaskRequestID); c.State == room.ChangeOpen && branches() == "" {
		c = w.land(c, room.DoCommit, room.ChangeCommitted)
	}
	if c.State != room.ChangeCommitted || branches() != c.Branch {
		w.t.Fatalf("the new branches are %q, and the Change is %+v", branches(), c.ChangeReport)
	}
	w.wantFiles(w.before)
	w.Git("fsck", "--strict")
	w.Git("switch", c.Branch)
	w.wantFiles(w.after)
}

func (w work) rewritten() room.Change {
	return w.WaitChange(w.StartTask(w.agent(), "exec sh rewrite.sh"), room.ChangeOpen)
}

func (w work) land(c room.Change, action room.ChangeAction, want room.ChangeState) room.Change {
	w.t.Helper()
	w.Choose(c, action)
	return w.WaitChange(c.TaskRequestID, want)
}

func (w work) soon() func() bool {
	at := time.Now().Add(time.Duration(w.dice.IntN(150)) * time.Millisecond)
	return func() bool { return time.Now().After(at) }
}

func exists(path ...string) func() bool {
	return func() bool { _, err := os.Stat(filepath.Join(path...)); return err == nil }
}

// touched returns what tells whether a file or folder has been written since.
func touched(path ...string) func() bool {
	before, _ := os.Stat(filepath.Join(path...))
	return func() bool {
		now, err := os.Stat(filepath.Join(path...))
		return err != nil || !now.ModTime().Equal(before.ModTime())
	}
}

// strike kills the daemon at one of the moments. It returns when the Agent is
// back, and all that the dead daemon had started has ended.
func (w work) strike(moments ...func() bool) {
	n, deadline := w.dice.IntN(len(moments)), time.Now().Add(testenv.Patience)
	for !moments[n]() {
		if time.Sleep(100 * time.Microsecond); time.Now().After(deadline) { // some pass quickly
			w.t.Fatalf("moment %d did not come", n)
		}
	}
	w.kill(w.daemon...)
	files, orphans := w.tree(), w.Processes()
	w.t.Logf("struck with the project half written: %t", !maps.Equal(files, w.before) && !maps.Equal(files, w.after))
	delete(orphans, w.server.Pid())
	w.agent()
	w.awaitEnd(slices.Collect(maps.Keys(orphans)))
}

// settled returns a Task's Change once the new daemon has dealt with all that was
// decided. It takes decisions in order, so one on the bystander shows when.
func (w work) settled(task string) room.Change {
	w.land(w.bystander, room.DoDiscard, room.ChangeDiscarded)
	w.land(w.bystander, room.DoRestore, room.ChangeOpen)
	c := w.WaitFor("the Change to be at rest", func(c room.Change) bool {
		return c.TaskRequestID == task && c.State != room.ChangeChecking && c.Busy == "" && c.Pending == nil
	})
	w.t.Logf("afterwards the Change is %s, with %d files. %s", c.State, len(c.Files), c.Note)
	if changes := w.ada.State().Changes; len(changes) != 2 || !slices.ContainsFunc(changes, func(c room.Change) bool { return c.Digest == w.bystander.Digest }) {
		w.t.Errorf("the Room has %+v", changes)
	}
	return c
}

// tree returns the content of each file in the project, apart from git's own.
func (w work) tree() map[string]string {
	files := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(w.Project), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() {
			files[name] = w.ReadFile(name)
		}
		return err
	}))
	return files
}

func (w work) wantFiles(want map[string]string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.tree()); diff != "" {
		w.t.Fatalf("the project's files (-want +got):\n%s", diff)
	}
}

func (w work) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
