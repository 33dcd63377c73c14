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
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/scope"
)

const (
	controlTimeout = 18 * time.Second // a Room waits 20
	maxListPages   = 3
)

func (r *Resident) checkHandoff() error {
	if l := r.config.Harness.Launcher; !l.Handoff {
		return fmt.Errorf("%s cannot continue its own sessions in a Room; docs/harnesses.md lists the Harnesses that can", l.Name)
	}
	return nil
}

// ListSessions returns one page of the Harness's own sessions, in the project
// cwd or in all, and the cursor of the next page.
func (r *Resident) ListSessions(ctx context.Context, cwd, cursor string) ([]acp.SessionInfo, string, error) {
	if err := r.checkHandoff(); err != nil {
		return nil, "", err
	}
	hold, err := r.pool.Acquire(ctx, 0)
	if err != nil {
		return nil, "", err
	}
	defer hold.Release()
	return hold.ListSessions(ctx, cwd, cursor)
}

// Adopt hands a session to the next Task that the named Human starts. With no
// name, that Human must be the only one in the Room. cwd may be empty.
func (r *Resident) Adopt(sessionID, humanID, cwd string) error {
	if err := r.checkHandoff(); err != nil {
		return err
	}
	if cwd != "" && !isDir(cwd) {
		return fmt.Errorf("%s is not a directory; give --cwd the absolute path of the session's project", cwd)
	}
	err := errors.New("the Agent has left its Room")
	r.do(func() {
		if _, armed := r.handoff.Armed(); !armed && sessionID != "" && r.inUse(sessionID) {
			err = errors.New("that session is already part of a conversation in this Room")
			return
		}
		err = r.handoff.Arm(handoff.Choice{SessionID: sessionID, Cwd: cwd}, humanID, r.Scopes.Cursor)
	})
	return err
}

// Handoff says whether a session waits for a Task.
func (r *Resident) Handoff() (h Handoff) {
	r.view(func() { h.HumanParticipantID, h.Armed = r.handoff.Armed() })
	return h
}

// ClearHandoff takes back the session that waits for a Task.
func (r *Resident) ClearHandoff() error {
	err := errors.New("the Agent has left its Room")
	r.do(func() { err = r.handoff.Disarm() })
	return err
}

// inUse reports whether a session backs a scope, or is about to.
func (r *Resident) inUse(sessionID string) bool {
	return r.handoff.Holds(time.Now(), sessionID) ||
		slices.ContainsFunc(slices.Concat(r.Scopes.Live, r.Scopes.Released), func(s *scope.Scope) bool {
			t := r.task(s.Name)
			return !t.Orphaned && (s.Session.ID == sessionID || t.Choice.SessionID == sessionID)
		})
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.IsAbs(path)
}

// sessionControl answers a Human's list or prepare, off the loop and one at a time.
func (r *Resident) sessionControl(c *room.SessionControl) {
	if r.ending != notEnding {
		return
	}
	var refusal error
	human := r.present(c.HumanParticipantID)
	switch {
	case c.Operation == room.OpCancel:
		r.handoff.Cancel(c.TaskRequestID)
		return
	case r.checkHandoff() != nil:
		refusal = handoff.Unsupported
	case human == nil || !human.CanApprove() || c.Operation != room.OpList && c.Operation != room.OpPrepare:
		refusal = handoff.Invalid
	case r.answering:
		refusal = handoff.Busy
	default:
		r.answering = true
	}
	r.working.Go(func() {
		ctx, cancel := context.WithTimeout(r.working.ctx, controlTimeout)
		defer cancel()
		var result room.SessionResult
		err := refusal
		if err == nil {
			if c.Operation == room.OpList {
				result, err = r.list(ctx, c)
			} else {
				r.do(func() { err = r.prepare(c, human.Author) })
			}
			r.do(func() { r.answering = false })
		}
		result.Operation, result.RequestID, result.OK = c.Operation, c.RequestID, err == nil
		if code, _ := errors.AsType[room.Code](err); err != nil {
			result.Error = cmp.Or(code, handoff.Unavailable)
		}
		if conn, err := r.link.Ready(ctx); err == nil {
			_ = conn.Answer(ctx, result) // the Room times out a control that gets no answer
		}
	})
}

func (r *Resident) list(ctx context.Context, c *room.SessionControl) (page room.SessionResult, err error) {
	var query handoff.Query
	if r.do(func() { query, err = r.handoff.Query(time.Now(), c) }); err != nil {
		return page, err
	}
	listing := handoff.Listing{NextCursor: query.Cursor}
	for range maxListPages {
		rows, next, err := r.ListSessions(ctx, query.Cwd, listing.NextCursor)
		if err != nil {
			return page, err
		}
		if listing.Sessions, listing.NextCursor = append(listing.Sessions, rows...), next; next == "" {
			break
		}
	}
	r.do(func() {
		listing.Sessions = slices.DeleteFunc(listing.Sessions, func(s acp.SessionInfo) bool { return !r.isProject(s.Cwd) })
		if r.isProject(r.config.Harness.Dir) {
			listing.Projects = []string{r.config.Harness.Dir}
		}
		for i, s := range listing.Sessions {
			listing.Sessions[i].Title = r.secrets.String(s.Title)
			listing.Projects = append(listing.Projects, s.Cwd)
		}
		listing.Sessions = slices.DeleteFunc(listing.Sessions, func(s acp.SessionInfo) bool { return r.inUse(s.ID) })
		page = r.handoff.Page(time.Now(), c.HumanParticipantID, query, listing)
		page.Controls = new(handoff.Controls(r.controls))
	})
	return page, nil
}

// isProject tells a person's directory from the private workspace of a resident.
func (r *Resident) isProject(dir string) bool {
	inside, err := filepath.Rel(filepath.Dir(r.config.Workspace), dir)
	return filepath.IsAbs(dir) && (r.config.Workspace == "" || err != nil || !filepath.IsLocal(inside))
}

func (r *Resident) prepare(c *room.SessionControl, by room.Author) error {
	choice, err := r.handoff.Select(time.Now(), c)
	switch {
	case err != nil:
		return err
	case choice.SessionID != "" && r.inUse(choice.SessionID):
		return handoff.Unavailable
	case !isDir(choice.Cwd):
		return handoff.ProjectUnavailable
	case !choice.Offered(handoff.Controls(r.controls)):
		return handoff.ControlUnavailable
	case choice.Mode != "" && choice.Mode != r.controls.Mode:
		if err := r.auditMode(c.TaskRequestID, choice.Mode, by); err != nil {
			return err
		}
	}
	r.handoff.Reserve(time.Now(), c.TaskRequestID, choice)
	return nil
}
