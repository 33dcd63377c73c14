// Package workspacetest makes real projects for tests and benchmarks.
package workspacetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/testenv"
)

// Files maps paths to contents.
type Files map[string]string

// New opens a temporary project that holds files.
func New(tb testing.TB, files Files) *workspace.Project {
	tb.Helper()
	p := Open(tb, tb.TempDir(), tb.TempDir())
	Write(tb, p, files)
	return p
}

// Open opens a project until the test ends.
func Open(tb testing.TB, dir, configDir string) *workspace.Project {
	tb.Helper()
	p, err := workspace.Open(dir, configDir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { p.Close() })
	return p
}

// Write changes files as a person would, behind the project's back.
func Write(tb testing.TB, p *workspace.Project, files Files) {
	tb.Helper()
	for rel, content := range files {
		name := filepath.Join(p.Root(), rel)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
}

// Git runs git in the project, without the user's configuration.
func Git(tb testing.TB, p *workspace.Project, args ...string) string {
	tb.Helper()
	return GitIn(tb, p.Root(), args...)
}

// GitIn is Git in any folder.
func GitIn(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	cmd := exec.Command(testenv.Program(tb, "git", "apt install git"),
		append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C.UTF-8"}
	out, err := cmd.CombinedOutput()
	if foundNothing := args[0] == "grep" && len(out) == 0; err != nil && !foundNothing {
		tb.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// Commit makes the project a repository, if need be, and commits all of it.
func Commit(tb testing.TB, p *workspace.Project) {
	tb.Helper()
	Git(tb, p, "init", "-q", "-b", "main")
	Git(tb, p, "add", "-A")
	Git(tb, p, "commit", "-q", "-m", "Start")
}

// GoSource returns a committed copy of Go's source tree.
func GoSource(tb testing.TB) *workspace.Project {
	tb.Helper()
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		tb.Fatal(err)
	}
	p := New(tb, nil)
	if err := os.CopyFS(p.Root(), os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))); err != nil {
		tb.Fatal(err)
	}
	// Git distrusts, and so rereads, a file from the same second as its index.
	time.Sleep(time.Second)
	Commit(tb, p)
	return p
}

// Against benchmarks ours, taking turns with a git command so that both meet
// the same load. It reports git's time and the ratio of ours to it, by the clock
// and by processor time, that of child processes included.
func Against(b *testing.B, p *workspace.Project, ours func(), git ...string) {
	b.Helper()
	var baseline, ourCPU, gitCPU time.Duration
	for b.Loop() {
		ourCPU += processorTime(ours)
		b.StopTimer()
		began := time.Now()
		gitCPU += processorTime(func() { Git(b, p, git...) })
		baseline += time.Since(began)
		b.StartTimer()
	}
	b.ReportMetric(float64(baseline.Nanoseconds())/float64(b.N), "git-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-git")
	b.ReportMetric(float64(ourCPU)/float64(gitCPU), "x-git-cpu")
}

func processorTime(work func()) time.Duration {
	used := func() (total time.Duration) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			_ = syscall.Getrusage(who, &usage) // it fails only for another who
			total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
		return total
	}
	before := used()
	work()
	return used() - before
}
