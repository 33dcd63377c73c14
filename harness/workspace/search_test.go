package workspace_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
)

func (f *fixture) search(q workspace.Query) []string {
	f.t.Helper()
	found, err := f.Search(f.t.Context(), q)
	f.ok(err)
	var lines []string
	for _, m := range found.Matches {
		lines = append(lines, fmt.Sprintf("%s:%d:%s", m.Path, m.Line, m.Text))
	}
	return lines
}

func (f *fixture) shows(q workspace.Query, want string) {
	f.t.Helper()
	found, err := f.Search(f.t.Context(), q)
	if d := cmp.Diff(want, found.String()); err != nil || d != "" {
		f.t.Errorf("%+v: %v\n%s", q, err, d)
	}
}

func TestSearchCoversWhatGitTracksAndSaysWhatItLeftOut(t *testing.T) {
	const hit = "needle\n"
	f := setUp(t, files{
		".github/ci.yml": hit, "src/build/x.py": hit, "tracked.log": hit, "big": strings.Repeat("x\n", 200_000) + hit,
		"crlf": "x\r\nneedle\r\n", "cr": "x\rneedle\r", "wide": inUTF16("\ufeff"+hit, false), "binary": "\x00\x01" + hit, ".env": hit, "empty": "",
	})
	f.ok(os.Symlink("crlf", f.path("link")))
	workspacetest.Commit(t, f.Project)
	f.write(files{".gitignore": "*.log\ngen/\nnode_modules\n", "new": hit, "x.log": hit, "huge": hit,
		"node_modules/m/README": hit, "gen/api.go": hit, "gen/local.json": hit})
	f.ok(os.Truncate(f.path("huge"), 64<<20+1))

	f.shows(workspace.Query{Pattern: "^needle$"}, `.github/ci.yml:1: needle
big:200001: needle
cr:2: needle
crlf:2: needle
new:1: needle
src/build/x.py:1: needle
tracked.log:1: needle
wide:1: needle
[Not searched: 1 private file (.env); 1 symbolic link (link); 1 binary or unreadable file (binary); 1 oversize file (huge); `+
		"what git ignores, unless named as path.]")
	f.shows(workspace.Query{Pattern: "needle", Path: "node_modules"}, "node_modules/m/README:1: needle\n[Not searched: what git ignores, unless named as path.]")
	f.shows(workspace.Query{Pattern: "needle", Path: "gen"},
		"gen/api.go:1: needle\n[Not searched: 1 private file (gen/local.json); what git ignores, unless named as path.]")
	f.shows(workspace.Query{Pattern: "absent", Path: "link"}, "No line matches in 1 file.")
}

func TestSearchListsFilesOrCounts(t *testing.T) {
	const ignored = "\n[Not searched: what git ignores, unless named as path.]"
	f := setUp(t, files{"a": strings.Repeat("x\n", 300), "b": "y", "c": "x"})
	f.shows(workspace.Query{Pattern: "x", Output: "Files"}, "a\nc"+ignored)
	f.shows(workspace.Query{Pattern: "x", Output: "count"}, "a: 300\nc: 1\nIn all, 301 lines in 2 files."+ignored)

	for i := range 600 {
		f.write(files{fmt.Sprint("many/", i): "x"})
	}
	found, err := f.Search(t.Context(), workspace.Query{Pattern: "x", Output: "count"})
	if err != nil || len(found.Matches) != 500 || !strings.Contains(found.String(), "901 lines in 602 files.\n[Only the first 500 of 602") {
		t.Errorf("%v\n%s", err, found)
	}
}

func TestFileFilterIsAnExpressionOrAGlob(t *testing.T) {
	f := setUp(t, files{"a.go": "x", "src/b.go": "x", "src/sub/test_c.py": "x"})
	for filter, want := range map[string]string{
		`\.go$`: "a.go src/b.go", `^test`: "src/sub/test_c.py", "*.go": "a.go src/b.go", "**/*.py": "src/sub/test_c.py", "src/*.go": "src/b.go",
		"src/**/*.{go,py}": "src/b.go src/sub/test_c.py", "test_*.py": "src/sub/test_c.py", "*.[!g]?": "src/sub/test_c.py",
	} {
		got := strings.Join(f.search(workspace.Query{Pattern: "x", FileFilter: filter}), " ")
		if got = strings.ReplaceAll(got, ":1:x", ""); got != want {
			t.Errorf("%s finds %s, want %s", filter, got, want)
		}
	}
}

