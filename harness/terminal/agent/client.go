// Package agent is the terminal's ACP client. It runs the coding graph in this
// process, behind a pair of pipes, and turns the protocol into plain values.
package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/graph"
	"free4chat-agent/harness/graph/acpagent"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
)

// maxUnread bounds the updates on their way to the client, and holds the agent
// back there. The SDK would close the connection at 1,024.
const maxUnread = 256

// Frontend shows a prompt's progress and speaks for the person. A context
// that ends withdraws the request.
type Frontend interface {
	Show(Progress)
	Approve(context.Context, Approval) (Decision, error)
	// Answer returns an empty text to skip the question.
	Answer(context.Context, Question) (string, error)
}

// Session is an open conversation.
type Session struct {
	response.Session
	ID    string
	Turns []history.Turn // before it was opened
}

// Client is a running agent with one open session. Call its methods one at a time.
type Client struct {
	conn     *acp.ClientSideConnection
	handler  *handler
	session  acp.SessionId
	prompted chan struct{} // receives once a prompt is on the wire
	stop     func() error
}

// Start runs the agent. The caller must call Close.
func Start(opts graph.Options) (*Client, error) {
	opts.Terminal = true
	agentIn, clientOut := io.Pipe()
	clientIn, agentOut := io.Pipe()
	closed := make(chan struct{})
	c := &Client{handler: &handler{unread: make(chan struct{}, maxUnread), closed: closed}, prompted: make(chan struct{}, 1)}

	served := make(chan error, 1)
	go func() {
		err := acpagent.Serve(context.Background(), opts, agentIn, tap{agentOut, acp.ClientMethodSessionUpdate, c.handler.unread, closed})
		agentIn.Close()
		agentOut.Close()
		served <- err
	}()
	c.stop = sync.OnceValue(func() error {
		close(closed)
		clientOut.Close()
		return <-served
	})
	c.conn = acp.NewClientSideConnection(c.handler, tap{clientOut, acp.AgentMethodSessionPrompt, c.prompted, closed}, clientIn)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))

	hello := acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber}
	hello.ClientCapabilities.Elicitation = &acp.ElicitationCapabilities{Form: &acp.ElicitationFormCapabilities{}}
	if _, err := c.conn.Initialize(context.Background(), hello); err != nil {
		return nil, fmt.Errorf("start the agent: %w", errors.Join(c.Close(), err))
	}
	return c, nil
}

// Close returns once the agent and all that it started have ended.
func (c *Client) Close() error { return c.stop() }

// tap sends on seen after each message of one method, and waits if it must.
type tap struct {
	io.Writer
	method string
	seen   chan<- struct{}
	closed <-chan struct{}
}

func (t tap) Write(message []byte) (int, error) {
	const envelope = 80 // bytes that hold the method, before any parameter
	n, err := t.Writer.Write(message)
	if err == nil && bytes.Contains(message[:min(len(message), envelope)], []byte(`"method":"`+t.method+`"`)) {
		select {
		case t.seen <- struct{}{}:
		case <-t.closed:
		}
	}
	return n, err
}

// Open opens the saved session id of a project, or a new one if id is empty.
// If it fails, the session that was open still is.
func (c *Client) Open(ctx context.Context, project, id string) (Session, error) {
	s := Session{ID: id}
	var meta acp.Meta
	c.handler.begin(project, nil)
	if id == "" {
		reply, err := c.conn.NewSession(ctx, acp.NewSessionRequest{Cwd: project, McpServers: []acp.McpServer{}})
		if err != nil {
			return s, readable(err)
		}
		s.ID, meta = string(reply.SessionId), reply.Meta
	} else {
		reply, err := c.conn.LoadSession(ctx, acp.LoadSessionRequest{SessionId: acp.SessionId(id), Cwd: project, McpServers: []acp.McpServer{}})
		if err != nil {
			return s, readable(err)
		}
		s.Turns, meta = c.handler.replayed(), reply.Meta
	}
	c.session = acp.SessionId(s.ID)
	return s, meta.Get(response.MetaKey, &s.Session)
}

// SetMode sets the mode of the open session alone, unless mode is empty.
func (c *Client) SetMode(ctx context.Context, mode approval.Mode) (err error) {
	if mode != "" {
		_, err = c.conn.SetSessionMode(ctx, acp.SetSessionModeRequest{SessionId: c.session, ModeId: acp.SessionModeId(mode)})
	}
	return readable(err)
}

// Prompt sends a request or a slash command. If ctx ends, it cancels the run
// once, and still waits for the response, which says what was left behind.
func (c *Client) Prompt(ctx context.Context, text string, opts response.Options, front Frontend) (*response.Response, error) {
	if ctx.Err() != nil {
		return NeverSent(), nil
	}
	request := acp.PromptRequest{SessionId: c.session, Prompt: []acp.ContentBlock{acp.TextBlock(text)}}
	if err := request.Meta.Set(response.MetaKey, opts); err != nil {
		return nil, err
	}
	c.handler.begin(c.handler.project, front)
	lasting := context.WithoutCancel(ctx)
	answered := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// A cancellation that overtook its prompt would be lost.
		select {
		case <-c.prompted:
		case <-answered:
			return
		}
		select {
		case <-ctx.Done():
			_ = c.conn.Cancel(lasting, acp.CancelNotification{SessionId: c.session}) // a lost agent fails the prompt too
		case <-answered:
		}
	})
	reply, err := c.conn.Prompt(lasting, request)
	close(answered)
	watcher.Wait()
	if len(c.prompted) > 0 {
		<-c.prompted
	}

	if refusal, ok := errors.AsType[*acp.RequestError](err); ok && refusal.Code == acp.NewInvalidParams(nil).Code {
		return nil, readable(err)
	}
	res := new(response.Response)
	if err == nil {
		err = reply.Meta.Get(response.MetaKey, res)
	}
	if err != nil {
		res.Status = response.Uncertain
		res.Answer = fmt.Sprintf("The agent's response was lost (%v). Inspect the files and /checkpoints before you try again.", readable(err))
	}
	return res, nil
}

// NeverSent is the response to a request that was canceled before the agent got it.
func NeverSent() *response.Response {
	return &response.Response{Status: response.Canceled, Answer: "The run was canceled before it began."}
}

// readable leaves out the JSON that the SDK wraps around an agent's message.
func readable(err error) error {
	if refusal, ok := errors.AsType[*acp.RequestError](err); ok {
		return errors.New(refusal.Message)
	}
	return err
}
