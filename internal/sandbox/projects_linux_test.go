package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/workcopy"
)

// sample is a project of testdata. Its suite fails once "OK" in source is another word.
type sample struct{ name, program, install, test, source string }

var (
	goSample    = sample{"go", "go", "true", "go test -short ./...", "sample.go"}
	cargoSample = sample{"cargo", "cargo", "cargo fetch -q", "cargo test -q --offline", "src/lib.rs"}
	npmSample   = sample{"npm", "npm", "npm install --prefer-offline --no-audit --no-fund", "npm test", "index.js"}
)

// developer is the real environment, with a sample that has been installed and tested.
type developer struct {
	*machine
	project *workcopy.Project
	policy  sandbox.Policy
}

func (s sample) develop(t testing.TB) *developer {
	testenv.Program(t, s.program, "your system's package manager")
	d := &developer{machine: newMachine(t)}
	// Java takes the home folder from the user's id, which interop.sh changes.
	d.Environ = append(os.Environ(), "GOFLAGS=", "MAVEN_OPTS=-Duser.home="+os.Getenv("HOME"))
	d.Project, d.StateDir = d.root+"/project", d.root+"/state"
	files, err := txtar.ParseFile("testdata/" + s.name + ".txtar")
	d.must(err)
	d.must(txtar.Write(files, d.Project))
	d.outside(d.Project, "git init -q; "+s.install+"; git add -A; git -c user.name=a -c user.email=a@a.test commit -qm first; "+s.test)
	d.project, err = workcopy.Open(t.Context(), workcopy.Config{Dir: d.Project, Home: d.StateDir})
	d.must(err)
	t.Cleanup(func() { d.must(d.project.Close()) })
	d.policy, err = sandbox.Default(d.Operator)
	d.must(err)
	return d
}

func (d *developer) outside(dir, script string) {
	d.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, d.Environ
	if out, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// newTask makes a copy, and shows it as the Runtime does.
func (d *developer) newTask(id string) *task {
	c, err := d.project.Copy(d.t.Context(), id, workcopy.Options{Overlaid: true})
	d.must(err)
	policy := d.policy.With(sandbox.Writable(d.Project).From(c.Top()))
	for _, dir := range c.Lent() {
		policy = policy.With(sandbox.Overlay(filepath.Join(d.Project, dir)))
	}
	for _, objects := range c.Borrowed() {
		policy = policy.With(sandbox.ReadOnly(objects.Path).From(objects.Source))
	}
	return &task{d.machine, c.Top(), c.Scratch(), sandbox.NewBox(c.Scratch(), nil), policy}
}
