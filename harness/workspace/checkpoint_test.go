package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

var (
	anyText = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bc", "é", " ", "\n", "\r\n", "\r"}), 0, 12),
		func(parts []string) string { return strings.Join(parts, "") })
	anyFile = rapid.Custom(func(t *rapid.T) string {
		text := anyText.Draw(t, "text")
		return rapid.SampledFrom([]string{
			text, "\ufeff" + text, inUTF16("\ufeff"+text, false), inUTF16("\ufeff"+text, true), inUTF16(text, false),
			strings.ReplaceAll(text, "é", "\xe9"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")),
		}).Draw(t, "encoded")
	})
	anyPath = rapid.SampledFrom([]string{"a.c", "b.c", "d/a.c", "new/a.c", "new/deep/b.c", "a.c/b.c"})
)

// anyChange drafts a few edits, of which some may be rejected.
func anyChange(t *rapid.T, f *fixture) *workspace.Change {
	d := f.Draft()
	for range rapid.IntRange(1, 4).Draw(t, "edits") {
		rel, text := anyPath.Draw(t, "path"), anyText.Draw(t, "new")
		switch rapid.IntRange(0, 5).Draw(t, "tool") {
		case 0:
			_, _ = d.Create(t.Context(), rel, text)
		case 1:
			_, _ = d.Replace(t.Context(), rel, text, "")
		case 2:
			_, _ = d.Delete(rel, "")
		case 3:
			_, _ = d.Move(rel, anyPath.Draw(t, "to"), "")
		default:
			excerpt, _ := f.Read(workspace.ReadRequest{Path: rel})
			runes := []rune(excerpt.Content)
			start := rapid.IntRange(0, len(runes)).Draw(t, "start")
			old := string(runes[start:rapid.IntRange(start, len(runes)).Draw(t, "end")])
			_, _ = d.Edit(t.Context(), rel, old, text, excerpt.Revision, rapid.Bool().Draw(t, "all"))
		}
	}
	return d.Change()
}

func TestAnyEditsThenUndosRestoreEveryByte(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		f := setUp(t, nil)
		for _, rel := range []string{"a.c", "b.c", "d/a.c"} {
			f.write(files{rel: anyFile.Draw(rt, rel)})
			f.ok(os.Chmod(f.path(rel), rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o400}).Draw(rt, "mode")))
		}
		var earlier []files
		undo := func() {
			c, err := f.PrepareUndo(session, "")
			if err == nil {
				_, err = f.Apply(session, c)
			}
			if d := cmp.Diff(earlier[len(earlier)-1], everything(f.Root())); err != nil || d != "" {
				rt.Fatalf("undo: %v\n%s", err, d)
			}
			earlier = earlier[:len(earlier)-1]
		}
		for range rapid.IntRange(1, 12).Draw(rt, "steps") {
			if len(earlier) > 0 && rapid.IntRange(0, 5).Draw(rt, "undo now") == 5 {
				undo()
			} else if c := anyChange(rt, f); c != nil {
				earlier = append(earlier, everything(f.Root()))
				if _, err := f.Apply(session, c); err != nil {
					rt.Fatal(err)
				}
			}
		}
		for len(earlier) > 0 {
			undo()
		}
		wantRejection(t, errOf(f.PrepareUndo(session, "")), workspace.NothingToUndo)
	})
}

func TestAnyEditKeepsTheBytesAroundIt(t *testing.T) {
	f := setUp(t, nil)
	rapid.Check(t, func(rt *rapid.T) {
		noLoneCR := anyText.Filter(func(s string) bool { return strings.Count(s, "\r") == strings.Count(s, "\r\n") })
		// In a file with no LF, CR is the line end, and the diff shows it as LF.
		outer := anyText.Filter(func(s string) bool { return strings.Contains(s, "\n") || !strings.Contains(s, "\r") })
		head, old, tail := outer.Draw(rt, "head"), "<"+noLoneCR.Draw(rt, "old")+">", outer.Draw(rt, "tail")
		lf := strings.NewReplacer("\r\n", "\n").Replace
		replacement := "[" + lf(noLoneCR.Draw(rt, "new")) + "]"
		f.write(files{"f": head + old + tail})
		c, err := f.PrepareEdit(rt.Context(), "f", lf(old), replacement, "")
		if err != nil {
			rt.Fatal(err)
		}
		if got := c.Files[0].New; !strings.HasPrefix(got, head) || !strings.HasSuffix(got, tail) || lf(got[len(head):len(got)-len(tail)]) != replacement {
			rt.Fatalf("got %q", got)
		}
	})
}

