package workcopy_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/workcopy"
)

func names(all files) []string { return slices.Sorted(maps.Keys(all)) }

func withIgnoredFiles(t *testing.T) folder {
	return repository(t, files{".gitignore": "node_modules/\n/dist\n.env\n*.gen.go\ndata/\n__pycache__/\n/bin/app\n", "main.go": "m\n", "tracked.pem": "t\n"}).write(files{
		"node_modules/a/index.js": "a\n", "node_modules/a/ca.pem": "c\n", "dist/app.js": "d\n", "dist/.env": "KEY=1\n", "api.gen.go": "g\n", "bin/app": "built\n",
		".env": "KEY=1\n", "secrets.yaml": "s\n", "data/users.csv": "u\n", "data/more/x.csv": "x\n", "__pycache__/a.pyc": "p\n",
		"env3/pyvenv.cfg": "home = /usr\n", "env3/.gitignore": "*\n", "env3/lib/x.txt": "x\n",
	}).age()
}

func TestACopyHasDependenciesAndGeneratedCodeButNoPrivateFile(t *testing.T) {
	t.Parallel()
	project := withIgnoredFiles(t)
	before, k := project.read(), open(t, project).task("a")
	equal(t, "files", names(k.read()), []string{".gitignore", "api.gen.go", "bin/app", "dist/app.js", "env3/.gitignore", "env3/lib/x.txt", "env3/pyvenv.cfg",
		"main.go", "node_modules/a/ca.pem", "node_modules/a/index.js", "tracked.pem"})
	equal(t, "withheld", k.Withheld(), []string{".env", "data/", "dist/.env", "secrets.yaml"})
	ok(t, os.WriteFile(k.path("node_modules/a/index.js"), []byte("patched"), 0o644))
	equal(t, "the project", project.read(), before)
	equal(t, "the Change", changed(k.edit(files{"bin/setup": "#!/bin/sh\n", "more.gen.go": "g\n"})), []string{"bin/setup"})
}

func TestSharedAndIgnoredFilesStayOutOfTheChangeWhateverGitignoreSays(t *testing.T) {
	t.Parallel()
	project := withIgnoredFiles(t)
	k := open(t, project, ".env", project.path("data/more"), "secrets.yaml").task("a")
	equal(t, "the shared file", k.read()[".env"], "KEY=1\n")
	equal(t, "withheld", k.Withheld(), []string{"data/users.csv", "dist/.env"})
	r := k.edit(files{".gitignore": "!node_modules\n", "env3/.gitignore": gone, ".env": "KEY=2\n", "web/node_modules/b/index.js": "b\n", "dist/new.js": "n\n"})
	equal(t, "the Change", changed(r), []string{".gitignore"})
}

func TestOpenRefusesWhatItCannotCopyOrShare(t *testing.T) {
	t.Parallel()
	if _, err := workcopy.Open(t.Context(), workcopy.Config{Dir: t.TempDir(), Home: t.TempDir()}); !errors.Is(err, workcopy.ErrNotGit) {
		t.Errorf("outside git: %v", err)
	}
	project := repository(t, files{"../beside": "x"})
	for share, words := range map[string]string{"../beside": "in the project", ".git/config": "outside .git", ".": "in the project"} {
		_, err := workcopy.Open(t.Context(), workcopy.Config{Dir: project.dir, Home: t.TempDir(), Share: []string{share}})
		failsWith(t, err, words)
	}
}

