package scope_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"free4chat-agent/scope"
)

// world drives a Table with random inputs and keeps its own account of them.
type world struct {
	table     *scope.Table
	owed      map[int64]bool        // triggers that are queued and not done with
	conveyed  map[int64]bool        // events that a session has read
	running   map[string]scope.Turn // by scope
	agentRuns map[string]int        // Agent triggers admitted since a Human spoke
}

func TestPromisesHoldInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := scope.Config{
			Lanes: rapid.IntRange(1, 4).Draw(t, "lanes"), MaxAgentTurns: rapid.IntRange(0, 3).Draw(t, "pause"),
			Pinned: rapid.Bool().Draw(t, "pinned"), Loadable: rapid.Bool().Draw(t, "loadable"),
		}
		w := &world{
			table: scope.New(config, 0), owed: map[int64]bool{}, conveyed: map[int64]bool{},
			running: map[string]scope.Turn{}, agentRuns: map[string]int{},
		}
		t.Repeat(map[string]func(*rapid.T){
			"receive": w.receive, "finish": w.finish, "repeat": w.repeat, "stop": w.stop, "crash": w.crash, "work": w.work,
			"wake": func(t *rapid.T) { w.table.Wake(rapid.SampledFrom(w.table.Live).Draw(t, "scope").Name) },
			"":     w.schedule,
		})
		w.drain(t)
	})
}

func anyScope(t *rapid.T) string {
	if n := rapid.IntRange(0, 24).Draw(t, "scope"); n > 0 {
		return fmt.Sprint("task:", n)
	}
	return scope.Room
}

func (w *world) receive(t *rapid.T) {
	name := anyScope(t)
	for range rapid.IntRange(1, 12).Draw(t, "burst") {
		w.take(t, scope.Event{
			Scope: name, Addressed: rapid.Bool().Draw(t, "addressed"), Human: rapid.Bool().Draw(t, "human"),
			Urgent: rapid.IntRange(0, 5).Draw(t, "urgent") == 5,
		})
	}
}

func (w *world) take(t *rapid.T, e scope.Event) {
	e.Seq = w.table.Cursor + rapid.Int64Range(1, 3).Draw(t, "gap")
	e.Body = []byte(`"` + strings.Repeat("x", rapid.SampledFrom([]int{1, 1, 1, 5000, 40_000}).Draw(t, "size")) + `"`)
	a := w.table.Receive(e)
	if e.Addressed == (a.Verdict == scope.Kept) || a.Verdict == scope.Duplicate || e.Human && strings.Contains(string(a.Verdict), "pause") {
		t.Fatalf("%+v: %s", e.Seq, a.Verdict)
	}
	if s := a.Released; s != nil && (!s.Closed || len(s.Queue) > 0 || s.Name == scope.Room) {
		t.Fatalf("released %+v", s)
	}
	if a.Forgotten != nil {
		delete(w.agentRuns, a.Forgotten.Name)
	}
	if e.Human {
		delete(w.agentRuns, e.Scope)
	}
	if a.Verdict != scope.Queued {
		return
	}
	if w.owed[e.Seq] = true; !e.Human {
		w.agentRuns[e.Scope]++
	}
	if limit := w.table.Config.MaxAgentTurns; limit > 0 && w.agentRuns[e.Scope] > limit {
		t.Fatalf("Agents triggered %d turns in a row", w.agentRuns[e.Scope])
	}
}

// work has many Tasks come and go, which fills the cache and its window.
func (w *world) work(t *rapid.T) {
	for range rapid.IntRange(1, 20).Draw(t, "tasks") {
		name := anyScope(t)
		w.take(t, scope.Event{Scope: name, Addressed: true, Human: true})
		w.table.SetClosed(name, true)
		w.schedule(t)
		w.finishAll(t)
	}
}

func (w *world) repeat(t *rapid.T) {
	old := scope.Event{Seq: rapid.Int64Range(0, w.table.Cursor).Draw(t, "seq"), Scope: anyScope(t), Addressed: true}
	if a := w.table.Receive(old); a.Verdict != scope.Duplicate {
		t.Fatalf("a repeat was %s", a.Verdict)
	}
}

func (w *world) anyRunning(t *rapid.T) scope.Turn {
	if len(w.running) == 0 {
		t.Skip("nothing runs")
	}
	return w.running[rapid.SampledFrom(slices.Sorted(maps.Keys(w.running))).Draw(t, "running")]
}

func (w *world) stop(t *rapid.T) {
	turn := w.anyRunning(t)
	name := turn.Event.Scope
	if w.table.Interrupt(name, turn.Event.Seq+1) {
		t.Fatal("another turn was interrupted")
	}
	if waiting := w.table.Find(name).Waiting(); len(waiting) > 0 {
		w.table.Steer(name, turn.Event.Seq, rapid.SampledFrom(waiting).Draw(t, "instruction").Event.Seq)
	} else {
		w.table.Interrupt(name, turn.Event.Seq)
	}
	if s := w.table.Find(name); s.Phase != scope.Interrupting || s.Current() != turn.Event.Seq {
		t.Fatalf("after a stop: %+v", s)
	}
}

