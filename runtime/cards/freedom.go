package cards

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/project/checks"
	"free4chat-agent/internal/project/private"
)

// Freedom is what a Harness may do without a card, because people review the
// result before it reaches the project.
type Freedom int

// The freedoms.
const (
	None     Freedom = iota
	Edits            // of the files in its copy
	Commands         // and any edit, in a sandbox
)

// grant returns the option that allows a request, or "" if it needs a card. A
// choice among several ways to go on always does.
func (f Freedom) grant(request acp.PermissionRequest, dir string) string {
	call := request.Call
	ways := slices.DeleteFunc(slices.Clone(request.Options), func(o acp.PermissionOption) bool {
		return rejects(o.Kind) || o.Kind == acp.AllowAlways
	})
	free := f == Commands && (call.ChangesFiles() || call.Kind == "execute") ||
		f == Edits && call.ChangesFiles() && call.Command() == "" && harmless(call.Written(dir), dir)
	if !free || len(ways) != 1 {
		return ""
	}
	return request.OptionOfKind(acp.AllowOnce)
}

// harmless reports whether writing the paths changes only the copy at dir, and
// has nothing run unasked or unread, as the settings of git or of an agent could,
// or an installed package, which is in no Change.
func harmless(paths []string, dir string) bool {
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool {
		rel, _ := filepath.Rel(resolve(dir), resolve(path))
		runs := slices.Contains(strings.Split(strings.ToLower(rel), "/"), ".git") || private.Generated(rel) ||
			checks.RoleOf(rel) == checks.AgentSettings && !strings.EqualFold(filepath.Ext(rel), ".md")
		return runs || !Within(dir, path)
	})
}

// Within reports whether a write to an absolute path would land in dir.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(resolve(dir), resolve(path))
	return err == nil && filepath.IsLocal(rel)
}

// resolve follows the links in a path that need not exist. It returns "" for one
// that leads nowhere, since a write would make its target.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if _, err := os.Lstat(path); err == nil || filepath.Dir(path) == path {
		return ""
	}
	if parent := resolve(filepath.Dir(path)); parent != "" {
		return filepath.Join(parent, filepath.Base(path))
	}
	return ""
}
