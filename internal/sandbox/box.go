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
	gate          *proxy.Gate
	shared, built *layers
}

// layers is a folder that keeps writes, with the overlays that are mounted on it.
type layers struct {
	scratch string
	keeper  keeper
}

// NewBox returns a Box that keeps its writes in the folder scratch, which no
// other Box may use at the same time. A later Box with that folder carries on.
// [Remove] removes it.
//
// ask decides on a host that a Policy neither allows nor refuses; nil refuses.
func NewBox(scratch string, ask proxy.Ask) *Box {
	all := &layers{scratch: scratch}
	return &Box{proxy.NewGate(ask), all, all}
}

// Beside returns a Box for other files at the same paths. It shares all with b
// but the [Built] folders, whose writes it keeps in scratch.
func (b *Box) Beside(scratch string) *Box { return &Box{b.gate, b.shared, &layers{scratch: scratch}} }

// Apart returns a Box that shares only the allowed hosts with b, and so has none
// of what was installed there.
func (b *Box) Apart(scratch string) *Box {
	all := &layers{scratch: scratch}
	return &Box{b.gate, all, all}
}

// layersOf returns where the writes over a mount go.
func (b *Box) layersOf(m Mount) *layers {
	if m.Built {
		return b.built
	}
	return b.shared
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
			err = errors.Join(err, Remove(m.layer(b.layersOf(m).scratch)))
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
