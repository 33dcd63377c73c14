// Package acp runs a Harness as a child process and talks to it in the Agent
// Client Protocol, version 1.
//
// Start gives a Harness, which owns the child and everything that it starts.
// A Harness opens Sessions, and a Session runs one Prompt at a time. Whatever
// the child prints, however fast, the connection stays up, memory stays
// bounded and a turn's updates arrive in order. Failures are *Error values,
// which carry a next step.
//
// Text from a Harness is passed on as it came: whoever shows it redacts it and
// keeps it from acting on a terminal.
package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
)

const (
	protocolVersion = 1

	defaultCancelGrace = 2 * time.Second

	partingTime = 500 * time.Millisecond // for each polite step of a shutdown
	endGrace    = 2 * time.Second        // between SIGTERM and SIGKILL
)

// Config says how to start a Harness. Launcher and Dir are required.
type Config struct {
	Launcher Launcher
	Dir      string // the process's working directory
	Self     string // this binary: run by ProtoID, and named in FREE4CHAT_AGENT_BIN
	StateDir string // holds installed bridges
	Version  string // ours, as told to the Harness

	// RoomDir holds the socket for its Room commands, and is its FREE4CHAT_AGENT_DIR.
	RoomDir string
	Sandbox *Sandbox // nil to run it as the operator, with no bounds

	Environ  []string // the operator's; only Launcher.Inherited of it is passed on
	AgentEnv []string // NAME=value entries that are passed on, and whose values are secret
	PlainEnv []string // the same, for values that are no secret

	Mode  string // each session's first mode; empty for the one that asks first, or in a Sandbox does not
	Model string // PROTOAGENT_MODEL for ProtoID, else a value of the model option

	RequestTimeout time.Duration // for all but prompts, then it is killed; default by launcher
	TurnTimeout    time.Duration // for a whole turn; default none
	SilenceTimeout time.Duration // for a turn that neither speaks nor asks; default none
	CancelGrace    time.Duration // between a cancel and the kill; default 2 s

	// Secrets are hidden in logs, traces and errors. Start adds the Harness's
	// own: its provider keys and the values of AgentEnv.
	Secrets   *redact.Secrets
	Ledger    proc.Ledger
	LogFile   string            // gets its stderr; moved to LogFile.old at 1 MiB
	TraceFile string            // gets every message; moved to TraceFile.old at 64 MiB
	Progress  func(line string) // says how the install of a bridge is going
}

// Capabilities is what a Harness said of itself at the start.
type Capabilities struct {
	Name, Version string
	Images        bool // in prompts
	Load          bool // LoadSession works
	Resume        bool // and with no replay
	List          bool // ListSessions works
	Close         bool // Session.Close reaches the Harness
}

// Harness is a running child. It is safe for concurrent use.
type Harness struct {
	config       Config
	capabilities Capabilities
	authMethod   string // for when it asks to be signed in
	tree         *proc.Tree
	stdin        io.Closer
	log          *stderrLog
	link         *link
	conn         *sdk.Connection

	stopped atomic.Bool   // the end was our doing
	done    chan struct{} // closed once the tree is gone and its output is handled
	err     error         // why it ended; set before any request fails for it

	mu       sync.Mutex
	sessions map[string]*Session
	opening  int            // session/new and session/load requests in flight
	early    []notification // held for those; at most maxEarly
}

