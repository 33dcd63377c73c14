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
}

// Desk is the project, agent and session that commands work on. It runs one
// command at a time.
type Desk struct {
	// OnScreen says that commands come from the TUI.
	OnScreen bool

	opts      Options
	configDir string
	project   string
	elsewhere bool // the project is the saved one, and not the current folder
	debug     bool
	model     string // as last seen

	client  *agent.Client // nil until a command needs it
	session agent.Session // with no ID until one is opened
	synced  time.Time     // when the agent last read or wrote the session
	last    Output
}

// Open finds the project. The caller must call Close.
func Open(opts Options) (*Desk, error) {
	d := &Desk{opts: opts}
	var err error
	if d.configDir, err = config.Dir(d.getenv); err != nil {
		return nil, err
	}
	return d, d.findProject()
}

// Close ends the agent and all that it started.
func (d *Desk) Close() error {
	client := d.client
	if d.client = nil; client == nil {
		return nil
	}
	return client.Close()
}

func (d *Desk) getenv(name string) string { return env.Get(d.opts.Agent.Environ, name) }

func (d *Desk) findProject() (err error) {
	fallback := cmp.Or(d.opts.Project, d.getenv("PROTOAGENT_WORKSPACE"), ".")
	d.project, d.elsewhere = config.Canonical(fallback), false
	// Commands that need the settings report a file that cannot be read.
	if cfg, err := config.Load(d.configDir); err == nil && cfg.ActiveProject != "" && d.opts.Project == "" {
		saved := config.Canonical(cfg.ActiveProject)
		d.project, d.elsewhere = saved, saved != d.project
	}
	if d.opts.Project != "" {
		_, err = folder(d.project)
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
func (d *Desk) Notice() string {
	if !d.elsewhere {
		return ""
	}
	return fmt.Sprintf("Working in the saved project %s, not in this folder. %s forgets it.", d.short(d.project), d.spell("project clear"))
}

// connect starts the agent and opens the session, unless they are. The first
// session is the project's latest that a terminal started. It is opened again
// if another terminal has added to it, which the next save would undo.
func (d *Desk) connect(ctx context.Context) error {
	if _, err := folder(d.project); err != nil {
		return fmt.Errorf("%w, or run %s", err, d.spell("project clear"))
	}
	saved, err := d.sessions()
	if err != nil {
		return err
	}
	var ours history.Info
	if i := slices.IndexFunc(saved, func(s history.Info) bool {
		return s.ID == d.session.ID || d.session.ID == "" && !d.opts.Fresh && s.Client == response.TerminalClient
	}); i >= 0 {
		ours = saved[i]
	}
	if d.client != nil && !ours.Updated.After(d.synced) {
		return nil
	}
	return d.open(ctx, ours.ID)
}

func (d *Desk) open(ctx context.Context, id string) error {
	client, err := agent.Start(d.opts.Agent)
	if err != nil {
		return err
	}
	opened := time.Now()
	session, err := client.Open(ctx, d.project, id)
	if err != nil {
		return errors.Join(fmt.Errorf("%w (%s starts afresh)", err, d.spell("session new")), client.Close())
	}
	if session.ID != d.session.ID {
		d.last = Output{}
		if n := len(session.Turns); n > 0 {
			d.last.Block = Recall(session.Turns[n-1])
			d.last.Data = session.Turns[n-1]
		}
	}
	err = d.Close()
	d.client, d.session, d.synced, d.model = client, session, opened, label(session.Provider, session.Model)
	return err
}

func (d *Desk) sessions() ([]history.Info, error) {
	return history.NewStore(d.configDir).List(d.project)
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
func (d *Desk) Status() Status {
	s := Status{Project: d.project, Model: cmp.Or(d.model, "no model"), Mode: string(approval.Ask), Debug: d.debug}
	if cfg, err := config.Load(d.configDir); err == nil {
		s.Mode = string(cfg.Mode(d.project))
	}
	return s
}

// spell returns a command as it is typed where the person is.
func (d *Desk) spell(command string) string {
	if d.OnScreen {
		return "/" + command
	}
	return "`free4chat-agent code " + command + "`"
}

// path reads a path as people type it: in quotes, as a tag, or from ~.
func (d *Desk) path(typed string) string {
	if d.OnScreen {
		typed = strings.Trim(strings.TrimPrefix(typed, "@"), `"'`)
	}
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		return filepath.Join(d.getenv("HOME"), typed[1:])
	}
	return typed
}

func (d *Desk) short(path string) string {
	if home := d.getenv("HOME"); len(home) > 1 && strings.HasPrefix(path, home+"/") {
		return "~" + path[len(home):]
	}
	return path
}

func (d *Desk) update(edit func(*config.Config)) error {
	return config.Update(d.configDir, func(c *config.Config) error { edit(c); return nil })
}
