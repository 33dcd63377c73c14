package simulation

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// plan is what a seed decides before its run begins.
type plan struct {
	seed   uint64
	strict bool // the Room has the hosted rules

	lanes              int
	loadable, isolated bool
	patience           time.Duration // for approvals and questions
	latency, fsync     time.Duration

	deeds   int     // of people
	faults  []fault // the kinds that strike, between those deeds
	mishaps int     // one request or frame in so many goes wrong; none if zero
	crashes []crashPoint
	defect  defect
}

// crashPoint 2n is just before the n-th durable write, and 2n+1 just after it.
type crashPoint int

func (p crashPoint) String() string {
	return fmt.Sprintf("%s write %d", [...]string{"before", "after"}[p%2], p/2)
}

// firstCrashPoint is the first after the join has been saved. A crash before
// that fails the command that joins, and so nothing has been promised.
const firstCrashPoint crashPoint = 4

// calmPlan has nothing go wrong but the Harness's own scripts. Odd seeds have
// the hosted rules.
func calmPlan(seed uint64) plan {
	d := newDice(seed, 0)
	return plan{
		seed: seed, strict: seed%2 == 1, lanes: pick(d, 1, 1, 2, 3), loadable: d.oneIn(2), isolated: d.oneIn(3),
		patience: pick(d, 30*time.Second, 2*time.Minute, 7*time.Minute),
		latency:  time.Millisecond + d.upTo(pick(d, time.Millisecond, 300*time.Millisecond)), fsync: d.upTo(30 * time.Millisecond),
		deeds: 6 + d.n(12),
	}
}

// stormyPlan adds some kinds of fault. Leaving others out lets runs get further
// than they would under all at once.
func stormyPlan(seed uint64) plan {
	p, d := calmPlan(seed), newDice(seed, 1)
	p.faults = filter(faults, func(fault) bool { return d.oneIn(2) })
	p.mishaps = pick(d, 0, 20, 5)
	for range d.n(3) {
		p.crashes = append(p.crashes, firstCrashPoint+crashPoint(d.n(60)))
	}
	return p
}

// fault is one way for things to go wrong, for a while.
type fault struct {
	name   string
	strike func(w *world, lasting time.Duration)
}

var faults = []fault{
	{"the link is cut", func(w *world, d time.Duration) { w.network.cut(d) }},
	{"the link goes silent", func(w *world, d time.Duration) { w.network.hush(d) }},
	{"the link stalls", func(w *world, d time.Duration) { w.network.stall(d) }},
	{"the disk is full", func(w *world, d time.Duration) { w.disk.fill(d) }},
	{"the server's clock jumps ahead", func(w *world, d time.Duration) { w.jump(d) }},
	{"the server's clock jumps back", func(w *world, d time.Duration) { w.jump(-d) }},
	{"the Harness is killed", func(w *world, _ time.Duration) { w.harness.Load().exit() }},
	{"the daemon is killed", func(w *world, _ time.Duration) { w.life.Load().crash("now") }},
}

// dice is a seeded source that is safe for concurrent use.
type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func newDice(seed, stream uint64) *dice { return &dice{rand: rand.New(rand.NewPCG(seed, stream))} }

func (d *dice) n(limit int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(limit)
}

func (d *dice) oneIn(n int) bool { return d.n(n) == 0 }

func (d *dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.n(int(limit))) }

// spell is a time on the scale of a round trip, a retry, a ping or a lease.
func (d *dice) spell() time.Duration {
	return d.upTo(pick(d, 100*time.Millisecond, 2*time.Second, 5*time.Second, 20*time.Second, 3*time.Minute))
}

func pick[T any](d *dice, choices ...T) T { return choices[d.n(len(choices))] }
