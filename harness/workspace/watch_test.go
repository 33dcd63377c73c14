package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/harness/workspace/workspacetest"
	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/project/git"
)

// crowd is enough files that a snapshot borrows from git rather than copy them.
func crowd(content files) files {
	for i := range 70 {
		content[fmt.Sprint("crowd/", i)] = fmt.Sprintln(i)
	}
	return content
}

// in opens a subfolder as a project of its own.
func (f *fixture) in(rel string) *fixture {
	return &fixture{Project: workspacetest.Open(f.t, f.path(rel), f.configDir), t: f.t, configDir: f.configDir}
}

// commit ends by dating the index ahead, as if time had passed: only then is it trusted.
const commit = "git add -A; git commit -qm Start; touch -t 209901010000 .git/index"

func TestWhatACommandChangedIsShownPatchedAndUndone(t *testing.T) {
	start := files{
		"text": "a\nb\n", "crlf": "a\r\nb\r\n", "latin": "caf\xe9\n", "utf16": inUTF16("\ufeffa\n", false), "image": "\x00\x01\x02\xff", "blob": "\x00\x09",
		"script": "x\n", "empty": "", "filled": "", "old name": "moved\n", "tolink": "t\n", "todir": "d\n", "tofile/f": "f\n", "no end": "a", "é \"q\"\t\\\n": "odd\n",
	}
	const (
		prepare = "ln -s text link; ln -s text unlink; ln -s latin movedlink; ln -s text gonelink; chmod +x blob; printf x > \"$(printf 'caf\\351')\""
		line    = `printf 'a\nc\n' > text; printf 'a\r\nc\r\n' > crlf; printf 'th\351\n' > latin; printf 'b\0' >> utf16; rm blob empty gonelink; printf '\0\3' > image
			chmod +x script; echo x > filled; : > "new empty"; mkdir -p new/dir; mv "old name" "new/dir/new name"; printf '\0\4' > new/binary; printf b > "no end"
			ln -sf crlf link; rm unlink; echo u > unlink; mv movedlink linkmoved; rm tolink; ln -s text tolink; rm todir; mkdir todir; echo e > todir/f
			rm -r tofile; echo g > tofile; for f in é* caf*; do echo more >> "$f"; done`
		want = "edit caf\xe9, edit crlf, delete empty, edit filled, delete gonelink, edit image, edit latin, edit link, move movedlink to linkmoved, " +
			"create new empty, create new/binary, move old name to new/dir/new name, edit no end, edit script, edit text, delete todir, create todir/f, " +
			"create tofile, delete tofile/f, edit tolink, edit unlink, edit utf16, edit é \"q\"\t\\\n"
	)
	for name, tt := range map[string]struct{ folder, setUp, after string }{
		"outside git":            {".", "", ""},
		"no commit":              {".", "git init -q", ""},
		"committed":              {".", "git init -q; " + commit, ""},
		"committed a moment ago": {".", "git init -q; git add -A; git commit -qm Start", ""},
		"SHA-256":                {".", "git init -q --object-format=sha256; " + commit, ""},
		"in a subfolder":         {"app", "git init -q; " + commit, "echo outside > ../other"},
		"the command commits":    {".", "git init -q; " + commit, "git checkout -qb topic; git add -A; git commit -qm Change"},
	} {
		t.Run(name, func(t *testing.T) {
			top := setUp(t, files{filepath.Join(tt.folder, "text"): ""})
			f := top.in(tt.folder)
			f.write(crowd(start))
			f.sh(prepare)
			top.sh(tt.setUp)
			before := everything(f.Root())

			receipt := f.command(line + "\n" + tt.after)
			if d := cmp.Diff("delete blob, "+want, describe(receipt.Effects)); d != "" {
				t.Fatal(d)
			}
			after, r := everything(f.Root()), f.review()
			for _, text := range []string{r.Diff, r.Patch} {
				if _, err := diff.Parse(text); err != nil || r.PatchNote != "" {
					t.Errorf("%v; %s", err, r.PatchNote)
				}
			}
			copied, err := f.CopyBefore(t.Context(), f.run, t.TempDir())
			f.ok(err)
			for rel, want := range before {
				if got := everything(copied)[rel]; got != want && want[0] != 'd' {
					t.Errorf("in the copy, %q = %s; want %s", rel, got, want)
				}
			}
			f.reverse(r.Patch)
			f.is(before)

			f.sh(line)
			f.is(after)
			f.undo()
			f.is(before)
		})
	}
}

