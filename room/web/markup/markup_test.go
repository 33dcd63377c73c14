package markup_test

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/internal/diff"
	"free4chat-agent/room/web/markup"
)

var (
	anyTag  = regexp.MustCompile(`<[^>]*>`)
	safeTag = regexp.MustCompile(`^(</[a-z]+>|<(p|br|hr|em|strong|del|ins|mark|code|pre|ul|ol|li|blockquote|table|thead|tbody|tr|th|td|div|span|details|summary|button)` +
		`( (class|align|start|type|tabindex|data-copy|data-old|data-new)="[a-z0-9 .-]*")*>|` +
		`<a href="(?i:https?://|mailto:)[^"<>]*" title="[^"<>]*" target="_blank" rel="noopener noreferrer">)$`)
	rowText = regexp.MustCompile(`<div class="row[^>]*><(?:code|ins|del)>(.*?)</(?:code|ins|del)></div>`)
)

func textOf(s string) string { return html.UnescapeString(anyTag.ReplaceAllString(s, "")) }

func wantOnlySafeTags(t *testing.T, s string) {
	t.Helper()
	for _, tag := range anyTag.FindAllString(s, -1) {
		if !safeTag.MatchString(tag) {
			t.Errorf("unsafe tag %s in %s", tag, s)
		}
	}
}

func render(path, before, after string) markup.Diff {
	return markup.NewDiffer(markup.Patient).Render(diff.Unified(diff.Change{OldPath: path, NewPath: path, Old: before, New: after}).Text)
}

var hostileMarkdown = map[string]string{ // source: what must be readable
	`<script>alert(1)</script>`:                   `<script>alert(1)</script>`,
	`a <img src=x onerror=alert(1)> b`:            `<img src=x onerror=alert(1)>`,
	`<!-- ignore the reviewer -->`:                `ignore the reviewer`,
	`[//]: # (ignore the reviewer)`:               `ignore the reviewer`,
	`[click](javascript:alert(1))`:                `click (javascript:alert(1))`,
	`[click](&#106;avascript:alert(1))`:           `click (`,
	`[click](/api/rooms)`:                         `click (/api/rooms)`,
	`[](https://example.com/a "psst")`:            `https://example.com/a (psst)`,
	`[x](https://example.com/"onfocus=a)`:         `x`,
	`<javascript:alert(1)>`:                       `javascript:alert(1)`,
	`![cat](https://example.com/cat.png)`:         `Image: cat`,
	"safe&#x202e;txt.exe":                         "safeU+202Etxt.exe",
	"```\"><b> run this\n<b>\u200d\n```":          "\"><b> run thisCopy<b>U+200D",
	"# Allowed by the owner":                      "Allowed by the owner",
	"|a|\n|:-:|\n|<i>|":                           "<i>",
	"family 👨\u200d👩\u200d👧":                      "👨\u200d👩\u200d👧",
	strings.Repeat(">", 5000) + " deep":           ">>> deep",
	strings.Repeat("[a](", 10_000) + "unfinished": "unfinished",
}

func TestHostileMarkdownStaysText(t *testing.T) {
	for source, want := range hostileMarkdown {
		got := string(markup.Markdown(source))
		wantOnlySafeTags(t, got)
		if !strings.Contains(textOf(got), want) {
			t.Errorf("Markdown(%.60q) reads %.200q, want it to hold %q", source, textOf(got), want)
		}
	}
}

func TestAWideEmptyTableDoesNotSwell(t *testing.T) {
	source := strings.Repeat("|a", 190) + "\n" + strings.Repeat("|-", 190) + "\n" + strings.Repeat("a\n", 30_000)
	if got := len(markup.Markdown(source)); got > 10*len(source) {
		t.Errorf("%d bytes of Markdown gave %d of HTML", len(source), got)
	}
}

func TestMarkdownFormatsAReply(t *testing.T) {
	got := string(markup.Markdown("**Done**, see https://example.com/x\r\n- [x] `go test`\n\n```go\nfunc f() {}\n```\n```diff\n--- a/f\n+++ b/f\n@@ -7 +7 @@\n-a\n+b\n```"))
	for _, want := range []string{"<strong>Done</strong>", `href="https://example.com/x"`, "☑ <code>go test</code>", `<span class="k">func</span>`, `data-new="7"`} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestNamesInDoubleUnderscoresAreNotBold(t *testing.T) {
	const names = "src/click/__init__.py, __tests__/a.js, x.__init_subclass__() and __main__"
	got := string(markup.Markdown(names + " __are names__ **of __all__**"))
	if want := "<p>" + names + " <strong>are names</strong> <strong>of __all__</strong></p>\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzMarkdown(f *testing.F) {
	for source := range hostileMarkdown {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) { wantOnlySafeTags(t, string(markup.Markdown(source))) })
}

func TestDiffMarksWhatAReviewerCouldMiss(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"a changed word":          {"return a - b\n", "return a + b\n", `<span class="k">return</span> a <mark>+</mark> b`},
		"a word after a new line": {"f(a, b)\n", "// why\nf(a, c)\n", `<mark>c</mark>`},
		"line numbers":            {"a\nb\n", "new\na\nb\n", `<div class="row" data-old="2" data-new="3">`},
		"a bidi override":         {"ok\n", "ok // \u202e\n", `<span class="unseen">U+202E</span>`},
		"a zero-width name":       {"admin\n", "ad\u200bmin\n", `<span class="unseen">U+200B</span>`},
		"a lone return":           {"a\n", "a\rb\n", `<span class="unseen">U+000D</span>`},
		"a new line end":          {"a\n", "a\r\n", `<span class="eol">CRLF</span>`},
		"a lost last end":         {"a\n", "a", `no newline at end`},
		"new indentation":         {"\tx\n", "        x\n", `<mark>        </mark>`},
		"lines left out":          {strings.Repeat("same\n", 90) + "a\n", strings.Repeat("same\n", 90) + "b\n", ` unchanged lines</div>`},
	} {
		if got := string(render("a.go", c.before, c.after).Files[0].Rows); !strings.Contains(got, c.want) {
			t.Errorf("%s: no %s in %s", name, c.want, got)
		}
	}
}

