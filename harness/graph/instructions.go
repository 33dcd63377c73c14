package graph

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"free4chat-agent/harness/loop"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/private"
)

// instructions collects the project's AGENTS.md files for every role: the
// root's from the start, and a folder's once a file under it is touched.
type instructions struct {
	project *workspace.Project
	limit   int // bytes of one file

	mu     sync.Mutex
	looked map[string]bool
	found  []loop.Note // outermost first
}

// touch notes that a file was read or written.
func (i *instructions) touch(file string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.look(path.Dir(file))
}

func (i *instructions) look(dir string) {
	if i.looked[dir] {
		return
	}
	i.looked[dir] = true
	i.look(path.Dir(dir))
	if slices.ContainsFunc(strings.Split(dir, "/"), private.DependencyFolder) {
		return // those are a stranger's
	}
	name, text := i.project.Instructions(dir)
	if cut := plain.Cut(text, charsIn(text, i.limit)); cut != text {
		text = cut + "\n[The rest does not fit here: read the file.]"
	}
	if name != "" {
		i.found = append(i.found, loop.Note{Name: "instructions:" + dir, Text: section("project_instructions", fmt.Sprintf("From %s:\n%s", name, text))})
	}
}

func (i *instructions) notes() []loop.Note {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.look(".")
	return slices.Clone(i.found)
}
