//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"free4chat-agent/acp"
)

// settleTime lets the helpers that an agent starts beside a turn finish.
const settleTime = 5 * time.Second

// BenchmarkHarness reports, as medians, what each Harness costs: the time from
// spawn to the reply to session/new, the size of the first model request of a
// one-line turn, and the memory of its process tree after that turn. All runs
// share a home directory, and the first, which sets it up, is not counted.
func BenchmarkHarness(b *testing.B) {
	for _, a := range append([]agent{proto}, agents...) {
		b.Run(a.id, func(b *testing.B) {
			model := new(director)
			m := a.machine(b, model.reply)
			m.WriteFile("README.md", "A small project.\n")
			config := acp.Config{Dir: m.Project, StateDir: m.State, Self: m.Binary, Environ: m.Env()}
			config.Launcher, _ = acp.Lookup(a.id)
			config.AgentEnv = slices.DeleteFunc(m.Env(), func(entry string) bool {
				name, _, _ := strings.Cut(entry, "=")
				return !slices.ContainsFunc(a.env, func(own string) bool { return strings.HasPrefix(own, name+"=") })
			})
			measure(b, config, model.scene())
			samples := map[string][]float64{}
			for b.Loop() {
				for unit, value := range measure(b, config, model.scene()) {
					samples[unit] = append(samples[unit], value)
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range samples {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
		})
	}
}

func measure(b *testing.B, config acp.Config, s *scene) map[string]float64 {
	b.Helper()
	began := time.Now()
	h, err := acp.Start(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	defer h.Close()
	session, err := h.NewSession(b.Context(), config.Dir)
	if err != nil {
		b.Fatal(err)
	}
	start := time.Since(began)
	// It reads as a change, so that an agent which narrows its tools offers them all.
	if _, err := session.Prompt(b.Context(), acp.Prompt{Text: "Fix the bug " + s.cue}, acp.Handler{}); err != nil || len(s.seen()) == 0 {
		b.Fatalf("the turn did not reach the model: %v", err)
	}
	time.Sleep(settleTime)
	return map[string]float64{
		"start-ms":      float64(start.Microseconds()) / 1000,
		"request-bytes": float64(len(s.seen()[0].Body)),
		"rss-MiB":       float64(h.Usage().RSS) / (1 << 20),
	}
}