func TestAnOverlaidCopyLendsItsToolFolders(t *testing.T) {
	t.Parallel()
	b := open(t, withIgnoredFiles(t).write(files{"dist/Token.class": "c"}))
	k := b.taskWith("a", workcopy.Options{Overlaid: true})
	equal(t, "a build folder with a private file is copied", names(k.in("dist").read()), []string{"Token.class", "app.js"})
	equal(t, "lent", k.Lent(), []string{"env3", "node_modules"})
	b.write(files{"dist/.env": gone})
	ok(t, k.Follow(t.Context()))
	equal(t, "a small one is copied, so that it can be removed", k.Lent(), []string{"env3", "node_modules"})
	b.write(files{"dist/.rustc_info.json": "{}"})
	ok(t, k.Follow(t.Context()))
	equal(t, "files", names(k.read()), []string{".gitignore", "api.gen.go", "bin/app", "main.go", "tracked.pem"})
	equal(t, "lent", k.Lent(), []string{"dist", "env3", "node_modules"})
	equal(t, "the lent folder", k.in("node_modules").read(), nil)
	equal(t, "environment", k.Environ([]string{"PATH=" + b.path("bin"), "GIT_DIR=x"}), []string{"PATH=" + b.path("bin")})
	equal(t, "alternates", k.in(".git").read()["objects/info/alternates"], k.Borrowed()[0].Path+"\n")
	equal(t, "their source", k.Borrowed()[0].Source, b.path(".git/objects"))

	k.write(files{"main.go": "edited\n"})
	k = b.task("a") // the sandbox has gone
	equal(t, "the dependency", k.read()["node_modules/a/index.js"], "a\n")
	equal(t, "the Change", changed(k.edit(nil)), []string{"main.go"})
}

func TestACopyStartsFromTheOperatorsFilesAndShowsItsBase(t *testing.T) {
	t.Parallel()
	project := repository(t, files{"a": "1\n", "b": "1\n", "c": "1\n", "run": "#!/bin/sh\n", "link": "-> a"})
	project.git("checkout", "-q", "-b", "feature")
	project.git("config", "remote.origin.url", "https://ada:hunter2@example.invalid/shop")
	project.write(files{"ahead": "2\n"}).commit().write(files{"a": "staged\n"}).git("add", "a")
	project.write(files{"b": "unstaged\n", "c": gone, "new é": "untracked\n"})
	ok(t, os.Chmod(project.path("ahead"), 0o660))
	k := open(t, project).task("a")

	equal(t, "files", k.read(), project.read())
	equal(t, "base", k.Base(), workcopy.Base{Branch: "feature", Commit: project.git("rev-parse", "HEAD"), Uncommitted: true})
	for _, args := range []string{"status --short --branch", "log --oneline", "diff main"} {
		equal(t, args, k.git(strings.Fields(args)...), project.git(strings.Fields(args)...))
	}
	for _, name := range []string{"ahead", "run", "b"} {
		was, _ := os.Stat(project.path(name))
		is, _ := os.Stat(k.path(name))
		equal(t, name, fmt.Sprint(is.Mode(), is.ModTime()), fmt.Sprint(was.Mode(), was.ModTime()))
	}
	equal(t, "a credential is in the copy", strings.Contains(fmt.Sprint(k.in(".git").read()), "hunter2"), false)
	equal(t, "nothing differs", k.edit(nil).Empty(), true)
}

func TestEveryShapeOfRepositoryCanBeCopiedAppliedToAndCommitted(t *testing.T) {
	t.Parallel()
	content := files{"app/a": "old\n", "lib/b": "b\n"}
	for name, shape := range map[string]func(t *testing.T) (top folder, sub string){
		"no commit": func(t *testing.T) (folder, string) { return temp(t).init().write(content), "" },
		"subfolder": func(t *testing.T) (folder, string) { return repository(t, content), "app" },
		"SHA-256": func(t *testing.T) (folder, string) {
			return temp(t).init("--object-format=sha256").write(content).commit(), ""
		},
		"detached linked worktree": func(t *testing.T) (folder, string) {
			main := repository(t, content)
			main.git("worktree", "add", "-q", "--detach", "../linked")
			return main.in("../linked"), ""
		},
		"shallow clone with a split index": func(t *testing.T) (folder, string) {
			origin := repository(t, content).commit()
			origin.git("clone", "-q", "--depth=1", "-c", "core.splitIndex=true", "file://"+origin.dir, "../clone")
			return origin.in("../clone").init(), ""
		},
		"shared clone": func(t *testing.T) (folder, string) {
			origin := repository(t, content)
			origin.git("clone", "-q", "--shared", ".", "../clone")
			return origin.in("../clone").init(), ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top, sub := shape(t)
			b := open(t, top.in(sub))
			k := b.task("a")
			equal(t, "Dir", k.Dir(), k.path(sub))
			equal(t, "status", k.git("status", "--short"), top.git("status", "--short"))
			equal(t, "log", k.git("log", "--all", "--oneline"), top.git("log", "--all", "--oneline"))
			r := k.edit(files{"app/new": "new\n"})
			c, err := b.commitAs(r, "agent")
			ok(t, err)
			equal(t, "the commit", top.git("show", "--format=", "--name-only", c.Branch), "app/new")
			top.write(files{"lib/b": "moved\n"})
			b.apply(r)
			equal(t, "the project", top.read(), files{"app/a": "old\n", "app/new": "new\n", "lib/b": "moved\n"})
		})
	}
}

