package workcopy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/workcopy"
)

// goSource returns a repository with copies of Go's source tree, packed as after a clone.
func goSource(b *testing.B, copies int) folder {
	project := temp(b).in("go").init()
	root, err := project.try(nil, "go", "env", "GOROOT")
	ok(b, err)
	for i := range copies {
		ok(b, os.CopyFS(project.path(fmt.Sprint("src", i)), os.DirFS(filepath.Join(root, "src"))))
	}
	project.age().commit().git("repack", "-adq", "--window=0")
	return project
}

// ratio times work and its baseline in turn, and reports both and their ratio.
// Prepare is not timed.
func ratio(b *testing.B, baseline string, prepare, work, base func()) {
	var ours, theirs time.Duration
	timed := func(do func()) time.Duration {
		_ = exec.Command("sync").Run() // so that neither waits for the other's writes
		began := time.Now()
		do()
		return time.Since(began)
	}
	for b.Loop() {
		prepare()
		theirs += timed(base)
		ours += timed(work)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(b.N), baseline+"-ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "x-"+baseline)
}

func BenchmarkCopyOfGoSource(b *testing.B) {
	project, n := goSource(b, 1), 0
	worktree := func() { n++; project.git("worktree", "add", "-q", "--detach", fmt.Sprint("../worktree", n)) }
	// quiet returns a project with nothing going on in the background.
	quiet := func(p bench) bench { ok(b, p.Close()); return p }

	b.Run("very first", func(b *testing.B) {
		ratio(b, "worktree", func() {}, func() { quiet(open(b, project)).task("first") }, worktree)
	})
	b.Run("from the spare", func(b *testing.B) {
		var p bench
		ratio(b, "worktree", func() {
			p = open(b, project)
			p.task("first")
			testenv.Eventually(b, "the spare", func() bool { // its index is written last
				found, _ := filepath.Glob(p.config.Home + "/*/spare/files/go/.git/index")
				return found != nil
			})
			quiet(p)
		}, func() { p.task("second") }, worktree)
	})
	b.Run("recycled", func(b *testing.B) {
		p := quiet(open(b, project))
		k := p.task("task")
		ratio(b, "worktree", func() {
			k.edit(someEdits(n))
			ok(b, p.Remove(b.Context(), "task"))
			project.write(files{"src0/errors/errors.go": fmt.Sprint(n)})
		}, func() { k = p.task("task") }, worktree)
	})
	b.Run("stage", func(b *testing.B) {
		p := quiet(open(b, project))
		k := p.task("task")
		var r workcopy.Revision
		stage := func() {
			c, err := p.Stage(b.Context(), r.Tree, workcopy.Options{})
			ok(b, err)
			ok(b, c.Close())
		}
		r = k.edit(nil)
		stage()
		ratio(b, "worktree", func() { r = k.edit(someEdits(n)) }, stage, worktree)
	})
}

func someEdits(n int) files {
	edits := files{"src0/fresh/deep/new.go": poem, "src0/sort/sort.go": gone}
	for _, name := range []string{"fmt/print.go", "io/io.go", "os/file.go", "net/http/server.go", "strings/strings.go"} {
		edits["src0/"+name] = fmt.Sprint(poem, n)
	}
	return edits
}

func BenchmarkReadAndPatch(b *testing.B) {
	for _, copies := range []int{1, 10} {
		b.Run(fmt.Sprint(copies, "x Go source"), func(b *testing.B) {
			p, n := open(b, goSource(b, copies)), 0
			ok(b, p.Close()) // so that no spare is made meanwhile
			k := p.task("task")
			p.git("status")
			ratio(b, "status", func() { n++; k.write(someEdits(n)) }, func() { p.patch(k.edit(nil)) }, func() { p.git("status", "--short") })
		})
	}
}
