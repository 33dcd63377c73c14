package resident

import (
	"path/filepath"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/handoff"
	"free4chat-agent/scope"
)

// What of a Harness's description is shown.
const (
	maxCommands = 64
	maxNotice   = 2000
	maxLabel    = 128
)

// publish gives the board the present state. The board skips what is not new.
func (r *Resident) publish() {
	if r.ending != notEnding {
		return
	}
	for _, s := range r.Scopes.Live {
		r.board.SetActivity(r.activity(s))
		if s.Name != scope.Room {
			r.board.SetExecution(r.execution(s), false)
		}
	}
	if first := r.sessionOf(scope.Room); first != nil && len(r.controls.Commands) == 0 {
		r.learnCommands(first.Controls()) // advertised a moment after it opened
	}
	if r.has(room.ExtAgentInfo) {
		r.board.SetInfo(r.info())
	}
}

func (r *Resident) activity(s *scope.Scope) room.Activity {
	a := room.Activity{ScopeID: s.Name}
	switch j := r.jobs[s.Name]; {
	case j != nil && j.waiting:
		a.State, a.TurnSequence = new(room.WaitingApproval), j.Event.Seq
	case j != nil:
		a.State, a.TurnSequence = new(room.Working), j.Event.Seq
	case s.Name == scope.Room && len(s.Queue) > 0 && s.Phase != scope.Parked:
		a.State, a.TurnSequence = new(room.Queued), s.Queue[0].Event.Seq
	}
	return a
}

func (r *Resident) execution(s *scope.Scope) room.Execution {
	t := r.task(s.Name)
	e := room.Execution{
		TaskRequestID: t.ID, QueuedCount: len(s.Waiting()), CurrentTurnSequence: s.Current(),
		LastOutcome: t.LastOutcome, Availability: t.Availability,
	}
	switch {
	case s.Phase == scope.Running:
		e.Phase, e.Availability = room.PhaseRunning, ""
	case s.Phase == scope.Interrupting:
		e.Phase, e.Availability = room.PhaseInterrupting, ""
	case s.Phase == scope.BackingOff:
		e.Phase = room.PhaseRetrying
	case e.QueuedCount > 0:
		e.Phase = room.PhaseQueued
	}
	return e
}

func (r *Resident) info() room.AgentInfo {
	c, offer := r.config, handoff.Controls(r.controls)
	label := func(text string) string { return room.Cut(plain.Line(r.secrets.String(text)), maxLabel) }
	info := room.AgentInfo{
		Harness: label(c.Harness.Launcher.Name), Model: label(r.welcome.Model), SuggestedTasks: c.SuggestedTasks,
		Modes: offer.Modes, DefaultModeID: offer.CurrentModeID, ScopeModes: map[string]string{},
	}
	if c.Harness.Dir != c.Workspace {
		info.Project = label(filepath.Base(c.Harness.Dir))
	}
	for _, notice := range r.notices() {
		info.Notices = append(info.Notices, room.Cut(r.secrets.String(notice), maxNotice))
	}
	for _, command := range r.controls.Commands[:min(len(r.controls.Commands), maxCommands)] {
		info.Commands = append(info.Commands, room.SlashCommand{Name: label(command.Name), Description: label(command.Description)})
	}
	// An open session shows the mode that it is in, which a standing grant may
	// have changed. Any other will be given the one chosen.
	modes := map[string]string{scope.Room: r.Chat.Choice.Mode}
	for _, t := range r.Tasks {
		if t.Choice.Mode != "" {
			modes[t.scope()] = t.Choice.Mode
		}
	}
	for _, s := range r.Scopes.Live {
		if session := r.pool.Session(s.Lane, s.Session.ID); session != nil {
			modes[s.Name] = session.Controls().Mode
		}
	}
	for name, mode := range modes {
		if mode != "" && mode != info.DefaultModeID {
			info.ScopeModes[name] = label(mode)
		}
	}
	return info
}
