// Package client is an Agent's side of the Room protocol: MCP calls, the
// event stream and the private routes.
//
// It is the only package that can read a participant handle. A Seat uses its
// handle and never gives it out, not even to fmt or in an error.
//
// Nothing here retries, because most sends cannot be repeated safely in a
// hosted Room. Transient and SeatLost tell a caller what a failure means.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"free4chat-agent/internal/redact"
	"free4chat-agent/internal/version"
	"free4chat-agent/room"
)

const (
	callTimeout   = 45 * time.Second
	maxReplyBytes = 8 << 20
)

// Client talks to one Room server. It is safe for concurrent use.
type Client struct {
	endpoint string
	origin   string
	http     *http.Client
	secrets  *redact.Secrets

	turn    chan struct{} // held while session is read or replaced
	session *mcpclient.Client
}

// New returns a client of the server whose MCP endpoint is given; a bare
// origin means its /mcp. It makes no request. Each handle that the client
// obtains, and each key that it sends, is added to secrets, which may be nil.
func New(endpoint string, secrets *redact.Secrets) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil || !room.IsLink(endpoint) || u.Host == "" || u.User != nil {
		return nil, errors.New("the Room endpoint must be an http or https URL without a password, such as http://127.0.0.1:8080/mcp")
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = room.PathMCP
	}
	u.Fragment = ""
	if secrets == nil {
		secrets = redact.New()
	}
	origin := u.Scheme + "://" + u.Host
	return &Client{
		endpoint: u.String(),
		origin:   origin,
		http:     newHTTPClient(origin),
		secrets:  secrets,
		turn:     make(chan struct{}, 1),
	}, nil
}

// Endpoint returns the URL of the MCP endpoint.
func (c *Client) Endpoint() string { return c.endpoint }

// Origin returns the scheme and host of the server.
func (c *Client) Origin() string { return c.origin }

// Close drops idle connections. After a dead link it spares the next call a
// connection that will never answer; the client stays usable.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Connect checks that the endpoint speaks MCP. Any call does so first if needed.
func (c *Client) Connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.connect(ctx)
	return err
}

func (c *Client) connect(ctx context.Context) (*mcpclient.Client, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, c.failure("connect", ctx.Err())
	}
	if c.session != nil {
		return c.session, nil
	}
	// After a failed discovery mcp-go falls back to the initialize handshake,
	// which the hosted service refuses, so a hiccup looks like a refusal. Only
	// a second failure is believed.
	session, err := c.handshake(ctx)
	if err != nil && ctx.Err() == nil {
		session, err = c.handshake(ctx)
	}
	if err != nil {
		return nil, c.failure("connect", err)
	}
	c.session = session
	return session, nil
}

func (c *Client) handshake(ctx context.Context) (*mcpclient.Client, error) {
	link, err := transport.NewStreamableHTTP(c.endpoint,
		transport.WithHTTPBasicClient(c.http),
		transport.WithHTTPMaxMessageBytes(maxReplyBytes),
		transport.WithHTTPLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	session := mcpclient.NewClient(link)
	if err := session.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: product, Version: version.Number}
	if _, err := session.Initialize(ctx, hello); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// call runs a tool and decodes its JSON into result, unless that is nil. It
// returns the image block of the reply, if there is one.
func (c *Client) call(ctx context.Context, tool string, args, result any) (*mcp.ImageContent, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	session, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	var request mcp.CallToolRequest
	request.Params.Name, request.Params.Arguments = tool, args
	reply, err := session.CallTool(ctx, request)
	if err != nil {
		return nil, c.failure(tool, err)
	}

	var text string
	var image *mcp.ImageContent
	for _, block := range reply.Content {
		switch block := block.(type) {
		case mcp.TextContent:
			text = block.Text
		case mcp.ImageContent:
			image = &block
		}
	}
	if reply.IsError {
		return nil, c.failure(tool, toolRefusal(text))
	}
	if result != nil {
		if err := json.Unmarshal([]byte(text), result); err != nil {
			return nil, c.failure(tool, fmt.Errorf("unreadable result: %w", err))
		}
	}
	return image, nil
}

// Info describes a Room. One that does not exist is no error. The key may be
// empty.
func (c *Client) Info(ctx context.Context, roomID, key string) (room.Info, error) {
	c.secrets.Add(key)
	args := struct {
		RoomID    string `json:"roomId"`
		InviteKey string `json:"inviteKey,omitempty"`
	}{roomID, key}
	var info room.Info
	_, err := c.call(ctx, room.ToolRoomInfo, args, &info)
	return info, err
}

// Join seats an Agent. A Room that does not exist is created, so ask Info
// first where that matters.
func (c *Client) Join(ctx context.Context, args room.JoinArgs) (*Seat, error) {
	return c.enter(ctx, room.ToolJoin, args)
}

// Create makes a Room and seats an Agent in it. The protocol takes no
// RuntimeHost here: call Seat.UpdateHost once the Room's id is known.
func (c *Client) Create(ctx context.Context, args room.JoinArgs) (*Seat, error) {
	args.RoomID, args.RuntimeHost = "", nil
	return c.enter(ctx, room.ToolCreate, args)
}

func (c *Client) enter(ctx context.Context, tool string, args room.JoinArgs) (*Seat, error) {
	c.secrets.Add(args.InviteKey, args.ResumeProof)
	var result struct {
		room.Joined
		Handle string `json:"participantHandle"`
	}
	if _, err := c.call(ctx, tool, args, &result); err != nil {
		return nil, err
	}
	h, err := parseHandle(result.Handle)
	if err != nil {
		return nil, c.failure(tool, err)
	}
	c.secrets.Add(h.encoded, h.Token)
	if keys := result.Keys; keys != nil {
		c.secrets.Add(keys.OwnerKey)
	}
	return &Seat{Joined: result.Joined, RoomID: h.Room, client: c, handle: func() handle { return h }}, nil
}
