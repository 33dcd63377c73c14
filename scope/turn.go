package scope

import (
	"slices"
	"time"
)

// maxAttempts is how often a trigger is tried in a row, a second apart at
// first and twice as long each time.
const maxAttempts = 3

// Turn is a trigger that must now be put to the Harness, and reported on with
// Finish. Make the Table durable first, or a crash could run it twice.
type Turn struct {
	Trigger
	Lane      int
	Session   Session // with no ID before the scope's first
	Delivered int64   // the scope's mark
}

// Schedule gives the free lanes to Room chat, then to Tasks in order of
// admission. Call it after any other change.
func (t *Table) Schedule() []Turn {
	var turns []Turn
	for _, s := range t.Live {
		if s.Phase != Ready || len(s.Queue) == 0 {
			continue
		}
		lane, free := t.laneFor(s)
		if !free {
			continue
		}
		s.Phase, s.Lane = Running, lane
		t.claim(s, &s.Queue[0]) // what an earlier turn handed back
		turn := Turn{Trigger: s.Queue[0], Lane: lane, Session: s.Session, Delivered: s.Delivered}
		turn.Context = slices.Clone(turn.Context)
		turns = append(turns, turn)
	}
	return turns
}

func (t *Table) laneFor(s *Scope) (lane int, free bool) {
	switch {
	case t.Config.Lanes <= 1 || s.Name == Room:
		_, busy := t.load(0)
		return 0, !busy
	case t.Config.Pinned && s.Lane != 0:
		_, busy := t.load(s.Lane)
		return s.Lane, !busy
	}
	fewest := len(t.Live)
	for candidate := 1; candidate <= t.Config.Lanes; candidate++ {
		if scopes, busy := t.load(candidate); !busy && scopes < fewest {
			lane, fewest = candidate, scopes
		}
	}
	return lane, lane != 0
}

// load returns how many live scopes a lane has, and whether one is running.
func (t *Table) load(lane int) (scopes int, busy bool) {
	for _, s := range t.Live {
		if s.Lane == lane {
			scopes++
			busy = busy || s.Current() != 0
		}
	}
	return scopes, busy
}

// Interrupt reports whether the named turn must now be cancelled. A request
// for any but the running turn is ignored and not remembered.
func (t *Table) Interrupt(name string, turn int64) (cancel bool) {
	s := find(t.Live, name)
	if s == nil || s.Phase != Running || s.Current() != turn {
		return false
	}
	s.Phase = Interrupting
	return true
}

// Steer is Interrupt, after moving a waiting instruction to the front. If the
// instruction is not waiting, nothing happens.
func (t *Table) Steer(name string, turn, instruction int64) (cancel bool) {
	s := find(t.Live, name)
	if s == nil || turn == 0 || s.Current() != turn {
		return false
	}
	i := slices.IndexFunc(s.Queue, func(q Trigger) bool { return q.Event.Seq == instruction })
	if i < 1 {
		return false
	}
	s.promote(i)
	return t.Interrupt(name, turn)
}

// Cancel drops the waiting triggers of a Task up to a sequence, and reports
// whether the running turn is one of those and must be cancelled. They stay as
// context, since a later instruction may well refer to them.
func (t *Table) Cancel(name string, through int64) (dropped []Event, cancel bool) {
	s := find(t.Live, name)
	if s == nil || name == Room {
		return nil, false
	}
	running := s.Current()
	if s.Phase == BackingOff && s.Queue[0].Event.Seq <= through {
		s.Phase = Ready
	}
	s.Queue = slices.DeleteFunc(s.Queue, func(q Trigger) bool {
		if q.Event.Seq == running || q.Event.Seq > through {
			return false
		}
		dropped, s.Finished, s.Omitted = append(dropped, q.Event), max(s.Finished, q.Event.Seq), s.Omitted+q.Omitted
		t.keep(append(q.Context, q.Event)...)
		return true
	})
	s.drop(0) // moves the marks
	return dropped, running <= through && t.Interrupt(name, running)
}

// Absorb takes a waiting trigger out of the queue, because the running turn has
// been given it. The context that it claimed is left for the next trigger.
func (t *Table) Absorb(name string, sequence int64) {
	s := find(t.Live, name)
	if s == nil || s.Current() == 0 {
		return
	}
	if i := slices.IndexFunc(s.Queue, func(q Trigger) bool { return q.Event.Seq == sequence }); i > 0 {
		s.Finished, s.Omitted = max(s.Finished, sequence), s.Omitted+s.Queue[i].Omitted
		t.keep(s.Queue[i].Context...)
		s.Queue = slices.Delete(s.Queue, i, i+1)
	}
}

