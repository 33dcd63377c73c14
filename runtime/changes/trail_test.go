package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/testenv"
)

// minute lets one pass, and returns its middle.
func minute() span {
	time.Sleep(30 * time.Second)
	defer time.Sleep(30 * time.Second)
	return span{time.Now(), time.Now()}
}

func TestAFileThatTwoCommandsMayHaveWrittenIsMarked(t *testing.T) {
	var turns Turns
	command, always := acp.ToolCall{Kind: "execute"}, step{}
	alone, elsewhere := turns.Begin("/project"), turns.Begin("/project-2")
	alone.Tool(command)
	elsewhere.Tool(command)
	if got := alone.author(always); got != thisTurn {
		t.Errorf("with a turn in another folder, its author is %v", got)
	}
	inside := turns.Begin("/project/sub")
	inside.Tool(command)
	inside.End()
	if got := alone.author(always); got != maybeThisTurn {
		t.Errorf("after a turn in the same one, its author is %v", got)
	}
}

func TestACallThatAsksNobodyOwnsWhatChangedWhileItRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(Turns).Begin("/project")
		thinking := minute()
		w.Tool(acp.ToolCall{ID: "1", Kind: "execute"})
		running := minute()
		w.Tool(acp.ToolCall{ID: "1", Kind: "execute", Status: acp.ToolCompleted})
		w.Tool(acp.ToolCall{ID: "2"})
		reading := minute()
		w.Tool(acp.ToolCall{ID: "2", Kind: "read", Status: acp.ToolCompleted})
		unannounced := minute()
		w.Tool(acp.ToolCall{ID: "3", Kind: "execute", Status: acp.ToolCompleted})
		answering := minute()

		var got []author
		for _, during := range []span{thinking, running, reading, unannounced, answering} {
			got = append(got, w.author(step{during: during}))
		}
		if want := []author{nobody, thisTurn, nobody, thisTurn, nobody}; !slices.Equal(got, want) {
			t.Errorf("the authors are %v, want %v", got, want)
		}
	})
}

func TestMovingAFolderTouchesTheFilesInIt(t *testing.T) {
	dir, disk := t.TempDir(), &Disk{StateDir: t.TempDir()}
	defer disk.Close()
	m, err := disk.Mark(t.Context(), dir)
	if err = errors.Join(err, os.MkdirAll(dir+"/a/b", 0o755), os.WriteFile(dir+"/a/b/f", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	written := m.Touched("a/b/f", time.Time{})
	testenv.Eventually(t, "the clock of the file system to move", func() bool { return time.Since(written) > clockSlack })
	if err := os.Rename(dir+"/a", dir+"/c"); err != nil {
		t.Fatal(err)
	}
	if left, arrived := m.Touched("a/b/f", written), m.Touched("c/b/f", written); !left.After(written) || !arrived.After(written) {
		t.Errorf("written at %v, it left at %v and arrived at %v", written, left, arrived)
	}
}

func TestWhoseAChangeIsAroundCards(t *testing.T) {
	tool := func(id, kind string, status acp.ToolStatus) acp.ToolCall {
		return acp.ToolCall{ID: id, Kind: kind, Status: status, Paths: []string{"other"}}
	}
	for name, c := range map[string]struct {
		turn func(w *Watch, write func())
		want author
	}{
		"a search that asked": {func(w *Watch, write func()) {
			w.Hold(acp.ToolCall{ID: "1", Kind: "search", Input: []byte(`{"command": "find . -delete"}`)})
			w.Decide("1", true)
			write()
			w.Tool(tool("1", "search", acp.ToolCompleted))
		}, thisTurn},
		"a fetch that asked": {func(w *Watch, write func()) {
			w.Hold(tool("1", "fetch", acp.ToolPending))
			w.Decide("1", true)
			write()
		}, nobody},
		"the card of a command that is refused": {func(w *Watch, write func()) {
			w.Tool(tool("1", "execute", acp.ToolRunning))
			w.Hold(tool("1", "execute", acp.ToolPending))
			write()
			w.Decide("1", false)
		}, nobody},
		"a command whose id a read uses again": {func(w *Watch, write func()) {
			w.Tool(tool("1", "execute", acp.ToolRunning))
			write()
			w.Tool(tool("1", "execute", acp.ToolCompleted))
			w.Tool(tool("1", "read", acp.ToolPending))
		}, thisTurn},
		"between two edits with one id": {func(w *Watch, write func()) {
			w.Tool(tool("1", "edit", acp.ToolCompleted))
			write()
			w.Tool(tool("1", "edit", acp.ToolRunning))
		}, nobody},
		"an edit of another file": {func(w *Watch, write func()) {
			w.Tool(tool("1", "edit", acp.ToolRunning))
			write()
		}, maybeThisTurn},
		"a command that asks midway, and is refused": {func(w *Watch, write func()) {
			w.Tool(tool("1", "execute", acp.ToolRunning))
			write()
			w.Hold(tool("1", "execute", acp.ToolPending))
			w.Decide("1", false)
		}, maybeThisTurn},
		"a command that is pending beside a card": {func(w *Watch, write func()) {
			w.Tool(tool("2", "execute", acp.ToolPending))
			w.Hold(tool("1", "execute", acp.ToolPending))
			write()
			w.Decide("1", true)
		}, maybeThisTurn},
		"one that then asks too": {func(w *Watch, write func()) {
			w.Tool(tool("2", "execute", acp.ToolPending))
			w.Hold(tool("1", "execute", acp.ToolPending))
			write()
			w.Decide("1", true)
			w.Hold(tool("2", "execute", acp.ToolPending))
			w.Decide("2", true)
		}, nobody},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, written := new(Turns).Begin("/project"), step{File: File{Path: "f"}}
			if c.turn(w, func() { written.during = minute() }); w.author(written) != c.want {
				t.Errorf("%s: the author is %v, want %v", name, w.author(written), c.want)
			}
		})
	}
}

