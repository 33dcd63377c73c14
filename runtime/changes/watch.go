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

// Turns are those that are running on one machine, whichever Agent runs them.
// The zero value is ready, and safe for concurrent use.
type Turns struct {
	mu      sync.Mutex // guards these fields, and each Watch's beside and doings
	running []*Watch
}

// Watch follows one turn. Every turn has one, so that others can allow for it.
type Watch struct {
	turns  *Turns
	named  string // the folder, as the Harness knows it
	own    *doings
	beside []*doings // of the turns that have overlapped it there
}

// Begin starts to follow a turn in a folder. Call End when it is over.
func (t *Turns) Begin(dir string) *Watch {
	resolved, _ := filepath.EvalSymlinks(dir)
	w := &Watch{turns: t, named: dir, own: &doings{dir: cmp.Or(resolved, dir), heard: time.Now(), byID: map[string]*call{}}}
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
	paths := w.pathsOf(tool)
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	return w.own.report(tool, paths, time.Now())
}

// Hold notes that a call asks for approval. Follow it with Decide.
func (w *Watch) Hold(tool acp.ToolCall) {
	paths := w.pathsOf(tool)
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	w.own.hold(tool, paths, time.Now())
}

// Decide notes the answer that a call is about to get.
func (w *Watch) Decide(callID string, allowed bool) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	w.own.decide(callID, allowed, time.Now())
}

func (w *Watch) pathsOf(tool acp.ToolCall) []string {
	paths := tool.Written(w.named)
	for i, path := range paths {
		if rel, ok := within(w.named, path); ok {
			paths[i] = filepath.Join(w.own.dir, rel)
		}
	}
	return paths
}

// Wrote reports whether a call names a file in the folder, and was let run.
func (w *Watch) Wrote(callID string) bool {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	c := w.own.byID[callID]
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

func (w *Watch) author(s step) author {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	path := filepath.Join(w.own.dir, s.Path)
	found := authorBy(claimsOn(path, s.during, w.own), claimsOn(path, s.about, w.beside...))
	if last := s.during.to; found == thisTurn && !claimsOn(path, span{last, last}, w.own).running {
		return maybeThisTurn // it was written after the call, before the look that followed
	}
	return found
}
