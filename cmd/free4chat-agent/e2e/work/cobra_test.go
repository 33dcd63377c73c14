package work_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
)

// checkout is a machine whose project is a git repository of spf13/cobra, with
// its tests ready to run offline.
type checkout struct {
	*rig.Machine
	tb testing.TB
}

func newCheckout(tb testing.TB) checkout {
	tb.Helper()
	testenv.Program(tb, "git", "apt install git")
	c := checkout{rig.New(tb), tb}
	source := c.output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/spf13/cobra"))
	if err := os.CopyFS(c.Project, os.DirFS(source)); err != nil {
		tb.Fatal(err)
	}
	c.run("go", "telemetry", "off")
	// With -trimpath all copies share what is compiled. The skipped test fails for root.
	c.run("go", "env", "-w", "GOPROXY=off", "CGO_ENABLED=0", "GOFLAGS=-trimpath -skip=TestFailGenFishCompletionFile",
		"GOMODCACHE="+c.output(exec.Command("go", "env", "GOMODCACHE")))
	if c.command("go", "mod", "download").Run() != nil {
		testenv.Missing(tb, "a module that cobra's tests import", "go -C "+source+" mod download")
	}
	c.run("git", "config", "--global", "user.name", "Ada")
	c.run("git", "config", "--global", "user.email", "ada@example.com")
	c.run("git", "init", "--initial-branch=main")
	c.run("git", "add", ".")
	c.run("git", "commit", "--message=Import cobra")
	return c
}

func (c checkout) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = c.Project, c.Env()
	return cmd
}

// run runs a program in the project as its owner would, and returns its output.
func (c checkout) run(argv ...string) string {
	c.tb.Helper()
	return c.output(c.command(argv...))
}

func (c checkout) output(cmd *exec.Cmd) string {
	c.tb.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.tb.Fatalf("%s: %v\n%s", cmd, err, cmp.Or(stderr.String(), string(out)))
	}
	return strings.TrimSpace(string(out))
}

// changes returns what git says has changed, as "ADDED REMOVED PATH" by path.
func (c checkout) changes() (lines []string) {
	c.tb.Helper()
	c.run("git", "add", "--intent-to-add", ".")
	defer c.run("git", "reset", "--quiet")
	for line := range strings.Lines(c.run("git", "diff", "HEAD", "--numstat")) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func (c checkout) apply(patch string, flags ...string) {
	c.tb.Helper()
	apply := c.command(append([]string{"git", "apply"}, flags...)...)
	apply.Stdin = strings.NewReader(patch)
	c.output(apply)
}