func TestAStateDirectoryInTheProjectIsNotCopied(t *testing.T) {
	t.Parallel()
	project := repository(t, files{"a": "a\n"}).write(files{"state/room.db": "private"})
	b := bench{folder: project, tb: t, config: workcopy.Config{Dir: project.dir, Home: project.path("state/copies"), State: project.path("state")}}.again()
	b.task("a")
	equal(t, "files", b.task("b").read(), files{"a": "a\n"})
	if _, err := b.Merge(t.Context(), b.task("b").edit(files{"state/planted": "x"})); !errors.Is(err, workcopy.ErrOutside) {
		t.Errorf("Merge = %v", err)
	}
}

func TestEditablePythonPackagesLeadToTheCopy(t *testing.T) {
	// Not parallel: a script cannot be run while another test's fork holds it open.
	python := testenv.Program(t, "python3", "apt install python3")
	for _, venv := range []string{".venv", "../outside"} {
		project := repository(t, files{".gitignore": ".venv\n", "src/shop.py": "price = 1\n", "flat/cart.py": "price = 1\n"})
		out, err := project.try(nil, python, "-m", "venv", "--without-pip", venv)
		if err != nil {
			testenv.Missing(t, "Python's venv module ("+out+")", "apt install python3-venv")
		}
		site, err := project.try(nil, project.path(venv+"/bin/python"), "-c", "import site; print(site.getsitepackages()[0])")
		ok(t, err)
		folder{t, site}.write(files{ // the two ways of setuptools
			"__editable__.shop.pth": project.path("src") + "\n", "__editable__.cart.pth": "import __editable___cart_finder\n",
			"__editable___cart_finder.py": "import sys, importlib.util\nMAPPING: dict[str, str] = {'cart': '" + project.path("flat/cart") + "'}\nclass Finder:\n" +
				"  def find_spec(name, *_): return importlib.util.spec_from_file_location(name, MAPPING[name] + '.py') if name in MAPPING else None\nsys.meta_path.append(Finder)\n",
		})
		project.write(files{venv + "/bin/check": "#!" + project.path(venv+"/bin/python") + "\nimport shop, cart\nprint(shop.price, cart.price)\n"})
		operator := []string{"PYTHONDONTWRITEBYTECODE=1", "VIRTUAL_ENV=" + project.path(venv), "PATH=" + project.path(venv+"/bin") + ":" + os.Getenv("PATH")}

		k := bench{folder: project, tb: t, config: workcopy.Config{Dir: project.dir, Home: temp(t).path("Application Support")}}.again().task("a")
		k.write(files{"src/shop.py": "price = 2\n", "flat/cart.py": "price = 3\n"})
		out, _ = k.try(k.Environ(operator), "/bin/sh", "-c", "check")
		equal(t, venv+" in the copy", out, "2 3")
		out, _ = project.try(operator, "/bin/sh", "-c", "check")
		equal(t, venv+" in the project", out, "1 1")
	}
}

