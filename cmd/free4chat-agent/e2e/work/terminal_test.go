package work_test

import (
	"encoding/json"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/testenv"
)

// codeRun gives a request to "code run", while play plays the model. Each run is
// a process of its own, which takes the conversation from the disk.
func (p *player) codeRun(m *rig.Machine, request string, play func()) response.Response {
	p.tb.Helper()
	run := m.Start("code", "run", "--json", request)
	p.meanwhile = func() {
		if run.Ended() {
			p.tb.Fatalf("the run ended before the model had finished:\n%s", run.Output())
		}
	}
	play()
	testenv.Eventually(p.tb, "the run to end", func() bool {
		p.wantSilence()
		return run.Ended()
	})
	return completed(p.tb, run.Wait())
}

func completed(tb testing.TB, run rig.Result) (res response.Response) {
	tb.Helper()
	if err := json.Unmarshal([]byte(run.Stdout), &res); err != nil || res.Status != response.Completed {
		tb.Fatalf("the run ended as %q (%v): %s\n%s\n%s", res.Status, err, res.Answer, res.Trace, run.Stderr)
	}
	return res
}
