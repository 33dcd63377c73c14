// Package acpagent serves the coding graph as an ACP agent. A session is one
// conversation on its directory; sessions run side by side, and the prompts of
// one session one after another.
package acpagent

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/internal/acpside"
	"free4chat-agent/internal/version"
)

// Serve speaks ACP until the client disconnects or ctx ends. It returns once
// every run has stopped and every process that the graph started is gone.
func Serve(ctx context.Context, opts graph.Options, in io.Reader, out io.Writer) error {
	engine, err := graph.New(opts)
	if err != nil {
		return err
	}
	a := &agent{engine: engine, terminal: opts.Terminal, connected: make(chan struct{}), sessions: map[acp.SessionId]*session{}}
	a.conn = acpside.Connect(a, in, out)
	close(a.connected)
	select {
	case <-ctx.Done():
	case <-a.conn.Done():
	}

	a.mu.Lock()
	open := a.sessions
	a.sessions = nil
	a.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range open {
		closing.Go(s.Close)
	}
	closing.Wait()
	return engine.Close()
}

type agent struct {
	acpside.Base
	engine    *graph.Engine
	terminal  bool
	conn      *acp.AgentSideConnection
	connected chan struct{} // closed once conn is set: the SDK starts to read before that
	forms     atomic.Bool   // the client can show a question

	mu       sync.Mutex
	sessions map[acp.SessionId]*session // nil once Serve is ending
}

type session struct {
	*graph.Session
	announce sync.Once
	model    string   // that it opened with
	models   []string // to choose from
}

func (a *agent) Initialize(_ context.Context, req acp.InitializeRequest) (acp.InitializeResponse, error) {
	offer := req.ClientCapabilities.Elicitation
	a.forms.Store(offer != nil && offer.Form != nil)
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "free4chat-agent", Title: new("Coding agent"), Version: version.Number},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: acp.PromptCapabilities{EmbeddedContext: true, Image: true},
			McpCapabilities:    acp.McpCapabilities{Http: true, Sse: true},
			SessionCapabilities: acp.SessionCapabilities{
				List: &acp.SessionListCapabilities{}, Resume: &acp.SessionResumeCapabilities{}, Close: &acp.SessionCloseCapabilities{},
			},
		},
	}, nil
}

func (a *agent) NewSession(ctx context.Context, req acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	s, meta, err := a.open(ctx, "", req.Cwd, req.McpServers)
	if err != nil {
		return acp.NewSessionResponse{}, err
	}
	return acp.NewSessionResponse{SessionId: acp.SessionId(s.ID()), Modes: approval.ModeState(s.Mode()), ConfigOptions: s.options(), Meta: meta}, nil
}

func (a *agent) ResumeSession(ctx context.Context, req acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	s, meta, err := a.open(ctx, req.SessionId, req.Cwd, req.McpServers)
	if err != nil {
		return acp.ResumeSessionResponse{}, err
	}
	return acp.ResumeSessionResponse{Modes: approval.ModeState(s.Mode()), ConfigOptions: s.options(), Meta: meta}, nil
}

// LoadSession is ResumeSession with a replay of the conversation.
func (a *agent) LoadSession(ctx context.Context, req acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	s, meta, err := a.open(ctx, req.SessionId, req.Cwd, req.McpServers)
	if err != nil {
		return acp.LoadSessionResponse{}, err
	}
	front := a.frontend(ctx, s)
	for _, turn := range s.Turns() {
		front.update(acp.UpdateUserMessageText(turn.Request))
		front.startMessage(turn.Answer)
	}
	return acp.LoadSessionResponse{Modes: approval.ModeState(s.Mode()), ConfigOptions: s.options(), Meta: meta}, nil
}

// open opens the saved session id, or a new one if id is empty.
func (a *agent) open(ctx context.Context, id acp.SessionId, cwd string, servers []acp.McpServer) (*session, acp.Meta, error) {
	a.close(id) // an earlier opening saves its last run before this one reads it
	opened, err := a.engine.Open(string(id), cwd, servers)
	if errors.Is(err, history.ErrNotFound) {
		return nil, nil, acpside.NotFound(err.Error())
	}
	if err != nil {
		return nil, nil, acpside.Invalid(err)
	}
	about, models := a.engine.Describe(ctx, "")
	s, id := &session{Session: opened, model: about.Label(), models: models}, acp.SessionId(opened.ID())
	a.mu.Lock()
	serving := a.sessions != nil
	if serving {
		a.sessions[id] = s
	}
	a.mu.Unlock()
	if !serving {
		s.Close()
		return nil, nil, acp.NewRequestCancelled(nil)
	}
	a.frontend(ctx, s).announceCommands()
	meta, err := acp.NewMeta(map[string]any{response.MetaKey: about})
	return s, meta, err
}

func (a *agent) session(id acp.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, acpside.NotFound("That session is not open. Load it, or start a new one.")
}

func (a *agent) CloseSession(_ context.Context, req acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	a.close(req.SessionId)
	return acp.CloseSessionResponse{}, nil
}

// close keeps the session listed until its run has stopped, so that Serve
// waits for it too.
func (a *agent) close(id acp.SessionId) {
	s, err := a.session(id)
	if err != nil {
		return
	}
	s.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sessions[id] == s {
		delete(a.sessions, id)
	}
}

func (a *agent) ListSessions(_ context.Context, req acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	var project string
	if req.Cwd != nil {
		project = *req.Cwd
	}
	saved, err := a.engine.Sessions(project)
	list := []acp.SessionInfo{}
	for _, s := range saved {
		list = append(list, acp.SessionInfo{
			SessionId: acp.SessionId(s.ID), Cwd: s.Project, Title: &s.Title, UpdatedAt: new(s.Updated.Format(time.RFC3339)),
		})
	}
	return acp.ListSessionsResponse{Sessions: list}, err
}

func (a *agent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	s, err := a.session(req.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	p, err := acpside.ReadPrompt(req)
	if err != nil {
		return acp.PromptResponse{}, acpside.Invalid(err)
	}
	request := graph.Request{Text: p.Text, Command: p.Command, Context: p.Context, Images: p.Images, Room: (*graph.Room)(p.Room)}
	if err := req.Meta.Get(response.MetaKey, &request.Options); err != nil && !errors.Is(err, acp.ErrMetaKeyNotFound) {
		return acp.PromptResponse{}, acpside.Invalid(err)
	}
	front := a.frontend(ctx, s)
	// Some editors drop an update that comes before they know the session's ID.
	s.announce.Do(front.announceCommands)
	res := s.Prompt(ctx, request, front)
	front.finish(res, request.Room == nil && !a.terminal)

	reply := acp.PromptResponse{StopReason: acp.StopReasonEndTurn}
	if ctx.Err() != nil || res.Status == response.Canceled {
		reply.StopReason = acp.StopReasonCancelled
	}
	if in, out := int64(res.RunReport.InputTokens), int64(res.RunReport.OutputTokens); in+out > 0 {
		reply.Usage = &acp.Usage{InputTokens: in, OutputTokens: out, TotalTokens: in + out, CachedReadTokens: new(int64(res.RunReport.CachedTokens))}
	}
	err = reply.Meta.Set(response.MetaKey, res)
	return reply, err
}
