package mcptools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/harness/config"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/sandbox/proxy"
	"free4chat-agent/internal/version"
)

const (
	timeLimit  = 45 * time.Second
	exitGrace  = time.Second
	maxMessage = 16 << 20
	maxTools   = 2000
)

var errTimeLimit = errors.New("no answer within 45 s")

// inherited are the only variables of ours that a stdio server gets.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR"}

// Conn is an open connection, with the tools that the server listed at the
// start. It is safe for concurrent use.
type Conn struct {
	server  Server
	secrets *redact.Secrets
	client  *client.Client
	tools   []mcp.Tool

	hangUp context.CancelFunc // ends the transport's own requests
	child  *child             // nil unless the transport is stdio
	closed sync.Once
}

// Connect starts or dials the server, and lists its tools, within 45 s. A stdio
// server runs in dir. The connection outlives ctx, until Close.
func Connect(ctx context.Context, s Server, dir string, environ []string) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTimeLimit)
	defer cancel()
	life, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()

	c := &Conn{server: s, secrets: redact.New(s.Secrets(func(name string) string { return env.Get(environ, name) })...), hangUp: hangUp}
	link, err := c.transport(dir, environ)
	if err == nil {
		c.client = client.NewClient(link)
		err = c.client.Start(life)
	}
	if err == nil {
		err = c.discover(ctx)
	}
	if err != nil {
		why := c.explain(ctx, err)
		c.Close()
		if c.child != nil && c.child.stderr.LastLine() != "" {
			why += "; it said: " + c.quote(c.child.stderr.LastLine())
		}
		return nil, fmt.Errorf("cannot connect to MCP server %s: %s", s.Name, why)
	}
	return c, nil
}

func (c *Conn) transport(dir string, environ []string) (transport.Interface, error) {
	s := c.server
	if s.Transport == config.Stdio {
		var err error
		if c.child, err = startChild(s, dir, environ); err != nil {
			return nil, err
		}
		return transport.NewIO(&lineLimit{r: c.child.Stdout}, c.child.Stdin, nil), nil
	}

	headers := make(map[string]string)
	maps.Copy(headers, s.headers)
	for header, variable := range s.HeadersEnv {
		if headers[header] = strings.TrimSpace(env.Get(environ, variable)); headers[header] == "" {
			return nil, fmt.Errorf("its %s header needs the variable %s, which is not set", header, variable)
		}
	}
	// A redirect would carry the headers to another server.
	direct := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	quiet := slog.New(slog.DiscardHandler)
	if s.Transport == config.SSE {
		return transport.NewSSE(s.URL, transport.WithHeaders(headers), transport.WithHTTPClient(direct),
			transport.WithMaxMessageBytes(maxMessage), transport.WithSSELogger(quiet))
	}
	return transport.NewStreamableHTTP(s.URL, transport.WithHTTPHeaders(headers), transport.WithHTTPBasicClient(direct),
		transport.WithHTTPMaxMessageBytes(maxMessage), transport.WithHTTPLogger(quiet))
}

func (c *Conn) discover(ctx context.Context) error {
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "free4chat-agent", Version: version.Number}
	greeting, err := c.client.Initialize(ctx, hello)
	if err != nil || greeting.Capabilities.Tools == nil {
		return err
	}
	for list := (mcp.ListToolsRequest{}); ; {
		page, err := c.client.ListToolsByPage(ctx, list)
		if err != nil {
			return err
		}
		if c.tools = append(c.tools, page.Tools...); len(c.tools) > maxTools {
			return fmt.Errorf("it lists more than %d tools", maxTools)
		}
		if list.Params.Cursor = page.NextCursor; page.NextCursor == "" {
			return nil
		}
	}
}

// explain words a failure of the transport or the server as one safe line.
func (c *Conn) explain(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // without the URL, whose query may hold a token
	}
	return c.quote(err.Error())
}

func (c *Conn) quote(text string) string {
	return plain.Cut(plain.Line(redact.Labelled(c.secrets.String(text))), 300)
}

// Close ends the connection, and a stdio server with all that it started. It is
// safe to call twice.
func (c *Conn) Close() {
	c.closed.Do(func() {
		if c.client != nil {
			_ = c.client.Close()
		}
		c.hangUp()
		if c.child != nil {
			c.child.end()
		}
	})
}

// child is a stdio server. It is started here, not by mcp-go, which would give
// it our whole environment and leave its children running.
type child struct {
	proc.Peer
	stderr *proc.Output
}

func startChild(s Server, dir string, environ []string) (*child, error) {
	stderr := &proc.Output{Tail: 4096}
	given := env.Keep(environ, inherited...)
	if sandbox.Within(environ) {
		given = proxy.Environ(given)
	}
	peer, err := proc.StartPeer(proc.Spec{
		Argv: append([]string{s.Command}, s.Args...), Dir: dir, Env: append(given, s.env...), Stderr: stderr, Grace: exitGrace,
	})
	if err != nil {
		return nil, err
	}
	return &child{peer, stderr}, nil
}

// end lets the server exit at the end of its input, as the protocol asks,
// before it is signalled.
func (c *child) end() {
	_ = c.Stdin.Close()
	select {
	case <-c.Done():
	case <-time.After(exitGrace):
	}
	c.End()
	_ = c.Stdout.Close()
}

// lineLimit fails at a line longer than maxMessage, which mcp-go would buffer
// without end.
type lineLimit struct {
	r      io.Reader
	length int
}

func (l *lineLimit) Read(p []byte) (int, error) {
	if l.length > maxMessage {
		return 0, errors.New("an MCP message is larger than 16 MiB")
	}
	n, err := l.r.Read(p)
	if i := bytes.LastIndexByte(p[:n], '\n'); i >= 0 {
		l.length = n - i - 1
	} else {
		l.length += n
	}
	return n, err
}
