package sandbox

import (
	"errors"
	"os/exec"
	"slices"
	"time"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox/proxy"
)

// Box is what the sandboxes of one Task share. It holds no process or file
// while none of its programs runs, so it needs no closing. It is safe for
// concurrent use.
type Box struct {
	scratch string
	gate    *proxy.Gate
	keeper  keeper
}

// NewBox returns a Box that keeps its writes in the folder scratch, which no
// other Box may use at the same time. A later Box with that folder carries on.
// [Remove] removes it.
//
// ask decides on a host that a Policy neither allows nor refuses; nil refuses.
func NewBox(scratch string, ask proxy.Ask) *Box {
	return &Box{scratch: scratch, gate: proxy.NewGate(ask)}
}

// Under returns the value for [proc.Spec] that runs a program in b under p.
func (b *Box) Under(p Policy) proc.Sandbox { return sandbox{b, p} }

// Within reports whether a program with that environment runs in a sandbox.
func Within(environ []string) bool { return env.Get(environ, env.Sandboxed) == "1" }

// Shed frees what was written over the overlays of p, such as build caches. No
// program of b may be running.
func (b *Box) Shed(p Policy) (err error) {
	mounts, _ := p.settled() // one that cannot be carried out has written nothing
	for _, m := range mounts {
		if m.Kind == overlay {
			err = errors.Join(err, Remove(m.layer(b.scratch)))
		}
	}
	return err
}

type sandbox struct {
	box    *Box
	policy Policy
}

func (s sandbox) Start(cmd *exec.Cmd, grace time.Duration) (wait func() error, err error) {
	// What these name is not there, and a proxy's address may hold a password.
	given := env.Without(cmd.Env, append(proxy.Variables(), "TMPDIR", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS")...)
	cmd.Env = proxy.Environ(slices.Concat(s.policy.Env, given, []string{env.Sandboxed + "=1"}))
	return s.start(cmd, grace)
}
