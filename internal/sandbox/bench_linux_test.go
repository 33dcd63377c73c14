package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
)

// beside runs both in turn, and reports each one's time and their ratio.
func beside(b *testing.B, ours, baseline func(round int)) {
	var took [2]time.Duration
	for round := 0; b.Loop(); round++ {
		for i, run := range []func(int){ours, baseline} {
			start := time.Now()
			run(round)
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[0].Seconds()*1000/float64(b.N), "ms")
	b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "baseline-ms")
	b.ReportMetric(float64(took[0])/float64(took[1]), "ratio")
}

// BenchmarkStart runs `true` under the default policy of this machine, and under
// @anthropic-ai/sandbox-runtime.
func BenchmarkStart(b *testing.B) {
	srt, _ := filepath.Abs("../../.tools/interop/sandbox-runtime/node_modules/.bin/srt")
	for _, program := range []string{srt, "bwrap", "socat", "rg"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Skipf("the baseline needs %s; scripts/interop.sh installs sandbox-runtime, which needs bubblewrap, socat and ripgrep", filepath.Base(program))
		}
	}
	d := &developer{machine: newMachine(b)}
	scrubbed := d.Environ
	d.Environ = os.Environ()
	k := d.task("a")
	d.Environ = append(scrubbed, "PATH="+os.Getenv("PATH"))
	beside(b, func(round int) {
		box := sandbox.NewBox(fmt.Sprint(k.scratch, round), nil)
		d.must(proc.Run(b.Context(), proc.Spec{Argv: []string{"/bin/true"}, Sandbox: box.Under(k.policy), Tidy: true}))
	}, func(int) { d.outside(d.Project, srt+" true") })
}

// BenchmarkSuite runs a test suite of some seconds inside, and outside.
func BenchmarkSuite(b *testing.B) {
	const suite = "go test -count=1 ./..."
	d := goSample.develop(b)
	k := d.newTask("a")
	beside(b, func(int) { k.run(suite) }, func(int) { d.outside(d.Project, suite) })
}

// BenchmarkFirstResult goes from nothing to a test result with warm caches: in a
// new copy and sandbox, and in a new git worktree.
func BenchmarkFirstResult(b *testing.B) {
	library, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/yuin/goldmark").Output()
	if err != nil {
		b.Fatal(err)
	}
	goldmark := goSample // a library that this module has downloaded already
	goldmark.install = "test -e parser || { rm *.go go.mod; cp -R --no-preserve=mode '" + strings.TrimSpace(string(library)) + "'/. .; }"
	goldmark.test = "go test -run XXX ./..."
	for _, s := range []sample{goldmark, cargoSample, npmSample} {
		b.Run(s.name, func(b *testing.B) {
			d := s.develop(b)
			beside(b, func(round int) { d.newTask(fmt.Sprint("task", round)).run(s.test) }, func(round int) {
				d.outside(d.Project, fmt.Sprintf("git worktree add -q --detach ../tree%d; cd ../tree%[1]d; %s; %s", round, s.install, s.test))
			})
		})
	}
}
