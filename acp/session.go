package acp

import (
	"context"
	"encoding/json"
	"slices"
)

// maxEarly bounds the updates held for sessions that are still opening.
const maxEarly = 64

// Session is one conversation with a Harness. It lasts until it is closed or
// the Harness ends, and is safe for concurrent use.
type Session struct {
	ID   string
	Cwd  string
	Meta Meta // of the reply that opened it

	h *Harness
	// Guarded by h.mu.
	controls Controls
	turn     *turn
	late     *lateText // of the last turn
}

// NewSession starts a conversation in cwd, in the configured mode and model.
func (h *Harness) NewSession(ctx context.Context, cwd string) (*Session, error) {
	return h.open(ctx, "", cwd)
}

// LoadSession continues an earlier conversation, in the configured mode and
// model. If the Harness cannot resume without replaying it, the replay is dropped.
func (h *Harness) LoadSession(ctx context.Context, id, cwd string) (*Session, error) {
	if !h.capabilities.Load || id == "" {
		return nil, h.errorf(CodeUnsupported, "cannot continue an earlier conversation.")
	}
	return h.open(ctx, id, cwd)
}

func (h *Harness) open(ctx context.Context, id, cwd string) (*Session, error) {
	s := &Session{ID: id, Cwd: cwd, h: h}
	meta, err := s.attach(ctx)
	if err != nil {
		return nil, err
	}
	s.Meta = meta
	if err := s.configure(ctx); err != nil {
		_ = s.Close(ctx) // it must not be used in a mode that nobody chose
		return nil, err
	}
	return s, nil
}

// attach has the Harness create or load the session, and routes its updates.
func (s *Session) attach(ctx context.Context) (Meta, error) {
	h := s.h
	method, params := "session/new", object{"cwd": s.Cwd, "mcpServers": []any{}}
	if s.ID != "" {
		method, params["sessionId"] = "session/load", s.ID
		if h.capabilities.Resume {
			method = "session/resume"
		}
	}
	var opened struct {
		SessionID string
		Meta      Meta `json:"_meta"`
		wireControls
	}
	h.mu.Lock()
	h.opening, s.late = h.opening+1, nil
	h.mu.Unlock()
	err := h.signedIn(ctx, method, params, &opened)

	h.mu.Lock()
	defer h.mu.Unlock()
	early := h.early
	if h.opening--; h.opening == 0 {
		h.early = nil
	}
	if err != nil {
		return nil, err
	}
	if s.ID == "" {
		if s.ID = opened.SessionID; s.ID == "" {
			return nil, h.errorf(CodeProtocol, "answered session/new without a sessionId. %s", h.config.Launcher.checkAdvice())
		}
	}
	h.sessions[s.ID] = s
	s.controls = opened.controls(s.controls.Commands)
	for _, n := range early {
		if n.SessionID == s.ID {
			s.controls.apply(n.Update)
		}
	}
	return opened.Meta, nil
}

// Close forgets the session and lets the Harness release it. A Harness that
// can load sessions can load it again.
func (s *Session) Close(ctx context.Context) error {
	s.h.mu.Lock()
	if s.h.sessions[s.ID] == s {
		delete(s.h.sessions, s.ID)
	}
	s.h.mu.Unlock()
	if !s.h.capabilities.Close {
		return nil
	}
	return s.h.request(ctx, "session/close", object{"sessionId": s.ID}, nil)
}

// SessionInfo describes a conversation that a Harness has stored.
type SessionInfo struct {
	ID        string `json:"sessionId"`
	Cwd       string `json:"cwd"`
	Title     string `json:"title"`
	UpdatedAt string `json:"updatedAt"` // RFC 3339, or empty
}

// ListSessions returns one page of stored conversations, of the project cwd or
// of all if that is empty, and the cursor of the next page if there is one.
func (h *Harness) ListSessions(ctx context.Context, cwd, cursor string) ([]SessionInfo, string, error) {
	if !h.capabilities.List {
		return nil, "", h.errorf(CodeUnsupported, "cannot list its conversations.")
	}
	params := object{}
	if cwd != "" || h.config.Launcher.ID == "pi" { // pi takes a missing cwd to mean its last one
		params["cwd"] = cwd
	}
	if cursor != "" {
		params["cursor"] = cursor
	}
	var page struct {
		Sessions   []SessionInfo
		NextCursor string
	}
	if err := h.signedIn(ctx, "session/list", params, &page); err != nil {
		return nil, "", err
	}
	return slices.DeleteFunc(page.Sessions, func(s SessionInfo) bool { return s.ID == "" }), page.NextCursor, nil
}

// notification is the params of session/update.
type notification struct {
	SessionID string
	Update    wireUpdate
}

// onUpdate runs on the link's reader. What is not a control and comes well
// outside a turn, such as replayed history, is dropped.
func (h *Harness) onUpdate(params json.RawMessage) {
	var n notification
	decode(params, &n)
	var running *turn
	var late *lateText
	h.mu.Lock()
	s := h.sessions[n.SessionID]
	if s != nil {
		s.controls.apply(n.Update)
		running, late = s.turn, s.late
	} else if n.Update.isControl() && h.opening > 0 && len(h.early) < maxEarly {
		// Some agents announce commands before they return the session's id.
		h.early = append(h.early, n)
	}
	h.mu.Unlock()
	if running != nil {
		running.update(n.Update)
	} else {
		late.update(n.Update)
	}
}

func (h *Harness) onOversize(params json.RawMessage, size int) {
	h.log.note("dropped a message that was over the size limit: " + string(params))
	if running := h.turnOf(params); running != nil {
		var n notification
		decode(params, &n)
		running.dropped(n.Update.ToolCallID, size)
	}
}
