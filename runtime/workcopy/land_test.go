package workcopy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"free4chat-agent/runtime/workcopy"
)

func TestApplyLeavesStagedUnstagedAndUntrackedWork(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": poem, "b": "b\n", "c": "c\n"}))
	r := b.task("a").edit(files{"a": verse("one", "1")})
	b.write(files{"a": verse("ten", "staged"), "b": "staged\n"}).git("add", "a", "b")
	b.write(files{"a": verse("ten", "unstaged"), "c": gone, "untracked": "u\n"})
	want, repository := b.read(), b.in(".git").read()
	want["a"] = strings.Replace(want["a"], "one", "1", 1)
	equal(t, "the project has moved", b.merge(r).Moved, true)
	b.apply(r)
	equal(t, "files", b.read(), want)
	equal(t, ".git", b.in(".git").read(), repository)
}

func TestWhatGitDoesNotSeeIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	outside := temp(t)
	b := open(t, repository(t, files{".gitignore": ".env\n*.log\ncache\n", "dir/a": "a\n"}).write(files{
		".env": "KEY=1\n", "secrets.yaml": "s\n", "dir/run.log": "l\n", "cache": "-> " + outside.dir,
	}))
	m := b.merge(b.task("a").edit(files{".gitignore": "", ".env": "KEY=2\n", "secrets.yaml": "t\n", "dir": "a file now\n", "cache/x": "x\n", "fine": "f\n"}))
	equal(t, "conflicts", m.Conflicts, []string{".env", "cache/x", "dir", "secrets.yaml"})
	before := b.read()
	m.Conflicts = nil
	equal(t, "Apply looks for itself", errors.Is(b.Apply(t.Context(), m, "x"), workcopy.ErrMoved), true)
	equal(t, "the project", b.read(), before)
	equal(t, "behind the link", outside.read(), nil)
}

func TestApplyRefusesFilesThatChangedSinceTheMerge(t *testing.T) {
	t.Parallel()
	b, outside := open(t, repository(t, files{"a": "a\n", "dir/b": "b\n"})), temp(t).write(files{"b": "b\n"})
	m := b.merge(b.task("a").edit(files{"a": "new\n", "dir/b": "new\n", "new": "n\n"}))
	for _, meanwhile := range []files{{"a": "A\n"}, {"new": "mine\n"}, {"dir": "-> " + outside.dir}} {
		before := b.write(meanwhile).read()
		equal(t, "it has moved", errors.Is(b.Apply(t.Context(), m, "x"), workcopy.ErrMoved) && !b.Landed("x"), true)
		equal(t, "the project", b.read(), before)
		b.write(files{"a": "a\n", "new": gone, "dir": gone}).write(files{"dir/b": "b\n"})
	}
	equal(t, "behind the link", outside.read(), files{"b": "b\n"})
	b.write(files{"unrelated": "u\n"})
	ok(t, errors.Join(b.Apply(t.Context(), m, "x"), b.Apply(t.Context(), m, "x")))
	equal(t, "the project", b.read(), files{"a": "new\n", "dir/b": "new\n", "new": "n\n", "unrelated": "u\n"})
}

func TestAChangeOutsideTheProjectsFolderIsNotApplied(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"app/a": "a\n", "lib/b": "b\n"}).in("app"))
	_, err := b.Merge(t.Context(), b.task("a").edit(files{"app/a": "new\n", "lib/b": "new\n"}))
	failsWith(t, err, "outside the project's folder, to lib/b")
}

func TestRevertRestoresPermissionsAndTakesBackAFileWithAPrivateName(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"edited": "e\n", "deleted": "d\n"}))
	ok(t, errors.Join(os.Chmod(b.path("edited"), 0o660), os.Chmod(b.path("deleted"), 0o600), os.Link(b.path("edited"), b.path("twin"))))
	modes := func() map[string]fs.FileMode {
		all := map[string]fs.FileMode{}
		b.each(func(rel string, info fs.FileInfo) { all[rel] = info.Mode() })
		return all
	}
	before := modes()
	r := b.task("a").edit(files{"edited": "#!/bin/sh\n", "twin": "t\n", "deleted": gone, "testdata/token.json": "{}\n"})
	b.apply(r)
	equal(t, "an edited file's mode", modes()["edited"], 0o770)
	b.write(files{"testdata/token.json": "a real one\n"})
	equal(t, "conflicts", b.merge(r.Reversed()).Conflicts, []string{"testdata/token.json"})
	b.write(files{"testdata/token.json": "{}\n"})
	b.apply(r.Reversed())
	equal(t, "modes", modes(), before)
}

