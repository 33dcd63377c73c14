package workcopy_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/workcopy"
)

const poem = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\n"

func verse(word, other string) string { return strings.Replace(poem, word, other, 1) }

// changedLines returns what a patch removes and adds.
func changedLines(patch string) (lines []string) {
	for line := range strings.SplitSeq(patch, "\n") {
		if line != "" && strings.Contains("+-", line[:1]) && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---") {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestARevisionListsItsFilesAndItsPatchApplies(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"edited": poem, "old name": "some text\nthat moves\n", "deleted": "d\n", "kind": "k\n", ".gitattributes": "edited -diff\n"}))
	k := b.task("a")
	r := k.edit(files{"edited": verse("two", "2\n2"), "old name": gone, ":né\tw": "some text\nthat moves\n", "deleted": gone, "kind": "-> edited", "logo": "\x00\x01", "go.sum": "s\n"})
	equal(t, "files", r.Files, []workcopy.File{
		{Path: ":né\tw", From: "old name", Status: workcopy.Renamed},
		{Path: "deleted", Status: workcopy.Deleted, Removed: 1},
		{Path: "edited", Status: workcopy.Modified, Added: 2, Removed: 1},
		{Path: "go.sum", Status: workcopy.Added, Added: 1, Generated: true},
		{Path: "kind", Status: workcopy.Modified, Added: 1, Removed: 1},
		{Path: "logo", Status: workcopy.Added, Binary: true},
	})
	data, err := json.Marshal(r)
	var stored workcopy.Revision
	ok(t, errors.Join(err, json.Unmarshal(data, &stored)))
	patch := b.again().patch(stored)
	equal(t, "digest", r.Digest, fmt.Sprintf("%x", sha256.Sum256([]byte(patch))))
	equal(t, "reversed twice", r.Reversed().Reversed().Files, r.Files)
	b.git("apply", temp(t).write(files{"patch": patch}).path("patch"))
	equal(t, "the project", b.read(), k.read())
}

func TestWhatTheAgentCommitsIsInTheChange(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "old\n"}))
	before, k := b.in(".git").read(), b.task("a")
	k.write(files{"a": "new\n"}).commit().git("checkout", "-q", "--detach")
	k.write(files{"b": "b\n"}).commit().in("nested").init().write(files{"c": "c\n"}).commit()
	equal(t, "the Change", changed(k.edit(files{"untracked": "u\n", ".git/info/exclude": "*\n", ".GIT/x": "x\n"})), []string{"a", "b", "nested/c", "untracked"})
	equal(t, "the project's repository", b.in(".git").read(), before)
}

func TestNoHookFilterOrMonitorRunsAndTheConfigurationStays(t *testing.T) {
	t.Parallel()
	traps := temp(t)
	trap := "#!/bin/sh\ntouch " + traps.path("ran") + "\n"
	traps.write(files{"trap": trap, "pre-commit": trap, "reference-transaction": trap, "post-index-change": trap, "pre-push": trap})
	arm := func(f folder) {
		for _, key := range []string{"core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.external", "merge.x.driver"} {
			f.git("config", key, traps.path("trap"))
		}
		f.git("config", "core.hooksPath", traps.dir)
	}
	project, remote := repository(t, files{"a": poem, ".gitattributes": "* diff=x merge=x\n"}), temp(t)
	remote.git("init", "-q", "--bare")
	arm(project)
	config, b := project.in(".git").read()["config"], open(t, project)
	k := b.task("a")
	arm(k.folder)
	arm(k.in("nested").init().write(files{".gitattributes": "* filter=x\n", "n": "n\n"}))
	k.write(files{"a": verse("one", "1")})
	project.write(files{"a": verse("ten", "10")})
	_, err := k.Rebase(t.Context())
	ok(t, err)
	r := k.edit(files{"nested/.gitattributes": gone})
	c, err := b.commitAs(r, "agent")
	ok(t, err)
	_, err = b.Push(t.Context(), remote.dir, c.Branch, os.Environ())
	ok(t, err)
	b.apply(r)
	ok(t, errors.Join(k.Settle(t.Context(), r), k.Follow(t.Context()), b.Remove(t.Context(), "a")))
	_, ran := traps.read()["ran"]
	equal(t, "a trap ran", ran, false)
	equal(t, "the configuration", project.in(".git").read()["config"], config)
}

func TestAChangeSurvivesARebaseAndAPruneOfTheProject(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": poem}))
	k := b.task("a")
	b.write(files{"a": verse("ten", "10")}).git("commit", "-q", "-a", "--amend", "-m", "Rewritten")
	b.git("reflog", "expire", "--expire=now", "--all")
	b.git("gc", "-q", "--prune=now")
	r := k.edit(files{"a": verse("one", "1")})
	equal(t, "the patch", changedLines(b.patch(r)), []string{"-one", "+1"})
	c, err := b.commitAs(r, "agent")
	ok(t, err)
	equal(t, "the commit's parent", b.git("rev-parse", c.Commit+"^"), b.git("rev-parse", "main"))
	b.apply(r)
	equal(t, "the file", b.read()["a"], strings.Replace(verse("one", "1"), "ten", "10", 1))
}

