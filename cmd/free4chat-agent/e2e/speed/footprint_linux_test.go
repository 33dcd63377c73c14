package speed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
)

// footprint is what the daemon's process holds, without its children.
type footprint struct {
	anonymousMiB      float64
	cpu               time.Duration
	goroutines, files int
}

func (s *stage) footprint() (f footprint) {
	info, err := daemon.Identify(s.b.Context(), statedir.Dir(s.State))
	must(s.b, err)
	process := fmt.Sprint("/proc/", info.Pid)
	status, err := os.ReadFile(process + "/status")
	must(s.b, err)
	_, anonymous, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(anonymous, &f.anonymousMiB)
	must(s.b, err)
	threads, _ := filepath.Glob(process + "/task/*/schedstat")
	for _, thread := range threads {
		var ns int64
		times, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(times), &ns) // a thread that has gone counts as 0
		f.cpu += time.Duration(ns)
	}
	files, _ := os.ReadDir(process + "/fd")
	f.anonymousMiB, f.goroutines, f.files = f.anonymousMiB/1024, info.Goroutines, len(files)
	return f
}

// BenchmarkIdle watches a daemon with one resident for a minute, which takes in
// two heartbeats and its upkeep, and then with 100 more.
func BenchmarkIdle(b *testing.B) {
	const period = time.Minute
	s := newStage(b)
	s.ada.Say("say ok", s.agent)
	s.await(isReply)
	before := s.footprint()
	time.Sleep(period)
	one := s.footprint()
	for range 100 {
		s.seat()
	}
	b.ReportMetric(one.anonymousMiB, "MiB")
	b.ReportMetric(100*float64(one.cpu-before.cpu)/float64(period), "%core")
	b.ReportMetric((s.footprint().anonymousMiB-one.anonymousMiB)/100, "MiB/resident")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkEndurance runs 1,000 Tasks of ten turns, and compares the daemon
// after the last with the daemon after the 200th, when its caches are full.
func BenchmarkEndurance(b *testing.B) {
	s := newStage(b)
	for n := 1; n <= 1000; n++ {
		task := s.ada.StartTask(s.agent, "say ok")
		for turn := 1; ; turn++ {
			s.await(func(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Completed })
			if turn == 10 {
				break
			}
			s.ada.SayInTask(task, "say ok")
		}
		if n == 200 || n == 1000 {
			f := s.footprint()
			b.ReportMetric(f.anonymousMiB, fmt.Sprint("MiB@", n))
			b.ReportMetric(float64(f.goroutines), fmt.Sprint("goroutines@", n))
			b.ReportMetric(float64(f.files), fmt.Sprint("files@", n))
		}
	}
	b.ReportMetric(0, "ns/op")
}
