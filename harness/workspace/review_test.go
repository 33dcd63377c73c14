package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
	wantSummary(t, f.Review(nil), "No files changed.")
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
	f.write(files{"by a command": "x"})

	r := f.Review(f.run)
	wantSummary(t, r, `Changed 6 files in 10 edits (+3 -3)
  f +1 -1
  new +1 -0 (new)
  moved +1 -1 (moved from old)
  gone +0 -1 (deleted)
  undone +0 -0 (back as it was)
  scratch +0 -0 (created, then deleted)`)
	if !strings.Contains(r.Diff, " uncommitted\n-a\n+c\n") || !strings.Contains(r.Diff, "rename from old") {
		t.Error(r.Diff)
	}
}

func TestReviewFlagsOutsideChangesAndDoubt(t *testing.T) {
	f := setUp(t, files{"between": "a\n", "after": "a\n", "doubt": "a\n"})
	f.edit("between", "a", "b")
	f.write(files{"between": "b\n\n\n\n\ntheirs\nx\n"})
	f.edit("between", "x", "y")
	f.edit("after", "a", "b")
	f.write(files{"after": "theirs\n"})
	f.edit("doubt", "a", "b")
	f.run[3].State = workspace.Uncertain

	r := f.Review(f.run)
	wantSummary(t, r, `Changed 3 files in 3 edits (+3 -3)
  between +2 -2 (changed from outside between edits, so each is shown)
  after +1 -1 (changed since)
  doubt +0 -0 (effect uncertain, inspect it; not shown)`)
	if strings.Contains(r.Diff, "+theirs") {
		t.Errorf("the run is credited with another's work:\n%s", r.Diff)
	}
	if !f.Current(f.run[1]) || f.Current(f.run[0]) || f.Current(f.run[2]) || f.Current(f.run[3]) {
		t.Error("only the last edit of between is current")
	}
}

func TestReviewOnlySummarisesBinaryAndOversizedFiles(t *testing.T) {
	huge := strings.Repeat("x", 1<<20+1)
	f := setUp(t, files{"image": "\x00\x01\x02", "huge": huge})
	f.apply(f.PrepareDelete("image", ""))
	deleted := f.apply(f.PrepareDelete("huge", ""))
	f.create("long", strings.Repeat("123456789\n", 12_000))
	f.create("short", "x\n")
	wantSummary(t, f.Review(f.run), `Changed 4 files in 4 edits (+1 -0)
  image +0 -0 (deleted; binary, 3 bytes)
  huge +0 -0 (deleted; not shown: 1048577 bytes)
  long +0 -0 (new; not shown: +12000 -0 lines would overfill the diff)
  short +1 -0 (new)`)

	f.apply(f.PrepareUndo(session, deleted.ID))
	f.holds("huge", huge)
}

func TestReviewShowsSixtyFourFilesAndListsTwelve(t *testing.T) {
	f := setUp(t, nil)
	for i := range 66 {
		f.create(fmt.Sprint("f", i), "x\n")
	}
	r := f.Review(f.run)
	if len(r.Files) != 66 || strings.Count(r.Diff, "diff --git") != 64 || !strings.HasSuffix(r.Summary(), "f11 +1 -0 (new)\n  and 54 more") {
		t.Error(r.Summary())
	}
}