func TestUndoShowsTheReverseDiffAndNeverLosesNewerWork(t *testing.T) {
	f := setUp(t, files{"f": "a\n", "gone": "x"})
	f.edit("f", "a", "b")
	c, err := f.PrepareUndo(session, "")
	if err != nil || !strings.HasSuffix(c.Diff, "-b\n+a\n") {
		t.Fatalf("got %+v, %v", c, err)
	}
	f.write(files{"f": "by hand\n"})
	wantRejection(t, errOf(f.Apply(session, c)), workspace.Conflict)
	wantRejection(t, errOf(f.PrepareUndo(session, "")), workspace.Conflict)
	f.holds("f", "by hand\n")

	f.apply(f.PrepareDelete("gone", ""))
	f.write(files{"gone": "back"})
	wantRejection(t, errOf(f.PrepareUndo(session, "")), workspace.Conflict)
}

func TestUndoKeepsALaterModeAndOthersFiles(t *testing.T) {
	f := setUp(t, files{"f": "a"})
	f.edit("f", "a", "b")
	f.create("dir/new", "x")
	f.write(files{"dir/theirs": "y"})
	f.ok(os.Chmod(f.path("f"), 0o700))
	f.undo()
	f.undo()
	f.holds("dir/theirs", "y")
	if got := f.mode("f"); got != 0o700 {
		t.Errorf("mode = %v", got)
	}
}

func TestBareUndoBelongsToItsSessionAndOutlivesTheProcess(t *testing.T) {
	f := setUp(t, files{"f": "a"})
	id := f.edit("f", "a", "b").ID
	f.Project = workspacetest.Open(t, f.Root(), f.configDir)
	wantRejection(t, errOf(f.PrepareUndo("other", "")), workspace.NothingToUndo)
	wantRejection(t, errOf(f.PrepareUndo("other", "../1")), workspace.NotFound)
	f.apply(f.PrepareUndo("other", id))
	f.holds("f", "a")
	wantRejection(t, errOf(f.PrepareUndo(session, id)), workspace.NothingToUndo, "already undone")
	if c, err := f.Preview(id); err != nil || c.Files[0].Old != "a" || c.Files[0].New != "b" {
		t.Errorf("Preview = %+v, %v", c, err)
	}
}

func TestCheckpointsListsTheNewestFiftyPrivately(t *testing.T) {
	f := setUp(t, nil)
	for i := range 52 {
		f.create(fmt.Sprint("f", i), "x")
	}
	list, err := f.Checkpoints(session)
	if err != nil || len(list) != 50 || list[0].Paths()[0] != "f51" || list[0].State != workspace.Applied {
		t.Fatalf("got %d checkpoints, %v", len(list), err)
	}
	if other, _ := f.Checkpoints("other"); len(other) > 0 {
		t.Errorf("another session has %v", other)
	}
	for name, description := range everything(filepath.Join(f.configDir, "recovery")) {
		if description[4:10] != "------" {
			t.Errorf("%s is not private: %s", name, description[:10])
		}
	}
}

func TestOldestCheckpointsAreDroppedUnlessATaskMayNeedThem(t *testing.T) {
	f := setUp(t, nil)
	stale, standing, undone := f.create("a", "x"), f.create("b", "x"), f.create("c", "x")
	f.undo()
	f.spoil(stale.ID, stale.Time.Format(time.RFC3339Nano), stale.Time.AddDate(0, 0, -15).Format(time.RFC3339Nano))
	for n := 4; n <= 1050; n++ {
		f.ok(os.Mkdir(filepath.Dir(f.record(fmt.Sprint(n))), 0o700))
	}
	if id := f.create("d", "x").ID; id != "1051" {
		t.Errorf("id = %s", id)
	}
	wantRejection(t, errOf(f.Lookup(stale.ID)), workspace.NotFound)
	wantRejection(t, errOf(f.Lookup(undone.ID)), workspace.NotFound)
	if list, err := f.Standing(session); err != nil || len(list) != 2 || list[0].ID != standing.ID {
		t.Errorf("standing = %+v, %v", list, err)
	}
}

