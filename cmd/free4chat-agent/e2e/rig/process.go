package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Process is a running command. It is interrupted when its test ends.
type Process struct {
	tb             testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Start runs a command in the background.
func (m *Machine) Start(args ...string) *Process {
	m.tb.Helper()
	p := &Process{tb: m.tb, cmd: m.Command(args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	m.must(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Result has the code
	}()
	m.tb.Cleanup(func() { p.Interrupt() })
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns all that the command has printed so far, stdout first.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Ended reports whether the command has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// WaitFor waits until the command has printed text, and returns its Output.
func (p *Process) WaitFor(text string) string {
	p.tb.Helper()
	p.waitUntil(text, func() bool { return strings.Contains(p.Output(), text) })
	return p.Output()
}

func (p *Process) waitUntil(what string, printed func() bool) {
	p.tb.Helper()
	testenv.Eventually(p.tb, "the command to print "+what, func() bool {
		if p.Ended() && !printed() {
			p.tb.Fatalf("%q ended without printing %s:\n%s", p.cmd.Args[1:], what, p.Output())
		}
		return printed()
	})
}

// Interrupt presses Ctrl-C and waits.
func (p *Process) Interrupt() Result {
	p.tb.Helper()
	_ = p.cmd.Process.Signal(os.Interrupt) // it may have ended already
	return p.Wait()
}

// Wait waits for the command to end.
func (p *Process) Wait() Result {
	p.tb.Helper()
	select {
	case <-p.done:
	case <-time.After(testenv.Patience):
		_ = p.cmd.Process.Kill()
		p.tb.Fatalf("%q did not end:\n%s", p.cmd.Args[1:], p.Output())
	}
	return Result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// Served is a running Room server with the line that it printed when ready.
// "room serve" fills in only the two URLs.
type Served struct {
	*Process `json:"-"`

	URL           string `json:"url"`
	MCPURL        string `json:"mcpUrl"`
	RoomID        string `json:"roomId"`
	RoomURL       string `json:"roomUrl"`
	OwnerURL      string `json:"ownerUrl"`
	OwnerKey      string `json:"ownerKey"`
	InviteKey     string `json:"inviteKey"`
	InstanceID    string `json:"instanceId"`
	ParticipantID string `json:"participantId"`
}

// Up runs "up" on a free port, with further flags, and waits until it is ready.
func (m *Machine) Up(flags ...string) *Served {
	m.tb.Helper()
	return m.serve([]string{"up", "--no-open"}, flags)
}

// Serve runs "room serve" on a free port and makes it the machine's endpoint.
func (m *Machine) Serve(flags ...string) *Served {
	m.tb.Helper()
	s := m.serve([]string{"room", "serve"}, flags)
	m.Setenv("FREE4CHAT_MCP_URL", s.MCPURL)
	return s
}

func (m *Machine) serve(command, flags []string) *Served {
	m.tb.Helper()
	s := &Served{Process: m.Start(append(append(command, "--json", "--listen", "127.0.0.1:0"), flags...)...)}
	s.waitUntil("a line of JSON", func() bool { return strings.Contains(s.stdout.String(), "\n") })
	line, _, _ := strings.Cut(s.stdout.String(), "\n")
	m.must(json.Unmarshal([]byte(line), s))
	return s
}

// output is a buffer that can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