func (w *world) finish(t *rapid.T) {
	outcomes := []scope.Outcome{scope.Unharmed, scope.Read, scope.Bypassed, scope.Spent, scope.Hopeless}
	w.end(t, w.anyRunning(t), rapid.SampledFrom(outcomes).Draw(t, "outcome"))
}

func (w *world) finishAll(t *rapid.T) {
	for _, name := range slices.Sorted(maps.Keys(w.running)) {
		w.end(t, w.running[name], scope.Read)
	}
}

func (w *world) end(t *rapid.T, turn scope.Turn, outcome scope.Outcome) {
	delete(w.running, turn.Event.Scope)
	if outcome == scope.Read {
		for _, e := range append(turn.Context, turn.Event) {
			w.conveyed[e.Seq] = true
		}
	}
	switch end := w.table.Finish(turn.Event.Scope, outcome); end.Fate {
	case scope.Acknowledged, scope.Interrupted:
		w.settle(t, turn.Event)
	case scope.Abandoned:
		w.settle(t, end.Dropped...)
	case scope.Retry, scope.Park:
		if outcome != scope.Unharmed {
			t.Fatalf("a turn that was %s will run again", outcome)
		}
	}
}

func (w *world) settle(t *rapid.T, triggers ...scope.Event) {
	for _, e := range triggers {
		if !w.owed[e.Seq] {
			t.Fatalf("trigger %d ended twice", e.Seq)
		}
		delete(w.owed, e.Seq)
	}
}

func (w *world) crash(t *rapid.T) {
	w.table = reload(t, w.table)
	cut := w.table.Recover()
	if len(cut) != len(w.running) {
		t.Fatalf("%d turns ran, and %d were cut", len(w.running), len(cut))
	}
	w.settle(t, cut...)
	clear(w.running)
}

func (w *world) schedule(t *rapid.T) {
	for _, turn := range w.table.Schedule() {
		w.start(t, turn)
	}
	queued, size := 0, 0
	for _, s := range w.table.Live {
		queued += len(s.Queue)
		overtaken := slices.ContainsFunc(s.Queue, func(q scope.Trigger) bool { return q.Event.Seq <= s.Delivered })
		starved := s.Name == scope.Room && w.table.Config.Lanes > 1 && s.Phase == scope.Ready && len(s.Queue) > 0
		if len(s.Queue) > scope.MaxQueue || overtaken || starved {
			t.Fatalf("scope %+v", s)
		}
	}
	for _, e := range w.table.Context {
		size += len(e.Body)
	}
	if queued != len(w.owed) {
		t.Fatalf("%d triggers are owed a turn, and %d are queued", len(w.owed), queued)
	}
	if len(w.table.Live) > 1+scope.MaxLive || len(w.table.Released) > scope.MaxReleased || len(w.table.Context) > 50 || size > 32_000 {
		t.Fatalf("over a bound: %d live, %d released, %d bytes", len(w.table.Live), len(w.table.Released), size)
	}
}

func (w *world) start(t *rapid.T, turn scope.Turn) {
	name := turn.Event.Scope
	for _, other := range w.running {
		if other.Event.Scope == name || other.Lane == turn.Lane {
			t.Fatalf("%s starts in lane %d beside %s", name, turn.Lane, other.Event.Scope)
		}
	}
	if !w.owed[turn.Event.Seq] || turn.Lane > w.table.Config.Lanes {
		t.Fatalf("trigger %d starts in lane %d; owed: %v", turn.Event.Seq, turn.Lane, w.owed[turn.Event.Seq])
	}
	last := int64(0)
	for _, e := range append(slices.Clone(turn.Context), turn.Event) {
		if e.Scope != name || w.conveyed[e.Seq] || e.Seq <= last {
			t.Fatalf("a turn of %s conveys %d of %s after %d; conveyed before: %v", name, e.Seq, e.Scope, last, w.conveyed[e.Seq])
		}
		last = e.Seq
	}
	w.running[name] = turn
	w.table.Opened(name, "session of "+name, false)
}

// drain shows that every trigger gets its turn once the Harness works.
func (w *world) drain(t *rapid.T) {
	w.take(t, scope.Event{Scope: scope.Room, Addressed: true, Human: true})
	for range (1 + scope.MaxLive) * scope.MaxQueue {
		for _, s := range w.table.Live {
			w.table.Wake(s.Name)
		}
		w.schedule(t)
		w.finishAll(t)
	}
	if len(w.owed) > 0 {
		t.Fatalf("never ran: %v", w.owed)
	}
}
