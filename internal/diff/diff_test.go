package diff

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/internal/testenv"
)

func numbered(n int, line func(i int) string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

func TestGitAppliesEveryKindOfChange(t *testing.T) {
	git := testenv.Program(t, "git", "apt install git")
	long := numbered(40, func(i int) string { return fmt.Sprint("line ", i) })
	for name, c := range map[string]Change{
		"edit":               {OldPath: "f", NewPath: "f", Old: long, New: strings.ReplaceAll(long, "5\n", "five\n")},
		"wide context":       {OldPath: "f", NewPath: "f", Old: long, New: strings.ReplaceAll(long, "5\n", "five\n"), Context: 25},
		"create":             {NewPath: "d/f", New: "a\nb\n"},
		"create empty":       {NewPath: "an empty file"},
		"delete":             {OldPath: "f", Old: "a\n"},
		"delete empty":       {OldPath: "f"},
		"move":               {OldPath: "a b", NewPath: "d/c", Old: "a\n", New: "a\n"},
		"move and edit":      {OldPath: "a", NewPath: "b", Old: "a\n", New: "b\n"},
		"emptied":            {OldPath: "f", NewPath: "f", Old: "a\n"},
		"newline gained":     {OldPath: "f", NewPath: "f", Old: "a\nb", New: "a\nb\n"},
		"newline never":      {OldPath: "f", NewPath: "f", Old: "a\nb", New: "x\nb"},
		"CRLF":               {OldPath: "f", NewPath: "f", Old: "a\r\nb\r\nc", New: "a\r\nx\nc"},
		"lines like headers": {OldPath: "f", NewPath: "f", Old: "-- a/x\n", New: "++ b/x\n"},
		"awkward name":       {OldPath: "é \"q\"\n.txt", NewPath: "é \"q\"\n.txt", Old: "a\n", New: "b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, patch := t.TempDir(), Unified(c)
			if c.OldPath != "" {
				if err := os.WriteFile(filepath.Join(dir, c.OldPath), []byte(c.Old), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			apply := exec.Command(git, "apply", "--whitespace=nowarn")
			apply.Dir, apply.Env, apply.Stdin = dir, []string{"HOME=" + dir}, strings.NewReader(patch.Text)
			if out, err := apply.CombinedOutput(); err != nil {
				t.Fatalf("git apply: %v\n%s\n%s", err, out, patch.Text)
			}
			if got, err := os.ReadFile(filepath.Join(dir, c.NewPath)); c.NewPath != "" && (err != nil || string(got) != c.New) {
				t.Errorf("got %q, %v; want %q", got, err, c.New)
			}
			if _, err := os.Stat(filepath.Join(dir, c.OldPath)); c.OldPath != "" && c.OldPath != c.NewPath && err == nil {
				t.Errorf("%s is still there", c.OldPath)
			}
			files, err := Parse(patch.Text + patch.Text)
			if err != nil || len(files) != 2 || files[1].OldPath != c.OldPath || files[1].NewPath != c.NewPath {
				t.Errorf("Parse = %+v, %v", files, err)
			}
		})
	}
}

func TestParsedDiffRebuildsTheNewText(t *testing.T) {
	line := rapid.OneOf(rapid.SampledFrom([]string{"a\n", "a\r\n", "\n", "-- x\n", "\r", "b"}), rapid.StringMatching(`[a-z]{2}\n`))
	text := rapid.OneOf(rapid.SliceOf(line), rapid.SliceOfN(line, 150, 300))
	rapid.Check(t, func(t *rapid.T) {
		before, after := strings.Join(text.Draw(t, "old"), ""), strings.Join(text.Draw(t, "new"), "")
		patch := Unified(Change{OldPath: "f", NewPath: "f", Old: before, New: after})
		files, err := Parse(patch.Text)
		if err != nil {
			t.Fatal(err)
		}
		old, at, got := splitLines(before), 0, ""
		for _, f := range files {
			if f.Added != patch.Added || f.Removed != patch.Removed {
				t.Fatalf("parsed +%d -%d, wrote +%d -%d", f.Added, f.Removed, patch.Added, patch.Removed)
			}
			for _, h := range f.Hunks {
				for _, l := range h.Lines {
					if l.Old > 0 {
						got, at = got+strings.Join(old[at:l.Old-1], ""), l.Old
					}
					if l.New > 0 {
						got += l.Text + map[[2]bool]string{{false, false}: "\n", {true, false}: "\r\n"}[[2]bool{l.CRLF, l.NoNewline}]
					}
				}
			}
		}
		if got += strings.Join(old[at:], ""); got != after {
			t.Fatalf("rebuilt %q, want %q", got, after)
		}
	})
}

func scattered(n int) Change {
	return Change{
		OldPath: "f", NewPath: "f",
		Old: numbered(n, func(i int) string { return fmt.Sprint(i, true) }),
		New: numbered(n, func(i int) string { return fmt.Sprint(i, i%20 != 0) }),
	}
}

func TestManyScatteredEditsStaySmall(t *testing.T) {
	if p := Unified(scattered(20_000)); p.Added != 1000 || p.Removed != 1000 {
		t.Errorf("+%d -%d, want +1000 -1000", p.Added, p.Removed)
	}
}

func TestContextCanBeWidened(t *testing.T) {
	c := scattered(30)
	c.Context = 25
	if text := Unified(c).Text; !strings.Contains(text, "@@ -1,30 +1,30 @@") {
		t.Error(text)
	}
}

func TestParseNumbersBothSides(t *testing.T) {
	got, err := Parse("--- x.txt\t2026-01-01\n+++ x.txt\t2026-01-02\n@@ -7,3 +9,3 @@ func f()\n a\n\n-b\r\n+c\n" + noNewline + "\n" +
		"diff --git a/p.png b/p.png\nindex 1..2 100644\nBinary files a/p.png and b/p.png differ\n")
	want := []File{
		{OldPath: "x.txt", NewPath: "x.txt", Added: 1, Removed: 1, Hunks: []Hunk{{"@@ -7,3 +9,3 @@ func f()", []Line{
			{Kind: Context, Old: 7, New: 9, Text: "a"},
			{Kind: Context, Old: 8, New: 10},
			{Kind: Removed, Old: 9, Text: "b", CRLF: true},
			{Kind: Added, New: 11, Text: "c", NoNewline: true},
		}}}},
		{OldPath: "p.png", NewPath: "p.png", Binary: true},
	}
	if d := cmp.Diff(want, got); err != nil || d != "" {
		t.Errorf("%v\n%s", err, d)
	}
}

func TestParseRefusesWhatItWouldDrop(t *testing.T) {
	const head = "--- a/f\n+++ b/f\n"
	for _, text := range []string{
		"prose", "--- a/f\n", head + "@@ x @@\n", head + "@@ -1,2 +1,2 @@\n a\n",
		head + "@@ -1 +1 @@\n-a\n+b\n+hidden\n", head + "@@ -1 +1 @@\n-a\n-b\n+c\n",
	} {
		if files, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %+v, want an error", text, files)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Unified(scattered(30)).Text)
	f.Fuzz(func(t *testing.T, text string) {
		if files, err := Parse(text); err != nil && files != nil {
			t.Error("files came with an error")
		}
	})
}

func BenchmarkUnified(b *testing.B) {
	const n = 500_000
	for name, c := range map[string]Change{
		"scattered": scattered(n),
		"repetitive": {
			OldPath: "f", NewPath: "f",
			Old: numbered(n, func(i int) string { return fmt.Sprint(i % 2) }),
			New: numbered(n, func(i int) string { return fmt.Sprint(i % 3) }),
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Unified(c)
			}
		})
	}
}

func TestMergeJoinsEditsThatDoNotMeet(t *testing.T) {
	for _, tt := range []struct{ base, ours, theirs, want string }{
		{"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\nd\n", "A\nb\nC\nd\n"},
		{"a\nb\n", "b\n", "a\nB\n", "B\n"},
		{"a\n", "b\n", "c\n", ""},
		{"a\n", "a\nb\n", "a\nc\n", ""},
		{"a\n", "b", "a\nc\n", ""},
		{"a\n\x00\nc\n", "A\n\x00\nc\n", "a\n\x00\nC\n", ""},
	} {
		if got, ok := Merge(tt.base, tt.ours, tt.theirs); ok != (tt.want != "") || ok && got != tt.want {
			t.Errorf("Merge(%q, %q, %q) = %q, %v", tt.base, tt.ours, tt.theirs, got, ok)
		}
	}
}
