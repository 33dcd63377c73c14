package workspace_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"free4chat-agent/harness/workspace"
)

func wantSummary(t *testing.T, r workspace.Review, want string) {
	t.Helper()
	if d := cmp.Diff(want, r.Summary()); d != "" {
		t.Error(d)
	}
}

func TestReviewLeadsFromFirstPreimageToLastSnapshot(t *testing.T) {
	f := setUp(t, files{"f": "uncommitted\na\n", "old": "m\n", "gone": "g\n", "undone": "u\n", "denied": "d\n"})
	wantSummary(t, f.review(), "No files changed.")
	f.edit("f", "a\n", "b\n")
	f.create("new", "n\n")
	f.edit("f", "b", "c")
	f.apply(f.PrepareMove("old", "moved", ""))
	f.edit("moved", "m", "M")
	f.apply(f.PrepareDelete("gone", ""))
	f.edit("undone", "u", "v")
	f.undo()
	f.create("scratch", "s\n")
	f.apply(f.PrepareDelete("scratch", ""))
	f.ok(errOf(f.PrepareDelete("denied", "")))
	f.write(files{"by a person": "x"})

	r := f.review()
	wantSummary(t, r, `Changed 4 files in 10 edits (+3 -3)
  f +1 -1
  new +1 -0 (new)
  moved +1 -1 (moved from old)
  gone +0 -1 (deleted)`)
	if !strings.Contains(r.Diff, " uncommitted\n-a\n+c\n") || !strings.Contains(r.Diff, "rename from old") {
		t.Error(r.Diff)
	}
}

func TestReviewFlagsOutsideChangesAndDoubt(t *testing.T) {
	f := setUp(t, files{"between": "a\nx\n", "same line": "a\n", "after": "a\n", "doubt": "a\n"})
	f.edit("between", "a", "b")
	f.write(files{"between": "b\ntheirs\nx\n"})
	f.edit("between", "x", "y")
	f.edit("same line", "a", "b")
	f.write(files{"same line": "b c\n"})
	f.edit("same line", "b", "d")
	f.edit("after", "a", "b")
	f.write(files{"after": "theirs\n"})
	f.edit("doubt", "a", "b")
	f.run[5].State = workspace.Uncertain

	r := f.review()
	wantSummary(t, r, `Changed 4 files in 5 edits (+5 -5)
  between +2 -2 (also changed from outside, which is not shown)
  same line +2 -2 (changed from outside between edits, so each is shown)
  after +1 -1 (changed since)
  doubt +0 -0 (effect uncertain, inspect it; not shown)
The patch leaves out same line, doubt.`)
	if strings.Contains(r.Diff+r.Patch, "+theirs") {
		t.Errorf("the run is credited with another's work:\n%s", r.Diff)
	}
	f.write(files{"after": "b\n"})
	f.reverse(r.Patch)
	f.holds("between", "a\ntheirs\nx\n")
}

func TestReviewFollowsAMovedFileThroughAnothersEdit(t *testing.T) {
	f := setUp(t, files{"old": "a\nb\nc\n"})
	f.apply(f.PrepareMove("old", "new", ""))
	f.sh("echo theirs >> new; chmod +x new")
	f.edit("new", "a", "A")
	f.reverse(f.review().Patch)
	f.holds("old", "a\nb\nc\ntheirs\n")
	if f.mode("old")&0o100 == 0 {
		t.Error("their mode was taken back")
	}
}

func TestReviewKnowsWhenTheWorkIsGone(t *testing.T) {
	f := setUp(t, files{"f": "a\n"})
	f.edit("f", "a", "b")
	f.create("new", "")
	for _, tt := range []struct {
		byHand  string
		present bool
	}{{"true", true}, {"echo a > f", true}, {"rm new", false}} {
		f.sh(tt.byHand)
		if r := f.review(); r.Present != tt.present || len(r.Files) != 2 || r.Files[0].Path != "f" || r.Files[1].Path != "new" {
			t.Errorf("after %q: %+v", tt.byHand, r)
		}
	}
}

// reverse takes a patch back at the top of the repository, after a trip through JSON.
func (f *fixture) reverse(patch string) {
	f.t.Helper()
	sent, err := json.Marshal(patch)
	f.ok(err)
	f.ok(json.Unmarshal(sent, &patch))
	name := filepath.Join(f.t.TempDir(), "patch")
	f.ok(os.WriteFile(name, []byte(patch), 0o600))
	f.sh(`cd "$(git rev-parse --show-toplevel 2>/dev/null || pwd)"; umask 022; git apply -R ` + name)
}

