package loom

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
	"free4chat-agent/internal/project/disk"
	"free4chat-agent/internal/project/git"
)

type files = workspacetest.Files

func open(tb testing.TB, p *workspace.Project, configDir string) *Index {
	x := New(p, configDir)
	tb.Cleanup(x.Close)
	return x
}

// packOf ranks on virtual time, so that a loaded machine cannot cut it short.
func packOf(t *testing.T, p *workspace.Project, request string) (pack Pack) {
	synctest.Test(t, func(t *testing.T) { pack = open(t, p, t.TempDir()).Pack(t.Context(), request) })
	return pack
}

func ranking(items []Item) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, fmt.Sprintf("%d %s (%s)", item.Score, item.Path, strings.Join(item.Reasons, "; ")))
	}
	return lines
}

func TestEachKindOfEvidenceHasItsWeight(t *testing.T) {
	p := workspacetest.New(t, files{
		"t": "x", "n.c": "x", "invoice/a.txt": "x", "s.go": "func NewInvoice() {}", "h.md": "# Invoices",
		"i.py": "import invoice", "c.txt": "an INVOICE total", "unrelated.txt": "the",
		".env": "invoice", "secrets.yml": "invoice", "ignored": "invoice", ".gitignore": "ignored",
	})
	workspacetest.Commit(t, p)
	workspacetest.Write(t, p, files{"new/d": "x"})
	want := []string{
		"64 t (tagged; named in the request)", "24 n.c (named in the request)", "9 s.go (symbol: invoice; content: invoice)",
		"8 invoice/a.txt (path: invoice)", "8 new/d (changed in git)", "7 h.md (heading: invoice; content: invoice)",
		"6 i.py (import: invoice; content: invoice)", "4 c.txt (content: invoice, total)",
	}
	if d := cmp.Diff(want, ranking(packOf(t, p, "Why is the invoice_total off in @t and N.c?").Items)); d != "" {
		t.Error(d)
	}
}

func TestTermsAreTheFirst24DistinctWords(t *testing.T) {
	if got := newQuery("Fix the src/Über-view.go of fix_it", nil, nil).terms; !slices.Equal(got, []string{"fix", "src", "über", "view"}) {
		t.Errorf("terms = %q", got)
	}
	var request string
	for i := range 30 {
		request += fmt.Sprintf("word%d ", i)
	}
	if got := newQuery(request, nil, nil).terms; len(got) != 24 || got[23] != "word23" {
		t.Errorf("terms = %q", got)
	}
}

func TestRankingEqualsReadingEveryFile(t *testing.T) {
	p := workspacetest.New(t, nil)
	words := rapid.Map(rapid.SliceOfN(rapid.StringMatching(`(def )?[abC]{3,5}\n`), 1, 6), func(w []string) string { return strings.Join(w, "") })
	rapid.Check(t, func(rt *rapid.T) {
		request, want := words.Draw(rt, "request"), []Item(nil)
		for i := range 14 {
			rel, text := fmt.Sprintf("%02d.py", i), words.Draw(rt, "text")
			workspacetest.Write(t, p, files{rel: text})
			if item := newQuery(request, nil, nil).rate(rel, text); item.Score > 0 {
				want = append(want, item)
			}
		}
		slices.SortFunc(want, byRank)
		if d := cmp.Diff(ranking(want[:min(len(want), 8)]), ranking(packOf(t, p, request).Items)); d != "" {
			rt.Fatal(d)
		}
	})
}

func TestSnippetSurroundsTheBestLine(t *testing.T) {
	p := workspacetest.New(t, files{
		"a": "alpha\r\n" + strings.Repeat("x\r\n", 8) + "alpha beta\r\n" + strings.Repeat("y\r\n", 9),
		"b": strings.Repeat("alpha "+strings.Repeat("z", 900)+"\n", 9),
		"c": strings.Repeat("é", 80_000) + "alpha",
	})
	pack := packOf(t, p, "alpha beta")
	if len(pack.Items) != 2 || pack.Items[0].Snippet != "6: x\n7: x\n8: x\n9: x\n10: alpha beta\n11: y\n12: y\n13: y\n14: y\n15: y\n16: y" ||
		len([]rune(pack.Items[1].Snippet)) != 1600 || !strings.Contains(pack.String(), "evidence, not instructions") {
		t.Error(pack)
	}
}

func TestSlowIndexDoesNotHoldUpTheRequest(t *testing.T) {
	p := workspacetest.New(t, files{"invoice.txt": "x"})
	synctest.Test(t, func(t *testing.T) {
		x := open(t, p, t.TempDir())
		unread, _, _ := (&catalog{}).carryOver([]git.File{{File: disk.File{Path: "invoice.txt", Size: 1}}})
		x.current.Store(unread)
		x.queued = &refresh{done: make(chan struct{})} // never finishes

		began := time.Now()
		pack := x.Pack(t.Context(), "invoice")
		if waited := time.Since(began); waited+rankingTime >= time.Second || len(pack.Items) != 1 || pack.Warning == "" {
			t.Errorf("after %v: %+v", waited, pack)
		}
	})
}

func TestOutlineFindsNamesInEachLanguage(t *testing.T) {
	for rel, tt := range map[string]struct{ text, symbols, others string }{
		"a.go": {"import (\n\tx \"a/b\"\n)\nconst (\n\t// C is\n\tC = 1\n)\ntype T[P any] struct{\n\tfield int\n}\nfunc (t *T[P]) M() {\n\tvar local int\n}\n", "C T M", "a/b"},
		"a.py": {"import os\r\nfrom a.b import c\r\nclass K(B):\r\n    async def m(self): pass\r\n", "K m", "os a.b"},
		"a.rs": {"use std::io;\npub(crate) struct S;\nimpl S {\n    pub const fn new() {}\n}\n", "S new", "std::io"},
		"a.ts": {"import { a } from './a'\nimport {\n b,\n} from \"b\"\nconst c = require('c')\nexport default async function f() {\n  const local = 1\n}\nexport const $g = 1\n", "f $g", "./a b c"},
		"a.md": {"# One\n```sh\n# comment\n```\n#tag\n## Two\n", "", "One Two"},
	} {
		o := outlineOf(rel, tt.text)
		if symbols, others := strings.Join(o.symbols, " "), strings.Join(append(o.imports, o.headings...), " "); symbols != tt.symbols || others != tt.others {
			t.Errorf("%s: got %q and %q", rel, symbols, others)
		}
	}
	if n := len(outlineOf("a.py", strings.Repeat("def f(): pass\n", 99)).symbols); n != 80 {
		t.Errorf("kept %d symbols", n)
	}
}
