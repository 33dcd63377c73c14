package git_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/internal/project/git"
	"free4chat-agent/internal/testenv"
)

// folder is a temporary directory, with shorthands that fail the test.
type folder struct {
	t   *testing.T
	dir string
}

type contents = map[string]string

func newFolder(t *testing.T, files contents) folder {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	f := folder{t, t.TempDir()}
	f.write(files)
	return f
}

func (f folder) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) in(rel string) folder { return folder{f.t, filepath.Join(f.dir, rel)} }

func (f folder) write(files contents) {
	f.t.Helper()
	for rel, text := range files {
		f.ok(os.MkdirAll(filepath.Dir(f.in(rel).dir), 0o755))
		f.ok(os.WriteFile(f.in(rel).dir, []byte(text), 0o755))
	}
}

func (f folder) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command(testenv.Program(f.t, "git", "apt install git"),
		append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir = f.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f folder) commit() folder {
	f.t.Helper()
	f.git("init", "-q", "-b", "main")
	f.git("add", "-A")
	f.git("commit", "-q", "-m", "Start")
	return f
}

func (f folder) open() *git.Repo {
	f.t.Helper()
	r, err := git.Open(f.t.Context(), f.dir)
	f.ok(err)
	return r
}

func (f folder) lists(want ...string) {
	f.t.Helper()
	files, err := f.open().Files(f.t.Context())
	f.ok(err)
	var got []string
	for _, file := range files {
		got = append(got, file.Path)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("files = %q, want %q", got, want)
	}
}

func (f folder) ignores(want map[string]bool) {
	f.t.Helper()
	for rel, ignored := range want {
		if got, err := f.open().Ignored(f.t.Context(), rel); err != nil || got != ignored {
			f.t.Errorf("Ignored(%q) = %v, %v", rel, got, err)
		}
	}
}

func TestFilesAreThoseThatGitTracksOrWouldTrack(t *testing.T) {
	f := newFolder(t, contents{".github/ci.yml": "", "src/build/x.py": "", "kept.log": "", "gone": "", "moved/f": ""}).commit()
	f.write(contents{".gitignore": "\ufeff*.log\r\n", "x.log": "", "é \"new\"\n": "12"})
	f.ok(os.Remove(f.in("gone").dir))
	elsewhere := filepath.Join(t.TempDir(), "moved")
	f.ok(os.Rename(f.in("moved").dir, elsewhere))
	f.ok(os.Symlink(elsewhere, f.in("moved").dir))

	f.lists(".github/ci.yml", ".gitignore", "kept.log", "moved", "src/build/x.py", "é \"new\"\n")
	f.ignores(map[string]bool{"x.log": true, "absent/y.log": true, ":odd.log": true, "kept.log": false, "src/build/x.py": false})
	files, _ := f.open().Files(t.Context())
	if link, fresh := files[3], files[5]; link.Mode.Type() != os.ModeSymlink || !files[0].Tracked || fresh.Tracked || fresh.Size != 2 || !fresh.Mode.IsRegular() {
		t.Errorf("files = %+v", files)
	}
}

func TestFolderOutsideGitHonoursItsGitignore(t *testing.T) {
	f := newFolder(t, contents{".gitignore": "out/\n", "a": "", "out/b": "", "sub/.gitignore": "c\n", "sub/c": ""})
	f.lists(".gitignore", "a", "sub/.gitignore")
	f.ignores(map[string]bool{"out/b": true, "sub/c": true, "a": false})
	if status, err := f.open().Status(t.Context()); err != nil || status.Repository {
		t.Errorf("status = %+v, %v", status, err)
	}
	if entries, _ := os.ReadDir(f.dir); len(entries) != 4 {
		t.Errorf("the folder now holds %v", entries)
	}
}

func TestBrokenRepositoryIsListedAsAPlainFolder(t *testing.T) {
	f := newFolder(t, contents{".git": "gitdir: /nowhere\n", "a": ""})
	f.lists("a")
	if _, err := f.open().Status(t.Context()); err == nil || !strings.Contains(err.Error(), "not a git repository") {
		t.Errorf("status does not say why: %v", err)
	}
}

func TestSubmodulesAndNestedRepositoriesAreListed(t *testing.T) {
	library := newFolder(t, contents{"lib.go": "", ".gitignore": "local\n"}).commit()
	f := newFolder(t, contents{".gitignore": "hidden\n"}).commit()
	f.git("submodule", "add", "-q", library.dir, "lib")
	f.git("submodule", "add", "-q", library.dir, "unfetched")
	f.git("submodule", "deinit", "-q", "-f", "unfetched")
	f.write(contents{"lib/new": "", "lib/local": "", "nested/n": "", "hidden/h": ""})
	f.in("nested").commit()
	f.in("hidden").commit()

	f.lists(".gitignore", ".gitmodules", "lib/.gitignore", "lib/lib.go", "lib/new", "nested/n")
	f.ignores(map[string]bool{"lib/local": true, "hidden/h": true, "lib/new": false, "nested/n": false})
}