func TestRevertLeavesWhatTheOperatorHadDoneAlike(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"both": "old\n", "agent": "old\n"}))
	r := b.task("a").edit(files{"both": "new\n", "agent": "new\n"})
	b.write(files{"both": "new\n"})
	b.apply(r)
	b.write(files{"later": "l\n"})
	b.again().apply(r.Reversed())
	equal(t, "the project", b.read(), files{"both": "new\n", "agent": "old\n", "later": "l\n"})
}

func TestCommitHoldsOnlyTheChangeAndTouchesNothing(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": poem, "b": "b\n", "dir/x": "x\n"}).write(files{"a": verse("ten", "uncommitted"), "b": "uncommitted\n", "untracked": "u\n"}))
	b.git("branch", "agent/fix-it")
	before, index, k := b.read(), b.in(".git").read()["index"], b.task("a")
	r := k.edit(files{"a": strings.Replace(before["a"], "one", "1", 1), "dir": "#!/bin/sh\n"})
	c, err := b.commitAs(r, "agent/fix it..~")
	ok(t, err)
	equal(t, "branch", c.Branch, "agent/fix-it-2")
	equal(t, "commit", b.git("log", "--format=%an <%ce> %B", "main.."+c.Branch), "Ada <ada@example.invalid> Do it\n\nApproved-by: Ada")
	equal(t, "its lines", changedLines(b.git("diff", "main", c.Branch)), []string{"-one", "+1", "+#!/bin/sh", "-x"})
	equal(t, "its mode", b.git("ls-tree", "--format=%(objectmode)", c.Branch, "dir"), "100755")
	equal(t, "files", b.read(), before)
	equal(t, "HEAD and the index", b.git("branch", "--show-current")+b.in(".git").read()["index"], "main"+index)

	ok(t, k.Settle(t.Context(), r))
	next, err := b.Commit(t.Context(), k.edit(files{"dir": "#!/bin/bash\n"}), workcopy.CommitOptions{Branch: "main/next", Message: "More", Landing: "next", Parent: c.Commit})
	ok(t, err)
	equal(t, "a commit on the last", next.Branch+" "+b.git("rev-parse", next.Branch+"^"), "main-next "+c.Commit)

	c, err = b.commitAs(b.task("b").edit(files{"b": "builds on it\n", "untracked": "edited\n"}), "other")
	ok(t, err)
	equal(t, "a Change that needs uncommitted work", c, workcopy.Committed{Conflicts: []string{"b", "untracked"}})
}

func TestLineEndsAreExactInFilesAndTheRepositorysOwnInCommits(t *testing.T) {
	t.Parallel()
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, rule := range map[string]files{"autocrlf": {}, "attribute": {".gitattributes": "*.txt text eol=crlf\n"}} {
		project := temp(t).init().write(rule)
		project.git("config", "core.autocrlf", fmt.Sprint(name == "autocrlf"))
		b := open(t, project.write(files{"a.txt": crlf(poem), "gone.txt": crlf("g\n")}).commit())
		k := b.task("a")
		r := k.edit(files{"a.txt": crlf(verse("one", "1")), "new.txt": crlf("n\n"), "gone.txt": gone})
		c, err := b.commitAs(r, "agent")
		ok(t, err)
		equal(t, name+": the commit", changedLines(b.git("diff", "main", c.Branch)), []string{"-one", "+1", "-g", "+n"})
		b.apply(r)
		equal(t, name+": applied", b.read(), k.read())
		b.apply(r.Reversed())
		b.git("apply", temp(t).write(files{"patch": b.patch(r)}).path("patch"))
		equal(t, name+": patched", b.read(), k.read())
	}
}

func TestPushReturnsTheRemotesLinkAndHidesCredentials(t *testing.T) {
	// Not parallel: a script cannot be run while another test's fork holds it open.
	b, remote := open(t, repository(t, files{"a": "a\n"})), temp(t)
	remote.git("init", "-q", "--bare")
	remote.write(files{"hooks/post-receive": "#!/bin/sh\necho Open a pull request:\necho '  https://forge.invalid/pull/new/agent'\n"})
	b.git("remote", "add", "origin", remote.dir)
	c, err := b.commitAs(b.task("a").edit(files{"a": "new\n"}), "agent")
	ok(t, err)
	link, err := b.Push(t.Context(), "origin", c.Branch, os.Environ())
	ok(t, err)
	equal(t, "link", link, "https://forge.invalid/pull/new/agent")
	equal(t, "the remote", remote.git("for-each-ref", "--format=%(refname) %(objectname)"), "refs/heads/agent "+c.Commit)

	remote.write(files{"hooks/pre-receive": "#!/bin/sh\necho no entry to https://ada:hunter2@forge.invalid/\nexit 1\n"})
	_, err = b.Push(t.Context(), "origin", "main", os.Environ())
	failsWith(t, err, "no entry to https://forge.invalid/")
}