func TestOnlyACommandInTheBackgroundMayWriteAfterItsEnd(t *testing.T) {
	for input, want := range map[string]author{
		`{"command": "make && make test 2>&1 &>log |& tee"}`:   nobody,
		`{"command": "make watch &"}`:                          nobodyOrStray,
		`{"command": "(make watch & ) ; true"}`:                nobodyOrStray,
		`{"command": "setsid -f make watch"}`:                  nobodyOrStray,
		`{"command": "make watch", "run_in_background": true}`: nobodyOrStray,
		`{"command": "make", "is_background": false}`:          nobody,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := new(Turns).Begin("/project")
			w.Tool(acp.ToolCall{Kind: "execute", Status: acp.ToolCompleted, Input: []byte(input)})
			if got := w.author(step{during: minute()}); got != want {
				t.Errorf("after %s the author is %v, want %v", input, got, want)
			}
		})
	}
}

func TestACallInDoubtKeepsItsClaimBesideAnotherTurnsCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turns Turns
		editor, runner := turns.Begin("/project"), turns.Begin("/project")
		runner.Tool(acp.ToolCall{Kind: "execute", Status: acp.ToolRunning})
		editor.Tool(acp.ToolCall{ID: "1", Kind: "edit", Status: acp.ToolPending, Paths: []string{"f"}})
		editor.Hold(acp.ToolCall{ID: "2", Kind: "execute"})
		during := minute()
		editor.Decide("2", true)
		if s := (step{File{Path: "f"}, during, during}); editor.author(s) != maybeThisTurn || runner.author(s) != maybeThisTurn {
			t.Errorf("its author is %v to the one, and %v to the other", editor.author(s), runner.author(s))
		}
	})
}

func TestAWriteBetweenACommandAndTheLookAfterItIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(Turns).Begin("/project")
		w.Tool(acp.ToolCall{Kind: "execute", Status: acp.ToolRunning})
		looked := minute()
		w.Tool(acp.ToolCall{Kind: "execute", Status: acp.ToolCompleted})
		if got := w.author(step{during: span{looked.from, minute().to}}); got != maybeThisTurn {
			t.Errorf("its author is %v", got)
		}
	})
}

func TestANewFileDoesNotTouchAnEditedOneBesideIt(t *testing.T) {
	dir, disk := t.TempDir(), &Disk{StateDir: t.TempDir()}
	defer disk.Close()
	m, err := disk.Mark(t.Context(), dir)
	if err = errors.Join(err, os.WriteFile(dir+"/edited", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	edited := m.Touched("edited", time.Time{})
	testenv.Eventually(t, "the clock of the file system to move", func() bool { return time.Since(edited) > clockSlack })
	if err := os.WriteFile(dir+"/new", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if got := m.Touched("edited", time.Time{}); !got.Equal(edited) {
		t.Errorf("edited at %v, it is said to have changed at %v", edited, got)
	}
}

// commanded follows a turn whose one command is running.
func commanded(t *testing.T, dir string) *Trail {
	disk, w := &Disk{StateDir: t.TempDir()}, new(Turns).Begin(dir)
	t.Cleanup(disk.Close)
	trail, err := Follow(t.Context(), disk, dir, w)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(trail.Close)
	w.Tool(acp.ToolCall{Kind: "execute", Status: acp.ToolRunning})
	return trail
}

func none(string) bool { return false }

func TestAFileIsShownOnceTheLargeOnesBeforeItAreGone(t *testing.T) {
	dir := t.TempDir()
	trail := commanded(t, dir)
	err := errors.Join(os.Mkdir(dir+"/large", 0o755), os.WriteFile(dir+"/small", []byte("kept\n"), 0o644))
	for i := range maxBytes >> 20 {
		err = errors.Join(err, os.WriteFile(fmt.Sprint(dir, "/large/", i), []byte(strings.Repeat(fmt.Sprint(i), 1<<20)), 0o644))
	}
	trail.Look(t.Context())
	if err = errors.Join(err, os.RemoveAll(dir+"/large")); err != nil {
		t.Fatal(err)
	}
	if work, err := trail.Work(t.Context(), true, none); err != nil || len(work.Own) != 1 || string(work.Own[0].After.Data) != "kept\n" {
		t.Errorf("the work is %+v, %v", work, err)
	}
}

func TestWhatChangedAroundALookThatWasLeftOutIsMarked(t *testing.T) {
	dir := t.TempDir()
	trail := commanded(t, dir)
	if err := os.WriteFile(dir+"/f", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	trail.bytes = maxStepBytes
	trail.Look(t.Context())
	if work, err := trail.Work(t.Context(), true, none); err != nil || len(work.Own) != 1 || !work.Own[0].Shared {
		t.Errorf("the work is %+v, %v", work, err)
	}
}

func TestALookThatHangsHoldsNobodyPastTheirDeadline(t *testing.T) {
	trail := commanded(t, t.TempDir())
	if !trail.busy.TryAcquire(1) {
		t.Fatal("the Trail is busy")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	trail.Look(ctx)
	if _, err := trail.Work(ctx, true, none); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v", err)
	}
}
