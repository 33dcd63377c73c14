package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/model"
	"free4chat-agent/internal/redact"
)

// Request is one prompt.
type Request struct {
	// Text is the request alone. Only it sets the search terms and the @ tags.
	Text string
	// Command says that Text is a slash command from someone who may give one.
	Command bool
	// Context is what came with the request: others' messages and attachments.
	Context string
	Images  []model.Image
	Room    *Room // nil outside a Room
	response.Options
}

// Room says where in a Room a request was made.
type Room struct {
	Author     string // the name of whoever asked
	InstanceID string
	TaskID     string // empty in the Room's own chat
	// Reviewed says that the work is done in a copy. The Runtime then runs the
	// checks when the turn ends, so the graph does not run them as well.
	Reviewed bool
}

func (r Request) reviewed() bool { return r.Room != nil && r.Room.Reviewed }

// Frontend shows a prompt's progress. Event and Working may be called from
// several goroutines at once.
type Frontend interface {
	approval.Frontend
	// Text adds to the provisional answer, and ClearText withdraws it.
	Text(chunk string)
	ClearText()
	Event(response.Event)
	// Working shows work that needs no approval, until done is called.
	Working(kind, title string) (done func(error))
	Plan(criteria []string, met bool)
	ModeChanged(approval.Mode)
	Usage(Usage)
}

// Usage is what a session holds and has cost so far.
type Usage struct {
	Used   int      `json:"used"` // tokens of the window
	Window int      `json:"window"`
	Cost   *float64 `json:"cost_usd,omitempty"` // nil unless a price is known
}

// Session is one conversation on one project. Sessions share no history.
type Session struct {
	engine  *Engine
	id      string
	root    string
	servers []acp.McpServer
	secrets *redact.Secrets // all that any of its runs has met

	closed context.Context
	close  context.CancelFunc

	turn         sync.Mutex // held for a whole prompt; guards the fields below
	saved        *history.Conversation
	conversation *loop.Conversation // Architect's
	state        *state

	mu    sync.Mutex // guards the fields below, each empty until someone sets it
	model string
	// These two are never saved, so whoever loads the session inherits no permission.
	mode   approval.Mode
	grants map[string]string // its entries belong to the prompt that is running
}

// state is what is saved with the conversation.
type state struct {
	Trace    string `json:"trace,omitempty"`
	Timeline string `json:"timeline,omitempty"`
	// These two are of the latest run that proposed or made a change.
	Receipts  []receiptID `json:"receipts,omitempty"`
	Proposals string      `json:"proposals,omitempty"`

	Preamble  string            `json:"preamble,omitempty"`
	Seen      revisions         `json:"seen"`
	Artifacts history.Artifacts `json:"artifacts"`
	// Meanwhile is what has happened since Architect's last reply.
	Meanwhile string `json:"meanwhile,omitempty"`
	Usage     Usage  `json:"usage"`
}

type receiptID struct {
	ID string `json:"id"`
}

// Open opens the saved session id in dir, or a new session if id is empty. It
// may use the given MCP servers besides the configured ones.
func (e *Engine) Open(id, dir string, servers []acp.McpServer) (*Session, error) {
	p, err := e.project(dir)
	if err != nil {
		return nil, err
	}
	// A command that outlived a killed agent may still be changing files.
	_, _ = e.ledger().Sweep(0) // what cannot be ended must not stop all work
	s := &Session{engine: e, id: id, root: p.Root(), servers: servers, secrets: redact.New(redact.FromEnv(e.opts.Environ)...), grants: map[string]string{}}
	if id == "" {
		s.id = uuid.NewString()
		s.saved = &history.Conversation{Info: history.Info{ID: s.id, Project: p.Root()}}
		if e.opts.Terminal {
			s.saved.Client = response.TerminalClient
		}
		s.state, s.conversation = new(state), loop.Resume(s.id, "", nil)
	} else if err := s.load(id); err != nil {
		return nil, err
	}
	s.closed, s.close = context.WithCancel(context.Background())
	return s, nil
}

// load takes up a saved conversation, or changes nothing.
func (s *Session) load(id string) error {
	saved, err := s.engine.store.Load(id)
	if err != nil {
		return err
	}
	if saved.Project != s.root {
		return fmt.Errorf("that session belongs to %s: open it there", saved.Project)
	}
	kept := new(state)
	if len(saved.State) > 0 {
		if err := json.Unmarshal(saved.State, kept); err != nil {
			return fmt.Errorf("that session is damaged (%w): start a new one", err)
		}
	}
	s.saved, s.state, s.conversation = saved, kept, loop.Resume(s.id, kept.Preamble, saved.Messages)
	return nil
}

// save stores the session without its secrets.
func (s *Session) save() (err error) {
	messages := s.conversation.Messages()
	if last := len(messages) - 1; last >= 0 && len(messages[last].Calls) > 0 {
		messages = messages[:last] // no provider takes calls without their results
	}
	s.saved.Messages = history.Redacted(messages, s.secrets.String)
	s.state.Preamble = s.conversation.Preamble
	for id, text := range s.state.Artifacts.Texts {
		s.state.Artifacts.Texts[id] = s.secrets.String(text)
	}
	if s.saved.State, err = json.Marshal(s.state); err != nil {
		return err
	}
	return s.engine.store.Save(s.saved)
}

// ID names the session.
func (s *Session) ID() string { return s.id }

// Turns returns the conversation as people saw it.
func (s *Session) Turns() []history.Turn {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.saved.Turns
}

// Mode returns the approval mode of the next run.
func (s *Session) Mode() approval.Mode {
	s.mu.Lock()
	mode := s.mode
	s.mu.Unlock()
	if mode != "" {
		return mode
	}
	if s.engine.opts.Terminal {
		// The next run reports a config that cannot be read.
		if cfg, err := s.engine.config(); err == nil {
			return cfg.Mode(s.root)
		}
	}
	return approval.Ask
}

// SetMode sets the approval mode of this session alone, and withdraws the
// commands that were allowed for it. A run in progress heeds only a narrower mode.
func (s *Session) SetMode(mode approval.Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode, s.grants = mode, map[string]string{}
}

func (s *Session) granted() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grants
}

// Model returns the "provider/name" that was chosen for this session, if any.
func (s *Session) Model() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model
}

// SetModel chooses the model of this session alone, from its next run.
func (s *Session) SetModel(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model = name
}

// Close cancels the session's prompt, and returns when that has stopped.
func (s *Session) Close() {
	s.close()
	s.turn.Lock()
	defer s.turn.Unlock()
}

// Prompt carries out a request. Whatever goes wrong is in the response. When
// it returns, every process that the run started has ended.
func (s *Session) Prompt(ctx context.Context, req Request, front Frontend) *response.Response {
	s.turn.Lock()
	defer s.turn.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	if s.closed.Err() != nil {
		cancel()
	}

	if s.engine.store.Outdated(s.saved) {
		_ = s.load(s.saved.ID) // or else this run is saved beside it
	}
	req.Text = strings.TrimSpace(req.Text)
	r := s.newRun(req, front)
	defer r.release()
	if c, args, ok := findCommand(req); ok {
		return slash{r}.answer(ctx, c, args)
	}
	return r.task(ctx)
}
