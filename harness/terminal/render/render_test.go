package render

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/diff"
)

func want(t *testing.T, b Block, width int, text string) {
	t.Helper()
	got := regexp.MustCompile(` +\n`).ReplaceAllString(ansi.Strip(b.String(width)), "\n")
	if d := cmp.Diff(text, got); d != "" {
		t.Errorf("at %d columns (-want +got):\n%s", width, d)
	}
}

func TestMarkdownIsLaidOut(t *testing.T) {
	const source = "# Title\r\n\r\nSome *soft* words, `a_b`, [docs](http://x.test) and <b>tags</b> &amp; \\*.\n\n- one two three four five six\n  1. inner\n\n> quoted\n\n```go\nif x {\n\treturn\n}\n```"
	want(t, Markdown(source), 24, `Title

Some soft words, a_b,
docs (http://x.test) and
<b>tags</b> & *.

• one two three four
  five six
  1. inner

┃ quoted

  if x {
      return
  }
`)
}

func TestTableBecomesRecordsWhenNarrow(t *testing.T) {
	table := Markdown("| Name | Meaning |\n|---|---|\n| ask | asks every time |\n| auto | never |")
	want(t, table, 40, "Name  Meaning\n─────────────────────\nask   asks every time\nauto  never\n")
	want(t, table, 18, "Name\n  ask\nMeaning\n  asks every time\n\nName\n  auto\nMeaning\n  never\n")
}

func TestMarkdownIsStyledBeforeItEnds(t *testing.T) {
	got := Markdown("## Plan\n**Now**:\n```go\nfunc f() { return \"s\"").String(80)
	for _, styled := range []string{(Bold | Blue).paint("Plan"), Bold.paint("Now"), Magenta.paint("func"), Green.paint(`"s"`)} {
		if !strings.Contains(got, styled) {
			t.Errorf("%q lacks %q", got, styled)
		}
	}
}

func TestDiffHasOldAndNewLineNumbers(t *testing.T) {
	patch := diff.Unified(diff.Change{OldPath: "a.txt", NewPath: "a.txt", Old: "one\ntwo\r\nend\n", New: "zero\none\ntwo\nend"})
	want(t, Diff(patch.Text), 40, "a.txt +3 -2\n  1 + zero\n1 2   one\n2   - two␍\n3   - end\n  3 + two\n  4 + end (no line end)\n")
}

func TestTextThatIsNoDiffIsShownWhole(t *testing.T) {
	want(t, Diff("@@ broken\n+kept\n"), 40, "@@ broken\n+kept\n")
}

func TestJSONKeepsEachMemberOnALineAndEachValueExact(t *testing.T) {
	want(t, JSON([]byte(`{"argv":["sh","a \u0026\u0026 b\n\t\\u0026"],"env":{"A":"1","B":"2"}}`)), 80,
		"{\n  \"argv\": [\"sh\", \"a && b\\n\\t\\\\u0026\"],\n  \"env\": {\"A\": \"1\", \"B\": \"2\"}\n}\n")
}

func TestSummaryCardShowsNamesLiterallyAndListsTwelve(t *testing.T) {
	review := &response.Review{Edits: 14, Added: 14, Removed: 2, Files: []response.FileChange{{Path: "__init__.py", Added: 1, Removed: 2, Note: "changed since"}}}
	for i := range 13 {
		review.Files = append(review.Files, response.FileChange{Path: fmt.Sprintf("f%d", i), Added: 1})
	}
	got := Verdict(&response.Response{Status: response.Blocked, ChangeReview: review}).String(80)
	for _, styled := range []string{
		(Cyan | Bold).paint("14 files changed, 14 edits"), Bold.paint("__init__.py") + " " + Green.paint("+1") + " " + Red.paint("-2"),
		"changed since", "f10", Muted.paint("and 2 more"), Muted.paint("blocked · /diff to review · /undo to take back"),
	} {
		if !strings.Contains(got, styled) || strings.Contains(got, "f11") {
			t.Errorf("%q lacks %q, or lists too much", got, styled)
		}
	}
}

func TestCursorFollowsWrappedAndWideText(t *testing.T) {
	const text = "ab 日本語 cd\n"
	for cursor, cell := range map[int][2]int{0: {0, 0}, len("ab 日"): {5, 0}, len("ab 日本語 c"): {1, 1}, len(text): {0, 2}} {
		if _, x, y := Field(text, cursor, 11); [2]int{x, y} != cell {
			t.Errorf("offset %d is at %d,%d, want %v", cursor, x, y, cell)
		}
	}
}

func awkwardText(t *rapid.T) string {
	return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{
		"\x1b[8m", "\x1b]0;x\x07", "\u009b", "\x9b", "\r", "\b", "\u202e", "&#27;[8m", "&#x9b;", "\n", "\n\n", " ", "\t", "word", "averyveryverylongword",
		"日本語", "👩‍👩‍👧", "e\u0301", "```go\n", "`", "**", "# ", "> ", "- ", "1. ", "[a](\x1b)", "<div>", "|a|b|\n|-|-|\n", "|", "\"",
	})).Draw(t, "pieces"), "")
}

func TestNoTextEmitsAnEscapeOrOverflowsTheWindow(t *testing.T) {
	ours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	rapid.Check(t, func(t *rapid.T) {
		text, width := awkwardText(t), rapid.IntRange(8, 60).Draw(t, "width")
		all := Stack(Markdown(text), Code("go", text), File("a.py", text), RawDiff(text), JSON([]byte(text)),
			Diff(diff.Unified(diff.Change{NewPath: text + "x", New: text}).Text), Table(Cyan, Row{text, []Span{Plain.Of(text)}}),
			Verdict(&response.Response{Warning: text, ChangeReview: &response.Review{Files: []response.FileChange{{Path: text, Note: text}}}}))
		for _, line := range append(all(width), Line(width, Plain.Of(text))) {
			bare := ours.ReplaceAllString(line, "")
			if strings.Contains(line, "\x1b[8m") || strings.ContainsFunc(bare, unicode.IsControl) || strings.ContainsRune(bare, '\u202e') {
				t.Fatalf("%q can act on a terminal", line)
			}
			if ansi.StringWidth(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
	})
}

func TestWrappingAndColouringCodeLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText(t)
		got := ansi.Strip(strings.Join(Code("go", text)(rapid.IntRange(2, 40).Draw(t, "width")), ""))
		if want := strings.ReplaceAll(Plain.Of(text).text, "\n", ""); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkMarkdownAnswer(b *testing.B) {
	answer := strings.Repeat("## Step\n\nThe `sum` is **wrong** in one place, and here is why.\n\n```go\nfunc sum(a, b int) int {\n\treturn a + b\n}\n```\n\n", 30)
	b.SetBytes(int64(len(answer)))
	for b.Loop() {
		Markdown(answer)(100)
	}
}

func TestAVerdictEndsWithWhatTheRunTook(t *testing.T) {
	for want, report := range map[string]response.Report{
		"":                                     {},
		"2000 tokens in (0% cached), 50 out\n": {InputTokens: 2000, OutputTokens: 50},
		"2000 tokens in (95% cached), 50 out · $0.0123\n": {InputTokens: 2000, CachedTokens: 1900, OutputTokens: 50, Cost: new(0.01234)},
	} {
		if got := ansi.Strip(Stack(Verdict(&response.Response{RunReport: report})).String(80)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
