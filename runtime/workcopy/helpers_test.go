package workcopy_test

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"free4chat-agent/runtime/workcopy"
)

func TestMain(m *testing.M) {
	if plan := os.Getenv(crashVariable); plan != "" {
		landAndDie(plan)
		return
	}
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		os.Unsetenv("GIT_" + role + "_NAME")
		os.Unsetenv("GIT_" + role + "_EMAIL")
	}
	// Each case runs git some forty times. To explore, pass -rapid.checks=1000 -rapid.seed=0.
	_, _ = flag.Set("rapid.checks", "30"), flag.Set("rapid.seed", "1")
	goleak.VerifyTestMain(m)
}

// failer is a test, or one run of a property.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func ok(t failer, err error) {
	if t.Helper(); err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, what string, got, want T) {
	if t.Helper(); !cmp.Equal(want, got, cmpopts.EquateEmpty()) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got, cmpopts.EquateEmpty()))
	}
}

// files maps paths to contents. One that starts with "-> " is a link, one that
// starts with "#!" is executable, and gone removes the path.
type files = map[string]string

const gone = "(gone)"

// folder is a directory, with shorthands that fail the test.
type folder struct {
	t   failer
	dir string
}

func (f folder) path(rel string) string { return filepath.Join(f.dir, rel) }
func (f folder) in(rel string) folder   { return folder{f.t, f.path(rel)} }

func (f folder) write(all files) folder {
	f.t.Helper()
	for rel := range all {
		_ = os.RemoveAll(f.path(rel))
	}
	for rel, text := range all {
		if text == gone {
			continue
		}
		ok(f.t, os.MkdirAll(filepath.Dir(f.path(rel)), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			ok(f.t, os.Symlink(target, f.path(rel)))
		} else if strings.HasPrefix(text, "#!") {
			ok(f.t, os.WriteFile(f.path(rel), []byte(text), 0o755))
		} else {
			ok(f.t, os.WriteFile(f.path(rel), []byte(text), 0o644))
		}
	}
	return f
}

func (f folder) each(visit func(rel string, info fs.FileInfo)) {
	f.t.Helper()
	ok(f.t, filepath.Walk(f.dir, func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
		case info.Name() == ".git" && info.IsDir() && name != f.dir:
			return fs.SkipDir
		case !info.IsDir() && info.Name() != ".git":
			visit(name[len(f.dir)+1:], info)
		}
		return err
	}))
}

// read returns every file outside .git. An executable one that does not start
// with "#!" gets a mark.
func (f folder) read() files {
	f.t.Helper()
	all := files{}
	f.each(func(rel string, info fs.FileInfo) {
		if target, err := os.Readlink(f.path(rel)); err == nil {
			all[rel] = "-> " + target
			return
		}
		data, err := os.ReadFile(f.path(rel))
		ok(f.t, err)
		if all[rel] = string(data); strings.HasPrefix(all[rel], "#!") != (info.Mode()&0o100 != 0) {
			all[rel] += "(other mode)"
		}
	})
	return all
}

// age makes the files old enough to be known by their times.
func (f folder) age() folder {
	f.each(func(rel string, info fs.FileInfo) {
		if then := time.Now().Add(-time.Hour); info.Mode().IsRegular() {
			ok(f.t, os.Chtimes(f.path(rel), then, then))
		}
	})
	return f
}

func (f folder) try(environ []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = f.dir, environ
	out, err := cmd.CombinedOutput()
	return strings.TrimRight(string(out), "\n"), err
}

func (f folder) git(args ...string) string {
	f.t.Helper()
	out, err := f.try(nil, append([]string{"git", "-c", "protocol.file.allow=always", "-c", "gc.auto=0", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"}, args...)...)
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return out
}

func (f folder) init(options ...string) folder {
	f.t.Helper()
	ok(f.t, os.MkdirAll(f.dir, 0o755))
	f.git(append([]string{"init", "-q", "--template=", "-b", "main"}, options...)...)
	config, err := os.ReadFile(f.path(".git/config"))
	ok(f.t, err)
	return f.write(files{".git/config": string(config) + "[user]\nname = Ada\nemail = ada@example.invalid\n"})
}

func (f folder) commit() folder {
	f.t.Helper()
	f.git("add", "-A")
	f.git("commit", "-q", "--allow-empty", "-m", "Work")
	return f
}

func temp(t testing.TB) folder {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	ok(t, err)
	return folder{t, dir}
}

// repository returns a project with one commit.
func repository(t testing.TB, committed files) folder {
	return temp(t).in("shop").init().write(committed).age().commit()
}

// bench is an open project, and the operator's folder.
type bench struct {
	*workcopy.Project
	folder
	tb     testing.TB
	config workcopy.Config
}

func open(t testing.TB, project folder, share ...string) bench {
	t.Helper()
	return bench{folder: project, tb: t, config: workcopy.Config{Dir: project.dir, Home: temp(t).dir, Share: share}}.again()
}

func (b bench) again() bench {
	b.tb.Helper()
	p, err := workcopy.Open(b.tb.Context(), b.config)
	ok(b.t, err)
	b.tb.Cleanup(func() { _ = p.Close() })
	b.Project = p
	return b
}

// task is a copy, and its folder.
type task struct {
	*workcopy.Copy
	folder
	tb testing.TB
}

func (b bench) task(id string) task { return b.taskWith(id, workcopy.Options{}) }

func (b bench) taskWith(id string, o workcopy.Options) task {
	b.t.Helper()
	c, err := b.Copy(b.tb.Context(), id, o)
	ok(b.t, err)
	return task{c, folder{b.t, c.Top()}, b.tb}
}

// edit writes files, and returns the revision.
func (k task) edit(edits files) workcopy.Revision {
	k.t.Helper()
	k.write(edits)
	r, err := k.Read(k.tb.Context())
	ok(k.t, err)
	return r
}

func (b bench) merge(r workcopy.Revision) workcopy.Merge {
	b.t.Helper()
	m, err := b.Merge(b.tb.Context(), r)
	ok(b.t, err)
	return m
}

func (b bench) apply(r workcopy.Revision) {
	b.t.Helper()
	ok(b.t, b.Apply(b.tb.Context(), b.merge(r), r.Start+r.Tree))
}

func (b bench) patch(r workcopy.Revision) string {
	b.t.Helper()
	patch, err := b.Patch(b.tb.Context(), r)
	ok(b.t, err)
	return string(patch)
}

func (b bench) commitAs(r workcopy.Revision, branch string) (workcopy.Committed, error) {
	return b.Commit(b.tb.Context(), r, workcopy.CommitOptions{Branch: branch, Message: "Do it\n\nApproved-by: Ada", Landing: branch + r.Tree})
}

func changed(r workcopy.Revision) (paths []string) {
	for _, f := range r.Files {
		paths = append(paths, f.Path)
	}
	return paths
}

func failsWith(t failer, err error, words string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("error = %v, want one with %q", err, words)
	}
}