func TestLargeCheckpointsAreDroppedSooner(t *testing.T) {
	f := setUp(t, nil)
	large := f.create("a", "x").ID
	f.undo()
	f.ok(os.Truncate(filepath.Join(filepath.Dir(f.record(large)), "bytes"), 512<<20))
	f.create("b", strings.Repeat("x", 600<<10))
	wantRejection(t, errOf(f.Lookup(large)), workspace.NotFound)
}

// spoil edits a stored record.
func (f *fixture) spoil(id, old, replacement string) {
	f.t.Helper()
	data, err := os.ReadFile(f.record(id))
	f.ok(err)
	f.ok(os.WriteFile(f.record(id), []byte(strings.ReplaceAll(string(data), old, replacement)), 0o600))
}

func TestOnlySoundCheckpointsAreRestored(t *testing.T) {
	for want, spoil := range map[string][2]string{
		"newer":          {`"version":2`, `"version":3`},
		"damaged":        {`}`, ``},
		"cannot be used": {`"before":"`, `"before":"0`},
	} {
		f := setUp(t, files{"f": "a"})
		id := f.edit("f", "a", "b").ID
		f.spoil(id, spoil[0], spoil[1])
		if _, err := f.PrepareUndo(session, id); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestInterruptedChangeIsUndoneAsFarAsItGot(t *testing.T) {
	f := setUp(t, files{"reached": "a", "missed": "a"})
	start := everything(f.Root())
	f.spoil(f.command("echo b | tee reached missed").ID, `"applied"`, `"prepared"`)
	f.write(files{"missed": "a", ".protoagent-1.tmp": "", "sub/.protoagent-2.tmp": ""})
	f.ok(os.WriteFile(filepath.Join(f.configDir, "recovery", f.Key(), "staged"), []byte(".protoagent-1.tmp\x00\x00sub/.protoagent-2.tmp"), 0o600))

	unlock, err := f.Lock(t.Context(), nil)
	f.ok(err)
	defer unlock()
	f.ok(os.Remove(f.path("sub")))
	f.undo()
	f.is(start)
}

// The records in testdata/version1 were written by the first release.
func TestVersion1CheckpointsListPreviewAndUndo(t *testing.T) {
	f := setUp(t, files{"edited.txt": "one\r\nthree\r\n", "new/dir/made.txt": "made\n", "new name": "moved\n", "undone.txt": "a\n"})
	f.ok(os.CopyFS(filepath.Join(f.configDir, "recovery", f.Key()), os.DirFS("testdata/version1")))
	list := func() (lines []string) {
		all, err := f.Checkpoints(session)
		f.ok(err)
		for _, c := range all {
			lines = append(lines, fmt.Sprint(c.ID, " ", c.State, " ", c.Effects[0].Kind, c.Paths()))
		}
		return lines
	}
	want := []string{"5 restored edit[undone.txt]", `4 applied move[old\name new name]`, "3 applied delete[gone.sh]", "2 applied create[new/dir/made.txt]", "1 applied edit[edited.txt]"}
	if d := cmp.Diff(want, list()); d != "" {
		t.Error(d)
	}
	f.edit("edited.txt", "one", "zero")
	f.undo()
	f.undo()
	f.apply(f.PrepareUndo(session, workspace.All))

	before := setUp(t, files{"edited.txt": "one\r\ntwo\r\n", "gone.sh": "#!/bin/sh\n", `old\name`: "moved\n", "undone.txt": "a\n"})
	before.sh("chmod 755 gone.sh")
	f.is(everything(before.Root()))
	if c, err := f.Preview("1"); err != nil || !strings.HasSuffix(c.Diff, "-two\r\n+three\r\n") || list()[2] != `4 restored move[old\name new name]` {
		t.Errorf("once undone: %+v, %v, %q", c, err, list())
	}
}

func TestUndoOfAllIsOneChangeThatNamesWhatStopsIt(t *testing.T) {
	f := setUp(t, files{"a": "1\n", "b": "1\n", "c": "1\n"})
	start := everything(f.Root())
	f.edit("a", "1", "2")
	f.command("echo 3 | tee a b c")
	f.create("dir/new", "x")
	theirs, err := f.PrepareCreate(t.Context(), "theirs", "x")
	f.ok(err)
	f.ok(errOf(f.Apply("other", theirs)))

	f.write(files{"a": "by hand", "c": "by hand"})
	wantRejection(t, errOf(f.PrepareUndo(session, workspace.All)), workspace.Conflict, "a, c changed")
	f.write(files{"a": "3\n", "c": "1\n"}) // c is taken back by hand
	c, err := f.PrepareUndo(session, workspace.All)
	if receipt := f.apply(c, err); !cmp.Equal(c.Undoes, []string{"3", "2", "1"}) || len(c.Files) != 3 || !receipt.Undo {
		t.Errorf("got %+v", c)
	}
	f.ok(os.Remove(f.path("theirs")))
	f.is(start)
	wantRejection(t, errOf(f.PrepareUndo(session, workspace.All)), workspace.NothingToUndo)
	if r := f.review(); len(r.Files) > 0 {
		t.Error(r.Summary())
	}
}

func TestBareUndoPassesOverWhatWasTakenBackByHand(t *testing.T) {
	f := setUp(t, files{"f": "a"})
	f.edit("f", "a", "b")
	latest := f.edit("f", "b", "c")
	f.write(files{"f": "b"})
	wantRejection(t, errOf(f.PrepareUndo(session, latest.ID)), workspace.NothingToUndo, "as they were")
	f.undo()
	f.holds("f", "a")
}

func TestRunsTakeTheLockInTheOrderThatTheyAsked(t *testing.T) {
	f := setUp(t, nil)
	synctest.Test(t, func(t *testing.T) {
		unlock, err := f.Lock(t.Context(), nil)
		f.ok(err)
		served := make(chan int, 8)
		for i := range cap(served) {
			go func() {
				release, err := f.Lock(t.Context(), nil)
				if err != nil {
					t.Error(err)
					return
				}
				served <- i
				release()
			}()
			time.Sleep(37 * time.Millisecond) // virtual; it puts their polling out of step
		}
		unlock()
		for want := range cap(served) {
			if got := <-served; got != want {
				t.Errorf("run %d was served in place %d", got, want)
			}
		}
	})
}

func TestLockEndsWithItsProcess(t *testing.T) {
	if dir, configDir, child := strings.Cut(os.Getenv("HOLD_LOCK"), "\n"); child {
		unlock, err := workspacetest.Open(t, dir, configDir).Lock(t.Context(), nil)
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		unlock()
		return
	}
	f := setUp(t, nil)
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), "HOLD_LOCK="+f.Root()+"\n"+f.configDir)
	f.ok(errOf(holder.StdinPipe()))
	out, err := holder.StdoutPipe()
	f.ok(err)
	f.ok(holder.Start())
	f.ok(errOf(out.Read(make([]byte, 1))))

	unlock, err := f.Lock(t.Context(), func() { f.ok(holder.Process.Kill()) })
	f.ok(err)
	unlock()
	_ = holder.Process.Signal(syscall.SIGTERM)
	if !strings.Contains(fmt.Sprint(holder.Wait()), "killed") {
		t.Error("the lock was taken without waiting")
	}
}

func TestSecondRunWaitsItsTurnAndSaysSo(t *testing.T) {
	f := setUp(t, nil)
	second := workspacetest.Open(t, f.Root(), f.configDir)
	synctest.Test(t, func(t *testing.T) {
		waits := 0
		waiting := func() { waits++ }
		unlock, err := f.Lock(t.Context(), waiting)
		f.ok(err)
		time.AfterFunc(time.Minute, unlock)
		began := time.Now()

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := second.Lock(impatient, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("cancelled wait: %v", err)
		}
		release, err := second.Lock(t.Context(), waiting)
		f.ok(err)
		release()
		if waited := time.Since(began); waited < time.Minute || waits != 1 {
			t.Errorf("waited %v and said so %d times", waited, waits)
		}
	})
}
