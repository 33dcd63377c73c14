package keeper

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/project/private"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/runtime/workcopy"
)

// box is a place's sandbox, for its Harness and its checks.
type box struct {
	*Place
	shared *sandbox.Box
	latest atomic.Pointer[sandbox.Policy] // of the project's own files and caches
}

func newBox(p *Place) *box {
	b := &box{Place: p}
	b.shared = sandbox.NewBox(b.scratch(), b.admits)
	return b
}

// scratch outlasts the copy, since some Harnesses keep their sessions there.
func (b *box) scratch() string {
	return filepath.Join(b.keeper.home(b.state.read().Options), "sandboxes", b.id)
}

// lacking says why checks have no sandbox, in a sentence, or is "" if they have one.
func (k *Keeper) lacking(o Options) string {
	if o.NoSandbox {
		return "There is no sandbox, because the operator turned it off."
	}
	if err := k.probe(); err != nil {
		return fmt.Sprintf("There is no sandbox, because %v. The operator can see more with: free4chat-agent doctor", err)
	}
	return ""
}

// unsandboxed is lacking for an Agent's Harness.
func (k *Keeper) unsandboxed(a *Agent) string {
	if why := k.lacking(a.Options); why != "" || a.Sandbox || a.Harness.Launcher.KnowsItsNeeds() {
		return why
	}
	return "This Harness runs outside the sandbox, unless the operator passes --sandbox. The checks run inside."
}

// policy shows a copy at the project's path, over the project's own dependencies.
func (b *box) policy(a *Agent, project *workcopy.Project, c *workcopy.Copy) (sandbox.Policy, error) {
	o := b.state.read().Options
	policy, err := sandbox.Default(sandbox.Operator{
		Environ: a.Harness.Environ, Project: project.Top(), StateDir: b.keeper.config.State,
		Read: o.AllowRead, Write: o.AllowWrite, Hosts: o.AllowHosts,
	})
	policy = policy.With(sandbox.Writable(project.Top()).From(c.Top()))
	for _, dir := range c.Lent() {
		mount := sandbox.Overlay
		if private.BuildFolder(filepath.Base(dir)) {
			mount = sandbox.Built
		}
		policy = policy.With(mount(filepath.Join(project.Top(), dir)))
	}
	for _, objects := range c.Borrowed() {
		policy = policy.With(sandbox.ReadOnly(objects.Path).From(objects.Source))
	}
	b.latest.Store(&policy)
	return policy, err
}

// shed frees what was built and installed for a copy that has gone.
func (b *box) shed() error {
	if policy := b.latest.Swap(nil); policy != nil {
		return b.shared.Shed(*policy)
	}
	return nil
}

// forHarness returns what a Harness is started in.
func (b *box) forHarness(a *Agent, policy sandbox.Policy, adopts, lent string) *acp.Sandbox {
	return &acp.Sandbox{
		Box: b.shared, Policy: policy.With(sandbox.ReadOnly(a.Workspace)), Adopts: adopts,
		Entered: func(whole sandbox.Policy) { b.note(func(r *record) { r.policy, r.lent = whole, lent }) },
	}
}

// forChecks returns what a stage's checks run in. With the Change they have the
// packages that the Agent installed, and without it only the project's. Neither
// has what the Agent built, or leaves it anything built.
func (b *box) forChecks(stage *workcopy.Copy, changed bool) *sandbox.Box {
	if changed {
		return b.shared.Beside(stage.Scratch())
	}
	return b.shared.Apart(stage.Scratch())
}

// stamp differs once one of the folders is added, replaced or installed into. An
// overlay goes on showing the one that it was mounted on.
func stamp(top string, dirs []string) string {
	var text strings.Builder
	for _, dir := range dirs {
		if info, err := os.Stat(filepath.Join(top, dir)); err == nil {
			fmt.Fprintln(&text, dir, info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// admits asks the people about a host that they have not yet allowed here.
func (b *box) admits(ctx context.Context, name string, port int) bool {
	host := name
	if port != 80 && port != 443 || name == "localhost" {
		host = net.JoinHostPort(name, strconv.Itoa(port))
	}
	r := b.state.read()
	if slices.Contains(r.Hosts, host) {
		return true
	}
	if r.agent == nil || !r.agent.Confirm(ctx, r.TaskID, Request{Host: host}) {
		return false
	}
	b.note(func(r *record) { r.Hosts = append(slices.Clip(r.Hosts), host) })
	return true
}

// hosts lists all that the sandbox may reach.
func (r *record) hosts() []string {
	var all []string
	for _, h := range r.policy.Hosts {
		all = append(all, h.String())
	}
	return plain.Distinct(append(all, r.Hosts...))
}