// Outcome is how an attempt at a turn ended.
type Outcome string

// The outcomes.
const (
	// Read: the session took the prompt in and answered, well or badly.
	Read Outcome = "read"
	// Bypassed: the session ran the trigger alone, as a command, and so has
	// seen neither the context nor the bootstrap.
	Bypassed Outcome = "bypassed"
	// Spent: it failed, and must not be tried again.
	Spent Outcome = "spent"
	// Unharmed: it failed before it could have any effect.
	Unharmed Outcome = "unharmed"
	// Hopeless: it could not start, and nor could those behind it.
	Hopeless Outcome = "hopeless"
)

// Fate is what became of a trigger.
type Fate string

// The fates.
const (
	Acknowledged Fate = "acknowledged" // done with; the queue moves on
	Interrupted  Fate = "interrupted"  // the same, but its output is to be discarded
	Retry        Fate = "retry"        // call Wake after the Delay
	Park         Fate = "park"         // tried again when the Room next addresses the Agent
	Abandoned    Fate = "abandoned"    // never to run, like all of Dropped
)

// Ending is the effect of a turn's end.
type Ending struct {
	Fate    Fate
	Delay   time.Duration
	Dropped []Event // the trigger first
}

// Finish ends the running turn of a scope, which must have one.
func (t *Table) Finish(name string, outcome Outcome) Ending {
	s := find(t.Live, name)
	head, interrupted := &s.Queue[0], s.Phase == Interrupting
	s.Phase = Ready
	switch outcome {
	case Read:
		s.Session.Used, s.Session.Primed = true, true
	case Bypassed:
		s.Session.Used = true
		t.handBack(s, head.Context...)
	case Spent:
		s.Session.Used = s.Session.ID != ""
	case Unharmed, Hopeless:
		if !interrupted {
			return s.fail(outcome)
		}
		// The next instruction may well refer to this one, which nobody has read.
		t.handBack(s, append(head.Context, head.Event)...)
	}
	s.drop(1)
	if interrupted {
		return Ending{Fate: Interrupted}
	}
	return Ending{Fate: Acknowledged}
}

func (t *Table) handBack(s *Scope, events ...Event) {
	s.Omitted += s.Queue[0].Omitted
	t.keep(events...)
}

func (s *Scope) fail(outcome Outcome) Ending {
	head := &s.Queue[0]
	head.Failures++
	switch failed := head.Failures % maxAttempts; {
	case outcome == Unharmed && failed != 0:
		s.Phase = BackingOff
		return Ending{Fate: Retry, Delay: time.Second << (failed - 1)}
	case s.Name != Room:
		// Later instructions build on this one, so they must not run without it.
		return Ending{Fate: Abandoned, Dropped: s.drop(len(s.Queue))}
	case outcome == Unharmed && head.Failures == maxAttempts:
		s.Phase = Parked
		return Ending{Fate: Park}
	default:
		// Parked a second time, one bad message could block Room chat for good.
		return Ending{Fate: Abandoned, Dropped: s.drop(1)}
	}
}

// drop removes the first n triggers and moves the marks.
func (s *Scope) drop(n int) (dropped []Event) {
	for _, trigger := range s.Queue[:n] {
		dropped = append(dropped, trigger.Event)
		s.Finished = max(s.Finished, trigger.Event.Seq)
	}
	s.Queue = slices.Delete(s.Queue, 0, n)
	s.Delivered = s.Finished
	for _, trigger := range s.Queue {
		s.Delivered = min(s.Delivered, trigger.Event.Seq-1)
	}
	return dropped
}

// Wake ends a scope's back-off.
func (t *Table) Wake(name string) {
	if s := find(t.Live, name); s != nil && s.Phase == BackingOff {
		s.Phase = Ready
	}
}

// Recover readies a Table that was read back after a crash. It returns the
// triggers that were running: their effects are unknown, so they are dropped.
func (t *Table) Recover() (cut []Event) {
	for _, s := range slices.Concat(t.Live, t.Released) {
		if s.Current() != 0 {
			cut, s.Session.Used = append(cut, s.drop(1)...), s.Session.ID != ""
		}
		if s.Phase != Parked {
			s.Phase = Ready
		}
		s.Lane = 0
	}
	return cut
}
