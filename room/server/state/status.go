package state

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"free4chat-agent/room"
)

const maxActivities = 64

var (
	errDisconnected = room.CodeAgentDisconnected.Because("Open the event stream first.")
	errTooBusy      = room.Refuse("activity_capacity", "This Room shows at most %d activities.", maxActivities)
)

// CodeForeignScope refuses status for a Task that the Agent is not in. On the
// wire it is a 403 with the code of a malformed scope.
const CodeForeignScope room.Code = "foreign_scope"

// need refuses an extension that the Agent did not negotiate.
func (a Agent) need(e room.Extension) error {
	if !a.extensions.Has(e) {
		return room.Refuse("extension_required", "Ask for the %q extension when joining.", e)
	}
	return nil
}

func (a Agent) checkScope(scope string) error {
	switch {
	case !a.Connected:
		return errDisconnected
	case scope != room.RoomScope && a.r.task(room.TaskID(scope)).member(a.ID) == nil:
		return CodeForeignScope.Because("This Agent is not part of that Task.")
	}
	return nil
}

// SetActivity replaces what the Agent is shown to be doing in a scope.
func (a Agent) SetActivity(next room.Activity) (changed bool, err error) {
	if err := next.Check(); err != nil {
		return false, err
	}
	if err := a.checkScope(next.ScopeID); err != nil {
		return false, err
	}
	last, known := a.activity[next.ScopeID]
	switch {
	case next.State == nil:
		changed = known
		delete(a.activity, next.ScopeID)
	case !known && a.r.seats.activities() >= maxActivities:
		return false, errTooBusy
	default:
		changed = !known || *last.State != *next.State || last.TurnSequence != next.TurnSequence
		a.activity = with(a.activity, next.ScopeID, next)
	}
	if changed {
		a.r.version++
	}
	return changed, nil
}

func (all seats) activities() (n int) {
	for _, s := range all {
		n += len(s.activity)
	}
	return n
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// SetExecution replaces the Agent's state in a Task.
func (a Agent) SetExecution(e room.Execution) error {
	if err := e.Check(); err != nil {
		return err
	}
	t := a.r.task(e.TaskRequestID)
	m := t.member(a.ID)
	switch {
	case !a.Connected:
		return errDisconnected
	case m == nil:
		return room.CodeInvalidExecution.Because("This Agent is not part of that Task, or the Room no longer keeps it.")
	}
	m.execution = &e
	switch {
	case t.step.Terminal(): // the step says how it ended
	case e.CurrentTurnSequence > 0:
		t.stopped = false
	case e.LastOutcome == room.OutcomeInterrupted && a.seat == t.holder:
		t.stopped = true
	}
	t.revising = t.revising && (e.CurrentTurnSequence > 0 || e.QueuedCount > 0)
	a.r.version++
	return nil
}

// SetProgress replaces the provisional output of a turn. It is only for show,
// so what is too long is cut.
func (a Agent) SetProgress(p room.Progress) error {
	if err := a.need(room.ExtProgress); err != nil {
		return err
	}
	if !a.extensions.Has(room.ExtOutcomes) {
		p.Work = nil
	}
	if err := cmp.Or(p.Work.Check(), a.checkScope(p.ScopeID)); err != nil {
		return err
	}
	switch last, known := a.progress[p.ScopeID]; {
	case p.TurnSequence <= 0:
		delete(a.progress, p.ScopeID)
	case !known && len(a.progress) >= maxActivities:
		return errTooBusy
	default:
		p.Text, p.Tool = room.Cut(p.Text, room.MaxProgressText), room.Cut(p.Tool, room.MaxProgressLine)
		p.Plan = slices.Clone(p.Plan[:min(len(p.Plan), room.MaxPlanEntries)])
		for i, step := range p.Plan {
			p.Plan[i] = room.PlanEntry{Text: room.Cut(step.Text, room.MaxProgressLine), Status: room.Cut(step.Status, room.MaxCardKind)}
		}
		if reflect.DeepEqual(p.Work, last.Work) {
			p.Work = last.Work // by which a page knows that it has them
		}
		if onlyReworded(last, p) {
			a.r.redrafts++
		}
		a.progress = with(a.progress, p.ScopeID, p)
	}
	a.r.version++
	return nil
}

func onlyReworded(last, next room.Progress) bool {
	drafted := last.Text != "" && next.Text != ""
	last.Text = next.Text
	return drafted && reflect.DeepEqual(last, next)
}

// Drafts returns what some Agents have written so far in a scope, and the Room's
// layout: a number that rises with every change but those to such a text.
func (r *Room) Drafts(scope string, agentIDs []string) (texts []string, layout int64) {
	texts = make([]string, len(agentIDs))
	for i, id := range agentIDs {
		if s := r.seats.byID(id); s != nil {
			texts[i] = s.progress[scope].Text
		}
	}
	return texts, r.version - r.redrafts
}

// SetInfo replaces what people are told about the Agent.
func (a Agent) SetInfo(info room.AgentInfo) error {
	if err := a.need(room.ExtAgentInfo); err != nil {
		return err
	}
	a.setInfo(info)
	a.r.version++
	return nil
}

func (s *seat) setInfo(info room.AgentInfo) {
	encoded, _ := json.Marshal(info) // plain data
	s.info, s.infoBytes = &info, len(encoded)
}

// forgetStatus erases what was true only of the last connection.
func (s *seat) forgetStatus() {
	s.activity, s.progress = nil, nil
	for _, t := range s.r.tasks {
		if m := t.member(s.ID); m != nil {
			m.execution = nil
		}
	}
}
