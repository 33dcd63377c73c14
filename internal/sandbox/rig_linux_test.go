package sandbox_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Each test whose name starts with TestInside also runs as the other kind of user.
func TestAllHoldsForAnOrdinaryUser(t *testing.T) { testenv.AsOrdinaryUser(t, "^TestInside") }

// machine is a pretend operator, whose project and state directory are in the home folder.
type machine struct {
	sandbox.Operator
	t    testing.TB
	root string
	home string
}

func newMachine(t testing.TB) *machine {
	root := testenv.StateDir(t)
	t.Cleanup(func() { _ = sandbox.Remove(root) })
	if err := sandbox.Probe(t.Context(), root); err != nil {
		testenv.Missing(t, "a sandbox ("+err.Error()+")", "the cure of free4chat-agent doctor")
	}
	m := &machine{t: t, root: root, home: root + "/home"}
	m.Project, m.StateDir = m.home+"/src/project", m.home+"/.state"
	m.Environ = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + m.home}
	m.write(m.Project+"/README", "original")
	return m
}

// write makes a file, which is in the home folder unless its path is absolute.
func (m *machine) write(path, text string) string {
	m.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(m.home, path)
	}
	m.must(os.MkdirAll(filepath.Dir(path), 0o755))
	m.must(os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// task is a copy of the project with its Box.
type task struct {
	*machine
	copy, scratch string
	box           *sandbox.Box
	policy        sandbox.Policy
}

func (m *machine) task(name string) *task {
	m.t.Helper()
	policy, err := sandbox.Default(m.Operator)
	m.must(err)
	dir := filepath.Join(m.StateDir, name)
	m.write(dir+"/copy/README", "copied for "+name)
	return &task{m, dir + "/copy", dir + "/scratch", sandbox.NewBox(dir+"/scratch", nil), policy.With(sandbox.Writable(m.Project).From(dir + "/copy"))}
}

func (k *task) spec(script string) proc.Spec {
	return proc.Spec{Argv: []string{"sh", "-ec", script}, Dir: k.Project, Env: k.Environ, Sandbox: k.box.Under(k.policy)}
}

func (k *task) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(k.t.Context(), 5*testenv.Patience)
	defer cancel()
	spec, out := k.spec(script), &proc.Output{Head: 1 << 16, Tail: 1 << 16}
	spec.Stdout, spec.Stderr = out, out
	err := proc.Run(ctx, spec)
	return strings.TrimSpace(out.String()), err
}

func (k *task) run(script string) string {
	k.t.Helper()
	out, err := k.try(script)
	if err != nil {
		k.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (k *task) want(script, want string) {
	k.t.Helper()
	if got := k.run(script); got != want {
		k.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// refuses checks that each script starts, and fails.
func (k *task) refuses(scripts ...string) {
	k.t.Helper()
	for _, script := range scripts {
		if out := k.run("if (" + script + "); then echo SUCCEEDED; fi"); strings.Contains(out, "SUCCEEDED") || strings.Contains(out, ": not found") {
			k.t.Errorf("%s: %s", script, out)
		}
	}
}

// start runs a script in the background, and returns once that has printed a line.
func (k *task) start(spec proc.Spec) proc.Peer {
	k.t.Helper()
	peer, err := proc.StartPeer(spec)
	k.must(err)
	k.t.Cleanup(func() { peer.End(); peer.Stdin.Close(); peer.Stdout.Close() })
	_, err = peer.Stdout.Read(make([]byte, 100))
	k.must(err)
	return peer
}

func python(t testing.TB, program string) string {
	return testenv.Program(t, "/usr/bin/python3", "apt-get install python3") + " -c '" + program + "'"
}
