package changes

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/testenv"
)

func text(s string) Version {
	if s == "" {
		return Version{}
	}
	return Version{ID: s, Mode: 0o644, Data: []byte(strings.ReplaceAll(s, " ", "\n") + "\n")}
}

func TestASecondTurnLeavesOutWhatOthersDidInBetween(t *testing.T) {
	for name, c := range map[string]struct {
		versions [4]string // around the first turn, and around the second
		want     string
	}{
		"nobody else":            {[4]string{"a b c", "A b c", "A b c", "A b C"}, "+2 -2"},
		"an edit elsewhere":      {[4]string{"a b c d e", "A b c d e", "A b c d X", "A B c d X"}, "+2 -2"},
		"an edit of its lines":   {[4]string{"a b c", "A b c", "X b c", "X b C"}, "+2 -2 may include another's edits"},
		"someone took it back":   {[4]string{"a b c", "A b c", "a b c", "a b C"}, "+1 -1"},
		"undone beside an edit":  {[4]string{"a b c d e", "A b c d e", "A b c d X", "a b c d X"}, ""},
		"made and deleted again": {[4]string{"", "a", "a", ""}, ""},
	} {
		turn := func(i int) []File {
			return []File{{Path: "f", Before: text(c.versions[i]), After: text(c.versions[i+1])}}
		}
		var got string
		for _, f := range Change(nil).Then(turn(0)).Then(turn(2)).Summary(func(diff.Change) string { return "" }).Files {
			got = strings.TrimSpace(fmt.Sprintf("+%d -%d %s", f.Added, f.Removed, f.Note))
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPastItsLimitAChangeOnlyNamesFiles(t *testing.T) {
	large := Version{ID: "large", Data: bytes.Repeat([]byte("x"), maxBytes*2/3)}
	c := Change(nil).Then([]File{{Path: "a", After: large}}).Then([]File{{Path: "b", After: large}, {Path: "c", After: text("small")}})
	if c[0].withheld() != "" || c[1].withheld() != isTooLarge || c[1].After.Data != nil || c[2].withheld() != "" {
		t.Errorf("withheld: %q, %q, %q", c[0].withheld(), c[1].withheld(), c[2].withheld())
	}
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
	if got := alone.author(always); got != eitherTurn {
		t.Errorf("after a turn in the same one, its author is %v", got)
	}
}

func TestACallThatAsksNobodyOwnsWhatChangedWhileItRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(Turns).Begin("/project")
		minute := func() span {
			time.Sleep(30 * time.Second)
			defer time.Sleep(30 * time.Second)
			return span{time.Now(), time.Now()}
		}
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
	written := m.Touched("a/b/f")
	testenv.Eventually(t, "the clock of the file system to move", func() bool { return time.Since(written) > clockSlack })
	if err := os.Rename(dir+"/a", dir+"/c"); err != nil {
		t.Fatal(err)
	}
	if left, arrived := m.Touched("a/b/f"), m.Touched("c/b/f"); !left.After(written) || !arrived.After(written) {
		t.Errorf("written at %v, it left at %v and arrived at %v", written, left, arrived)
	}
}

// BenchmarkTurn is what comparing the files adds to a turn that changes nothing.
func BenchmarkTurn(b *testing.B) {
	for _, n := range []int{0, 100, 10_000} {
		b.Run(fmt.Sprint(n, " files"), func(b *testing.B) {
			dir, disk := b.TempDir(), &Disk{StateDir: b.TempDir()}
			defer disk.Close()
			if n > 0 {
				cmd := exec.Command("sh", "-c", fmt.Sprintf("git init -q && seq %d | split -l 1 -a 4 && git add . && touch -d tomorrow .git/index", n))
				if cmd.Dir = dir; cmd.Run() != nil {
					b.Fatal("the project could not be made")
				}
			}
			for b.Loop() {
				m, err := disk.Mark(b.Context(), dir)
				if err != nil {
					b.Fatal(err)
				}
				if files, err := m.Since(b.Context(), nil); err != nil || len(files) > 0 {
					b.Fatal(files, err)
				}
			}
		})
	}
}
