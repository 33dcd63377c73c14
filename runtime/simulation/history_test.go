package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/store"
)

// Every message and every gated action has a mark of its own, such as #12, by
// which it is followed through prompts, commits, cards, replies and notices.
var markPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#\d+`) })

func marksIn(text string) []string { return markPattern().FindAllString(text, -1) }

func markOf(text string) string { return markPattern().FindString(text) }

func mentions(text, mark string) bool { return slices.Contains(marksIn(text), mark) }

// history is what each party saw of a run. The checks read nothing else.
type history struct {
	strict bool
	began  time.Time

	mu      sync.Mutex // guards the fields below while the run lasts
	lines   []string
	marks   int
	events  []room.Event // all that the Room ever had, as a person sees it
	turns   []*turn
	effects []effect
	answers []string // that the Harness was given
	audit   []store.Decision
	files   map[string]string // of the project, each with the scope that wrote it

	stopped   map[int64]bool  // the triggers whose turns a person interrupted
	cancelled map[int64]bool  // the events of a Task that a person then cancelled
	queued    map[int64]bool  // the triggers that a commit has held
	inFlight  map[string]bool // replies whose send failed before the Room had them
	tokens    []string        // of the participant's seats
	private   []string        // what must not hold one: prompts, commits and logs
	processes int             // of the Harness, still running
	// amnesia is set by a crash while the disk is full, which forgets what could
	// not be written.
	amnesia bool

	final   room.State
	agentID string // at the end
	stuck   string // why the Agent did not come to rest, if it did not
}

// turn is one prompt to the Harness.
type turn struct {
	mark, scope, session string
	prompt               string
	taskState            room.TaskState // as shown when the prompt arrived
	cursor               int64          // of the Room at that moment
	toolCalls            int
	overlaps             bool // its session was in another turn
	finished             bool // it ran to its end, and so has a reply
	wrote                bool
	created              []string     // files that it left behind
	refusal              room.Outcome // of its last card that was not approved
}

// effect is a gated action that the Harness carried out.
type effect struct {
	mark    string
	audited bool // by then
}

func newHistory(strict bool) *history {
	return &history{strict: strict, began: time.Now(), cancelled: map[int64]bool{}, files: map[string]string{}, stopped: map[int64]bool{}, queued: map[int64]bool{}, inFlight: map[string]bool{}}
}

func (h *history) edit(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *history) newMark() (mark string) {
	h.edit(func() {
		h.marks++
		mark = fmt.Sprint("#", h.marks)
	})
	return mark
}

func (h *history) note(format string, args ...any) {
	line := fmt.Sprintf("%9.3f ", time.Since(h.began).Seconds()) + fmt.Sprintf(format, args...)
	h.edit(func() { h.lines = append(h.lines, line) })
}

// Write takes the resident's log.
func (h *history) Write(line []byte) (int, error) {
	h.note("log      %s", strings.TrimSpace(string(line)))
	h.edit(func() { h.private = append(h.private, string(line)) })
	return len(line), nil
}

func (h *history) String() string { return strings.Join(h.lines, "\n") }

func replyTo(mark string) string { return "Done with " + mark }

// request returns what a person's event asks of an Agent, if anything.
func request(e room.Event) string {
	if e.Collab != nil && e.Collab.Kind == room.Requested {
		return e.Collab.Summary
	}
	return e.Text
}

func isTrigger(e room.Event) bool {
	return e.Participant.Kind == room.Human && len(e.Targets) > 0 && request(e) != ""
}

func scopeOf(e room.Event) string { return room.Scope(room.TaskID(e.ScopeID)) }

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}

func (h *history) turnsOf(mark string) []*turn {
	return filter(h.turns, func(t *turn) bool { return t.mark == mark })
}

// said returns the Agent's events that match.
func (h *history) said(match func(room.Event) bool) []room.Event {
	return filter(h.events, func(e room.Event) bool { return e.Participant.Kind == room.Agent && match(e) })
}

func (h *history) replies(mark string) []room.Event {
	return h.said(func(e room.Event) bool { return e.Text == replyTo(mark) })
}

// told reports whether the Agent has said part after an event.
func (h *history) told(after int64, part string) bool {
	return len(h.said(func(e room.Event) bool { return e.Sequence > after && strings.Contains(e.Text, part) })) > 0
}

// toldOf reports whether a notice that has part names a mark.
func (h *history) toldOf(mark, part string) bool {
	return len(h.said(func(e room.Event) bool { return strings.Contains(e.Text, part) && mentions(e.Text, mark) })) > 0
}

func (h *history) steps(taskID string, kind room.CollabKind) []room.Event {
	return h.said(func(e room.Event) bool {
		return e.Collab != nil && e.Collab.RequestID == taskID && e.Collab.Kind == kind
	})
}
