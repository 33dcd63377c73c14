package simulation

import (
	"flag"
	"fmt"
	"sync"
	"testing"
)

const ordinarySeeds = 500

var (
	seeds   = flag.Uint64("seeds", ordinarySeeds, "how many seeds to simulate")
	oneSeed = flag.Int64("seed", -1, "simulate only this seed, and print its history")
)

// verify runs a plan, and fails with the whole history if it breaks a promise.
func verify(t *testing.T, p plan) (c *checker, writes int) {
	h, writes := run(t, p)
	c = check(h)
	for _, b := range c.breaches {
		t.Errorf("BROKEN %s: %s", b.promise, b.detail)
	}
	if t.Failed() || *oneSeed >= 0 {
		t.Logf("hosted rules: %t, lanes: %d, loadable: %t\n%s", p.strict, p.lanes, p.loadable, h)
	}
	return c, writes
}

func TestSeeds(t *testing.T) {
	first, end := uint64(0), *seeds
	if *oneSeed >= 0 {
		first, end = uint64(*oneSeed), uint64(*oneSeed)+1
	}
	var mu sync.Mutex
	totals := map[string]int{}
	t.Cleanup(func() { t.Logf("in all: %v", totals) })
	for seed := first; seed < end; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c, writes := verify(t, stormyPlan(seed))
			mu.Lock()
			defer mu.Unlock()
			for allowance, n := range c.excused {
				totals[allowance] += n
			}
			totals["triggers"] += len(filter(c.events, isTrigger))
			totals["turns"] += len(c.turns)
			totals["approved commands"] += len(c.effects)
			for _, task := range c.final.Tasks {
				totals[fmt.Sprintf("outcome %q", task.Outcome)]++
			}
			totals["durable writes"] += writes
		})
	}
}

func TestCrashAroundEveryWrite(t *testing.T) {
	for seed := range max(2, *seeds/ordinarySeeds) {
		p := calmPlan(seed)
		p.deeds = 8
		_, writes := verify(t, p)
		for point := firstCrashPoint; point < crashPoint(2*writes); point++ {
			p := p
			p.crashes = []crashPoint{point}
			t.Run(fmt.Sprintf("seed %d %s", seed, point), func(t *testing.T) {
				t.Parallel()
				verify(t, p)
			})
		}
	}
}

// TestSeedsThatFoundBugs runs each several times, since a seed does not fix
// the jitter of back-offs.
func TestSeedsThatFoundBugs(t *testing.T) {
	for bug, seed := range map[string]uint64{
		"a card was asked again with no word of why":        7049,
		"the checker missed a late second copy":             10763,
		"a late status post overwrote a newer one":          26,
		"a failed look-up made the Agent a guest in a Task": 198,
		"a withdrawal was lost while the link was down":     240,
		"an evicted Task kept its activity":                 305,
		"a notice was repeated after each crash":            289,
		"the checker did not await a lost seat's end":       627,
		"the checker did not await a void card's end":       1175,
		"the checker missed a Task lost and regained":       2039,
		"the checker overlooked a clock set back":           2469,
		"a Task stayed Failed while it ran after a crash":   6600,
		"a turn began before its Task was Working again":    6940,
		"the checker wanted each of a flood named":          9618,
		"a released scope kept its activity":                10918,
		"a message from before a question answered it":      11871,
		"an answer to an interrupted turn vanished":         18861,
		"a Task that was refused at first got no outcome":   380,
		"one repeated reply hid the next one's copy":        13373,
		"a crash in a refused Task left it answered":        17204,
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			for range 3 {
				verify(t, stormyPlan(seed))
			}
		})
	}
}
