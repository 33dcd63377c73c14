package scope

import (
	"cmp"
	"slices"
)

// Verdict is what became of an event.
type Verdict string

// The verdicts. A refused trigger is kept as context, and its sender must be
// told, except that one notice covers a whole pause.
const (
	Duplicate Verdict = "duplicate"
	Kept      Verdict = "kept" // as context for the scope's next turn
	Queued    Verdict = "queued"

	QueueFull   Verdict = "queue full"
	NoSlot      Verdict = "no slot"
	NoNewScope  Verdict = "no new scope" // for an Agent, until a Human speaks
	PauseBegins Verdict = "pause begins"
	StillPaused Verdict = "still paused"
)

// Admission is the effect of an event.
type Admission struct {
	Verdict Verdict
	// Released gave up its slot, and its session may be closed.
	Released *Scope
	// Forgotten has left the Table, and resumes only by Restore. It may be Released itself.
	Forgotten *Scope
}

// Receive takes the next event of the stream, where repeats are normal.
func (t *Table) Receive(e Event) Admission {
	if e.Seq <= t.Cursor {
		return Admission{Verdict: Duplicate}
	}
	t.Cursor = e.Seq
	a := t.admit(e)
	if a.Verdict != Queued {
		t.keep(e)
	}
	return a
}

// Prompt queues a trigger that is the Runtime's own, and so has no place in the
// stream. It takes the Cursor as its sequence, and counts as an Agent's.
func (t *Table) Prompt(name string, body []byte) Admission {
	return t.admit(Event{Seq: t.Cursor, Scope: name, Addressed: true, Body: body})
}

func (t *Table) admit(e Event) Admission {
	s := t.Find(e.Scope)
	if s != nil && e.Human {
		s.AgentTurns, s.Paused = 0, false
	}
	if e.Human {
		t.AgentScopes = 0
	}
	if !e.Addressed {
		return Admission{Verdict: Kept}
	}
	opens := s == nil
	if opens {
		s = &Scope{Name: e.Scope}
	}
	if s.Phase == Parked {
		s.Phase = Ready // even if e is refused, or a full queue would never move
	}
	switch limit := t.Config.MaxAgentTurns; {
	case s.Paused:
		return Admission{Verdict: StillPaused}
	case limit > 0 && s.AgentTurns >= limit:
		s.Paused = true
		return Admission{Verdict: PauseBegins}
	case limit > 0 && opens && t.AgentScopes/AgentScopesPerTurn >= limit:
		return Admission{Verdict: NoNewScope}
	case len(s.Queue) >= MaxQueue:
		return Admission{Verdict: QueueFull}
	}
	a := t.seat(s)
	if a.Verdict != Queued {
		return a
	}
	if !e.Human {
		s.AgentTurns++
	}
	if !e.Human && opens {
		t.AgentScopes++
	}
	trigger := Trigger{Event: e}
	t.claim(s, &trigger)
	s.Queue = append(s.Queue, trigger)
	if e.Urgent {
		s.promote(len(s.Queue) - 1)
	}
	return a
}

// seat makes s live, releasing another scope if it must.
func (t *Table) seat(s *Scope) Admission {
	a := Admission{Verdict: Queued}
	if slices.Contains(t.Live, s) {
		return a
	}
	if tasks := len(t.Live) - 1; tasks >= MaxLive {
		if a.Released = t.releasable(); a.Released == nil {
			return Admission{Verdict: NoSlot}
		}
	}
	// s leaves the window first, so that it is not what the release pushes out.
	t.Released = without(t.Released, s)
	if a.Released != nil {
		a.Forgotten = t.release(a.Released)
	}
	t.Live = append(t.Live, s)
	return a
}

// releasable returns the earliest scope that is closed and idle, preferring
// one whose session could be replaced.
func (t *Table) releasable() *Scope {
	var adopted *Scope
	for _, s := range t.Live[1:] {
		switch {
		case !s.Closed || len(s.Queue) > 0:
		case !s.Session.Adopted:
			return s
		case adopted == nil:
			adopted = s
		}
	}
	return adopted
}

func (t *Table) release(s *Scope) (forgotten *Scope) {
	t.Live = without(t.Live, s)
	if !t.Config.Loadable || !s.Session.Used {
		return s
	}
	t.Released = append(t.Released, s)
	if len(t.Released) > MaxReleased {
		forgotten = t.Released[0]
		t.Released = without(t.Released, forgotten)
	}
	return forgotten
}

// promote moves a trigger before those that wait. It stays behind a turn that
// has begun and behind triggers that were promoted earlier.
func (s *Scope) promote(i int) {
	trigger := s.Queue[i]
	trigger.Event.Urgent = true
	to := 0
	if s.Phase != Ready || s.Queue[0].Failures > 0 {
		to = 1
	}
	for to < i && s.Queue[to].Event.Urgent {
		to++
	}
	s.Queue = slices.Insert(slices.Delete(s.Queue, i, i+1), min(to, i), trigger)
}

// keep holds events as context, evicting the oldest when there is too much.
func (t *Table) keep(events ...Event) {
	size := 0
	for _, e := range events {
		if len(e.Body) > maxContextBytes {
			t.omit(e) // it would evict all the rest and then itself
			continue
		}
		t.Context = insert(t.Context, e)
	}
	for _, e := range t.Context {
		size += len(e.Body)
	}
	for len(t.Context) > maxContext || size > maxContextBytes {
		size -= len(t.Context[0].Body)
		t.omit(t.Context[0])
		t.Context = slices.Delete(t.Context, 0, 1)
	}
}

func (t *Table) omit(e Event) {
	if s := t.Find(e.Scope); s != nil {
		s.Omitted++
	}
}

// claim moves to a trigger the context of its scope that precedes it.
func (t *Table) claim(s *Scope, trigger *Trigger) {
	t.Context = slices.DeleteFunc(t.Context, func(e Event) bool {
		if e.Scope != s.Name || e.Seq > trigger.Event.Seq {
			return false
		}
		trigger.Context = insert(trigger.Context, e)
		return true
	})
	trigger.Omitted += s.Omitted
	s.Omitted = 0
}

func insert(events []Event, e Event) []Event {
	i, _ := slices.BinarySearchFunc(events, e, func(a, b Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.Insert(events, i, e)
}
