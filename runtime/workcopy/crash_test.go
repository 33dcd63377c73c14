package workcopy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"free4chat-agent/runtime/workcopy"
)

const crashVariable = "WORKCOPY_TEST_CRASH"

// crash tells a child process what to do, and at which step to be killed.
type crash struct {
	Config   workcopy.Config
	Action   string
	Revision workcopy.Revision
	Merge    workcopy.Merge
	Step     int64
}

// fuse kills the process at the nth time that anything asks whether to go on,
// which is before every run of git and every write.
type fuse struct {
	context.Context
	left atomic.Int64
}

func (f *fuse) Done() <-chan struct{} { _ = f.Err(); return nil }

func (f *fuse) Err() error {
	if f.left.Add(-1) == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return nil
}

func landAndDie(plan string) {
	var c crash
	err := json.Unmarshal([]byte(plan), &c)
	p, opened := workcopy.Open(context.Background(), c.Config)
	ctx, landing := &fuse{Context: context.Background()}, strconv.FormatInt(c.Step, 10)
	if err = errors.Join(err, opened); err == nil {
		switch ctx.left.Store(c.Step); c.Action {
		case "apply":
			err = p.Apply(ctx, c.Merge, landing)
		case "commit":
			_, err = p.Commit(ctx, c.Revision, workcopy.CommitOptions{Branch: "step-" + landing, Message: "Do it", Landing: landing})
		case "rebase":
			var task *workcopy.Copy
			if task, err = p.Copy(context.Background(), "task", workcopy.Options{}); err == nil {
				_, err = task.Rebase(ctx)
			}
		}
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// run reports whether the child was killed before it finished.
func (c crash) run(t *testing.T) bool {
	t.Helper()
	plan, err := json.Marshal(c)
	ok(t, err)
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), crashVariable+"="+string(plan))
	out, err := child.CombinedOutput()
	if err != nil && child.ProcessState.ExitCode() != -1 {
		t.Fatalf("step %d: %v\n%s", c.Step, err, out)
	}
	return err != nil
}

func everyKindOfEdit() (before, edits, after files) {
	before = files{"edited": "old\n", "deleted/only": "x\n", "file": "becomes a folder\n", "folder/a": "becomes a file\n", "link": "-> edited", "kept": "k\n"}
	edits = files{"edited": "new\n", "deleted": gone, "file": gone, "file/inner": "i\n", "folder": "f\n", "link": "-> kept", "new/deep/run": "#!/bin/sh\n"}
	after = files{"edited": "new\n", "file/inner": "i\n", "folder": "f\n", "link": "-> kept", "new/deep/run": "#!/bin/sh\n", "kept": "k\n"}
	return before, edits, after
}

func TestApplyKilledAtEachStepIsWhollyDoneOrWhollyNot(t *testing.T) {
	t.Parallel()
	before, edits, after := everyKindOfEdit()
	b := open(t, repository(t, before))
	r := b.task("task").edit(edits)
	halfWay := 0
	for c := (crash{Config: b.config, Action: "apply", Merge: b.merge(r), Step: 1}); ; c.Step++ {
		killed := c.run(t)
		if now := b.read(); !maps.Equal(now, before) && !maps.Equal(now, after) {
			halfWay++
		}
		if b.again().Landed(strconv.FormatInt(c.Step, 10)) {
			break
		}
		equal(t, "the child was killed", killed, true)
		equal(t, "the project", b.read(), before)
		equal(t, "git's status", b.git("status", "--short", "--ignored"), "")
	}
	equal(t, "the project", b.read(), after)
	equal(t, "the Change", b.task("task").edit(nil), r)
	if halfWay < len(edits) {
		t.Errorf("only %d kills fell in the middle of the landing", halfWay)
	}
}

func TestAnEditAfterACutLandingIsNotUndone(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "old\n", "b": "old\n", "c": "old\n"}))
	c := crash{Config: b.config, Action: "apply", Merge: b.merge(b.task("task").edit(files{"a": "new\n", "b": "new\n", "c": "new\n"}))}
	for b.read()["b"] != "new\n" {
		c.Step++
		c.run(t)
	}
	b.write(files{"a": "the operator's\n"})
	b.again()
	equal(t, "the project", b.read(), files{"a": "the operator's\n", "b": "old\n", "c": "old\n"})
}

func TestCommitKilledAtEachStepMakesOneBranchOrNone(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "old\n"}))
	r := b.task("task").edit(files{"a": "new\n"})
	finished := 0
	for c, killed := (crash{Config: b.config, Action: "commit", Revision: r, Step: 1}), true; killed; c.Step += 2 { // each run of git asks twice
		killed = c.run(t)
		landing := strconv.FormatInt(c.Step, 10)
		landed := b.again().Landed(landing)
		equal(t, "there is a branch", b.git("branch", "--list", "step-"+landing) != "", landed)
		if landed {
			again, err := b.Commit(t.Context(), r, workcopy.CommitOptions{Branch: "other", Message: "Again", Landing: landing})
			ok(t, err)
			equal(t, "the branch", again.Branch, "step-"+landing)
			equal(t, "its file", b.git("show", again.Branch+":a"), "new")
			finished++
		}
	}
	if finished < 2 {
		t.Error("no kill fell between the journal and the branch")
	}
}

func TestRebaseKilledAtAnyStepLosesNoWork(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"agent": "old\n", "one": "0", "two": "0"}))
	b.task("task").write(files{"agent": "new\n", "added": "new\n"})
	for c, killed := (crash{Config: b.config, Action: "rebase", Step: 1}), true; killed; c.Step += 3 {
		b.write(files{"one": strconv.FormatInt(c.Step, 10), "two": strconv.FormatInt(c.Step, 10)})
		killed = c.run(t)
		equal(t, "the Change", changed(b.task("task").edit(nil)), []string{"added", "agent"})
	}
}
