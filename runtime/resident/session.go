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
)

// maxLoadFailures is how often loading a session may kill or stall the Harness
// before the session is given up.
const maxLoadFailures = 2

func (r *Resident) projectOf(choice handoff.Choice) string {
	return cmp.Or(choice.Cwd, r.config.Harness.Dir)
}

// openSession returns the session that a job's scope had, or else a new one. A
// session that a person handed over is never replaced.
func (r *Resident) openSession(ctx context.Context, j *job, hold *lanes.Hold) (*lanes.Session, error) {
	cwd, adopted := r.projectOf(j.task.Choice), j.task.Choice.SessionID
	id := cmp.Or(adopted, j.Session.ID)
	if session := hold.Session(id); session != nil {
		return session, nil
	}
	if (adopted != "" || j.Session.Used) && r.loadable && j.task.LoadFailures < maxLoadFailures {
		session, err := hold.Open(ctx, id, cwd)
		switch code := acp.CodeOf(err); {
		case err == nil || ctx.Err() != nil || code == acp.CodeSignIn || code == acp.CodeControl:
			return session, err
		case code != acp.CodeRefused:
			r.later(func() { r.task(j.task.scope()).LoadFailures++ })
			return nil, err
		}
		r.log.Warn().Str("scope", scopeKey(j.task.scope())).Msg("session_not_loaded")
	}
	if adopted != "" {
		return nil, errOrphaned
	}
	return hold.Open(ctx, "", cwd)
}

// opened records a job's session, and returns what that must first be told.
func (r *Resident) opened(j *job, session *lanes.Session, hadSession bool) prompt.Opening {
	t, adopted := r.task(j.task.scope()), j.task.Choice.SessionID != ""
	t.Availability, t.LoadFailures = "", 0
	r.learnCommands(session.Controls())
	if session.ID != j.Session.ID {
		r.Scopes.Opened(t.scope(), session.ID, adopted)
		r.commitSoon()
		if hadSession && !adopted {
			t.HadSession, t.Replaced = false, true
			r.notify(t, "I could not continue our earlier conversation, so I am starting a new one and do not remember it.")
		}
	}
	switch {
	case r.Scopes.Find(t.scope()).Session.Primed:
		return prompt.Continued
	case adopted:
		return prompt.Adopted
	case t.Replaced:
		return prompt.Replacement
	default:
		return prompt.Fresh
	}
}

func (r *Resident) harnessDied(sessionIDs []string, cause error) {
	if r.ending != notEnding {
		return
	}
	// The cause may quote the Harness's output, which has a log of its own.
	r.log.Warn().Str("code", string(acp.CodeOf(cause))).Int("sessions", len(sessionIDs)).Msg("harness_exited")
	for _, s := range r.Scopes.Live {
		if !r.loadable && slices.Contains(sessionIDs, s.Session.ID) {
			r.sessionLost(s)
		}
	}
}

// applyChoice gives a session the latest mode and options chosen for its scope.
func (r *Resident) applyChoice(ctx context.Context, name string, session *lanes.Session) error {
	select {
	case r.modeGate <- struct{}{}:
		defer func() { <-r.modeGate }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var choice handoff.Choice
	r.do(func() { choice = r.task(name).Choice })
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
func (r *Resident) changeMode(name string, e room.Event) {
	if !e.Addressed || !e.Participant.CanApprove() || r.ending != notEnding {
		return
	}
	t, mode := r.task(name), e.Mode.ModeID
	unchanged := func(why string) {
		r.notify(t, fmt.Sprintf("I did not change to the mode %s. %s", reply.Code(mode), why))
	}
	if choice := (handoff.Choice{Mode: mode}); mode == "" || !choice.Offered(handoff.Controls(r.controls)) {
		unchanged("My Harness does not offer it.")
		return
	}
	if err := r.auditMode(t.ID, mode, e.Participant); err != nil {
		unchanged(explain(errUnsaved))
		return
	}
	before := t.Choice.Mode
	t.Choice.Mode, r.changed = mode, true
	session := r.sessionOf(name)
	if session == nil {
		return
	}
	r.working.Go(func() {
		err := r.applyChoice(r.working.ctx, name, session)
		r.later(func() { // this also has the new mode published
			if err != nil && !errors.Is(err, context.Canceled) && acp.CodeOf(err) != acp.CodeExited && t.Choice.Mode == mode {
				t.Choice.Mode = before
				unchanged(explain(err))
			}
		})
	})
}

// followMode forgets a chosen mode that the session left during a turn, as by a
// slash command. Applying it again could widen what an approver had narrowed.
func (r *Resident) followMode(t *task, j *job) {
	if s := r.sessionOf(t.scope()); s != nil && t.Choice.Mode == j.task.Choice.Mode && s.Controls().Mode != t.Choice.Mode {
		t.Choice.Mode = ""
	}
}

// auditMode records a choice of mode. One that may let the Harness act unasked
// from now on is a standing grant.
func (r *Resident) auditMode(taskID, mode string, by room.Author) error {
	usual := mode == r.controls.Mode && r.config.Harness.Mode == ""
	return r.config.Store.Record(store.Decision{
		InstanceID: r.config.InstanceID, RoomID: r.welcome.RoomID, TaskID: taskID,
		Kind: "switch_mode", What: "Change to the mode " + mode, OptionID: mode,
		Outcome: store.Allowed, Standing: !usual && !r.config.Harness.Launcher.Cautious(mode), Who: by.Name, WhoID: by.ID,
	})
}

// sessionOf returns a scope's session if it is open.
func (r *Resident) sessionOf(name string) *lanes.Session {
	if s := r.Scopes.Find(name); s != nil {
		return r.pool.Session(s.Lane, s.Session.ID)
	}
	return nil
}
