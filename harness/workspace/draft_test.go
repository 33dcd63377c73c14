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

func describe(effects []workspace.Effect) string {
	var lines []string
	for _, e := range effects {
		lines = append(lines, fmt.Sprint(e.Kind, " ", strings.Join(e.Paths(), " to ")))
	}
	return strings.Join(lines, ", ")
}

func TestDraftAddsUpItsEditsAndTouchesNothing(t *testing.T) {
	f := setUp(t, files{"twice": "a\nb\n", "old": "m\n", "back": "x", "again.sh": "x", "file": "x"})
	f.sh("chmod +x again.sh")
	ctx, d, start := t.Context(), f.Draft(), everything(f.Root())
	onDisk := f.Revision("twice")
	first, err := d.Edit(ctx, "twice", "a", "1", onDisk, false)
	f.ok(err)
	f.ok(errOf(d.Edit(ctx, "twice", "b", "2", first.After, false)))
	f.ok(errOf(d.Edit(ctx, "twice", "2", "3", onDisk, false)))
	f.ok(errOf(d.Move("old", "halfway", "")))
	f.ok(errOf(d.Move("halfway", "dir/new", "")))
	f.ok(errOf(d.Replace(ctx, "dir/new", "M\n", f.Revision("old"))))
	f.ok(errOf(d.Edit(ctx, "back", "x", "y", "", false)))
	f.ok(errOf(d.Edit(ctx, "back", "y", "x", "", false)))
	f.ok(errOf(d.Create(ctx, "scratch", "s")))
	f.ok(errOf(d.Delete("scratch", "")))
	f.ok(errOf(d.Delete("again.sh", "")))
	f.ok(errOf(d.Create(ctx, "again.sh", "y")))
	f.ok(errOf(d.Delete("file", "")))
	f.ok(errOf(d.Create(ctx, "file/below", "z")))

	want := d.Change().Diff
	wantRejection(t, errOf(d.Edit(ctx, "twice", "3", "4", "0123", false)), workspace.StaleRevision)
	wantRejection(t, errOf(d.Edit(ctx, "old", "m", "n", "", false)), workspace.NotFound)
	wantRejection(t, errOf(d.Create(ctx, "dir", "")), workspace.AlreadyExists)
	wantRejection(t, errOf(d.Create(ctx, "dir/new/below", "")), workspace.InvalidPath)
	wantRejection(t, errOf(d.Create(ctx, "a.json", "{")), "introduced_json_syntax")
	if d.Change().Diff != want {
		t.Error("a rejected edit changed the draft")
	}
	f.is(start)

	receipt := f.apply(d.Change(), nil)
	if got := describe(receipt.Effects); got != "edit twice, move old to dir/new, edit again.sh, delete file, create file/below" {
		t.Error(got)
	}
	f.holds("twice", "1\n3\n")
	f.holds("dir/new", "M\n")
	if f.mode("again.sh")&0o100 == 0 {
		t.Error("again.sh lost its mode")
	}
	f.undo()
	f.is(start)
}

func TestEditOfAllOccurrencesKeepsEachLinesEnd(t *testing.T) {
	f := setUp(t, files{"f": "x aaa\r\nkept\nx\r\nkept\r\nx"})
	d := f.Draft()
	wantRejection(t, errOf(d.Edit(t.Context(), "f", "absent", "y", "", true)), workspace.AmbiguousMatch)
	wantRejection(t, errOf(d.Edit(t.Context(), "f", "", "y", "", true)), workspace.AmbiguousMatch)
	wantRejection(t, errOf(d.Edit(t.Context(), "f", "x", strings.Repeat("y", 3<<20), "", true)), workspace.TooLarge)
	if d.Change() != nil {
		t.Error("an empty draft has a change")
	}
	f.ok(errOf(d.Edit(t.Context(), "f", "x", "y", "", true)))
	f.ok(errOf(d.Edit(t.Context(), "f", "aa", "b", "", true)))
	f.apply(d.Change(), nil)
	f.holds("f", "y ba\r\nkept\ny\r\nkept\r\ny")
}

func TestDraftRejectsTheEditThatOverfillsIt(t *testing.T) {
	d, text := setUp(t, nil).Draft(), strings.Repeat("123456789\n", 60_000)
	if _, err := d.Create(t.Context(), "first", text); err != nil {
		t.Fatal(err)
	}
	wantRejection(t, errOf(d.Create(t.Context(), "second", text)), workspace.TooLarge, "second", "1 MiB")
	if _, err := d.Create(t.Context(), "third", "x"); err != nil || len(d.Change().Files) != 2 {
		t.Errorf("afterwards: %v", err)
	}
}