func TestAbsoluteLinksAndPathsLeadToTheCopy(t *testing.T) {
	t.Parallel()
	project := repository(t, files{".gitignore": "node_modules\n", "lib/a": "a\n"})
	project.write(files{"own": "-> " + project.path("lib"), "node_modules/lib": "-> " + project.path("lib"), "node_modules/near": "-> " + project.dir + "ping"})
	k := open(t, project).task("a")
	got := k.read()
	equal(t, "links", []string{got["own"], got["node_modules/lib"], got["node_modules/near"]}, []string{"-> " + k.path("lib"), "-> " + k.path("lib"), "-> " + project.dir + "ping"})
	equal(t, "nothing differs", k.edit(nil).Empty(), true)
	environ := k.Environ([]string{"PATH=" + project.path("tools") + ":/bin:" + project.dir + "ping"})
	equal(t, "PATH", env.Get(environ, "PATH"), k.path("tools")+":/bin:"+project.dir+"ping")
}

func TestSubmodulesAndFilteredFilesAreFilledOrNamed(t *testing.T) {
	t.Parallel()
	library := repository(t, files{"code": "old\n"})
	project := repository(t, files{".gitattributes": "*.bin filter=lfs\n*.enc filter=crypt\n", "a.enc": "e", "real.bin": "content",
		"pointer.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"})
	project.git("submodule", "add", "-q", library.dir, "filled")
	project.git("submodule", "add", "-q", library.dir, "empty")
	project.commit().git("submodule", "deinit", "-q", "empty")
	b := open(t, project)
	k := b.task("a")
	equal(t, "absent", k.Absent(), []string{"a.enc", "empty/", "pointer.bin"})
	equal(t, "status", k.git("status", "--short"), "")

	_, err := b.commitAs(k.edit(files{"real.bin": "other"}), "agent")
	failsWith(t, err, "real.bin needs git's lfs filter")
	r := k.edit(files{"real.bin": "content", "filled/code": "new\n"})
	_, err = b.commitAs(r, "agent")
	failsWith(t, err, "filled, which is a repository of its own")
	b.apply(r)
	equal(t, "the submodule", project.in("filled").git("status", "--short"), " M code")
}

func TestFollowMovesOnlyACopyWithNoChange(t *testing.T) {
	t.Parallel()
	b := open(t, withIgnoredFiles(t))
	k := b.task("a")
	k.write(files{"node_modules/installed/index.js": "here\n"})
	b.write(files{"main.go": gone, "main.go/x": "x\n", "node_modules/a/index.js": "upgraded\n", "api.gen.go": gone, "secrets.yaml": gone}).commit()
	ok(t, k.Follow(t.Context()))
	got := k.read()
	equal(t, "files", []string{got["main.go/x"], got["node_modules/a/index.js"], got["node_modules/installed/index.js"], got["api.gen.go"]}, []string{"x\n", "upgraded\n", "here\n", ""})
	equal(t, "base", k.Base(), workcopy.Base{Branch: "main", Commit: b.git("rev-parse", "HEAD")})
	equal(t, "status", k.git("status", "--short"), "")

	k.write(files{"only untracked": "work\n"})
	b.write(files{"later": "l\n"})
	before := k.read()
	ok(t, k.Follow(t.Context()))
	equal(t, "a copy with a change", k.read(), before)
}

func TestARecycledCopyCarriesNothingFromItsEarlierTask(t *testing.T) {
	t.Parallel()
	b, outside := open(t, withIgnoredFiles(t)), temp(t).write(files{"a/index.js": "outside\n"})
	first := b.task("first")
	fresh, gitFiles := first.read(), names(first.in(".git").read())
	was, _ := os.Stat(first.path("tracked.pem"))
	main, _ := os.Stat(first.path("main.go"))
	ok(t, os.WriteFile(first.path("main.go"), []byte("X\n"), 0o644))
	ok(t, os.Chtimes(first.path("main.go"), main.ModTime(), main.ModTime().Add(1)))
	first.write(files{"node_modules": "-> " + outside.dir, "dist/left.js": "l\n", ".env": "e\n", "locked/x": "x\n", ".git/hooks/pre-commit": "#!/bin/sh\n", "../beside": "b\n"})
	folder{t, first.Scratch()}.write(files{"work/work/upper": "u\n"})
	r := first.edit(nil)
	ok(t, errors.Join(os.Chmod(first.Scratch()+"/work/work", 0), os.Chmod(first.path("locked"), 0o500)))
	ok(t, b.Remove(t.Context(), "first"))

	second := b.task("second")
	is, _ := os.Stat(second.path("tracked.pem"))
	equal(t, "an untouched file is used again", os.SameFile(was, is) && was.ModTime().Equal(is.ModTime()), true)
	equal(t, "files", second.read(), fresh)
	equal(t, "beside them", len(second.in("..").read()), len(fresh))
	equal(t, ".git", names(second.in(".git").read()), gitFiles)
	equal(t, "scratch", folder{t, second.Scratch()}.read(), nil)
	equal(t, "what a link led to", outside.read(), files{"a/index.js": "outside\n"})
	equal(t, "the revision is readable", strings.Contains(b.patch(r), "+X\n"), true)
	if _, err := first.Read(t.Context()); !errors.Is(err, workcopy.ErrRemoved) {
		t.Errorf("Read of a removed copy: %v", err)
	}
}

