// Package rig runs the built binary as a user would, on a pretend machine that
// can reach nothing but the test's own servers.
package rig

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/internal/testenv"
)

// Machine is a home directory, a state directory, a project and an
// environment. When its test ends its daemon is stopped, and any process left
// over fails the test.
type Machine struct {
	Home    string
	State   string
	Project string // where commands run
	Binary  string
	// NoNamespaces makes it a machine with no sandbox, for the commands that follow.
	NoNamespaces bool

	tb  testing.TB
	env []string
}

// New returns a Machine with an empty project, no model and no Room server.
func New(tb testing.TB) *Machine {
	tb.Helper()
	root, err := filepath.EvalSymlinks(testenv.StateDir(tb))
	if err != nil {
		tb.Fatal(err)
	}
	m := &Machine{
		Home:    filepath.Join(root, "home"),
		State:   filepath.Join(root, "state"),
		Project: filepath.Join(root, "project"),
		Binary:  testenv.Binary(tb),
		tb:      tb,
	}
	m.must(os.Mkdir(m.Home, 0o700), os.Mkdir(m.Project, 0o755))
	m.shareGoCache()

	// Every default address is replaced, so that a test that forgets to name
	// one fails here instead of reaching somebody's server.
	nowhere := DeadURL(tb)
	m.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.Home, "TMPDIR=" + root, "LANG=C.UTF-8",
		"FREE4CHAT_AGENT_DIR=" + m.State, "FREE4CHAT_MCP_URL=" + nowhere + "/mcp",
		"OLLAMA_URL=" + nowhere, "LMSTUDIO_URL=" + nowhere, "LLAMACPP_SERVER_URL=" + nowhere,
		"GORACE=" + os.Getenv("GORACE"), // for a binary built with the race detector
	}
	tb.Cleanup(m.shutDown)
	return m
}

// shareGoCache spares a project's "go test" from compiling the standard
// library anew under each home directory.
func (m *Machine) shareGoCache() {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	caches := filepath.Join(m.Home, ".cache")
	if runtime.GOOS == "darwin" {
		caches = filepath.Join(m.Home, "Library", "Caches")
	}
	m.must(err, os.MkdirAll(caches, 0o700),
		os.Symlink(strings.TrimSpace(string(cache)), filepath.Join(caches, "go-build")))
}

// DeadURL returns the URL of a loopback port that the test holds, and that
// hangs up on every caller.
func DeadURL(tb testing.TB) string {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	return "http://" + l.Addr().String()
}

// Setenv sets a variable for the commands that follow.
func (m *Machine) Setenv(name, value string) {
	m.env = slices.DeleteFunc(m.env, func(e string) bool { return strings.HasPrefix(e, name+"=") })
	m.env = append(m.env, name+"="+value)
}

// Env returns the environment of the machine's commands.
func (m *Machine) Env() []string { return slices.Clone(m.env) }

// UseModel serves a scripted model and makes it the built-in Harness's.
func (m *Machine) UseModel(model http.Handler) {
	server := httptest.NewServer(model)
	m.tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.Setenv("OPENAI_COMPATIBLE_BASE_URL", server.URL+"/v1")
	m.Setenv("PROTOAGENT_MODEL", "openai-compatible/scripted")
}

// WriteFile puts a file in the project.
func (m *Machine) WriteFile(name, content string) {
	m.tb.Helper()
	path := filepath.Join(m.Project, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// Restore unpacks a gzipped file of a test's data to path.
func (m *Machine) Restore(gzipped, path string) {
	m.tb.Helper()
	packed, err := os.ReadFile(gzipped)
	m.must(err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	m.must(err)
	data, err := io.ReadAll(r)
	m.must(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// ReadFile returns the content of a file in the project.
func (m *Machine) ReadFile(name string) string {
	m.tb.Helper()
	data, err := os.ReadFile(filepath.Join(m.Project, name))
	m.must(err)
	return string(data)
}

// Command prepares a run of the binary in the project.
func (m *Machine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.Binary, args...)
	cmd.Dir, cmd.Env = m.Project, m.Env()
	if m.NoNamespaces {
		testenv.ForbidNamespaces(cmd)
	}
	return cmd
}

// Run runs a command to its end.
func (m *Machine) Run(args ...string) Result {
	m.tb.Helper()
	return m.Start(args...).Wait()
}

// OK runs a command that must succeed, and returns its standard output.
func (m *Machine) OK(args ...string) string {
	m.tb.Helper()
	r := m.Run(args...)
	if r.Code != 0 {
		m.tb.Fatalf("%q exited with %d:\n%s%s", args, r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// JSON runs a command that must succeed, and decodes its output into v.
func (m *Machine) JSON(v any, args ...string) {
	m.tb.Helper()
	out := m.OK(args...)
	if err := json.Unmarshal([]byte(out), v); err != nil {
		m.tb.Fatalf("%q printed %q: %v", args, out, err)
	}
}

func (m *Machine) must(errs ...error) {
	m.tb.Helper()
	if err := errors.Join(errs...); err != nil {
		m.tb.Fatal(err)
	}
}

func (m *Machine) shutDown() {
	if m.tb.Failed() {
		log, _ := os.ReadFile(filepath.Join(m.State, "logs", "daemon.log"))
		m.tb.Logf("daemon log:\n%s", log)
	}
	if len(m.Processes()) > 0 {
		_ = m.Command("stop").Run() // what it fails to end is reported below
	}
	m.WaitForNoProcesses()
}
