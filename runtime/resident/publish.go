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

// display is what the resident shows of its state.
type display struct{ *core }

// publish gives the board the present state. The board skips what is not new.
func (d display) publish() {
	if d.ending != notEnding {
		return
	}
	for _, s := range d.Scopes.Live {
		d.board.SetActivity(d.activity(s))
		if s.Name != scope.Room {
			d.board.SetExecution(d.execution(s), false)
		}
	}
	if first := d.sessionOf(scope.Room); first != nil && len(d.controls.Commands) == 0 {
		d.learnCommands(first.Controls()) // advertised a moment after it opened
	}
	if d.link.Seat().Room().ShowsInfo() {
		d.board.SetInfo(d.info())
	}
}

func (d display) activity(s *scope.Scope) room.Activity {
	a := room.Activity{ScopeID: s.Name}
	switch j := d.jobs[s.Name]; {
	case j != nil && d.cards.Waiting(j.task.ID):
		a.State, a.TurnSequence = new(room.WaitingApproval), j.Event.Seq
	case j != nil:
		a.State, a.TurnSequence = new(room.Working), j.Event.Seq
	case s.Name == scope.Room && len(s.Queue) > 0 && s.Phase != scope.Parked:
		a.State, a.TurnSequence = new(room.Queued), s.Queue[0].Event.Seq
	}
	return a
}

func (d display) execution(s *scope.Scope) room.Execution {
	t := d.task(s.Name)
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

func (d display) info() room.AgentInfo {
	c, offer := d.config, handoff.Controls(d.controls)
	label := func(text string) string { return room.Cut(plain.Line(d.secrets.String(text)), maxLabel) }
	info := room.AgentInfo{
		Harness: label(c.Harness.Launcher.Name), Model: label(d.welcome.Model), SuggestedTasks: c.SuggestedTasks,
		Modes: offer.Modes, DefaultModeID: offer.CurrentModeID, ScopeModes: map[string]string{}, MissesSpeech: d.missesSpeech,
		Copies: d.inCopies,
	}
	if c.Harness.Dir != c.Workspace {
		info.Project = label(filepath.Base(c.Harness.Dir))
	}
	for _, notice := range d.notices() {
		info.Notices = append(info.Notices, room.Cut(d.secrets.String(notice), maxNotice))
	}
	for _, command := range d.controls.Commands[:min(len(d.controls.Commands), maxCommands)] {
		info.Commands = append(info.Commands, room.SlashCommand{Name: label(command.Name), Description: label(command.Description)})
	}
	// An open session shows the mode that it is in, which a standing grant may
	// have changed. Any other will be given the one chosen.
	modes := map[string]string{scope.Room: d.Chat.Choice.Mode}
	for _, t := range d.Tasks {
		if t.Choice.Mode != "" {
			modes[t.Scope()] = t.Choice.Mode
		}
	}
	for _, s := range d.Scopes.Live {
		if session := d.sessionOf(s.Name); session != nil {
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