func TestRemoveSparesACopyThatIsBusyOrUnread(t *testing.T) {
	t.Parallel()
	b := open(t, repository(t, files{"a": "a\n"}))
	k := b.task("a")
	k.write(files{"untracked": "work\n"})
	equal(t, "unread", errors.Is(b.Remove(t.Context(), "a"), workcopy.ErrUnread), true)
	k.edit(nil)
	if runtime.GOOS == "linux" {
		command := exec.Command("cat")
		command.Dir = k.dir
		input, err := command.StdinPipe()
		ok(t, errors.Join(err, command.Start()))
		equal(t, "busy", errors.Is(b.Remove(t.Context(), "a"), workcopy.ErrBusy) && errors.Is(b.Forget(t.Context(), "a"), workcopy.ErrBusy), true)
		ok(t, errors.Join(input.Close(), command.Wait()))
	}
	equal(t, "files", names(k.read()), []string{"a", "untracked"})
	ok(t, errors.Join(b.Remove(t.Context(), "a"), b.Remove(t.Context(), "a"), b.Forget(t.Context(), "a"), b.Forget(t.Context(), "never made")))
	_, err := os.Stat(k.dir)
	equal(t, "the folder has gone", errors.Is(err, os.ErrNotExist), true)
}

func TestAStageIsExactlyItsTreeAndKeepsItsPath(t *testing.T) {
	t.Parallel()
	b := open(t, withIgnoredFiles(t))
	k := b.task("a")
	start := k.read()
	r := k.edit(files{"main.go": gone, "new/run": "#!/bin/sh\n"})
	b.write(files{"later": "l\n"})
	stage := func(tree string) task {
		c, err := b.Stage(t.Context(), tree, workcopy.Options{})
		ok(t, err)
		return task{c, folder{t, c.Top()}, t}
	}
	first, beside := stage(r.Tree), stage(r.Start)
	equal(t, "the revision", first.read(), k.read())
	equal(t, "its start", beside.read(), start)
	first.write(files{"dist/built.js": "b\n", "tracked.pem": "rewritten by a check\n"})
	ok(t, errors.Join(first.Close(), first.Close(), beside.Close()))
	again := stage(r.Start)
	defer again.Close()
	equal(t, "the path", again.dir, first.dir)
	equal(t, "the start, where the revision was", again.read(), start)
}

func TestTasksOfTwoProcessesWorkSideBySide(t *testing.T) {
	t.Parallel()
	content := files{}
	for i := range 1100 { // enough for a spare
		content[fmt.Sprintf("d%d/f%d", i%7, i)] = fmt.Sprintln(i % 3)
	}
	b := open(t, repository(t, content))
	var progress []workcopy.Progress
	b.taskWith("first", workcopy.Options{Progress: func(p workcopy.Progress) { progress = append(progress, p) }})
	equal(t, "progress", progress, []workcopy.Progress{{Files: 1000, Total: 1100}})

	var tasks sync.WaitGroup
	for i, p := range []bench{b, b, b.again(), b.again()} {
		name := fmt.Sprint("task", i)
		content[name] = name
		tasks.Go(func() { p.apply(p.task(name).edit(files{name: name})) })
	}
	tasks.Wait()
	equal(t, "the project", b.read(), content)
}
