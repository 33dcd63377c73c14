package workspace_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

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

func TestSearchSkipsWhatIsNotSource(t *testing.T) {
	const hit = "needle\n"
	f := setUp(t, files{
		"a.go": "x\r\nneedle\r\n", "sub/wide.txt": inUTF16("\ufeff"+hit, false), ".gitignore": "\ufeff*.log\r\n",
		"x.log": hit, ".github/ci.yml": hit, "node_modules/m.js": hit, "sub/target/t": hit, "dist/d": hit, "build/b": hit,
		"__pycache__/p": hit, "logo.PNG": hit, "binary": "\x00\x01" + hit, "big": hit + strings.Repeat("x", 240_000),
	})
	f.ok(os.Symlink("a.go", f.path("link.go")))
	f.ok(os.Symlink("sub", f.path("linkdir")))
	for q, want := range map[workspace.Query][]string{
		{}:                       {"a.go:2:needle", "sub/wide.txt:1:needle"},
		{FileFilter: `\.go$`}:    {"a.go:2:needle"},
		{FileFilter: `^wide`}:    {"sub/wide.txt:1:needle"},
		{FileFilter: `*.txt`}:    {"sub/wide.txt:1:needle"},
		{FileFilter: `**/*.txt`}: {"sub/wide.txt:1:needle"},
		{Path: "sub"}:            {"sub/wide.txt:1:needle"},
		{Path: ".github"}:        {".github/ci.yml:1:needle"},
		{Path: "big"}:            {"big:1:needle"},
	} {
		q.Pattern = "^needle$"
		if d := cmp.Diff(want, f.search(q)); d != "" {
			t.Errorf("%+v:\n%s", q, d)
		}
	}
	if found, _ := f.Search(t.Context(), workspace.Query{Pattern: "absent"}); found.TooLarge != 1 {
		t.Errorf("the large file is not reported: %+v", found)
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
	for _, q := range []workspace.Query{{}, {Pattern: "f("}, {Pattern: "(?=x)"}, {Pattern: "x", FileFilter: "("}, {Pattern: strings.Repeat("x", 3000)}} {
		wantRejection(t, errOf(f.Search(t.Context(), q)), workspace.InvalidRequest)
	}
	wantRejection(t, errOf(f.Search(t.Context(), workspace.Query{Pattern: "x", Path: "absent"})), workspace.NotFound)
}

func walked(t *testing.T, p *workspace.Project) []string {
	t.Helper()
	tree, err := p.Walk(t.Context(), ".")
	if err != nil {
		t.Fatal(err)
	}
	paths := []string{}
	for _, source := range tree.Sources {
		paths = append(paths, source.Path)
	}
	return paths
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	f := setUp(t, nil)
	for _, dir := range []string{"", "a/", "a/a/", "a/b/", "a/b/a/", "b/"} {
		f.write(files{dir + "x.c": "", dir + "y": "", dir + "#z": ""})
	}
	workspacetest.Git(t, f.Project, "init", "-q")
	segment := rapid.SampledFrom([]string{"a", "b", "*", "**", "*.c", "y", "?", "[a-x]", "[!a]", "x.*", "#z", `\#z`, "[[:alpha:]]"})
	rule := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(segment, 1, 3).Draw(t, "segments"), "/") +
			rapid.SampledFrom([]string{"", "", "/", " "}).Draw(t, "end")
	})
	rapid.Check(t, func(rt *rapid.T) {
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			f.write(files{file: strings.Join(rapid.SliceOfN(rule, 0, 3).Draw(rt, file), "\n")})
		}
		want := slices.DeleteFunc(strings.Fields(workspacetest.Git(t, f.Project, "ls-files", "--others", "--exclude-standard")),
			func(rel string) bool { return strings.HasSuffix(rel, ".gitignore") })
		if d := cmp.Diff(want, walked(t, f.Project)); d != "" {
			rt.Fatal(d)
		}
	})
}

func TestProjectInsideARepositoryFollowsItsRules(t *testing.T) {
	f := setUp(t, files{".gitignore": "/app/gen/\nscratch\n*.tmp\n", "app/main": "", "app/gen/g": "", "scratch/a.tmp": "", "other": ""})
	workspacetest.Commit(t, f.Project)
	f.write(files{"app/main": "changed", "other": "changed"})

	app := workspacetest.Open(t, f.path("app"), f.configDir)
	if got := walked(t, app); !slices.Equal(got, []string{"main"}) {
		t.Errorf("app has %v", got)
	}
	if status, err := app.GitStatus(t.Context()); err != nil || !slices.Equal(status.Changes, []workspace.GitChange{{Status: " M", Path: "main"}}) {
		t.Errorf("status = %+v, %v", status, err)
	}
	if got := walked(t, workspacetest.Open(t, f.path("scratch"), f.configDir)); len(got) != 1 {
		t.Errorf("a project in an ignored directory has %v", got)
	}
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
