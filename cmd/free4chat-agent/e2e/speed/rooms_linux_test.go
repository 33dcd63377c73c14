package speed_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
)

var (
	loadRooms = flag.Int("rooms", 1000, "the Rooms of BenchmarkRooms; its baseline has a tenth")
	loadRate  = flag.Int("rate", 1000, "the messages a second of BenchmarkRooms, in all Rooms together")
)

const (
	loadTime = 8 * time.Second
	// drainTime is how long after the last send a message still counts as delivered.
	drainTime = 10 * time.Second
)

// BenchmarkRooms loads "room serve" with Rooms of one Agent and three people,
// who take turns to speak. The Agent is the Runtime's own client. A person is
// what a browser is to the server: a page's socket, for which it renders HTML,
// and a connection to post on. One Room also has a page and an Agent that have
// stopped reading.
//
// A delivery lasts from when a message was due to be sent until one of the other
// three has it, so a server that falls behind cannot slow the load down.
func BenchmarkRooms(b *testing.B) {
	for _, kept := range []string{"memory", "data"} {
		b.Run(kept, func(b *testing.B) {
			for b.Loop() {
				few, many := runLoad(b, *loadRooms/10, kept == "data"), runLoad(b, *loadRooms, kept == "data")
				b.ReportMetric(many.deliveries.ms(0.5), "p50-ms")
				b.ReportMetric(many.deliveries.ms(0.99), "p99-ms")
				b.ReportMetric(few.deliveries.ms(0.99), "p99-baseline-ms")
				b.ReportMetric(many.besideStalled.ms(0.5), "beside-stalled-p50-ms")
				b.ReportMetric(many.besideStalled.ms(1), "beside-stalled-max-ms")
				b.ReportMetric(many.peakMiB, "peak-MiB")
				b.ReportMetric(many.cpuMicros, "cpu-µs/message")
				b.ReportMetric(few.cpuMicros, "cpu-baseline-µs/message")
				b.ReportMetric(many.cpuMicros/few.cpuMicros, "cpu-x")
				b.ReportMetric(float64(few.lost+many.lost), "lost")
			}
		})
	}
}

// load is one run: its messages, and what became of them.
type load struct {
	messages int
	start    atomic.Pointer[time.Time]
	readers  sync.WaitGroup

	mu                        sync.Mutex // guards the fields below while readers run
	deliveries, besideStalled samples

	lost               int
	peakMiB, cpuMicros float64
}

func (l *load) due(message int) time.Time {
	return l.start.Load().Add(time.Duration(message) * time.Second / time.Duration(*loadRate))
}

func (l *load) delivered(message int, besideStalled bool) {
	took := time.Since(l.due(message))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deliveries = append(l.deliveries, took); besideStalled {
		l.besideStalled = append(l.besideStalled, took)
	}
}

func (l *load) missing() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.messages*(teamSize-1) - len(l.deliveries)
}

func runLoad(b *testing.B, rooms int, data bool) *load {
	m := rig.New(b)
	flags := []string{"--no-rate-limits"} // everyone comes from one address
	if data {
		flags = append(flags, "--data", filepath.Join(m.Home, "rooms.db"))
	}
	server := m.Serve(flags...)
	l := &load{messages: *loadRate * int(loadTime.Seconds())}
	ctx, cancel := context.WithCancel(b.Context())
	defer func() {
		cancel()
		l.readers.Wait()
		server.Interrupt()
	}()

	teams := make([]*team, rooms)
	var work errgroup.Group
	work.SetLimit(16)
	for i := range teams {
		teams[i] = &team{load: l, origin: server.URL, stalled: i == 0}
		work.Go(func() error { return teams[i].gather(ctx) })
	}
	must(b, work.Wait())

	// The clients' own collections would count as delays of the server.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))

	sending, stop := context.WithTimeout(ctx, loadTime+drainTime)
	defer stop()
	before := processorTime(b, server.Pid())
	l.start.Store(new(time.Now()))
	work.SetLimit(-1)
	for n := range l.messages {
		time.Sleep(time.Until(l.due(n)))
		work.Go(func() error { return teams[n%rooms].say(sending, n, (n%rooms+n/rooms)%teamSize) })
	}
	if err := work.Wait(); err != nil {
		b.Errorf("with %d Rooms, a send failed: %v", rooms, err)
	}
	for l.missing() > 0 && sending.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	used := processorTime(b, server.Pid()) - before
	l.cpuMicros = float64(used.Microseconds()) / float64(l.messages)
	l.peakMiB = peakMemory(b, server.Pid())
	if l.lost = l.missing(); l.lost != 0 {
		b.Errorf("with %d Rooms, %d deliveries are missing %v after the last send was due; the server had %.2f cores, and at most %.0f MiB",
			rooms, l.lost, drainTime, used.Seconds()/time.Since(l.due(0)).Seconds(), l.peakMiB)
	}
	return l
}

func procFile(b *testing.B, pid int, name, after string) []string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	must(b, err)
	_, rest, _ := strings.Cut(string(data), after)
	return strings.Fields(rest)
}

func processorTime(b *testing.B, pid int) (total time.Duration) {
	const tick = 10 * time.Millisecond
	for _, field := range procFile(b, pid, "stat", ") ")[11:13] { // user and system
		ticks, err := strconv.Atoi(field)
		must(b, err)
		total += time.Duration(ticks) * tick
	}
	return total
}

// peakMemory returns the most MiB that a process has had resident, its code and
// the mapped pages of a data file included.
func peakMemory(b *testing.B, pid int) float64 {
	kib, err := strconv.ParseFloat(procFile(b, pid, "status", "VmHWM:")[0], 64)
	must(b, err)
	return kib / 1024
}
