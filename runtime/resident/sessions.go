package resident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/runtime/resident/lanes"
	"free4chat-agent/runtime/resident/prompt"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/store"
	"free4chat-agent/runtime/task"
	"free4chat-agent/scope"
)

// maxLoadFailures is how often loading a session may kill or stall the Harness
// before the session is given up.
const maxLoadFailures = 2

// sessions opens each scope's session with the Harness, and keeps it in the mode
// that was chosen.
type sessions struct {
	*core
	modeGate chan struct{} // held while a mode is applied between turns
}

// open returns the session that a job's scope had, or else a new one. A
// session that a person handed over is never replaced.
func (s *sessions) open(ctx context.Context, j *job, hold *lanes.Hold, cwd string) (*lanes.Session, error) {
	adopted := j.task.Choice.SessionID
	id := cmp.Or(adopted, j.Session.ID)
	if session := hold.Session(id); session != nil {
		return session, nil
	}
	if (adopted != "" || j.Session.Used) && s.loadable && j.task.LoadFailures < maxLoadFailures {
		session, err := hold.Open(ctx, id, cwd)
		switch code := acp.CodeOf(err); {
		case err == nil || ctx.Err() != nil || code == acp.CodeSignIn || code == acp.CodeControl:
			return session, err
		case code != acp.CodeRefused:
			s.later(func() { s.task(j.task.Scope()).LoadFailures++ })
			return nil, err
		}
		s.log.Warn().Str("scope", scopeKey(j.task.Scope())).Msg("session_not_loaded")
	}
	if adopted != "" {
		return nil, errOrphaned
	}
	return hold.Open(ctx, "", cwd)
}

// opened records a job's session, and returns what that must first be told.
func (s *sessions) opened(j *job, session *lanes.Session, hadSession bool) prompt.Opening {
	t, adopted := s.task(j.task.Scope()), j.task.Choice.SessionID != ""
	t.Availability, t.LoadFailures = "", 0
	s.learnCommands(session.Controls())
	if session.ID != j.Session.ID {
		s.Scopes.Opened(t.Scope(), session.ID, adopted)
		s.commitSoon(s.loop)
		if hadSession && !adopted {
			s.mail.tell(t, t.ReplaceSession(s.config.Harness.Launcher.ID == acp.ProtoID)...)
		}
	}
	switch {
	case s.Scopes.Find(t.Scope()).Session.Primed:
		return prompt.Continued
	case adopted:
		return prompt.Adopted
	case t.Replaced:
		return prompt.Replacement
	default:
		return prompt.Fresh
	}
}

// restore returns to a Task's scope the session that was kept for it,
// unless a person has since handed that to another Task.
func (s *sessions) restore(t *task.Task) {
	session := t.Session
	if t.Session = (scope.Session{}); session.ID == "" {
		return
	}
	// Equal ids alone mean nothing: a Harness may count from 1 in each sandbox.
	if slices.ContainsFunc(s.Tasks, func(o *task.Task) bool { return o != t && !o.Orphaned && o.Choice.SessionID == session.ID }) {
		t.LoseSession(session.Adopted)
	} else {
		s.Scopes.Restore(t.Scope(), session)
	}
}

// retire lets go of the scopes that made room for another.
func (s *sessions) retire(a scope.Admission) {
	if old := a.Released; old != nil {
		s.log.Info().Str("scope", scopeKey(old.Name)).Msg("scope_released")
		s.release(old)
		s.board.SetActivity(room.Activity{ScopeID: old.Name}) // its last turn may have ended in this round
	}
	if old := a.Forgotten; old != nil {
		if s.loadable && old.Session.Used {
			s.task(old.Name).Session = old.Session
		} else {
			s.sessionLost(old)
		}
		s.board.SetExecution(display{s.core}.execution(old), true)
	}
	if old := a.Released; old != nil && s.Scopes.Find(old.Name) != nil {
		s.board.SetExecution(display{s.core}.execution(old), false)
	}
}