func TestDraftChangesAPrivateFileOnceItIsRevealed(t *testing.T) {
	f := setUp(t, files{".env": "KEY=a\n"})
	d := f.Draft()
	wantRejection(t, errOf(d.Edit(t.Context(), ".env", "a", "b", "", false)), workspace.SecretFile)
	d.Reveal(".env")
	f.ok(errOf(d.Edit(t.Context(), ".env", "a", "b", "", false)))
	f.apply(d.Change(), nil)
	if r := f.review(); !strings.Contains(r.Patch, "+KEY=b") {
		t.Errorf("what was approved is not in the patch: %s", r.Summary())
	}
}

func TestNoFileIsWrittenUnlessAllAre(t *testing.T) {
	for name, tt := range map[string]struct{ meanwhile, named string }{
		"two were edited":                     {"echo theirs | tee edited gone", "edited, gone changed"},
		"the last finds a directory in place": {"mkdir -p last/theirs", "last changed"},
		"a link stands for a directory":       {"mkdir real; ln -s real sub", "sub/new changed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, files{"edited": "a", "gone": "a", "old": "a"})
			ctx, d := t.Context(), f.Draft()
			f.ok(errOf(d.Replace(ctx, "edited", "b", "")))
			f.ok(errOf(d.Delete("gone", "")))
			f.ok(errOf(d.Move("old", "dir/moved", "")))
			f.ok(errOf(d.Replace(ctx, "dir/moved", "b", "")))
			f.ok(errOf(d.Create(ctx, "sub/new", "b")))
			f.ok(errOf(d.Create(ctx, "last", "b")))
			f.sh(tt.meanwhile)
			want := everything(f.Root())
			wantRejection(t, errOf(f.Apply(session, d.Change())), workspace.Conflict, tt.named)
			f.is(want)
			if list, err := f.Checkpoints(""); err != nil || len(list) > 0 {
				t.Errorf("checkpoints = %v, %v", list, err)
			}
		})
	}
}

func TestMoveKeepsTheFileItself(t *testing.T) {
	f := setUp(t, files{"old": "a"})
	before, err := os.Stat(f.path("old"))
	f.ok(err)
	receipt := f.apply(f.PrepareMove("old", "new", ""))
	if after, err := os.Stat(f.path("new")); err != nil || !os.SameFile(before, after) || !cmp.Equal(receipt.Paths(), []string{"old", "new"}) {
		t.Errorf("it was copied: %v", err)
	}
}

func BenchmarkDraftAndApply(b *testing.B) {
	for _, count := range []int{1, 12, 500} {
		b.Run(fmt.Sprint(count, " files"), func(b *testing.B) {
			content := files{}
			for i := range count {
				content[fmt.Sprintf("dir%d/f%d.go", i/20, i)] = fmt.Sprintf("package a\n\nfunc One%d() {}\n", i) + strings.Repeat("// A comment.\n", 300)
			}
			p, from, to := workspacetest.New(b, content), "One", "Two"
			for b.Loop() {
				d := p.Draft()
				for rel := range content {
					if _, err := d.Edit(b.Context(), rel, from, to, "", true); err != nil {
						b.Fatal(err)
					}
				}
				if _, err := p.Apply(session, d.Change()); err != nil {
					b.Fatal(err)
				}
				from, to = to, from
			}
		})
	}
}

func TestFilesAndFoldersTradePlacesInOneChangeAndBack(t *testing.T) {
	for name, moves := range map[string][][2]string{
		"a file gives way to a folder": {{"b", "spare"}, {"a", "c"}, {"spare", "a/x"}},
		"each moves below the other":   {{"a", "spare"}, {"b", "a/x"}, {"spare", "b/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, files{"a": "a\n", "b": "b\n"})
			start, d := everything(f.Root()), f.Draft()
			for _, move := range moves {
				f.ok(errOf(d.Move(move[0], move[1], "")))
			}
			f.apply(d.Change(), nil)
			f.holds("a/x", "b\n")
			f.apply(f.PrepareUndo(session, workspace.All))
			f.is(start)
		})
	}
}

func TestMoveOntoAnEqualFileIsNoChangeOnceUndone(t *testing.T) {
	f := setUp(t, files{"a": "same\n", "b": "same\n"})
	f.apply(f.PrepareDelete("b", ""))
	f.apply(f.drafted(func(d *workspace.Draft) (workspace.Effect, error) { return d.Move("a", "b", "") }))
	undo, err := f.PrepareUndo(session, workspace.All)
	f.ok(err)
	f.ok(errOf(f.Apply(session, undo)))
	wantSummary(t, f.review(), "No files changed.")
}