func TestPatchIsWhatWasTestedAfterAFormatter(t *testing.T) {
	f := setUp(t, files{"f": "a\n"})
	f.edit("f", "a", "b  =  1")
	f.command("tr -s ' ' < f > g; mv g f")
	if r := f.review(); !strings.HasSuffix(r.Patch, "-a\n+b = 1\n") || r.Diff != r.Patch {
		t.Error(r.Patch)
	}
}

func TestPatchIsNeverCut(t *testing.T) {
	f := setUp(t, nil)
	start := everything(f.Root())
	f.command("for i in $(seq 100); do seq 1000 > f$i; done")
	f.reverse(f.review().Patch)
	f.is(start)

	f.command("seq 400000 > long")
	if r := f.review(); r.Patch != "" || !strings.HasSuffix(r.Summary(), "There is no patch: it would be over 2 MiB.") {
		t.Error(r.Summary())
	}
}

func TestPrivateFileThatACommandChangedIsNamedButNeverShown(t *testing.T) {
	f := setUp(t, files{".env": "KEY=hunter2\n", "server.key": "hunter2\n", "local.cfg": "", "f": "a\n"})
	start := everything(f.Root())
	id := f.command("echo KEY=hunter3 > .env; mv server.key plain; echo hunter2 > local.cfg; echo local.cfg > .gitignore; echo b > f").ID
	r := f.review()
	preview, err := f.Preview(id)
	f.ok(err)
	undo, err := f.PrepareUndo(session, id)
	f.apply(undo, err)
	f.is(start)

	shown := r.Diff + r.Patch + r.Summary() + preview.Diff + undo.Diff
	for _, file := range append(preview.Files, undo.Files...) {
		shown += file.Old + file.New + file.Note
	}
	if strings.Contains(shown, "hunter") || !strings.Contains(r.Diff, "a/.env") || r.PatchNote != "The patch leaves out .env, local.cfg, plain." {
		t.Error(shown)
	}
}

func TestReviewOnlySummarisesBinaryAndOversizedFiles(t *testing.T) {
	huge := strings.Repeat("x", 1<<20+1)
	f := setUp(t, files{"image": "\x00\x01\x02", "huge": huge})
	f.apply(f.PrepareDelete("image", ""))
	deleted := f.command("rm huge")
	f.create("long", strings.Repeat("123456789\n", 12_000))
	f.create("short", "x\n")
	wantSummary(t, f.review(), `Changed 4 files in 4 edits (+12001 -0)
  image +0 -0 (deleted; binary, 3 bytes)
  huge +0 -0 (deleted; not shown: 1048577 bytes)
  long +12000 -0 (new; not shown: it would overfill the diff)
  short +1 -0 (new)`)

	f.apply(f.PrepareUndo(session, deleted.ID))
	f.holds("huge", huge)
}

func TestReviewShowsSixtyFourFilesAndListsTwelve(t *testing.T) {
	f := setUp(t, nil)
	for i := range 66 {
		f.create(fmt.Sprint("f", i), "x\n")
	}
	r := f.review()
	if len(r.Files) != 66 || r.Added != 66 || strings.Count(r.Diff, "diff --git") != 64 || !strings.HasSuffix(r.Summary(), "f11 +1 -0 (new)\n  and 54 more") {
		t.Error(r.Summary())
	}
}

func TestAnyRunIsReversedByItsPatchAndByOneUndo(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		f := setUp(t, files{"a.c": anyFile.Draw(rt, "a"), "b.c": anyFile.Draw(rt, "b"), "d/a.c": anyFile.Draw(rt, "d/a")})
		f.sh("chmod +x b.c")
		start := everything(f.Root())
		for range rapid.IntRange(1, 6).Draw(rt, "steps") {
			if c := anyChange(rt, f); c != nil {
				f.apply(c, nil)
			}
		}
		if patch := f.review().Patch; patch != "" {
			copied := setUp(t, nil)
			copied.sh("cp -pR " + f.Root() + "/. .")
			copied.reverse(patch)
			if d := cmp.Diff(regular(start), regular(everything(copied.Root()))); d != "" {
				rt.Fatalf("%s\nleaves\n%s", patch, d)
			}
			f.apply(f.PrepareUndo(session, workspace.All))
		}
		if d := cmp.Diff(regular(start), regular(everything(f.Root()))); d != "" || len(f.review().Files) > 0 {
			rt.Fatalf("%s\n%s", f.review().Summary(), d)
		}
	})
}

// regular leaves out the directories, of which a patch knows nothing.
func regular(all files) files {
	all = maps.Clone(all)
	maps.DeleteFunc(all, func(_, description string) bool { return description[0] == 'd' })
	return all
}
