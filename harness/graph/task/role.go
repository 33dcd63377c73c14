package task

import "strings"

// Role is a node of the graph.
type Role string

// The roles. Verifier, Scout and MCP have no model: others call their tools.
// Graph is the program itself.
const (
	Architect Role = "architect"
	Explorer  Role = "explorer"
	Coder     Role = "coder"
	Tester    Role = "tester"
	Verifier  Role = "verifier"
	Scout     Role = "scout"
	MCP       Role = "mcp"
	Guide     Role = "guide"
	Graph     Role = "graph"
)

// Title is the role's name in a sentence.
func (r Role) Title() string {
	if r == MCP {
		return "MCP"
	}
	return strings.ToUpper(string(r[:1])) + string(r[1:])
}

// SpeaksToUser reports whether people read the role's replies.
func (r Role) SpeaksToUser() bool { return r == Architect || r == Guide }
