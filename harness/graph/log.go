package graph

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/graph/trace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// log is all that a run tells people: live through the frontend, and at its
// end in the response. Known secrets are hidden on the way.
type log struct {
	front     Frontend
	secrets   *redact.Secrets
	recorder  *trace.Recorder
	narration redact.Stream
	res       response.Response

	mu       sync.Mutex // guards warnings and the roles in res, since reads run side by side
	warnings []string
}

// emit records an event. An activity replaces the label of what is going on.
func (l *log) emit(typ string, kind response.Kind, role task.Role, activity, format string, args ...any) {
	l.recorder.Add(response.Event{
		Type: typ, Activity: activity,
		Step: response.Step{Kind: kind, Agent: string(role), Text: fmt.Sprintf(format, args...)},
	})
}

func (l *log) warn(warnings ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings = plain.Distinct(append(l.warnings, warnings...))
}

// involve notes that a role took part in the run.
func (l *log) involve(role task.Role) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if report := &l.res.RunReport; !slices.Contains(report.Roles, string(role)) {
		report.Roles = append(report.Roles, string(role))
	}
}

// narrate shows a model's text: to the user, or for a worker in the trace.
func (l *log) narrate(role task.Role, delta string) {
	if !role.SpeaksToUser() {
		l.recorder.Output(string(role), "text", delta)
	} else if safe := l.narration.Next(delta); safe != "" {
		l.front.Text(safe)
	}
}

// withdraw takes back what was narrated, which turned out to be no answer.
func (l *log) withdraw(role task.Role) {
	if role.SpeaksToUser() {
		l.narration.Flush()
		l.front.ClearText()
	}
}

// waiting shows why nothing is happening, until done is called.
func (l *log) waiting(role task.Role, why string) (done func(error)) {
	l.emit("workflow.waiting", response.Task, role, why, "%s", why)
	return l.front.Working("other", l.secrets.String(why))
}

// respond completes the response with what every kind of prompt has.
func (l *log) respond(status response.Status, answer string) *response.Response {
	l.emit("run.finished", response.Task, task.Graph, "", "%s", status)
	res := &l.res
	res.Status, res.Answer, res.Warning = status, strings.TrimSpace(answer), strings.Join(l.warnings, " ")
	l.recorder.Finish(res)
	res.ElapsedMS = time.Since(l.recorder.Start).Milliseconds()
	res.Redact(l.secrets.String)
	res.Fit()
	return res
}
