package keeper

import (
	"context"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
)

// Options are the operator's choices for an Agent's copies. Their JSON is part of
// the store's format.
type Options struct {
	Share     []string `json:"share,omitempty"`     // private files that the copies get
	Push      string   `json:"push,omitempty"`      // the remote for a commit's branch
	Approvals int      `json:"approvals,omitempty"` // people who must choose to land a Change

	// Temporary is a folder for the copies of a project that is deleted with it, as
	// the demo's is. Nothing of them is stored.
	Temporary string `json:"temporary,omitempty"`

	Sandbox    bool     `json:"sandbox,omitempty"` // even for a Harness that has no policy of its own
	NoSandbox  bool     `json:"noSandbox,omitempty"`
	AllowHosts []string `json:"allowHosts,omitempty"`
	AllowRead  []string `json:"allowRead,omitempty"`
	AllowWrite []string `json:"allowWrite,omitempty"`
}

// Agent is a resident as the Keeper knows it, or a command that acts in the place
// of one that is not running.
type Agent struct {
	InstanceID string
	Options
	Harness   acp.Config // as it would start in the project itself
	Workspace string     // holds files from the Room, which its Harness may read
	Secrets   *redact.Secrets
	roomID    string // set by Attach

	// Changed is told when a place's View has. It must not block.
	Changed func(*Place)
	// Confirm puts something that needs approval to the people of a Task.
	Confirm func(ctx context.Context, taskID string, r Request) bool
}

// Request asks to run a Change's checks outside a sandbox, or to reach a host.
type Request struct {
	ChangeID string
	Commands []string
	Host     string
}
