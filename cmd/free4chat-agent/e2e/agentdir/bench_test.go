package agentdir_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"free4chat-agent/harness/agentdir/memory"
	"free4chat-agent/harness/model/scripted"
)

func instant(scripted.Request) scripted.Reply { return scripted.Text("ok") }

// BenchmarkChat times a turn of the built binary, its writes to disk included,
// beside a call straight to the model. Each session gets five turns.
func BenchmarkChat(b *testing.B) {
	for _, stored := range []int{0, 10_000} {
		b.Run(fmt.Sprintf("stored=%d", stored), func(b *testing.B) {
			m := newDirectory(b, instant, "")
			m.WriteFile(memory.Path, "")
			fill(b, filepath.Join(m.Project, memory.Path), stored)
			s := serve(b, m)
			direct := httptest.NewServer(scripted.Handler(instant))
			defer direct.Close()

			var turns, floors []time.Duration
			for b.Loop() {
				began := time.Now()
				s.chat(fmt.Sprint("new-", len(turns)/5), "hello")
				turns, began = append(turns, time.Since(began)), time.Now()
				resp, err := http.Post(direct.URL+"/v1/chat/completions", "application/json",
					strings.NewReader(`{"model":"m","stream":true,"messages":[{"role":"user","content":"hello"}]}`))
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
				floors = append(floors, time.Since(began))
			}
			b.ReportMetric(medianMs(turns), "turn-ms")
			b.ReportMetric(medianMs(turns)-medianMs(floors), "added-ms")
		})
	}
}

func medianMs(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func fill(b *testing.B, path string, sessions int) {
	store, err := memory.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	rows := slices.Repeat([]memory.Row{{Role: memory.User, Text: "hello"}, {Role: memory.Assistant, Text: "ok"}}, 5)
	for i := range sessions {
		if err := store.Save(fmt.Sprint("old-", i), rows); err != nil {
			b.Fatal(err)
		}
	}
}
