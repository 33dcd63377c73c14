//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

// cue is how a test tells the model what to do: it puts one in a Task's text.
var cue = regexp.MustCompile(`CUE-\d+`)

// director is the scripted model. A request is answered by the scene of its
// latest cue, and within the scene by how many tool results have followed it.
type director struct {
	mu     sync.Mutex
	scenes map[string]*scene
}

type scene struct {
	cue   string
	steps []scripted.Reply

	mu       sync.Mutex
	requests []scripted.Request
}

// scene returns a new scene. After its steps the model says "Finished" and the
// cue's number.
func (d *director) scene(steps ...scripted.Reply) *scene {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.scenes == nil {
		d.scenes = map[string]*scene{}
	}
	s := &scene{cue: fmt.Sprint("CUE-", 101+len(d.scenes)), steps: steps}
	d.scenes[s.cue] = s
	return s
}

func (d *director) reply(r scripted.Request) scripted.Reply {
	results := 0
	for _, m := range slices.Backward(r.Messages) {
		cues := cue.FindAllString(m.Text, -1)
		if m.Role == model.ToolResult {
			results++
		} else if m.Role == model.User && len(cues) > 0 && len(r.Tools) > 0 {
			d.mu.Lock()
			s := d.scenes[cues[len(cues)-1]]
			d.mu.Unlock()
			return s.play(r, results)
		}
	}
	return scripted.Text("A title") // agents ask for such things beside the turn
}

func (s *scene) play(r scripted.Request, step int) scripted.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	if step < len(s.steps) {
		return s.steps[step]
	}
	return scripted.Text(s.ending())
}

func (s *scene) ending() string { return "Finished " + strings.TrimPrefix(s.cue, "CUE-") }

// seen returns the requests that the model has had for the scene.
func (s *scene) seen() []scripted.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// heard reports whether the scene's last request held text.
func (s *scene) heard(text string) bool {
	requests := s.seen()
	return len(requests) > 0 && requests[len(requests)-1].Mentions(text)
}

// remembers reports whether the model was shown the earlier scene's ending as its own
// words. A new session is only told of it.
func (s *scene) remembers(earlier *scene) bool {
	return slices.ContainsFunc(s.seen()[0].Messages, func(m model.Message) bool {
		return m.Role == model.Assistant && strings.Contains(m.Text, earlier.ending())
	})
}
