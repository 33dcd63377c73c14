// Package trace records what happens in one run. Everything that enters is
// redacted first, so whatever reads a Recorder need not.
package trace

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

const (
	maxStreams = 4
	streamTail = 4096 // characters
	maxSummary = 400  // characters
)

// Recorder collects a run's events and output. Set its fields before the first
// event; its methods are then safe for concurrent use.
type Recorder struct {
	RunID   string
	Start   time.Time
	Secrets *redact.Secrets
	// Live, if set, is shown the first Limit events, then a notice, and from
	// there on only decisions, outcomes and changes of activity.
	Live  func(response.Event)
	Limit int
	// File, if set, gets every event as a line of JSON.
	File io.Writer

	mu      sync.Mutex // guards the fields below
	events  []response.Event
	shown   []string
	streams []*stream // oldest first, at most maxStreams
}

type stream struct {
	agent, channel string
	redactor       redact.Stream
	tail           string
}

// Add records an event.
func (r *Recorder) Add(e response.Event) {
	e.Text = plain.Cut(plain.Line(r.Secrets.String(e.Text)), maxSummary)
	e.Activity = plain.Cut(plain.Line(r.Secrets.String(e.Activity)), maxSummary)
	e.ElapsedMS = time.Since(r.Start).Milliseconds()
	for _, live := range r.keep(e) {
		if r.Live != nil {
			r.Live(live)
		}
	}
	if r.File != nil {
		// A debugging aid must not fail the run that it describes.
		_ = json.NewEncoder(r.File).Encode(struct {
			Version int    `json:"version"`
			RunID   string `json:"run_id"`
			Time    string `json:"time"`
			response.Event
		}{1, r.RunID, time.Now().UTC().Format(time.RFC3339Nano), e})
	}
}

// keep stores e and returns what to show for it.
func (r *Recorder) keep(e response.Event) (live []response.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
	if len(r.events) == r.Limit+1 {
		live = append(live, response.Event{Type: "trace.limited", Step: response.Step{
			Kind: response.Task, Agent: "graph", ElapsedMS: e.ElapsedMS,
			Text: fmt.Sprintf("The live view stops at %d events. The run goes on, and /trace will have them all.", r.Limit),
		}})
	}
	if len(r.events) <= r.Limit || alwaysShown(e.Kind) {
		live = append(live, e)
	}
	for _, l := range live {
		r.shown = append(r.shown, l.Agent+": "+l.Text)
	}
	if len(live) == 0 && e.Activity != "" {
		live = append(live, response.Event{Type: "activity", Activity: e.Activity, Step: response.Step{Agent: e.Agent}})
	}
	return live
}

func alwaysShown(k response.Kind) bool {
	return slices.Contains([]response.Kind{response.Approval, response.Question, response.Budget, response.Task, response.Error}, k)
}

// Output adds a chunk to the stream of a worker's text or a command's output.
func (r *Recorder) Output(agent, channel, chunk string) {
	if chunk == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &stream{agent: agent, channel: channel, redactor: redact.Stream{Secrets: r.Secrets}}
	if i := slices.IndexFunc(r.streams, func(s *stream) bool { return s.agent == agent && s.channel == channel }); i >= 0 {
		s = r.streams[i]
		r.streams = slices.Delete(r.streams, i, i+1)
	}
	s.tail = lastChars(s.tail+s.redactor.Next(chunk), streamTail)
	r.streams = append(r.streams[max(len(r.streams)+1-maxStreams, 0):], s)
}

// lastChars returns the last n characters of s.
func lastChars(s string, n int) string {
	if len(s) <= n {
		return s
	}
	runes := []rune(s)
	return string(runes[max(len(runes)-n, 0):])
}

// Finish fills in the events, streams, timeline and trace of res, whose report
// must already list the commands that ran.
func (r *Recorder) Finish(res *response.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	res.Events, res.RunEvents = r.shown, r.events
	var text strings.Builder
	for _, e := range r.events {
		res.Timeline = append(res.Timeline, e.Step)
		fmt.Fprintf(&text, "%s  %s  %s: %s\n", seconds(e.ElapsedMS), e.Type, e.Agent, e.Text)
	}
	for _, c := range res.RunReport.Commands {
		fmt.Fprintf(&text, "\n%s: %s\n  in %s, %s\n", c.Purpose, plain.Line(strings.Join(c.Argv, " ")), plain.Line(c.Cwd), ending(c))
	}
	for _, s := range r.streams {
		tail := lastChars(s.tail+s.redactor.Flush(), streamTail)
		res.RunReport.Streams = append(res.RunReport.Streams, response.Stream{Agent: s.agent, Channel: s.channel, Text: tail})
		fmt.Fprintf(&text, "\n[%s %s]\n%s\n", s.agent, s.channel, plain.Text(strings.TrimRight(tail, "\n")))
	}
	res.Trace = text.String()
}

func ending(c response.Command) string {
	switch {
	case c.TimedOut:
		return "timed out"
	case c.Canceled:
		return "canceled"
	}
	return fmt.Sprintf("exit code %d", c.ExitCode)
}

// Timeline renders a response's steps, one to a line, or failing those its
// plain summaries.
func Timeline(res *response.Response) string {
	if len(res.Timeline) == 0 {
		return strings.Join(res.Events, "\n")
	}
	var text strings.Builder
	for _, s := range res.Timeline {
		fmt.Fprintf(&text, "%s  %-8s  %-9s  %s\n", seconds(s.ElapsedMS), s.Kind, s.Agent, s.Text)
	}
	return text.String()
}

func seconds(ms int64) string { return fmt.Sprintf("%6.1fs", float64(ms)/1000) }