func TestFolderAskedForByNameIsListedEvenIfIgnored(t *testing.T) {
	f := newFolder(t, contents{".gitignore": "out\n*.log\n", "[a]/f": "", "[a]/f.log": "", "a/f": "", "out/sub/o": "", "out/clone/src/c": "", "nested/src/n": ""})
	f.in("out/clone").commit()
	f.in("nested").commit()
	for dir, want := range map[string]string{
		"[a]": "[a]/f", "nested": "nested/src/n", "nested/src": "nested/src/n",
		"out": "out/clone/src/c! out/sub/o!", "out/sub": "out/sub/o!", "out/clone": "out/clone/src/c!", "out/clone/src": "out/clone/src/c!",
	} {
		files, err := f.open().FilesIn(t.Context(), dir)
		var got []string
		for _, file := range files {
			got = append(got, file.Path+map[bool]string{true: "!"}[file.Ignored])
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s has %q, %v; want %s", dir, got, err, want)
		}
	}
}

func TestProjectInsideARepositoryFollowsItsRules(t *testing.T) {
	f := newFolder(t, contents{".gitignore": "/app/gen/\nscratch\n*.tmp\n", "app/main": "", "app/gen/g": "", "scratch/deep/a.tmp": "", "other": ""}).commit()
	f.write(contents{"app/main": "changed", "other": "changed"})

	f.in("app").lists("main")
	if status, err := f.in("app").open().Status(t.Context()); err != nil || !slices.Equal(status.Changes, []git.Change{{Status: " M", Path: "main"}}) {
		t.Errorf("status = %+v, %v", status, err)
	}
	f.in("scratch").lists("deep/a.tmp")
	f.in("scratch/deep").lists("a.tmp")
	f.in("scratch").ignores(map[string]bool{"deep/a.tmp": false})
}

func TestBranchOfALinkedWorktreeAndOfADetachedHead(t *testing.T) {
	f := newFolder(t, contents{"a": ""}).commit()
	linked := folder{t, filepath.Join(t.TempDir(), "linked")}
	f.git("worktree", "add", "-q", "-b", "topic/x", linked.dir)
	f.git("checkout", "-q", "--detach")
	linked.lists("a")
	for in, want := range map[folder]string{linked: "topic/x", f: f.git("rev-parse", "HEAD"), {t, t.TempDir()}: ""} {
		if got, err := in.open().Branch(t.Context()); err != nil || got != want {
			t.Errorf("branch = %q, %v; want %q", got, err, want)
		}
	}
}

func TestStatusListsChanges(t *testing.T) {
	f := newFolder(t, contents{"kept": "", "é \"odd\"": "a"}).commit()
	f.write(contents{"é \"odd\"": "changed", "new/file": ""})
	t.Setenv("GIT_DIR", t.TempDir())

	got, err := f.open().Status(t.Context())
	want := git.Status{Repository: true, Branch: "main", Changes: []git.Change{{Status: " M", Path: "é \"odd\""}, {Status: "??", Path: "new/"}}}
	if d := cmp.Diff(want, got); err != nil || d != "" {
		t.Errorf("%v\n%s", err, d)
	}
}

func TestNothingThatTheRepositoryConfiguresIsRun(t *testing.T) {
	for _, key := range []string{"core.fsmonitor", "filter.Mine.clean", "filter.Mine.process", "diff.Mine.textconv", "diff.external", "hook"} {
		t.Run(key, func(t *testing.T) {
			f := newFolder(t, contents{"f": "a", "same": "a", ".gitattributes": "* filter=Mine diff=Mine\n"}).commit()
			script, ran := ".git/hooks/post-index-change", f.in(".git/ran").dir
			if key != "hook" {
				script = ".git/script"
				f.git("config", key, f.in(script).dir)
			}
			f.write(contents{script: "#!/bin/sh\n: > " + ran + "\n", "f": "b", "same": "a"})

			f.lists(".gitattributes", "f", "same")
			status, err := f.open().Status(t.Context())
			_, _ = f.open().Output(t.Context(), "diff") // it fails rather than run a driver
			if _, absent := os.Stat(ran); err != nil || len(status.Changes) != 1 || absent == nil {
				t.Fatalf("status = %+v, %v; the script: %v", status, err, absent)
			}
			f.write(contents{"same": "a"})
			_ = exec.Command("git", "-C", f.dir, "status").Run()
			_ = exec.Command("git", "-C", f.dir, "diff").Run()
			if _, err := os.Stat(ran); err != nil {
				t.Error("plain git does not run it either, so this proves nothing")
			}
		})
	}
}

func TestGitNeverComesFromTheProject(t *testing.T) {
	f := newFolder(t, contents{"bin/git": "#!/bin/sh\n"})
	links := t.TempDir()
	f.ok(os.Symlink(f.in("bin/git").dir, links+"/git"))
	t.Chdir(f.dir)
	t.Setenv("PATH", f.in("bin").dir+":bin:"+links)
	if _, err := git.Open(t.Context(), f.dir); !errors.Is(err, git.ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
}

func TestRunTakesInputAndAnObjectDirectoryOutsideGit(t *testing.T) {
	r := newFolder(t, nil).open()
	env := []string{"GIT_OBJECT_DIRECTORY=" + t.TempDir()}
	text := strings.Repeat("line\n", 1<<20)
	var id, back strings.Builder
	if err := r.Run(t.Context(), git.Command{Args: []string{"hash-object", "-w", "--stdin"}, Env: env, Stdin: strings.NewReader(text), Stdout: &id}); err != nil {
		t.Fatal(err)
	}
	err := r.Run(t.Context(), git.Command{Args: []string{"cat-file", "blob", strings.TrimSpace(id.String())}, Env: env, Stdout: &back})
	if err != nil || back.String() != text {
		t.Errorf("read back %d bytes, %v", back.Len(), err)
	}
}
