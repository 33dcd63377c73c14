package graph_test

import (
	"testing"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

var profiles = []model.Profile{model.Small, model.Medium, model.Large, model.API}

// firstRequest returns Architect's first request in an empty project.
func firstRequest(tb testing.TB, profile model.Profile, request string, env ...string) scripted.Request {
	r := newRig(tb, env...).empty()
	r.configure(func(c *config.Config) { c.Profile = profile })
	r.architect(say("The project is empty."))
	r.prompt(request)
	r.hangUp()
	return r.sent("Architect")[0]
}

const inRoom = "FREE4CHAT_AGENT_BIN=/nonexistent"

func TestArchitectsFirstRequestIsAtMost6KBWithAStablePrefix(t *testing.T) {
	for _, profile := range profiles {
		for _, env := range [][]string{nil, {inRoom}} {
			one, other := firstRequest(t, profile, "fix the failing test", env...), firstRequest(t, profile, "why is it slow?", env...)
			if len(one.Body) > 6000 {
				t.Errorf("%s %v: the request has %d bytes", profile, env, len(one.Body))
			}
			equal(t, "system prompt", other.System, one.System)
			equal(t, "tools", other.Tools, one.Tools)
		}
	}
}

func TestEachRequestOfARunRepeatsAllButTheLastMessageOfTheOneBefore(t *testing.T) {
	r := newRig(t)
	r.architect(read("calc.src"), plan("calc.src"))
	r.scriptFix()
	r.expect(response.Completed, "fix the sum")
	sent := r.sent("Architect")
	for i, later := range sent[1:] {
		kept := len(sent[i].Messages) - 1
		equal(t, "prefix", []any{later.System, later.Tools, later.Messages[:kept]}, []any{sent[i].System, sent[i].Tools, sent[i].Messages[:kept]})
	}
}

// BenchmarkFirstRequest reports the size of the HTTP body, tools included.
func BenchmarkFirstRequest(b *testing.B) {
	for _, profile := range profiles {
		b.Run(string(profile), func(b *testing.B) {
			var alone, room int
			for b.Loop() {
				alone, room = len(firstRequest(b, profile, "fix the failing test").Body), len(firstRequest(b, profile, "fix the failing test", inRoom).Body)
			}
			b.ReportMetric(float64(alone), "bytes")
			b.ReportMetric(float64(room), "bytes-in-a-Room")
			b.ReportMetric(0, "ns/op")
		})
	}
}