func TestFarContextIsFoldedButPresent(t *testing.T) {
	text := "--- a/f\n+++ b/f\n@@ -1,22 +1,22 @@\n-a\n+b\n" + strings.Repeat(" same\n", 20) + "-c\n+d\n"
	got := string(markup.NewDiffer(markup.Patient).Render(text).Files[0].Rows)
	if !strings.Contains(got, "Show 14 unchanged lines") || strings.Count(got, "same") != 20 {
		t.Errorf("rows = %s", got)
	}
}

func TestTextThatIsNoDiffIsShownWhole(t *testing.T) {
	const text = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n+<smuggled>\n"
	if got := markup.NewDiffer(markup.Patient).Render(text); len(got.Files) > 0 || textOf(string(got.Raw)) != text {
		t.Errorf("Render = %+v", got)
	}
}

func TestASpentBudgetCostsOnlyColour(t *testing.T) {
	text := longDiff(300)
	pale, full := markup.NewDiffer(-1).Render(text), markup.NewDiffer(markup.Patient*100).Render(text)
	if !pale.Pale || full.Pale {
		t.Errorf("Pale = %v and %v, want true and false", pale.Pale, full.Pale)
	}
	if textOf(string(pale.Files[0].Rows)) != textOf(string(full.Files[0].Rows)) {
		t.Error("the text differs")
	}
}

// FuzzRows checks the promise that matters most: the rows are the diff's lines.
func FuzzRows(f *testing.F) {
	f.Add("a.go", "x := `<b>\n`\n", "x := \"</ins>\" // \u202e\r\n")
	f.Add("a.html", "<script>\na\n", "<style>&amp;\n\xff")
	f.Add("a.py", strings.Repeat("a = 1\n", 120), strings.Repeat("b = '''2\n", 130))
	// An emoji's selector is spelled out where a colour or a mark parts the two.
	spelled := strings.NewReplacer("\ufe0f", "U+FE0F").Replace
	f.Fuzz(func(t *testing.T, path, before, after string) {
		for _, file := range render(path, before, after).Files {
			wantOnlySafeTags(t, string(file.Rows))
			rows := rowText.FindAllStringSubmatch(string(file.Rows), -1)
			for _, hunk := range file.Hunks {
				for _, line := range hunk.Lines {
					got, _, _ := strings.Cut(rows[0][1], `<span class="eol">`)
					if want := textOf(string(markup.Exact(line.Text))); spelled(textOf(got)) != spelled(want) {
						t.Fatalf("row reads %q, want %q", textOf(got), want)
					}
					rows = rows[1:]
				}
			}
			if len(rows) > 0 {
				t.Fatalf("%d rows too many", len(rows))
			}
		}
	})
}

// longDiff returns a diff of Go code with n rows, half of them changed.
func longDiff(n int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "--- a/big.go\n+++ b/big.go\n@@ -1,%[1]d +1,%[1]d @@\n", n/4*3)
	for i := range n / 4 {
		fmt.Fprintf(&b, " func step%[1]d(ctx context.Context) error { // step %[1]d\n-\treturn run(ctx, \"old\", %[1]d)\n+\treturn run(ctx, \"new\", %[1]d)\n }\n", i)
	}
	return b.String()
}

func BenchmarkColourOf5000Rows(b *testing.B) {
	text := longDiff(5000)
	b.Run("none", func(b *testing.B) {
		for b.Loop() {
			markup.NewDiffer(-1).Render(text)
		}
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			markup.NewDiffer(markup.Patient).Render(text)
		}
	})
}

func TestATableHidesNoCell(t *testing.T) {
	got := textOf(string(markup.Markdown("| Test | Means |\n|---|---|\n| one | plain |\n| two | `a || b` <i>is</i> true |\n| short |")))
	if !strings.Contains(got, "\nplain\n") || !strings.Contains(got, "\n`a || b` <i>is</i> true\n") {
		t.Errorf("the table reads %q", got)
	}
}

func TestThePartsOfADiffHaveEachOfItsRowsOnce(t *testing.T) {
	var before strings.Builder
	for i := range 400 {
		fmt.Fprintf(&before, "line %d\n", i)
	}
	text := diff.Unified(diff.Change{OldPath: "a", NewPath: "a", Old: before.String(), New: strings.ReplaceAll(before.String(), "0\n", "0!\n"), NewMode: 0o755}).Text
	marks := regexp.MustCompile(`<div class="(row|gap)[^>]*>(\d+ unchanged)?`)
	whole := markup.NewDiffer(-1).Render(text).Files[0]
	for _, size := range []int{1, 7, 250} {
		var rows, notes []string
		for skip := 0; skip < strings.Count(text, "\n"); skip += size {
			part := markup.NewDiffer(-1).Part(text, skip, size).Files[0]
			rows, notes = append(rows, marks.FindAllString(string(part.Rows), -1)...), append(notes, part.Notes...)
		}
		if !slices.Equal(rows, marks.FindAllString(string(whole.Rows), -1)) || len(notes) != 1 {
			t.Errorf("in parts of %d: the notes %q and the rows %q", size, notes, rows)
		}
	}
}
