package work_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/harness/model/scripted/strict"
	"free4chat-agent/room/server/roomtest"
)

// cachedPercent is the share of all input that a provider's cache serves, over
// a run of 30 model calls and a follow-up of two.
func cachedPercent(tb testing.TB, provider string) float64 {
	c := newClient(tb, provider)
	m := c.model
	first := m.codeRun(c.Machine, "Which package is each file in?", func() { m.say(strings.Join(m.survey(28), "\n")) }).RunReport
	second := m.codeRun(c.Machine, "And what is the module called?", func() {
		m.say(m.spot(`module (\S+)`, m.call("read_file", args{"path": "go.mod"}))[0])
	}).RunReport
	served := c.provider.Usage()
	reported := first.CachedTokens+second.CachedTokens == served.Cached || provider == "ollama" // whose API does not tell
	if first.ModelCalls != 30 || first.InputTokens+second.InputTokens != served.Input || !reported {
		tb.Errorf("the provider counted %+v, and the runs report %+v and %+v", served, first, second)
	}
	return 100 * float64(served.Cached) / float64(served.Input)
}

func TestEachProvidersCacheServesNineTenthsOfTheInput(t *testing.T) {
	t.Parallel()
	for _, provider := range strict.Providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			if percent := cachedPercent(t, provider); percent < 90 {
				t.Errorf("it served %.1f%%", percent)
			}
		})
	}
}

func BenchmarkCachedInput(b *testing.B) {
	for _, provider := range strict.Providers {
		b.Run(provider, func(b *testing.B) { reportMean(b, "cached-%", func() float64 { return cachedPercent(b, provider) }) })
	}
}

func BenchmarkRenameOfTwelveFiles(b *testing.B) {
	reportMean(b, "cards", func() float64 {
		task := startTask(b, renameRequest)
		task.model.renameByEdits()
		task.want(verifiedAfterwards(renameAnswer, "12 files", suite))
		return float64(len(task.cards))
	})
}

// opening is a way to make a first request, and the most bytes that it may have.
type opening struct {
	model  string
	inRoom bool
	limit  int
}

func openings() map[string]opening {
	return map[string]opening{
		"capable/terminal": {"gpt-5.5", false, 8000}, "capable/room": {"gpt-5.5", true, 8000},
		"small/terminal": {"qwen3:8b", false, 6000}, "small/room": {"qwen3:8b", true, 6000},
	}
}

// size is that of the body that is sent for a one-line request in an empty project.
func (o opening) size(tb testing.TB) int {
	const request = "Add a README that says what this project is for."
	m, model := rig.New(tb), newPlayer(tb)
	m.UseModel(scripted.Handler(model.script))
	m.Setenv("PROTOAGENT_MODEL", "openai-compatible/"+o.model)
	if o.inRoom {
		up := m.Up()
		roomtest.Join(tb, up.OwnerURL, "Ada").StartTask(up.ParticipantID, request)
	} else {
		m.Start("code", "run", request)
	}
	first := model.hear()
	if !first.Offers("read_file") || first.Offers("room_context") != o.inRoom {
		tb.Fatalf("the request is %s", first.Body)
	}
	return len(first.Body)
}

func TestFirstRequestInAnEmptyProjectIsSmall(t *testing.T) {
	t.Parallel()
	for name, o := range openings() {
		t.Run(name, func(t *testing.T) {
			if size := o.size(t); size > o.limit {
				t.Errorf("it has %d bytes, want at most %d", size, o.limit)
			}
		})
	}
}

func BenchmarkFirstRequest(b *testing.B) {
	for name, o := range openings() {
		b.Run(name, func(b *testing.B) { reportMean(b, "bytes", func() float64 { return float64(o.size(b)) }) })
	}
}

// reportMean reports a measure in place of the time, which is mostly the set-up's.
func reportMean(b *testing.B, unit string, measure func() float64) {
	var sum float64
	for b.Loop() {
		sum += measure()
	}
	b.ReportMetric(sum/float64(b.N), unit)
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStep times the steps of a run of 300 model calls, each of which reads
// 45 more lines. The last request must still hold them all.
func BenchmarkStep(b *testing.B) {
	const calls, lines, sample = 300, 45, 20
	for _, provider := range []string{"anthropic", "openai", "deepseek", "ollama"} { // one of each API
		b.Run(provider, func(b *testing.B) {
			var early, late []time.Duration
			var slowest time.Duration
			var last scripted.Request
			for b.Loop() {
				c := newClient(b, provider)
				c.Setenv("PROTOAGENT_OLLAMA_NUM_CTX", fmt.Sprint(c.provider.Window))
				watch := stopwatch{server: c.serve}
				c.serve = watch.serve
				c.model.codeRun(c.Machine, "Read the code and its tests.", func() {
					for i := range calls - 1 {
						path, start := []string{"command.go", "command_test.go", "completions_test.go"}[i%3], 1+i/3*20
						c.model.call("read_file", args{"path": path, "start_line": start, "end_line": start + lines - 1})
						runtime.GC() // of the server's garbage, now and not during the next step
					}
					last = c.model.hear()
					c.model.say("I have read them.")
				})
				if held := len(last.Results("read_file")); held != calls-1 {
					b.Fatalf("the last request holds %d results", held)
				}
				steps := watch.steps()
				slowest = max(slowest, slices.Max(steps[1:])) // the first has no reply before it
				early, late = append(early, steps[30-sample/2:30+sample/2]...), append(late, steps[len(steps)-sample:]...)
			}
			b.ReportMetric(medianMs(early), "step-30-ms")
			b.ReportMetric(medianMs(late), "step-300-ms")
			b.ReportMetric(slowest.Seconds()*1000, "slowest-step-ms") // which a median would hide
			b.ReportMetric(medianMs(late)/medianMs(early), "ratio")
			b.ReportMetric(float64(len(last.Body))/1000, "last-request-kB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// stopwatch times what lies between a server's reply and the last byte of the
// next request: all of a step but the server's own part.
type stopwatch struct {
	server http.Handler

	mu      sync.Mutex   // held while a request is served
	body    bytes.Buffer // is used again, since fresh memory would be timed
	replied time.Time
	gaps    []time.Duration
}

func (s *stopwatch) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.body.Reset()
	_, _ = s.body.ReadFrom(r.Body) // the server refuses a body that was cut short
	arrived := time.Now()
	if bytes.Contains(s.body.Bytes(), []byte(`"tools"`)) { // and not a question about the model
		s.gaps = append(s.gaps, arrived.Sub(s.replied))
	}
	r.Body = io.NopCloser(&s.body)
	s.server.ServeHTTP(w, r)
	s.replied = time.Now()
}

func (s *stopwatch) steps() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.gaps)
}

func medianMs(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