func TestEarlierBytesAreTheFilesOwnWhateverGitHolds(t *testing.T) {
	for name, setUpGit := range map[string]string{
		"dirty":            commit + "; echo dirty >> f",
		"staged":           commit + "; echo staged >> f; git add f; echo dirty >> f",
		"untracked":        commit + "; git rm -q --cached f",
		"assumed the same": commit + "; git update-index --assume-unchanged f; printf 'ONE\r\nTWO\n' > f",
		"autocrlf":         "git config core.autocrlf true; printf 'one\r\ntwo\r\n' > f; " + commit,
		"mixed line ends":  "git config core.autocrlf input; " + commit + "; git config core.autocrlf false",
		"filter":           "echo 'f filter=rot' > .gitattributes; git config filter.rot.clean 'touch .git/ran; tr a-z n-za-m'; " + commit + "; rm .git/ran",
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, crowd(files{"f": "one\r\ntwo\n"}))
			f.sh("git init -q; " + setUpGit)
			before, repository := everything(f.Root()), everything(f.path(".git")+"/.")
			if got := f.command("touch f crowd/1"); got.ID != "" {
				t.Errorf("touching is a change: %+v", got)
			}
			f = f.in(".") // with nothing read yet
			f.command("echo changed | tee f crowd/2")
			f.review()
			f.undo()
			f.is(before)
			if d := cmp.Diff(repository, everything(f.path(".git")+"/.")); d != "" || len(repository) < 70 {
				t.Errorf("the repository was written to:\n%s", d)
			}
		})
	}
}

func TestPatchReversesACRLFFileUnderAutocrlf(t *testing.T) {
	f := setUp(t, crowd(files{"f": "one\r\ntwo\r\n"}))
	f.sh("git init -q; git config core.autocrlf true; " + commit)
	f.command(`printf 'one\r\nthree\r\n' > f`)
	f.reverse(f.review().Patch)
	f.holds("f", "one\r\ntwo\r\n")
}

func TestEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := setUp(t, crowd(files{}))
	f.sh("git init -q; " + commit)
	when := time.Unix(1e9, 0)
	for i := range 10 {
		w, err := f.Watch(t.Context())
		f.ok(err)
		f.write(files{"crowd/1": fmt.Sprintln("abcdefghij"[i : i+1])})
		f.ok(os.Chtimes(f.path("crowd/1"), when, when))
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		if _, changed, err := w.Record(interrupted, session); !changed || err != nil {
			t.Fatalf("edit %d: %v, %v", i, changed, err)
		}
	}
}

func TestSwitchOfBranchIsAChangeButACommitIsNot(t *testing.T) {
	f := setUp(t, crowd(files{"f": "main\n"}))
	f.sh("git init -q -b main; " + commit + "; git checkout -qb topic; echo topic > f; " + commit + "; echo new > g")
	state, err := f.State(t.Context())
	f.ok(err)
	if got := f.command("git add g; git commit -qm More"); got.ID != "" {
		t.Errorf("a commit changed %v", got.Paths())
	}
	if again, err := f.in(".").State(t.Context()); again != state || err != nil {
		t.Errorf("a commit changed the state: %v", err)
	}
	if got := describe(f.command("git checkout -q main").Effects); got != "edit f, delete g" {
		t.Error(got)
	}
}

func TestIgnoredFilesAndToolsFoldersAreNoPartOfAChange(t *testing.T) {
	f := setUp(t, files{".gitignore": "*.log\n/data/\n", "logs/a.log": "", "data/precious": "p", "Cargo.toml": "", "node_modules/kept/f": "", "notes": "n"})
	f.sh("git init -q; git add -f .gitignore Cargo.toml node_modules; git commit -qm Start")
	for _, tt := range []struct{ line, want string }{
		{"mkdir -p a/__pycache__ .pytest_cache node_modules/x target/debug; touch a/__pycache__/f .pytest_cache/f node_modules/x/f target/debug/f b.log data/f", ""},
		{"echo x > node_modules/kept/f; mkdir -p src/target; touch src/target/f logs/README", "create logs/README, edit node_modules/kept/f, create src/target/f"},
		{"echo notes > .gitignore", "edit .gitignore"},
		{"git add -A", ""},
	} {
		if got := describe(f.command(tt.line).Effects); got != tt.want {
			t.Errorf("%s\nchanged %q, want %q", tt.line, got, tt.want)
		}
	}
	f.apply(f.PrepareUndo(session, workspace.All))
	f.holds("data/precious", "p")
}

func TestCommandInANestedRepositoryIsSeen(t *testing.T) {
	f := setUp(t, files{"lib/.gitignore": "local\n", "lib/local": "l"})
	f.in("lib").write(crowd(files{}))
	f.sh("cd lib; git init -q; " + commit)
	before := everything(f.Root())
	if got := describe(f.command("echo x > lib/crowd/3; rm lib/.gitignore").Effects); got != "delete lib/.gitignore, edit lib/crowd/3" {
		t.Error(got)
	}
	f.undo()
	f.is(before)
}

