package trace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/redact"
)

func TestLiveViewStopsAtItsLimitButStillShowsDecisions(t *testing.T) {
	var live []string
	r := Recorder{Start: time.Now(), Limit: 2, Live: func(e response.Event) { live = append(live, e.Type) }}
	for i := range 5 {
		r.Add(response.Event{Type: fmt.Sprint("tool", i), Step: response.Step{Kind: response.Tool}})
	}
	r.Add(response.Event{Type: "working", Step: response.Step{Kind: response.Model}, Activity: "Coder working"})
	r.Add(response.Event{Type: "decided", Step: response.Step{Kind: response.Approval}})
	if diff := cmp.Diff([]string{"tool0", "tool1", "trace.limited", "activity", "decided"}, live); diff != "" {
		t.Error(diff)
	}
	var res response.Response
	r.Finish(&res)
	if len(res.RunEvents) != 7 || len(res.Timeline) != 7 || !strings.Contains(res.Trace, "tool4") {
		t.Errorf("the stored report is not whole:\n%s", res.Trace)
	}
}

func TestTraceKeepsTheTailsOfTheFourLatestStreams(t *testing.T) {
	r := Recorder{Start: time.Now()}
	for _, agent := range []string{"a", "b", "c", "d", "a", "e"} {
		r.Output(agent, "text", strings.Repeat("é", 5000)+agent)
	}
	var res response.Response
	r.Finish(&res)
	var agents string
	for _, s := range res.RunReport.Streams {
		agents += s.Agent
		if s.Text != strings.Repeat("é", 4095)+s.Agent {
			t.Errorf("stream %s is not its last 4096 characters", s.Agent)
		}
	}
	if agents != "cdae" {
		t.Errorf("streams = %q, want cdae", agents)
	}
}

func TestSecretsAreHiddenEvenAcrossChunks(t *testing.T) {
	var file strings.Builder
	r := Recorder{Start: time.Now(), Secrets: redact.New("sk-very-secret"), File: &file}
	r.Output("verifier", "stdout", "key sk-very")
	r.Output("verifier", "stdout", "-secret end")
	r.Add(response.Event{Step: response.Step{Text: "saw sk-very-secret"}})
	var res response.Response
	r.Finish(&res)
	if all := res.Trace + file.String(); strings.Contains(all, "sk-very") || strings.Count(all, redact.Mark) != 3 {
		t.Errorf("trace and file:\n%s", all)
	}
}

func TestTimelineFallsBackToPlainSummaries(t *testing.T) {
	if got := Timeline(&response.Response{Events: []string{"one", "two"}}); got != "one\ntwo" {
		t.Errorf("timeline = %q", got)
	}
}
