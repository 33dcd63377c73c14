package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
	anyPath = rapid.SampledFrom([]string{"a", "b", "d/a", "new/a", "new/deep/b"})
)

func anyChange(t *rapid.T, f *fixture) (*workspace.Change, error) {
	rel, text := anyPath.Draw(t, "path"), anyText.Draw(t, "new")
	switch rapid.IntRange(0, 5).Draw(t, "tool") {
	case 0:
		return f.PrepareCreate(t.Context(), rel, text)
	case 1:
		return f.PrepareReplace(t.Context(), rel, text, "")
	case 2:
		return f.PrepareDelete(rel, "")
	case 3:
		return f.PrepareMove(rel, anyPath.Draw(t, "to"), "")
	}
	excerpt, _ := f.Read(workspace.ReadRequest{Path: rel})
	runes := []rune(excerpt.Content)
	start := rapid.IntRange(0, len(runes)).Draw(t, "start")
	return f.PrepareEdit(t.Context(), rel, string(runes[start:rapid.IntRange(start, len(runes)).Draw(t, "end")]), text, excerpt.Revision)
}

func TestAnyEditsThenUndosRestoreEveryByte(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		f := setUp(t, nil)
		for _, rel := range []string{"a", "b", "d/a"} {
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
			} else if c, err := anyChange(rt, f); err == nil {
				earlier = append(earlier, everything(f.Root()))
				f.apply(c, nil)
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
		if !strings.HasPrefix(c.New, head) || !strings.HasSuffix(c.New, tail) || lf(c.New[len(head):len(c.New)-len(tail)]) != replacement {
			rt.Fatalf("got %q", c.New)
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
	if c, err := f.Preview(id); err != nil || c.Old != "a" || c.New != "b" {
		t.Errorf("Preview = %+v, %v", c, err)
	}
}

func TestCheckpointsListsTheNewestFiftyPrivately(t *testing.T) {
	f := setUp(t, nil)
	for i := range 52 {
		f.create(fmt.Sprint("f", i), "x")
	}
	list, err := f.Checkpoints(session)
	if err != nil || len(list) != 50 || list[0].Path != "f51" || list[0].State != workspace.Applied {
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

func TestOldestCheckpointsAreDropped(t *testing.T) {
	f := setUp(t, nil)
	first := f.create("a", "x").ID
	for n := 2; n <= 1000; n++ {
		f.ok(os.Mkdir(filepath.Dir(f.record(fmt.Sprint(n))), 0o700))
	}
	if id := f.create("b", "x").ID; id != "1001" {
		t.Errorf("id = %s", id)
	}
	wantRejection(t, errOf(f.Preview(first)), workspace.NotFound)
}

func TestOnlySoundCheckpointsAreRestored(t *testing.T) {
	for want, spoil := range map[string]*strings.Replacer{
		"needs inspection": strings.NewReplacer(`"applied"`, `"prepared"`),
		"newer":            strings.NewReplacer(`"version":1`, `"version":2`),
		"damaged":          strings.NewReplacer(`}`, ``),
		"cannot be used":   strings.NewReplacer(`"before":"`, `"before":"0`),
	} {
		f := setUp(t, files{"f": "a"})
		id := f.edit("f", "a", "b").ID
		data, err := os.ReadFile(f.record(id))
		f.ok(err)
		f.ok(os.WriteFile(f.record(id), []byte(spoil.Replace(string(data))), 0o600))
		if _, err := f.PrepareUndo(session, id); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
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