// mutate makes a few edits of every kind. The paths are few, so that two sides meet.
func mutate(t *rapid.T, f folder, who string) {
	place := rapid.SampledFrom([]string{"a", "b", "c d", "a/x", "b/x", "b/y", "b/x/deep", "e/é"})
	put := func(name, content string) {
		for i, c := range name {
			if info, err := os.Lstat(f.path(name[:i])); c == '/' && err == nil && !info.IsDir() {
				f.write(files{name[:i]: gone})
			}
		}
		f.write(files{name: content})
	}
	for range rapid.IntRange(1, 4).Draw(t, who+"'s edits") {
		now, kind := f.read(), rapid.SampledFrom([]string{"text", "text", "line", "line", "line", "binary", "link", "mode", "rename", "delete"}).Draw(t, "kind")
		if len(now) == 0 {
			kind = "text"
		}
		existing := func() string { return rapid.SampledFrom(names(now)).Draw(t, "file") }
		switch kind {
		case "text":
			name := place.Draw(t, "path")
			put(name, strings.ReplaceAll(poem, "\n", " in "+name+rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")))
		case "binary":
			put(place.Draw(t, "path"), "\x00"+string(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "bytes")))
		case "link":
			put(place.Draw(t, "path"), "-> "+rapid.SampledFrom([]string{"b", "../a", "nowhere"}).Draw(t, "target"))
		case "line":
			name := existing()
			if info, _ := os.Lstat(f.path(name)); info.Mode().IsRegular() {
				word := rapid.SampledFrom(strings.Fields(poem)).Draw(t, "word")
				ok(t, os.WriteFile(f.path(name), []byte(strings.Replace(strings.TrimSuffix(now[name], "(other mode)"), word, who, 1)), 0))
			}
		case "mode":
			name := existing()
			if info, _ := os.Lstat(f.path(name)); info.Mode().IsRegular() {
				ok(t, os.Chmod(f.path(name), info.Mode()^0o111))
			}
		case "rename":
			name := existing()
			f.write(files{name: gone})
			put(place.Draw(t, "path"), now[name])
		case "delete":
			f.write(files{existing(): gone})
		}
	}
}

func TestApplyGivesGitsOwnMergeOrWritesNothingAndRevertRestoresEveryByte(t *testing.T) {
	t.Parallel()
	outer := t
	project, judge := temp(t).init(), temp(t).init()
	b, runs := open(t, project), 0
	empty := func(f folder) {
		entries, _ := os.ReadDir(f.dir)
		for _, e := range entries {
			if e.Name() != ".git" {
				f.write(files{e.Name(): gone})
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b.t, judge.t = t, t
		runs++
		// commit has git itself record a folder, in a repository apart.
		commit := func(f folder, parents ...string) string {
			index := []string{"--git-dir=" + judge.path(".git"), "--work-tree=."}
			_ = os.Remove(judge.path(".git/index"))
			f.git(append(index, "add", "-A")...)
			return judge.git(slices.Concat([]string{"commit-tree", "-m", fmt.Sprint(f.dir), judge.git("write-tree")}, parents)...)
		}
		empty(b.folder)
		mutate(t, b.folder, "start")
		mutate(t, b.folder, "start")
		base := commit(b.age())
		k := b.task(fmt.Sprint(runs))
		defer func() { ok(t, b.Forget(outer.Context(), fmt.Sprint(runs))) }() // so each run recycles the last one's copy
		equal(t, "the copy", k.read(), b.read())
		mutate(t, k.folder, "agent")
		mutate(t, b.folder, "operator")
		before, r := b.read(), k.edit(nil)

		empty(judge)
		ours, theirs := commit(b.folder, "-p", base), commit(k.folder, "-p", base)
		judge.git("update-ref", "HEAD", ours)
		judge.git("reset", "-q", "--hard")
		_, conflict := judge.try(nil, "git", "merge", "--no-edit", theirs)
		m := b.merge(r)
		err := b.Apply(outer.Context(), m, fmt.Sprint(runs))
		equal(t, "there is a conflict", len(m.Conflicts) > 0, conflict != nil)
		if conflict != nil {
			equal(t, "it is refused", err != nil, true)
			equal(t, "the project", b.read(), before)
			return
		}
		ok(t, err)
		equal(t, "the project", b.read(), judge.read())
		ok(t, b.Apply(outer.Context(), b.merge(r.Reversed()), fmt.Sprint("revert", runs)))
		equal(t, "the project after Revert", b.read(), before)
	})
}
