package task

import (
	"fmt"
	"slices"
	"strings"
)

// Role is a node of the graph.
type Role string

// The roles. Verifier, Scout and MCP have no model: Architect calls their
// tools, under their policies.
const (
	Architect Role = "architect"
	Explorer  Role = "explorer"
	Coder     Role = "coder"
	Tester    Role = "tester"
	Verifier  Role = "verifier"
	Scout     Role = "scout"
	MCP       Role = "mcp"
	Guide     Role = "guide"
)

// Title is the role's name in a sentence.
func (r Role) Title() string {
	if r == MCP {
		return "MCP"
	}
	return strings.ToUpper(string(r[:1])) + string(r[1:])
}

// Capability is a class of action that a policy may grant.
type Capability string

// The capabilities.
const (
	Delegate      Capability = "agent.delegate"
	Manage        Capability = "task.manage"
	Interact      Capability = "user.interact"
	RoomAct       Capability = "room.act"
	ReadWorkspace Capability = "workspace.read"
	ReadFile      Capability = "filesystem.read"
	ReadNetwork   Capability = "network.read"
	Write         Capability = "filesystem.write"
	Restore       Capability = "filesystem.restore"
	Execute       Capability = "process.execute"
	Connect       Capability = "mcp.connect"
	Invoke        Capability = "mcp.invoke"
)

// gated capabilities have effects, so each use of one needs approval.
var gated = []Capability{Write, Restore, Execute, Connect, Invoke}

func (r Role) capabilities() []Capability {
	switch r {
	case Architect:
		return []Capability{Delegate, Manage, Interact, RoomAct}
	case Explorer, Tester:
		return []Capability{ReadWorkspace, Manage}
	case Coder:
		return []Capability{ReadWorkspace, Manage, ReadFile, Write, Restore}
	case Verifier:
		return []Capability{Execute}
	case Scout:
		return []Capability{ReadNetwork}
	case MCP:
		return []Capability{Connect, Invoke}
	default:
		return nil
	}
}

// Denial is a policy's refusal. It stops the run and is never retried.
type Denial struct{ Reason string }

func (d *Denial) Error() string { return d.Reason }

// Deny returns a *Denial.
func Deny(format string, args ...any) error { return &Denial{fmt.Sprintf(format, args...)} }

// Permit denies whatever the role's policy, the request or the state of the
// task does not grant.
func (r *Record) Permit(role Role, c Capability) error {
	switch {
	case !slices.Contains(role.capabilities(), c):
		return Deny("%s may not use %s", role.Title(), c)
	case r.uncertain && slices.Contains(gated, c):
		return Deny("an earlier effect is uncertain, so nothing more may change")
	case c == Execute && !r.contract.Commands:
		return Deny("the request allows no commands")
	case c == Invoke && r.closed:
		return Deny("the final checks have begun, so MCP tools are closed")
	case (c == Write || c == Restore) && !r.contract.Writes:
		return Deny("the request allows no file changes")
	case (c == Write || c == Restore) && r.closed:
		return Deny("the final checks have begun, so editing is closed")
	}
	return nil
}

// PermitPath denies a change to a file outside the plan. The path is clean,
// with slashes, and relative to the project.
func (r *Record) PermitPath(path string) error {
	if !covers(r.paths, path) {
		return Deny("%s is outside the planned paths (%s)", path, strings.Join(r.paths, ", "))
	}
	return nil
}

// covers reports whether a scope of files and folders holds path.
func covers(scope []string, path string) bool {
	return len(scope) == 0 || slices.ContainsFunc(scope, func(p string) bool {
		return p == "." || p == path || strings.HasPrefix(path, p+"/")
	})
}
