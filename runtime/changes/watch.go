package changes

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"free4chat-agent/acp"
)

// maxCalls bounds the tool calls that are remembered of one turn. Past it, the
// turn counts as one that may have written anywhere.
const maxCalls = 10_000

// maxCommand is how much of a command line is searched for the names of files.
const maxCommand = 2000

// reportDelay is how long after a call has begun to write we may hear of it.
const reportDelay = time.Second

// Turns are those that are running on one machine, whichever Agent runs them.
// The zero value is ready, and safe for concurrent use.
type Turns struct {
	mu      sync.Mutex // guards these fields, and each Watch's beside and doings
	running []*Watch
}

// doings is what a turn's tool calls say of where it writes.
type doings struct {
	dir   string
	calls map[string]*call
}

// span is a stretch of time, with both its ends. One that goes on has no to.
type span struct{ from, to time.Time }

func (s span) reaches(t time.Time) bool { return s.to.IsZero() || !s.to.Before(t) }

func (s span) meets(other span) bool { return s.reaches(other.from) && other.reaches(s.from) }

// call is a tool call that may write.
type call struct {
	paths   []string // absolute; none for a command, or a tool that does not say
	command string
	ran     span
	held    bool // its card is open, or was refused
	allowed bool
}

// claims are what some calls may have done to one file.
type claims struct {
	running  bool
	anywhere bool // one of them does not say what it writes
	named    bool
	hinted   bool // a command line has the file's name
}

func claimsOn(path string, during span, all ...*doings) (found claims) {
	for _, d := range all {
		if len(d.calls) == maxCalls {
			found.running, found.anywhere = true, true
		}
		for _, c := range d.calls {
			if !c.held && c.ran.meets(during) {
				found.running, found.anywhere = true, found.anywhere || c.paths == nil
				found.named = found.named || slices.Contains(c.paths, path)
				found.hinted = found.hinted || strings.Contains(c.command, filepath.Base(path))
			}
		}
	}
	return found
}

// Watch follows one turn. Every turn has one, so that others can allow for it.
type Watch struct {
	turns  *Turns
	named  string // the folder, as the Harness knows it
	own    *doings
	heard  time.Time // of its latest call, or its beginning
	beside []*doings // of the turns that have overlapped it there
}

// Begin starts to follow a turn in a folder. Call End when it is over.
func (t *Turns) Begin(dir string) *Watch {
	resolved, _ := filepath.EvalSymlinks(dir)
	w := &Watch{turns: t, named: dir, heard: time.Now(), own: &doings{dir: cmp.Or(resolved, dir), calls: map[string]*call{}}}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.running {
		if _, ok := within(w.own.dir, other.own.dir); ok || strings.HasPrefix(w.own.dir, other.own.dir+"/") {
			w.beside, other.beside = append(w.beside, other.own), append(other.beside, w.own)
		}
	}
	t.running = append(t.running, w)
	return w
}

// End stops following the turn.
func (w *Watch) End() {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	w.turns.running = slices.DeleteFunc(w.turns.running, func(other *Watch) bool { return other == w })
}

func within(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// Tool takes in the latest state of a tool call, and reports whether one that may
// write has just begun or ended.
func (w *Watch) Tool(tool acp.ToolCall) (turned bool) {
	paths, command := tool.Written(w.named), tool.Command()
	for i, path := range paths {
		if rel, ok := within(w.named, path); ok {
			paths[i] = filepath.Join(w.own.dir, rel)
		}
	}
	over := tool.Status == acp.ToolCompleted || tool.Status == acp.ToolFailed
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	now, c := time.Now(), w.own.calls[tool.ID]
	defer func() { w.heard = now }()
	switch {
	case slices.Contains([]string{"read", "search", "fetch", "switch_mode"}, tool.Kind): // "think" may be a sub-agent
		delete(w.own.calls, tool.ID) // its first report may have had no kind
		return false
	case c == nil && len(w.own.calls) == maxCalls:
		return false
	case c == nil:
		c, turned = &call{ran: span{from: now.Add(-reportDelay)}}, true
		if w.own.calls[tool.ID] = c; over { // it does not say when it began
			c.ran.from = w.heard.Add(-reportDelay)
		}
	}
	if !tool.ChangesFiles() {
		c.command = cmp.Or(strings.Clone(command[:min(len(command), maxCommand)]), c.command)
	} else if len(paths) > 0 {
		c.paths = paths
	}
	if c.ran.to = (time.Time{}); over {
		c.ran.to = now
	}
	return turned || over
}

// Hold notes that a call asks for approval. Until it has that, it has written nothing.
func (w *Watch) Hold(callID string) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	if c := w.own.calls[callID]; c != nil {
		c.held = !c.allowed
	}
}

// Allow notes that a call is about to get its approval.
func (w *Watch) Allow(callID string) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	if c := w.own.calls[callID]; c != nil && !c.allowed {
		c.held, c.allowed, c.ran = false, true, span{from: time.Now()}
	}
}

// Wrote reports whether a call names a file in the folder, and was let run.
func (w *Watch) Wrote(callID string) bool {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	c := w.own.calls[callID]
	return c != nil && !c.held && slices.ContainsFunc(c.paths, func(path string) bool { return strings.HasPrefix(path, w.own.dir+"/") })
}

// written returns the paths in the folder that the turn's tool calls have named.
func (w *Watch) written() (paths []string) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	for _, c := range w.own.calls {
		for _, path := range c.paths {
			if rel, ok := within(w.own.dir, path); ok && !c.held {
				paths = append(paths, rel)
			}
		}
	}
	return paths
}

// author is whose work a file's change is, going by the calls that were running.
type author int

const (
	nobody author = iota
	thisTurn
	anotherTurn
	eitherTurn
)

// author puts a call that names the file before one that may write anywhere, and
// that before an edit of other files, whose formatter or link may have reached it.
func (w *Watch) author(s step) author {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	path := filepath.Join(w.own.dir, s.Path)
	mine, theirs := claimsOn(path, s.during, w.own), claimsOn(path, s.about, w.beside...)
	switch {
	case mine.named && (theirs.named || theirs.hinted):
		return eitherTurn
	case mine.named:
		return thisTurn
	case theirs.named, theirs.anywhere && !mine.anywhere:
		return anotherTurn
	case !mine.running:
		return nobody
	case theirs.anywhere, theirs.running && !mine.anywhere:
		return eitherTurn
	}
	return thisTurn
}
