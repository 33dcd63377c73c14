package changes

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/acp"
)

// maxWrites bounds the tool calls that are remembered of one turn. Past it, the
// turn counts as one that may have written anywhere.
const maxWrites = 10_000

// Turns are those that are running on one machine, whichever Agent runs them.
// The zero value is ready, and safe for concurrent use.
type Turns struct {
	mu      sync.Mutex // guards running, and each Watch's beside and doings
	running []*Watch
}

// doings is what a turn's tool calls say of where it writes.
type doings struct {
	dir      string
	writes   map[string][]string // absolute paths, by call
	anywhere bool                // it ran a command, or a tool that does not say
}

func (d *doings) written() map[string]bool {
	paths := map[string]bool{}
	for _, each := range d.writes {
		for _, path := range each {
			paths[path] = true
		}
	}
	return paths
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
	w := &Watch{turns: t, named: dir, own: &doings{dir: cmp.Or(resolved, dir), writes: map[string][]string{}}}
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

// Tool takes in the latest state of a tool call.
func (w *Watch) Tool(call acp.ToolCall) {
	paths := call.Written(w.named)
	for i, path := range paths {
		if rel, ok := within(w.named, path); ok {
			paths[i] = filepath.Join(w.own.dir, rel)
		}
	}
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	switch d := w.own; {
	case slices.Contains([]string{"read", "search", "think", "fetch", "switch_mode"}, call.Kind):
	case !call.ChangesFiles() || len(d.writes) == maxWrites:
		d.anywhere = true
	case call.Status == acp.ToolFailed:
		delete(d.writes, call.ID)
	case len(paths) > 0:
		d.writes[call.ID] = paths
	}
}

// Written returns the paths in the folder that the turn's tool calls have named.
func (w *Watch) Written() (paths []string) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	for path := range w.own.written() {
		if rel, ok := within(w.own.dir, path); ok {
			paths = append(paths, rel)
		}
	}
	return paths
}

// Own returns those of the files that differ since the turn began that are its
// work. With no other turn beside it, that is all of them. Otherwise their tool
// calls decide, and a file that they leave in doubt is marked as Shared.
func (w *Watch) Own(files []File) (own []File) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	mine, theirs, elsewhere := w.own.written(), map[string]bool{}, false
	for _, other := range w.beside {
		maps.Copy(theirs, other.written())
		elsewhere = elsewhere || other.anywhere
	}
	for _, f := range files {
		switch path := filepath.Join(w.own.dir, f.Path); {
		case mine[path]:
			f.Shared = theirs[path]
		case theirs[path], elsewhere && !w.own.anywhere:
			continue
		default:
			f.Shared = elsewhere || len(w.beside) > 0 && !w.own.anywhere
		}
		own = append(own, f)
	}
	return own
}
