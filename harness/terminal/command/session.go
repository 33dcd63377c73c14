// Package command holds the terminal's commands. Each is written once, against
// a [UI], and is both /NAME in the TUI and "code NAME" in a shell.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/terminal/agent"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/internal/env"
)

// What a UI returns in place of a person's choice.
var (
	ErrDismissed  = errors.New("nothing was chosen")
	ErrNoTerminal = errors.New("that needs a terminal on both stdin and stdout")
)

// UI is where a command runs. Its methods wait for the person.
type UI interface {
	agent.Frontend
	// Begin says that an answer is about to stream. Without it, progress is not shown.
	Begin(speaker string)
	// Pick returns the Value of one choice.
	Pick(ctx context.Context, title string, choices []Choice) (string, error)
	// Secret reads a line without showing it.
	Secret(ctx context.Context, title string) (string, error)
	// View shows something that may be long.
	View(ctx context.Context, title string, content render.Block) error
}

// Choice is a line of a picker.
type Choice struct {
	Value, Label, Detail string
	Current              bool
}

// Output is what a command leaves behind.
type Output struct {
	Block render.Block
	Data  any // for --json

	// Speaker is set if Response is an answer to show in place of Block.
	Speaker  string
	Response *response.Response // if the agent was asked
	Failed   bool               // Block says why

	// These are for the TUI.
	Clear, Quit bool
	Opened      bool           // another session is open now
	Turns       []history.Turn // the conversation of that session
}

// Options say where and with what the terminal works.
type Options struct {
	Agent   graph.Options
	Project string // beats the saved project
	Fresh   bool   // start a new session
	// Mode, if set, beats the project's saved mode, and is not saved.
	Mode approval.Mode
	// ExpectChange makes a task that changes no file incomplete.
	ExpectChange bool
}

// Session is what commands work on: a project, the agent, and its open
// conversation. It runs one command at a time.
type Session struct {
	// OnScreen says that commands come from the TUI.
	OnScreen bool

	opts      Options
	configDir string
	project   string
	elsewhere bool // the project is the saved one, and not the current folder
	debug     bool
	model     string // as last seen

	client *agent.Client // nil until a command needs it
	opened agent.Session // with no ID until one is opened
	synced time.Time     // when the agent last read or wrote the session
	last   Output
}

// Open finds the project. The caller must call Close.
func Open(opts Options) (*Session, error) {
	s := &Session{opts: opts}
	var err error
	if s.configDir, err = config.Dir(s.getenv); err != nil {
		return nil, err
	}
	return s, s.findProject()
}

// Close ends the agent and all that it started.
func (s *Session) Close() error {
	client := s.client
	if s.client = nil; client == nil {
		return nil
	}
	return client.Close()
}

func (s *Session) getenv(name string) string { return env.Get(s.opts.Agent.Environ, name) }

func (s *Session) findProject() (err error) {
	fallback := cmp.Or(s.opts.Project, s.getenv("PROTOAGENT_WORKSPACE"), ".")
	s.project, s.elsewhere = config.Canonical(fallback), false
	// Commands that need the settings report a file that cannot be read.
	if cfg, err := config.Load(s.configDir); err == nil && cfg.ActiveProject != "" && s.opts.Project == "" {
		saved := config.Canonical(cfg.ActiveProject)
		s.project, s.elsewhere = saved, saved != s.project
	}
	if s.opts.Project != "" {
		_, err = folder(s.project)
	}
	return err
}

func folder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder: name a project that exists", path)
	}
	return config.Canonical(path), nil
}

// Notice warns that the project is not the current folder, or is empty.
func (s *Session) Notice() string {
	if !s.elsewhere {
		return ""
	}
	return fmt.Sprintf("Working in the saved project %s, not in this folder. %s forgets it.", s.short(s.project), s.spell("project clear"))
}

// connect starts the agent and opens the session, unless they are. The first
// session is the project's latest that a terminal started. It is opened again
// if another terminal has added to it, which the next save would undo.
func (s *Session) connect(ctx context.Context) error {
	if _, err := folder(s.project); err != nil {
		return fmt.Errorf("%w, or run %s", err, s.spell("project clear"))
	}
	saved, err := s.sessions()
	if err != nil {
		return err
	}
	var ours history.Info
	if i := slices.IndexFunc(saved, func(info history.Info) bool {
		return info.ID == s.opened.ID || s.opened.ID == "" && !s.opts.Fresh && info.Client == response.TerminalClient
	}); i >= 0 {
		ours = saved[i]
	}
	if s.client != nil && !ours.Updated.After(s.synced) {
		return nil
	}
	return s.open(ctx, ours.ID)
}

func (s *Session) open(ctx context.Context, id string) error {
	client, err := agent.Start(s.opts.Agent)
	if err != nil {
		return err
	}
	now := time.Now()
	session, err := client.Open(ctx, s.project, id)
	if err != nil {
		return errors.Join(fmt.Errorf("%w (%s starts afresh)", err, s.spell("session new")), client.Close())
	}
	if err := client.SetMode(ctx, s.opts.Mode); err != nil {
		return errors.Join(err, client.Close())
	}
	if session.ID != s.opened.ID {
		s.last = Output{}
		if n := len(session.Turns); n > 0 {
			s.last.Block = Recall(session.Turns[n-1])
			s.last.Data = session.Turns[n-1]
		}
	}
	err = s.Close()
	s.client, s.opened, s.synced, s.model = client, session, now, label(session.Provider, session.Model)
	return err
}

func (s *Session) sessions() ([]history.Info, error) {
	return history.NewStore(s.configDir).List(s.project)
}

// Recall shows a saved answer.
func Recall(turn history.Turn) render.Block {
	return render.Stack(render.Heading("architect", ""), render.Markdown(turn.Answer))
}

func label(provider, model string) string { return strings.Trim(provider+"/"+model, "/") }

// Status is what the TUI always shows.
type Status struct {
	Project     string // absolute
	Model, Mode string
	Debug       bool
}

// Status reads the saved mode anew, since another terminal may have changed it.
func (s *Session) Status() Status {
	status := Status{Project: s.project, Model: cmp.Or(s.model, "no model"), Mode: string(approval.Ask), Debug: s.debug}
	if cfg, err := config.Load(s.configDir); err == nil {
		status.Mode = string(cfg.Mode(s.project))
	}
	return status
}

// spell returns a command as it is typed where the person is.
func (s *Session) spell(command string) string {
	if s.OnScreen {
		return "/" + command
	}
	return "`free4chat-agent code " + command + "`"
}

// path reads a path as people type it: in quotes, as a tag, or from ~.
func (s *Session) path(typed string) string {
	if s.OnScreen {
		typed = strings.Trim(strings.TrimPrefix(typed, "@"), `"'`)
	}
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		return filepath.Join(s.getenv("HOME"), typed[1:])
	}
	return typed
}

func (s *Session) short(path string) string {
	if home := s.getenv("HOME"); len(home) > 1 && strings.HasPrefix(path, home+"/") {
		return "~" + path[len(home):]
	}
	return path
}

func (s *Session) update(edit func(*config.Config)) error {
	return config.Update(s.configDir, func(c *config.Config) error { edit(c); return nil })
}
