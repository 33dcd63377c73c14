// Package acpside holds what the built-in Harnesses share on the agent's side
// of ACP.
package acpside

import (
	"context"
	"io"
	"log/slog"

	acp "github.com/coder/acp-go-sdk"
)

// Connect starts to serve agent. The SDK begins to read before this returns.
func Connect(agent acp.Agent, in io.Reader, out io.Writer) *acp.AgentSideConnection {
	conn := acp.NewAgentSideConnection(agent, out, in)
	conn.SetLogger(slog.New(slog.DiscardHandler)) // it would log a stray line whole, whatever it holds
	return conn
}

// Invalid puts the cause in the message, which is the part that clients show.
func Invalid(err error) error {
	return acp.NewRequestError(acp.NewInvalidParams(nil).Code, err.Error(), nil)
}

// NotFound is ACP's error for a resource that does not exist.
func NotFound(message string) error { return acp.NewRequestError(-32002, message, nil) }

// Base answers the methods that a Harness does not offer.
type Base struct{}

// Cancel has nothing to do: the SDK ends the context of the session's prompt.
func (Base) Cancel(context.Context, acp.CancelNotification) error { return nil }

// Authenticate is not offered.
func (Base) Authenticate(context.Context, acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, acp.NewMethodNotFound(acp.AgentMethodAuthenticate)
}

// Logout is not offered.
func (Base) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

// ListSessions is not offered.
func (Base) ListSessions(context.Context, acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	return acp.ListSessionsResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionList)
}

// DeleteSession is not offered.
func (Base) DeleteSession(context.Context, acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	return acp.DeleteSessionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionDelete)
}

// SetSessionMode is not offered.
func (Base) SetSessionMode(context.Context, acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	return acp.SetSessionModeResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionSetMode)
}

// SetSessionConfigOption is not offered.
func (Base) SetSessionConfigOption(context.Context, acp.SetSessionConfigOptionRequest) (acp.SetSessionConfigOptionResponse, error) {
	return acp.SetSessionConfigOptionResponse{}, acp.NewMethodNotFound(acp.AgentMethodSessionSetConfigOption)
}