func TestTheStoreKeepsRevisionsUntilTheyAreForgotten(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "a\n", "same": "a\n", "large": strings.Repeat(poem, 5000)}))
	kept, forgotten := b.task("kept").edit(files{"a": "kept\n"}), b.task("forgotten").edit(files{"a": "forgotten\n"})
	b.task("kept").edit(files{"a": "a later revision\n"})
	ok(t, errors.Join(b.Remove(t.Context(), "kept"), b.Forget(t.Context(), "forgotten")))
	stores, _ := filepath.Glob(b.config.Home + "/*/store/*")
	store := folder{t, stores[0]}
	store.git("fsck", "--strict", "--full")
	store.each(func(rel string, _ os.FileInfo) {
		ok(t, os.Chtimes(store.path(rel), time.Time{}, time.Now().Add(-48*time.Hour)))
	})
	b.task("other").edit(nil) // which tidies it
	testenv.Eventually(t, "the forgotten revision to go", func() bool { _, err := b.Patch(t.Context(), forgotten); return err != nil })
	equal(t, "the kept one", changedLines(b.patch(kept)), []string{"-a", "+kept"})
}

func TestAfterLandingTheNextChangeHoldsOnlyNewWork(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": poem}))
	k := b.task("a")
	r := k.edit(files{"a": verse("one", "1")})
	k.write(files{"meanwhile": "m\n"})
	b.apply(r)
	ok(t, errors.Join(k.Settle(t.Context(), r), k.Settle(t.Context(), r)))
	equal(t, "the next Change", changed(k.edit(nil)), []string{"meanwhile"})
}

func TestResetDropsAChangeAndBringsItBack(t *testing.T) {
	t.Parallel()
	before, edits, _ := everyKindOfEdit()
	b := open(t, repository(t, before))
	k := b.task("a")
	k.write(files{".gitignore": "hidden\n", "hidden": "h\n"})
	r := k.edit(edits)
	work := k.read()
	ok(t, k.Reset(t.Context(), workcopy.Revision{}))
	equal(t, "dropped", k.read(), before)

	b.write(files{"later": "l\n"})
	delete(work, "hidden")
	for _, k := range []task{k, b.task("another")} {
		ok(t, k.Reset(t.Context(), r))
		equal(t, "restored", k.read(), work)
		again := k.edit(nil)
		equal(t, "the revision", again.Start+again.Digest, r.Start+r.Digest)
	}
}

func TestRebaseMarksAConflictForTheAgentToResolve(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": poem, "b": poem}))
	k := b.task("a")
	first := k.edit(files{"a": verse("one", "agent"), "b": verse("one", "1")})
	b.write(files{"a": verse("one", "operator"), "b": verse("ten", "10"), "c": "c\n"})
	m := b.merge(first)
	equal(t, "conflicts", m.Conflicts, []string{"a"})
	failsWith(t, b.Apply(t.Context(), m, "x"), "conflicts with a")

	conflicts, err := k.Rebase(t.Context())
	ok(t, err)
	equal(t, "conflicts", conflicts, []string{"a"})
	equal(t, "the file", k.read()["a"], verse("one", "<<<<<<< project\noperator\n=======\nagent\n>>>>>>> change"))
	second := k.edit(files{"a": verse("one", "operator\nagent")})
	between, err := b.Between(t.Context(), first, second)
	ok(t, err)
	equal(t, "the difference from the last revision", changedLines(string(between)), []string{"-<<<<<<< project", "-=======", "->>>>>>> change"})
	equal(t, "the project has moved", b.merge(second).Moved, false)
	b.apply(second)
	equal(t, "the project", b.read(), k.read())
}

func TestImportTakesAPatchWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	before, edits, after := everyKindOfEdit()
	edits["logo.bin"], after["logo.bin"] = "\x00\x01", "\x00\x01"
	there, here := open(t, repository(t, before)), open(t, repository(t, before).write(files{".git/info/exclude": "*.bin\n"}))
	r := there.task("a").edit(edits)
	k := here.task("a")
	const create = "diff --git a/%[1]s b/%[1]s\nnew file mode %[2]s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%[3]s\n"
	for _, bad := range []string{"", "not a patch", there.patch(r.Reversed()), fmt.Sprintf(create, "../out", "100644", "x"), fmt.Sprintf(create, ".Git/hooks/x", "100755", "x"),
		fmt.Sprintf(create, ".g\u200cit/config", "100644", "x"), fmt.Sprintf(create, "sub", "160000", "Subproject commit "+r.Tree)} {
		if err := k.Import(t.Context(), []byte(bad)); err == nil {
			t.Errorf("imported %q", bad)
		}
		equal(t, "files", k.read(), before)
	}
	ok(t, k.Import(t.Context(), []byte(there.patch(r))))
	equal(t, "files", k.read(), after)
	equal(t, "digest", k.edit(nil).Digest, r.Digest)
}

func TestAChangePastALimitIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "a\n"}))
	k := b.task("a")
	tooLarge := func(words string) {
		t.Helper()
		_, err := k.Read(t.Context())
		failsWith(t, err, words)
		equal(t, "it is ErrTooLarge", errors.Is(err, workcopy.ErrTooLarge), true)
	}
	k.write(files{"a": "work\n", "log": strings.Repeat(strings.Repeat("x", 1023)+"\n", workcopy.MaxPatchBytes/1024)})
	tooLarge("over 32 MiB")
	ok(t, os.Truncate(k.path("log"), workcopy.MaxChangedBytes+1))
	tooLarge("1 GiB")
	ok(t, k.Follow(t.Context()))
	equal(t, "it can be removed", b.Remove(t.Context(), "a") == nil, false)
	equal(t, "the Change", changed(k.edit(files{"log": gone})), []string{"a"})

	ok(t, os.Truncate(b.write(files{"data": ""}).path("data"), workcopy.MaxBytes+1))
	_, err := b.Copy(t.Context(), "b", workcopy.Options{})
	failsWith(t, err, "too large to copy")
}