// Start runs a Harness and initializes the connection. ctx bounds only the
// start; the Harness runs until Close. After an error no process is left.
func Start(ctx context.Context, c Config) (*Harness, error) {
	c.RequestTimeout = cmp.Or(c.RequestTimeout, c.Launcher.requestTimeout())
	c.CancelGrace = cmp.Or(c.CancelGrace, defaultCancelGrace)
	c.Secrets = cmp.Or(c.Secrets, redact.New())
	if c.Progress == nil {
		c.Progress = func(string) {}
	}
	h, err := spawn(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := h.initialize(ctx); err != nil {
		h.kill()
		return nil, err
	}
	return h, nil
}

func spawn(ctx context.Context, c Config) (*Harness, error) {
	env := c.environment()
	c.Secrets.Add(secretsIn(env, c.AgentEnv)...)
	traceFile := cappedFile{c.TraceFile, maxTraceBytes}
	if err := traceFile.append(nil); err != nil {
		return nil, &Error{Code: CodeStart, Detail: err.Error(), Text: "The ACP trace cannot be written. Give --acp-trace another file."}
	}
	argv, err := c.command(ctx, env)
	if err != nil {
		return nil, err
	}
	spec := proc.Spec{Argv: argv, Dir: c.Dir, Env: env, Ledger: c.Ledger, Grace: endGrace}
	if c.Sandbox != nil {
		if spec.Sandbox, err = c.enclose(ctx, argv, env); err != nil {
			return nil, err
		}
	}
	h := &Harness{
		config: c, done: make(chan struct{}), sessions: map[string]*Session{},
		log: &stderrLog{secrets: c.Secrets, file: cappedFile{c.LogFile, maxLogBytes}},
	}
	spec.Stderr = h.log
	peer, err := proc.StartPeer(spec)
	if err != nil {
		failed := h.errorf(CodeStart, "could not be started. %s", c.Launcher.checkAdvice())
		failed.Detail = err.Error()
		return nil, failed
	}
	fromLink, toSDK := io.Pipe()
	h.tree, h.stdin = peer.Tree, peer.Stdin
	h.link = &link{
		stdin: peer.Stdin, toSDK: toSDK, log: h.log,
		waiting: map[string]bool{}, next: make(chan chan struct{}, 1),
		trace:    trace{c.Secrets, traceFile, h.tree.Pid()},
		onUpdate: h.onUpdate, onOversize: h.onOversize,
	}
	h.conn = sdk.NewConnection(h.onRequest, h.link, fromLink)
	h.conn.SetLogger(slog.New(slog.DiscardHandler)) // it would quote the Harness unredacted
	go h.supervise(peer.Stdout)
	return h, nil
}

// supervise reads the Harness's output, and cleans up when either that or the
// process ends.
func (h *Harness) supervise(stdout *os.File) {
	defer close(h.done)
	defer stdout.Close()
	output := &finalReader{file: stdout}
	eof := make(chan struct{})
	go func() {
		defer close(eof)
		h.link.read(output)
	}()
	select {
	case <-h.tree.Done():
	case <-eof:
		h.awaitExit()
	}
	h.tree.End()
	_ = h.stdin.Close()
	output.finish()
	<-eof
	h.err = h.exitError()
	h.link.end()
}

// awaitExit gives the process a moment to exit by itself.
func (h *Harness) awaitExit() {
	select {
	case <-h.tree.Done():
	case <-time.After(partingTime):
	}
}

// finalReader reads a pipe that a process outside the tree may hold open.
// After finish it waits only a moment for each further piece.
type finalReader struct {
	file     *os.File
	finished atomic.Bool
}

func (r *finalReader) Read(p []byte) (int, error) {
	if r.finished.Load() {
		r.finish()
	}
	return r.file.Read(p)
}

func (r *finalReader) finish() {
	r.finished.Store(true)
	_ = r.file.SetReadDeadline(time.Now().Add(endGrace))
}

func (h *Harness) exitError() error {
	if h.stopped.Load() {
		return h.errorf(CodeExited, "was stopped.")
	}
	status := "exit status 0"
	if err := h.tree.Wait(); err != nil {
		status = err.Error()
	}
	exit := h.errorf(CodeExited, "exited unexpectedly (%s). %s", status, h.config.Launcher.checkAdvice())
	exit.Detail = h.lastWords()
	return exit
}

func (h *Harness) lastWords() string {
	if tail := h.log.tail(); tail != "" {
		return "it printed: " + tail
	}
	return ""
}

func (h *Harness) initialize(ctx context.Context) error {
	var reply struct {
		ProtocolVersion   json.RawMessage
		AgentInfo         struct{ Name, Version string }
		AuthMethods       []authMethod
		AgentCapabilities struct {
			LoadSession         bool
			PromptCapabilities  struct{ Image bool }
			SessionCapabilities struct{ List, Resume, Close any }
		}
	}
	err := h.request(ctx, "initialize", object{
		"protocolVersion":    protocolVersion,
		"clientInfo":         object{"name": "free4chat-agent-runtime", "version": cmp.Or(h.config.Version, "0")},
		"clientCapabilities": object{"elicitation": object{"form": object{}}},
	}, &reply)
	if err != nil {
		return err
	}
	if got := string(reply.ProtocolVersion); got != fmt.Sprint(protocolVersion) {
		return h.errorf(CodeProtocol, "answered with ACP version %.20q, and only version %d is supported. Use a release of it that speaks that.", got, protocolVersion)
	}
	offers := func(capability any) bool { return capability != nil && capability != false }
	h.authMethod = h.config.Launcher.unattended(reply.AuthMethods, h.config.environment())
	can := reply.AgentCapabilities
	h.capabilities = Capabilities{
		Name: reply.AgentInfo.Name, Version: reply.AgentInfo.Version,
		Images: can.PromptCapabilities.Image, Load: can.LoadSession || offers(can.SessionCapabilities.Resume),
		Resume: offers(can.SessionCapabilities.Resume),
		List:   offers(can.SessionCapabilities.List), Close: offers(can.SessionCapabilities.Close),
	}
	return nil
}

// Capabilities returns what the Harness can do.
func (h *Harness) Capabilities() Capabilities { return h.capabilities }

// Pid returns the id of the process, which is also that of its group.
func (h *Harness) Pid() int { return h.tree.Pid() }

// Usage measures the process and its descendants.
func (h *Harness) Usage() proc.Usage { return h.tree.Usage() }

// Done is closed once the process and all its descendants are gone.
func (h *Harness) Done() <-chan struct{} { return h.done }

// Err says why the Harness ended. It is nil until Done is closed.
func (h *Harness) Err() error {
	select {
	case <-h.done:
		return h.err
	default:
		return nil
	}
}

// Close closes the sessions and ends the process with all its descendants. It
// returns when they are gone and is safe to call twice. Running turns fail.
func (h *Harness) Close() {
	if !h.stopped.Swap(true) {
		ctx, cancel := context.WithTimeout(context.Background(), partingTime)
		defer cancel()
		var closing sync.WaitGroup
		h.mu.Lock()
		for _, s := range h.sessions {
			closing.Go(func() { _ = s.Close(ctx) }) // the kill closes them anyway
		}
		h.mu.Unlock()
		closing.Wait()
		_ = h.stdin.Close()
		h.awaitExit()
	}
	h.kill()
}

func (h *Harness) kill() {
	h.stopped.Store(true)
	h.tree.End()
	<-h.done
}
