// Package handoff lets a person start a Task in one of the Harness's own
// sessions, or in a project that it knows. Session ids and paths stay on this
// machine: a Room sees only short-lived tokens, each good for one Human.
//
// Choices is a plain value. It is given the time, and does no I/O.
package handoff

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"free4chat-agent/room"
)

const (
	reservationLife = 2 * time.Minute
	maxReservations = 16
	maxSessionID    = 256
)

// The refusals of a session control.
const (
	Unsupported        room.Code = "session_continuation_unsupported"
	Invalid            room.Code = "invalid_session_control"
	Busy               room.Code = "session_control_busy"
	Expired            room.Code = "session_selection_expired"
	Unavailable        room.Code = "session_continuation_unavailable"
	ProjectUnavailable room.Code = "task_project_unavailable"
	ControlUnavailable room.Code = "task_harness_control_unavailable"
)

// Choice is how a person wants a conversation to run. The zero value is a new
// session in the resident's project, with the Harness's first settings.
type Choice struct {
	SessionID string            `json:"sessionId,omitempty"`
	Cwd       string            `json:"cwd,omitempty"`
	Mode      string            `json:"mode,omitempty"`
	Options   map[string]string `json:"options,omitempty"`
}

// IsZero reports whether nothing was chosen.
func (c Choice) IsZero() bool {
	return c.SessionID == "" && c.Cwd == "" && c.Mode == "" && len(c.Options) == 0
}

type reservation struct {
	taskID string
	choice Choice
	until  time.Time
}

type armed struct {
	choice Choice
	human  string
	after  int64
}

// Choices holds the choices that wait for their Task. The zero value is ready.
type Choices struct {
	sessions, projects, pages tokens
	// A reservation stays after it expires, so that its Task fails rather than
	// starts in some other place than the one chosen.
	reservations []reservation
	armed        *armed
}

// Select resolves the token of a prepare control. A session token works once.
func (cs *Choices) Select(now time.Time, c *room.SessionControl) (Choice, error) {
	if c.TaskRequestID == "" || (c.SessionToken == "") == (c.ProjectToken == "") {
		return Choice{}, Invalid
	}
	t, ok := cs.projects.find(now, c.HumanParticipantID, c.ProjectToken)
	if c.SessionToken != "" {
		if t, ok = cs.sessions.find(now, c.HumanParticipantID, c.SessionToken); ok {
			cs.sessions.remove(c.SessionToken)
		}
	}
	if !ok {
		return Choice{}, Expired
	}
	return Choice{SessionID: t.sessionID, Cwd: t.Cwd, Mode: c.ModeID, Options: c.ConfigOptions}, nil
}

// Reserve keeps a choice for a Task that is about to be made.
func (cs *Choices) Reserve(now time.Time, taskID string, choice Choice) {
	cs.Cancel(taskID)
	cs.reservations = appendBounded(cs.reservations, reservation{taskID, choice, now.Add(reservationLife)}, maxReservations)
}

// Cancel drops the reservation of a Task.
func (cs *Choices) Cancel(taskID string) {
	cs.reservations = slices.DeleteFunc(cs.reservations, func(r reservation) bool { return r.taskID == taskID })
}

// Holds reports whether a session is waiting for a Task.
func (cs *Choices) Holds(now time.Time, sessionID string) bool {
	return cs.armed != nil && cs.armed.choice.SessionID == sessionID ||
		slices.ContainsFunc(cs.reservations, func(r reservation) bool { return r.choice.SessionID == sessionID && now.Before(r.until) })
}

// Arm keeps the operator's choice for the first Task above a sequence that the
// named Human starts. With no name, that Human must be alone in the Room.
func (cs *Choices) Arm(choice Choice, human string, after int64) error {
	id := choice.SessionID
	switch {
	case id == "" || len(id) > maxSessionID || strings.ContainsFunc(id, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errors.New("a session id has 1 to 256 characters and no spaces; find one with: handoff --list")
	case cs.armed != nil:
		return errors.New("a session is already waiting for a Task; take it back first with: handoff --clear")
	}
	cs.armed = &armed{choice, human, after}
	return nil
}

// Armed reports whether the operator's choice is waiting, and for whom.
func (cs *Choices) Armed() (human string, ok bool) {
	if cs.armed == nil {
		return "", false
	}
	return cs.armed.human, true
}

// Disarm drops the operator's choice.
func (cs *Choices) Disarm() error {
	if cs.armed == nil {
		return errors.New("no session is waiting for a Task; hand one over with: handoff --adopt")
	}
	cs.armed = nil
	return nil
}

// Claim returns what was chosen for a Human's new Task, which may be nothing.
// It fails with Expired if the Task has come too late.
func (cs *Choices) Claim(now time.Time, request room.Event, roster []room.RosterEntry) (Choice, error) {
	taskID := request.Collab.RequestID
	if i := slices.IndexFunc(cs.reservations, func(r reservation) bool { return r.taskID == taskID }); i >= 0 {
		r := cs.reservations[i]
		if cs.Cancel(taskID); !now.Before(r.until) {
			return Choice{}, Expired
		}
		return r.choice, nil
	}
	a, from := cs.armed, request.Participant.ID
	if a == nil || request.Sequence <= a.after {
		return Choice{}, nil
	}
	alone := !slices.ContainsFunc(roster, func(p room.RosterEntry) bool { return p.Kind == room.Human && p.ID != from })
	if a.human == from || a.human == "" && alone {
		cs.armed = nil
		return a.choice, nil
	}
	return Choice{}, nil
}

func appendBounded[S ~[]E, E any](s S, e E, limit int) S {
	return append(slices.Delete(s, 0, max(0, len(s)+1-limit)), e)
}
