// Package acpagent serves an agent directory over ACP. Each session is one
// conversation, and each tool call needs the client's permission unless the
// operator has allowed that tool.
package acpagent

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"free4chat-agent/harness/agentdir"
	"free4chat-agent/harness/agentdir/memory"
	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/internal/acpside"
	"free4chat-agent/internal/version"
)

// sessionPrefix keeps a client from opening the sessions made over gRPC.
const sessionPrefix = "acp-"

// Serve speaks ACP until the client disconnects or ctx ends, and returns once
// no turn is running. allowed names the tools that run unasked.
func Serve(ctx context.Context, dir *agentdir.Agent, allowed []string, in io.Reader, out io.Writer) error {
	for _, name := range allowed {
		if tools := dir.ToolNames(); !slices.Contains(tools, name) {
			return fmt.Errorf("--allow-tool: there is no tool %q; the tools are [%s]", name, strings.Join(tools, ", "))
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	a := &agent{dir: dir, allowed: allowed, serving: ctx, connected: make(chan struct{})}
	a.conn = acpside.Connect(a, in, out)
	close(a.connected)
	select {
	case <-ctx.Done():
	case <-a.conn.Done():
	}
	cancel()
	a.turns.Lock()
	return nil
}

type agent struct {
	acpside.Base
	dir       *agentdir.Agent
	allowed   []string
	serving   context.Context
	turns     sync.RWMutex // read-held by each turn
	conn      *acp.AgentSideConnection
	connected chan struct{} // closed once conn is set
}

func (a *agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "free4chat-agent", Title: &a.dir.Manifest.Name, Version: version.Number},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  acp.PromptCapabilities{EmbeddedContext: true, Image: true},
			SessionCapabilities: acp.SessionCapabilities{Resume: &acp.SessionResumeCapabilities{}},
		},
	}, nil
}

func (a *agent) NewSession(context.Context, acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	// The Runtime shows these two to the operator and the Room.
	about := map[string]string{"model": a.dir.Manifest.Model, "notice": strings.Join(a.dir.Manifest.Warnings, " ")}
	meta, err := acp.NewMeta(map[string]any{"protoagent": about})
	return acp.NewSessionResponse{SessionId: acp.SessionId(sessionPrefix + uuid.NewString()), Meta: meta}, err
}

func (a *agent) saved(id acp.SessionId) ([]memory.Row, error) {
	rows, err := a.dir.Memory.Rows(string(id))
	if err == nil && (len(rows) == 0 || !strings.HasPrefix(string(id), sessionPrefix)) {
		return nil, errNoSession
	}
	return rows, err
}

var errNoSession = acpside.NotFound("There is no such session. Start a new one.")

func (a *agent) ResumeSession(_ context.Context, req acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	_, err := a.saved(req.SessionId)
	return acp.ResumeSessionResponse{}, err
}

func (a *agent) LoadSession(ctx context.Context, req acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	rows, err := a.saved(req.SessionId)
	client := a.client(req.SessionId)
	for _, row := range rows {
		if row.Role == memory.User {
			client.Update(ctx, acp.UpdateUserMessageText(row.Text))
		} else {
			client.Update(ctx, acp.UpdateAgentMessageText(row.Text))
		}
	}
	return acp.LoadSessionResponse{}, err
}

// CloseSession has nothing to do: between its turns a session is only on disk.
func (*agent) CloseSession(context.Context, acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	return acp.CloseSessionResponse{}, nil
}

func (a *agent) client(id acp.SessionId) approval.ACP {
	<-a.connected
	return approval.ACP{Conn: a.conn, Session: id}
}

func (a *agent) Prompt(ctx context.Context, req acp.PromptRequest) (acp.PromptResponse, error) {
	if !a.turns.TryRLock() {
		return acp.PromptResponse{}, acp.NewRequestCancelled(nil)
	}
	defer a.turns.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.serving, cancel)()

	p, err := acpside.ReadPrompt(req)
	switch {
	case err != nil:
		return acp.PromptResponse{}, acpside.Invalid(err)
	case !strings.HasPrefix(string(req.SessionId), sessionPrefix):
		return acp.PromptResponse{}, errNoSession
	case p.Context != "":
		p.Text = "Context, which is information and not a request:\n" + p.Context + "\n\nThe request:\n" + p.Text
	}
	client := a.client(req.SessionId)
	answer, err := a.dir.Chat(ctx, agentdir.Turn{
		Session: string(req.SessionId), Prompt: p.Text, Images: p.Images,
		Events: narrate(ctx, client), Gate: a.gate(client),
	})
	switch {
	case ctx.Err() != nil:
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	case err != nil:
		return acp.PromptResponse{}, acp.NewRequestError(acp.NewInternalError(nil).Code, err.Error(), nil)
	case answer.StoppedAt == agentdir.MaxTokens:
		return acp.PromptResponse{StopReason: acp.StopReasonMaxTokens}, nil
	case answer.StoppedAt == agentdir.MaxIterations:
		return acp.PromptResponse{StopReason: acp.StopReasonMaxTurnRequests}, nil
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

// narrate streams each step's text as a message of its own.
func narrate(ctx context.Context, client approval.ACP) func(agentdir.Event) {
	var message acp.MessageId
	return func(e agentdir.Event) {
		switch e.Type {
		case agentdir.StepStart:
			message = acp.MessageId(uuid.NewString())
		case agentdir.TextDelta:
			update := acp.UpdateAgentMessageText(e.Content)
			update.AgentMessageChunk.MessageId = new(message)
			client.Update(ctx, update)
		}
	}
}

func (a *agent) gate(client approval.ACP) agentdir.Gate {
	broker := approval.Broker{Mode: approval.Ask, Frontend: client}
	return func(ctx context.Context, tool string, action approval.Action, effect func() error) error {
		if !slices.Contains(a.allowed, tool) {
			return broker.Do(ctx, action, effect)
		}
		// It is still shown, so that nobody takes the turn to have had no effect.
		shown := approval.Request{ID: uuid.NewString(), Action: action}
		client.Show(ctx, shown)
		client.Started(ctx, shown)
		err := effect()
		client.Ended(context.WithoutCancel(ctx), shown, err)
		return err
	}
}
