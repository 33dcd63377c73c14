package simulation

import (
	"context"
	"maps"
	"slices"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/diff"
	"free4chat-agent/runtime/changes"
)

// project is the files, as package changes reads them.
type project struct{ *world }

func (p project) Close() {}

func (p project) Mark(context.Context, string) (changes.Mark, error) {
	m := mark{world: p.world}
	p.edit(func() { m.before = maps.Clone(p.files) })
	return m, nil
}

type mark struct {
	*world
	before map[string]string
}

func (m mark) Patcher(context.Context) (func(diff.Change) string, error) {
	return func(c diff.Change) string { return diff.Unified(c).Text }, nil
}

func (m mark) Touched(string, time.Time) time.Time { return time.Now() }

func (m mark) Since(context.Context, []string) (files []changes.File, _ error) {
	content := changes.Version{ID: "1", Data: []byte("deployed\n")}
	m.edit(func() {
		for path := range m.files {
			if m.before[path] == "" && m.plan.defect != unseenFiles {
				files = append(files, changes.File{Path: path, After: content})
			}
		}
		for path := range m.before {
			if m.files[path] == "" {
				files = append(files, changes.File{Path: path, Before: content})
			}
		}
	})
	return files, nil
}

// write has a turn add a file, or now and then take back all that the earlier
// turns of its scope have added.
func (s *session) write(t *turn, path string, handler acp.Handler) {
	var paths []string
	s.edit(func() { paths = s.filesOf(t.scope) })
	undo := len(paths) > 0 && !t.wrote && s.luck.oneIn(2)
	if !undo {
		paths = []string{path}
	}
	if s.plan.defect != unnamedWrites {
		handler.Tool(acp.ToolCall{ID: path, Kind: "edit", Status: acp.ToolCompleted, Paths: paths})
	}
	s.note("harness  writes %s, undoing: %t", paths, undo)
	s.edit(func() {
		for _, path := range paths {
			delete(s.files, path)
		}
		if t.wrote = true; !undo {
			s.files[path], t.created = t.scope, append(t.created, path)
		}
	})
}

func (h *history) filesOf(scope string) []string {
	return filter(slices.Sorted(maps.Keys(h.files)), func(path string) bool { return h.files[path] == scope })
}