// release frees a scope's session, and its process and copy if it has its own.
func (s *sessions) release(old *scope.Scope) {
	name, key := old.Name, s.process(old.Name, old.Lane)
	if s.pool.Drop(key, old.Session.ID); key.Scope == "" || s.ending != notEnding {
		return
	}
	stop := func() (idle bool) {
		s.do(func() { idle = !slices.Contains(s.Scopes.Live, s.Scopes.Find(name)) })
		if idle {
			s.pool.Stop(name)
		}
		return idle
	}
	s.working.Go(func() {
		if place := s.placeOf(name); place != nil {
			place.Vacate(stop)
		} else {
			stop()
		}
	})
}

func (s *sessions) died(sessionIDs []string, cause error) {
	if s.ending != notEnding {
		return
	}
	// The cause may quote the Harness's output, which has a log of its own.
	s.log.Warn().Str("code", string(acp.CodeOf(cause))).Int("sessions", len(sessionIDs)).Msg("harness_exited")
	for _, sc := range s.Scopes.Live {
		if !s.loadable && slices.Contains(sessionIDs, sc.Session.ID) {
			s.sessionLost(sc)
		}
	}
}

// applyChoice gives a session the latest mode and options chosen for its scope.
func (s *sessions) applyChoice(ctx context.Context, name string, session *lanes.Session) error {
	select {
	case s.modeGate <- struct{}{}:
		defer func() { <-s.modeGate }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var choice handoff.Choice
	s.do(func() { choice = s.task(name).Choice })
	for _, id := range slices.Sorted(maps.Keys(choice.Options)) {
		set := func(o acp.Option) bool { return o.ID == id && o.Current == choice.Options[id] }
		if slices.ContainsFunc(session.Controls().Options, set) {
			continue
		}
		if err := session.SetOption(ctx, id, choice.Options[id]); err != nil {
			return err
		}
	}
	if choice.Mode == "" {
		return nil
	}
	return session.SetMode(ctx, choice.Mode)
}

// changeMode carries out an approver's choice of mode, at once if the scope's
// session is open and otherwise before its next turn.
func (s *sessions) changeMode(name string, e room.Event) {
	if !e.Addressed || !e.Participant.CanApprove() || s.ending != notEnding {
		return
	}
	t, mode := s.task(name), e.Mode.ModeID
	unchanged := func(why string) {
		s.mail.notify(t, fmt.Sprintf("I did not change to the mode %s. %s", reply.Code(mode), why))
	}
	if choice := (handoff.Choice{Mode: mode}); mode == "" || !choice.Offered(handoff.Controls(s.controls)) {
		unchanged("My Harness does not offer it.")
		return
	}
	if err := s.auditMode(t.ID, mode, e.Participant); err != nil {
		unchanged(explain(errUnsaved))
		return
	}
	before := t.Choice.Mode
	if t.Choice.Mode, s.changed = mode, true; t.ID == "" {
		s.ModeForTasks = s.link.Seat().Room().ShowsOutcomes() // only then did the page say so
	}
	session := s.sessionOf(name)
	if session == nil {
		return
	}
	s.working.Go(func() {
		err := s.applyChoice(s.working.ctx, name, session)
		s.later(func() { // this also has the new mode published
			if err != nil && !errors.Is(err, context.Canceled) && acp.CodeOf(err) != acp.CodeExited && t.Choice.Mode == mode {
				t.Choice.Mode = before
				unchanged(explain(err))
			}
		})
	})
}

// followMode forgets a chosen mode that the session left during a turn, as by a
// slash command. Applying it again could widen what an approver had narrowed.
func (s *sessions) followMode(t *task.Task, j *job) {
	if sc := s.sessionOf(t.Scope()); sc != nil && t.Choice.Mode == j.task.Choice.Mode && sc.Controls().Mode != t.Choice.Mode {
		t.Choice.Mode = ""
	}
}

// auditMode records a choice of mode. One that may let the Harness act unasked
// from now on is a standing grant.
func (s *sessions) auditMode(taskID, mode string, by room.Author) error {
	usual := mode == s.controls.Mode && s.config.Harness.Mode == ""
	return s.config.Store.Record(store.Decision{
		InstanceID: s.config.InstanceID, RoomID: s.welcome.RoomID, TaskID: taskID,
		Kind: "switch_mode", What: "Change to the mode " + mode, OptionID: mode,
		Outcome: store.Allowed, Standing: !usual && !s.config.Harness.Launcher.Cautious(mode), Who: by.Name, WhoID: by.ID,
	})
}
