package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/runtime/resident/lanes"
)

const (
	controlTimeout = 18 * time.Second // a Room waits 20
	maxListPages   = 3
)

// handoffs lets people start a Task in one of the Harness's own sessions.
type handoffs struct {
	*core
	sessions  *sessions
	choices   handoff.Choices
	answering bool // a session control is being answered
}

func (h *handoffs) checkHandoff() error {
	if l := h.config.Harness.Launcher; !l.Handoff {
		return fmt.Errorf("%s cannot continue its own sessions in a Room; docs/agents.md says which Harnesses can", l.Name)
	}
	return nil
}

// ListSessions returns one page of the Harness's own sessions, in the project
// cwd or in all, and the cursor of the next page.
func (h *handoffs) ListSessions(ctx context.Context, cwd, cursor string) ([]acp.SessionInfo, string, error) {
	if err := h.checkHandoff(); err != nil {
		return nil, "", err
	}
	hold, err := h.pool.Acquire(ctx, lanes.Key{}, nil)
	if err != nil {
		return nil, "", err
	}
	defer hold.Release()
	return hold.ListSessions(ctx, cwd, cursor)
}

// Adopt hands a session to the next Task that the named Human starts. With no
// name, that Human must be the only one in the Room. cwd may be empty.
func (h *handoffs) Adopt(sessionID, humanID, cwd string) error {
	if err := h.checkHandoff(); err != nil {
		return err
	}
	if cwd != "" && !isDir(cwd) {
		return fmt.Errorf("%s is not a directory; give --cwd the absolute path of the session's project", cwd)
	}
	err := errors.New("the Agent has left its Room")
	h.do(func() {
		if _, armed := h.choices.Armed(); !armed && sessionID != "" && h.inUse(sessionID) {
			err = errors.New("that session is already part of a conversation in this Room")
			return
		}
		err = h.choices.Arm(handoff.Choice{SessionID: sessionID, Cwd: cwd}, humanID, h.Scopes.Cursor)
	})
	return err
}

// Handoff says whether a session waits for a Task.
func (h *handoffs) Handoff() (state Handoff) {
	h.view(func() { state.HumanParticipantID, state.Armed = h.choices.Armed() })
	return state
}

// ClearHandoff takes back the session that waits for a Task.
func (h *handoffs) ClearHandoff() error {
	err := errors.New("the Agent has left its Room")
	h.do(func() { err = h.choices.Disarm() })
	return err
}

// inUse reports whether a session backs a scope, or is about to.
func (h *handoffs) inUse(sessionID string) bool {
	return h.choices.Holds(time.Now(), sessionID) || h.backs(sessionID)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.IsAbs(path)
}

// sessionControl answers a Human's list or prepare, off the loop and one at a time.
func (h *handoffs) sessionControl(c *room.SessionControl) {
	if h.ending != notEnding {
		return
	}
	var refusal error
	human := h.present(c.HumanParticipantID)
	switch {
	case c.Operation == room.OpCancel:
		h.choices.Cancel(c.TaskRequestID)
		return
	case h.checkHandoff() != nil:
		refusal = handoff.Unsupported
	case human == nil || !human.CanApprove() || c.Operation != room.OpList && c.Operation != room.OpPrepare:
		refusal = handoff.Invalid
	case h.answering:
		refusal = handoff.Busy
	default:
		h.answering = true
	}
	h.working.Go(func() {
		ctx, cancel := context.WithTimeout(h.working.ctx, controlTimeout)
		defer cancel()
		var result room.SessionResult
		err := refusal
		if err == nil {
			if c.Operation == room.OpList {
				result, err = h.list(ctx, c)
			} else {
				h.do(func() { err = h.prepare(c, human.Author) })
			}
			h.do(func() { h.answering = false })
		}
		result.Operation, result.RequestID, result.OK = c.Operation, c.RequestID, err == nil
		if code, _ := errors.AsType[room.Code](err); err != nil {
			result.Error = cmp.Or(code, handoff.Unavailable)
		}
		if conn, err := h.link.Ready(ctx); err == nil {
			_ = conn.Answer(ctx, result) // the Room times out a control that gets no answer
		}
	})
}

func (h *handoffs) list(ctx context.Context, c *room.SessionControl) (page room.SessionResult, err error) {
	var query handoff.Query
	if h.do(func() { query, err = h.choices.Query(time.Now(), c) }); err != nil {
		return page, err
	}
	listing := handoff.Listing{NextCursor: query.Cursor}
	for range maxListPages {
		rows, next, err := h.ListSessions(ctx, query.Cwd, listing.NextCursor)
		if err != nil {
			return page, err
		}
		if listing.Sessions, listing.NextCursor = append(listing.Sessions, rows...), next; next == "" {
			break
		}
	}
	h.do(func() {
		listing.Sessions = slices.DeleteFunc(listing.Sessions, func(s acp.SessionInfo) bool { return !h.isProject(s.Cwd) })
		if h.isProject(h.config.Harness.Dir) {
			listing.Projects = []string{h.config.Harness.Dir}
		}
		for i, s := range listing.Sessions {
			listing.Sessions[i].Title = h.secrets.String(s.Title)
			listing.Projects = append(listing.Projects, s.Cwd)
		}
		listing.Sessions = slices.DeleteFunc(listing.Sessions, func(s acp.SessionInfo) bool { return h.inUse(s.ID) })
		page = h.choices.Page(time.Now(), c.HumanParticipantID, query, listing)
		page.Controls = new(handoff.Controls(h.controls))
	})
	return page, nil
}

// isProject tells a person's directory from the private workspace of a resident,
// and from a copy.
func (h *handoffs) isProject(dir string) bool {
	workspace := h.config.Workspace != "" && cards.Within(filepath.Dir(h.config.Workspace), dir)
	return filepath.IsAbs(dir) && !workspace && (h.config.Keeper == nil || !cards.Within(h.config.Keeper.Home(), dir))
}

func (h *handoffs) prepare(c *room.SessionControl, by room.Author) error {
	choice, err := h.choices.Select(time.Now(), c)
	switch {
	case err != nil:
		return err
	case choice.SessionID != "" && h.inUse(choice.SessionID):
		return handoff.Unavailable
	case !isDir(choice.Cwd):
		return handoff.ProjectUnavailable
	case !choice.Offered(handoff.Controls(h.controls)):
		return handoff.ControlUnavailable
	case choice.Mode != "" && choice.Mode != h.controls.Mode:
		if err := h.sessions.auditMode(c.TaskRequestID, choice.Mode, by); err != nil {
			return err
		}
	}
	h.choices.Reserve(time.Now(), c.TaskRequestID, choice)
	return nil
}
