package changes

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/acp"
)

// maxCalls bounds the tool calls that are remembered of one turn. Past it, the
// turn counts as one that may have written anywhere.
const maxCalls = 10_000

// maxCommand is how much of a command line is searched for the names of files.
const maxCommand = 2000

// Turns are those that are running on one machine, whichever Agent runs them.
// The zero value is ready, and safe for concurrent use.
type Turns struct {
	mu      sync.Mutex // guards these fields, and each Watch's beside and doings
	running []*Watch
	begun   int // how many turns have, which orders them among the calls
}

// doings is what a turn's tool calls say of where it writes.
type doings struct {
	dir   string
	calls map[string]*call
}

// call is a tool call that may write.
type call struct {
	paths    []string // absolute
	anywhere bool     // it is a command, or a tool that does not say
	command  string
	held     bool // its card is open, or was refused
	ended    int  // Turns.begun at that moment; 0 until then
}

// claims are what some calls may have written.
type claims struct {
	paths    map[string]bool
	anywhere bool
	commands []string
}

// claimsOf leaves out the files whose writing was over before the given turn
// began. A command may leave something running, and so always counts.
func claimsOf(turn int, all ...*doings) claims {
	found := claims{paths: map[string]bool{}}
	for _, d := range all {
		found.anywhere = found.anywhere || len(d.calls) == maxCalls
		for _, c := range d.calls {
			if found.anywhere = found.anywhere || c.anywhere && !c.held; c.held || c.ended != 0 && c.ended < turn {
				continue
			}
			found.commands = append(found.commands, c.command)
			for _, path := range c.paths {
				found.paths[path] = true
			}
		}
	}
	return found
}

func (c claims) mentions(path string) bool {
	return slices.ContainsFunc(c.commands, func(command string) bool { return strings.Contains(command, filepath.Base(path)) })
}

// Watch follows one turn. Every turn has one, so that others can allow for it.
type Watch struct {
	turns  *Turns
	number int
	named  string // the folder, as the Harness knows it
	own    *doings
	beside []*doings // of the turns that have overlapped it there
}

// Begin starts to follow a turn in a folder. Call End when it is over.
func (t *Turns) Begin(dir string) *Watch {
	resolved, _ := filepath.EvalSymlinks(dir)
	w := &Watch{turns: t, named: dir, own: &doings{dir: cmp.Or(resolved, dir), calls: map[string]*call{}}}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.running {
		if _, ok := within(w.own.dir, other.own.dir); ok || strings.HasPrefix(w.own.dir, other.own.dir+"/") {
			w.beside, other.beside = append(w.beside, other.own), append(other.beside, w.own)
		}
	}
	t.begun++
	t.running, w.number = append(t.running, w), t.begun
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
func (w *Watch) Tool(tool acp.ToolCall) {
	if slices.Contains([]string{"read", "search", "think", "fetch", "switch_mode"}, tool.Kind) {
		return
	}
	paths, command := tool.Written(w.named), tool.Command()
	for i, path := range paths {
		if rel, ok := within(w.named, path); ok {
			paths[i] = filepath.Join(w.own.dir, rel)
		}
	}
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	if w.own.calls[tool.ID] == nil && len(w.own.calls) < maxCalls {
		w.own.calls[tool.ID] = new(call)
	}
	c := cmp.Or(w.own.calls[tool.ID], new(call))
	switch {
	case !tool.ChangesFiles():
		c.anywhere, c.command = true, cmp.Or(strings.Clone(command[:min(len(command), maxCommand)]), c.command)
	case tool.Status == acp.ToolFailed:
		c.paths = nil
	case len(paths) > 0:
		c.paths = paths
	}
	if c.ended = 0; tool.Status == acp.ToolCompleted || tool.Status == acp.ToolFailed {
		c.ended = w.turns.begun
	}
}

// Hold says whether a call lacks the approval that it has asked for. While it
// does, it has written nothing.
func (w *Watch) Hold(callID string, held bool) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	if c := w.own.calls[callID]; c != nil {
		c.held = held
	}
}

// Wrote reports whether a call names a file in the folder, and was let run.
func (w *Watch) Wrote(callID string) bool {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	c := w.own.calls[callID]
	return c != nil && !c.held && slices.ContainsFunc(c.paths, func(path string) bool { return strings.HasPrefix(path, w.own.dir+"/") })
}

// Written returns the paths in the folder that the turn's tool calls have named.
func (w *Watch) Written() (paths []string) {
	w.turns.mu.Lock()
	defer w.turns.mu.Unlock()
	for path := range claimsOf(w.number, w.own).paths {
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
	mine, theirs := claimsOf(w.number, w.own), claimsOf(w.number, w.beside...)
	for _, f := range files {
		switch path := filepath.Join(w.own.dir, f.Path); {
		case mine.paths[path]:
			f.Shared = theirs.paths[path] || theirs.mentions(path)
		case theirs.paths[path], theirs.anywhere && !mine.anywhere:
			continue
		default:
			f.Shared = theirs.anywhere || len(w.beside) > 0 && !mine.anywhere
		}
		own = append(own, f)
	}
	return own
}
