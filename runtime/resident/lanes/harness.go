package lanes

import (
	"context"

	"free4chat-agent/acp"
	"free4chat-agent/internal/proc"
)

// Spawn starts a Harness, in a copy if site is not nil.
type Spawn func(ctx context.Context, site Site) (Process, error)

// Site adapts a Harness to the copy that it is to work in.
type Site func(acp.Config) acp.Config

// Process is a running Harness. Its errors are those of package acp.
type Process interface {
	Capabilities() acp.Capabilities
	// Open loads the session with that id, or makes a new one if it is empty.
	Open(ctx context.Context, id, cwd string) (*Session, error)
	ListSessions(ctx context.Context, cwd, cursor string) ([]acp.SessionInfo, string, error)
	Pid() int
	Usage() proc.Usage
	Done() <-chan struct{}
	Err() error
	Close()
}

// Session is an open conversation.
type Session struct {
	ID   string
	Meta acp.Meta
	Conversation
}

// Conversation is what can be done in a Session.
type Conversation interface {
	Prompt(ctx context.Context, prompt acp.Prompt, handler acp.Handler) (acp.Result, error)
	Controls() acp.Controls
	SetMode(ctx context.Context, id string) error
	SetOption(ctx context.Context, id, value string) error
	Close(ctx context.Context) error
}

// Child returns a Spawn that starts real processes.
func Child(config acp.Config) Spawn {
	return func(ctx context.Context, site Site) (Process, error) {
		config := config
		if site != nil {
			config = site(config)
		}
		h, err := acp.Start(ctx, config)
		if err != nil {
			return nil, err
		}
		return child{h}, nil
	}
}

type child struct{ *acp.Harness }

func (c child) Open(ctx context.Context, id, cwd string) (*Session, error) {
	var s *acp.Session
	var err error
	if id == "" {
		s, err = c.NewSession(ctx, cwd)
	} else {
		s, err = c.LoadSession(ctx, id, cwd)
	}
	if err != nil {
		return nil, err
	}
	return &Session{ID: s.ID, Meta: s.Meta, Conversation: s}, nil
}