func TestSearchGoesPast100000Files(t *testing.T) {
	f := setUp(t, files{"z/last": "needle"})
	for dir := range 101 {
		first := fmt.Sprint(dir, "/first")
		f.write(files{first: ""})
		for i := range 999 {
			f.ok(os.Link(f.path(first), f.path(fmt.Sprint(dir, "/", i))))
		}
	}
	found, err := f.Search(t.Context(), workspace.Query{Pattern: "needle"})
	if err != nil || len(found.Matches) != 1 || found.Searched != 101_001 {
		t.Errorf("searched %d files: %v\n%s", found.Searched, err, found)
	}
}

func TestSearchReturnsTheFirst120MatchesOf500Characters(t *testing.T) {
	f := setUp(t, files{"000": strings.Repeat("é", 2000) + "needle" + strings.Repeat("x", 2000)})
	for i := 1; i < 200; i++ {
		f.write(files{fmt.Sprintf("%03d", i): "needle"})
	}
	found, err := f.Search(t.Context(), workspace.Query{Pattern: "needle"})
	if err != nil || len(found.Matches) != 120 || !found.Truncated || found.Matches[119].Path != "119" {
		t.Fatalf("got %d matches, %v", len(found.Matches), err)
	}
	if long := found.Matches[0].Text; len([]rune(long)) != 500 || !strings.Contains(long, "needle") {
		t.Errorf("long line = %q", long)
	}
}

func TestSearchExplainsABadQuery(t *testing.T) {
	f := setUp(t, nil)
	for _, q := range []workspace.Query{{}, {Pattern: "f("}, {Pattern: "(?=x)"}, {Pattern: "x", Output: "json"}, {Pattern: "x", FileFilter: "("}, {Pattern: strings.Repeat("x", 3000)}} {
		wantRejection(t, errOf(f.Search(t.Context(), q)), workspace.InvalidRequest)
	}
	wantRejection(t, errOf(f.Search(t.Context(), workspace.Query{Pattern: "x", Path: "absent"})), workspace.NotFound)
}

func BenchmarkSearch(b *testing.B) {
	p := workspacetest.GoSource(b)
	for _, tt := range []struct{ name, pattern, flags string }{
		{"literal", `ErrShortWrite`, "-nE"},
		{"absent", `no such sentence here`, "-nE"},
		{"definition", `func \(\w+ \*Server\) Serve\w*\(`, "-nE"},
		{"alternatives", `ErrShortWrite|ErrNoProgress|ErrClosedPipe`, "-nE"},
		{"any-case", `errshortwrite`, "-niE"},
		{"any-case-alternatives", `errshortwrite|errnoprogress`, "-niE"},
		{"no-literal", `[A-Z]{9}[0-9]{4}[a-z]`, "-nE"},
		{"word", `\bErrShortBuffer\b`, "-nE"},
		{"common-literal", `^\s*return .*, .*, .*, .*, .*, .*, .*, err$`, "-nE"},
		{"short-literal", `[a-z]\.[A-Z]{12}\(`, "-nE"},
		{"digits", `[5-9]{40}`, "-nE"},
		{"line-end", `[;{][[:blank:]]{3,}$`, "-nE"},
	} {
		q := workspace.Query{Pattern: tt.pattern}
		if strings.Contains(tt.flags, "i") {
			q.Pattern = "(?i)" + q.Pattern
		}
		b.Run(tt.name, func(b *testing.B) {
			workspacetest.Against(b, p, func() {
				// Stopping at the limit would be an advantage that git lacks.
				if found, err := p.Search(b.Context(), q); err != nil || found.Truncated {
					b.Fatalf("truncated %v, error %v", found.Truncated, err)
				}
			}, "grep", "-I", tt.flags, tt.pattern)
		})
	}
}