func TestConfigDirectoryInTheProjectIsNoPartOfAChange(t *testing.T) {
	f := setUp(t, files{"f": ""})
	f.configDir = f.path("cfg")
	if got := describe(f.in(".").command("echo x | tee f cfg/config.json").Effects); got != "edit f" {
		t.Error(got)
	}
}

func TestFileThatWasNotKeptIsNamedAndLeftAlone(t *testing.T) {
	f := setUp(t, crowd(files{"huge": "", "f": "a\n"}))
	f.sh("git init -q; " + commit)
	f.ok(os.Truncate(f.path("huge"), git.MaxKept+1))
	f.command("echo x >> huge; echo x > crowd/1; rm -rf .git")
	wantRejection(t, errOf(f.PrepareUndo(session, "")), workspace.NothingToUndo, "crowd/1, huge cannot be undone")
	f.command("echo b > f")
	wantSummary(t, f.review(), `Changed 3 files in 3 edits (+1 -1)
  crowd/1 +0 -0 (cannot be undone; not shown)
  huge +0 -0 (cannot be undone; not shown)
  f +1 -1
The patch leaves out crowd/1, huge.`)
	if _, err := f.CopyBefore(t.Context(), f.run, t.TempDir()); err == nil {
		t.Error("a copy was made without the earlier bytes")
	}
	c, err := f.PrepareUndo(session, workspace.All)
	f.apply(c, err)
	f.holds("f", "a\n")
	if !strings.Contains(c.Files[0].Note, "leaves out crowd/1, huge") {
		t.Errorf("note = %q", c.Files[0].Note)
	}
}

func TestStateFollowsContentAlone(t *testing.T) {
	f := setUp(t, files{".gitignore": "*.local\n", "f": "a\n", "named.local": "", "other.local": ""})
	state := func() string {
		digest, err := f.State(t.Context(), "named.local", "absent", ".", "f")
		f.ok(err)
		return digest
	}
	for line, changes := range map[string]bool{
		"touch f; echo x > other.local": false, "cp f g; echo b >> f; cat g > f; rm g": false,
		"echo b >> f": true, "echo x > named.local": true, "chmod +x f": true, "touch new": true,
	} {
		before := state()
		if f.sh(line); (state() != before) != changes {
			t.Errorf("%s: changed = %v", line, !changes)
		}
	}
}

func TestCopyHoldsWhatTestsNeedAndLeavesTheProjectAlone(t *testing.T) {
	top := setUp(t, files{
		".gitignore": "node_modules\ndist\n*.local\n", "go.work": "w", "lib/l": "l", "app/f": "a", "app/node_modules/m": "m", "app/dist/d": "d",
		"app/small.local": "s", "app/large.local": strings.Repeat("x", 2<<20),
	})
	top.sh("git init -q")
	f := top.in("app")
	f.edit("f", "a", "b")
	f.create("new/f", "n")
	f.write(files{"theirs": "t"})
	want := everything(top.Root())

	root, err := f.CopyBefore(t.Context(), f.run, t.TempDir())
	f.ok(err)
	got := f.sh("cd " + root + "; test -L node_modules; ls; cat f node_modules/m ../go.work ../lib/l")
	if got != "f\nnode_modules\nsmall.local\ntheirs\namwl" {
		t.Errorf("the copy has %q", got)
	}
	top.is(want)

	f.ok(os.Truncate(f.path("theirs"), 513<<20))
	dir := t.TempDir()
	if _, err := f.CopyBefore(t.Context(), f.run, dir); !errors.Is(err, git.ErrTooLarge) || len(everything(dir)) > 1 {
		t.Errorf("got %v", err)
	}
}

func BenchmarkWatch(b *testing.B) {
	p := workspacetest.GoSource(b)
	workspacetest.Git(b, p, "gc", "-q") // as in a clone
	watch := func(p *workspace.Project) *workspace.Watch {
		w, err := p.Watch(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		return w
	}
	b.Run("first", func(b *testing.B) {
		workspacetest.Against(b, p, func() { watch(workspacetest.Open(b, p.Root(), b.TempDir())) }, "status")
	})
	w := watch(p)
	b.Run("again", func(b *testing.B) { workspacetest.Against(b, p, func() { watch(p) }, "status") })
	b.Run("record", func(b *testing.B) {
		workspacetest.Against(b, p, func() {
			if _, changed, err := w.Record(b.Context(), session); changed || err != nil {
				b.Fatal(changed, err)
			}
		}, "status")
	})
}
