package changes

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"free4chat-agent/internal/diff"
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
