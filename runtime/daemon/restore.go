package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/resident"
	"free4chat-agent/runtime/store"
)

// reseatWindow is how long after a crash an Agent comes back unasked. Later,
// its operator may well have forgotten it.
const reseatWindow = time.Hour

// record is what the store keeps of a launch. The store's format version covers it.
type record struct {
	Launch
	Variables []string `json:"variables"` // the names of those that its Harness was given
	HolderPid int      `json:"holderPid,omitempty"`
	Kept      bool     `json:"kept,omitempty"`
}

func readRecord(saved store.Resident) (r record, ok bool) {
	err := json.Unmarshal(saved.Launch, &r)
	return r, err == nil
}

func newRecord(request JoinRequest, harness acp.Config) record {
	r := record{Launch: request.Launch, HolderPid: request.HolderPid, Kept: request.Kept}
	given := slices.Concat(harness.Launcher.Inherited(request.Environ), harness.AgentEnv, harness.PlainEnv)
	if request.Project != "" && !request.InPlace { // for its checks, and a push
		given = append(given, env.Keep(request.Environ, append(env.Development(), "SSH_AUTH_SOCK")...)...)
	}
	for _, entry := range given {
		name, _, _ := strings.Cut(entry, "=")
		r.Variables = append(r.Variables, name)
	}
	slices.Sort(r.Variables)
	r.Variables = slices.Compact(r.Variables)
	return r
}

// request asks for the resident again, with the values that environ has for
// its variables and with no others. It fails if one that matters is missing:
// without its base URL, say, a Harness would talk to another provider.
func (r record) request(environ []string, silence time.Duration) (JoinRequest, error) {
	if silence > reseatWindow {
		return JoinRequest{}, errors.New("the daemon ended more than an hour ago")
	}
	request := JoinRequest{Launch: r.Launch}
	var missing []string
	for _, name := range r.Variables {
		if value, set := env.Lookup(environ, name); set {
			request.Environ = append(request.Environ, name+"="+value)
		} else if slices.Contains(r.AgentEnv, name) || slices.Contains(r.PlainEnv, name) || !describesTerminal(name) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return JoinRequest{}, fmt.Errorf("the daemon was restarted without %s", strings.Join(missing, ", "))
	}
	return request, nil
}

// describesTerminal reports whether a variable differs from one login to the
// next without changing what a Harness does.
func describesTerminal(name string) bool {
	return slices.Contains([]string{"TERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME", "SHELL", "TMPDIR", "SSH_AUTH_SOCK"}, name) ||
		strings.HasPrefix(name, "LC_") || strings.HasPrefix(name, "XDG_") && !strings.HasSuffix(name, "_HOME")
}

// restore takes up the residents of a daemon that crashed.
func (d *daemon) restore(saved []store.Resident) {
	var abandoned []*tenant
	d.mu.Lock()
	for _, s := range saved {
		r, readable := readRecord(s)
		request, err := r.request(os.Environ(), time.Since(s.AliveAt))
		switch {
		case r.Kept: // it waits, unlisted, for its holder
		case !readable, r.HolderPid != 0 && !proc.Alive(r.HolderPid): // its Room went with its holder
			abandoned = append(abandoned, d.park(s.ID, r, errLeft))
		case r.HolderPid != 0:
			d.park(s.ID, r, errors.New("the daemon was restarted, and the up command has yet to seat it again"))
		case err != nil:
			d.park(s.ID, r, err).log.Warn().Err(err).Msg("needs_rejoin")
		default:
			d.begin(s.ID, request, true, nil)
		}
	}
	d.mu.Unlock()
	for _, t := range abandoned {
		d.forget(t)
	}
	d.dir.PruneWorkspaces(d.knows)
}

// park lists a resident that needs to rejoin. The caller holds d.mu.
func (d *daemon) park(id string, r record, why error) *tenant {
	t, _ := d.newTenant(id, r.Launch, r.HolderPid != 0)
	t.over, t.why = true, why
	close(t.done)
	d.tenants = append(d.tenants, t)
	return t
}

// sameSeat reports whether other would seat the same Agent in the same Room.
func (l Launch) sameSeat(other Launch) bool {
	return l.Endpoint == other.Endpoint && l.RoomID == other.RoomID && l.Name == other.Name &&
		l.Agent == other.Agent && l.AgentCommand == other.AgentCommand && l.AgentDir == other.AgentDir && l.Project == other.Project
}

// command returns the shell command that asks for l.
func (l Launch) command() string {
	words := []string{"free4chat-agent", "join"}
	add := func(flag string, values ...string) {
		for _, v := range values {
			if v != "" || flag == "agent-arg" {
				words = append(words, "--"+flag, plain.Shell(v))
			}
		}
	}
	add("room", l.RoomID)
	add("endpoint", l.Endpoint)
	add("name", l.Name)
	add("agent", l.Agent)
	add("agent-command", l.AgentCommand)
	add("agent-arg", l.AgentArgs...)
	add("agent-dir", l.AgentDir)
	add("allow-tool", l.AllowedTools...)
	add("agent-env", l.AgentEnv...)
	add("agent-plain-env", l.PlainEnv...)
	add("capability", l.Capabilities...)
	add("project", l.Project)
	add("model", l.Model)
	add("agent-mode", l.Mode)
	add("acp-trace", l.TraceFile)
	add("share", l.Copies.Share...)
	add("approvers", l.Approvers)
	add("push", l.Copies.Push)
	add("allow-host", l.Copies.AllowHosts...)
	add("allow-read", l.Copies.AllowRead...)
	add("allow-write", l.Copies.AllowWrite...)
	for _, flag := range []struct {
		name string
		set  bool
	}{{"in-place", l.InPlace}, {"sandbox", l.Copies.Sandbox}, {"no-sandbox", l.Copies.NoSandbox}, {"trust-collaborators", l.TrustCollaborators}} {
		if flag.set {
			words = append(words, "--"+flag.name)
		}
	}
	if l.Copies.Approvals != 0 {
		add("approvals", strconv.Itoa(l.Copies.Approvals))
	}
	if l.Lanes != 0 {
		add("lanes", strconv.Itoa(l.Lanes))
	}
	if l.MaxAgentTurns != 0 {
		add("max-agent-turns", strconv.Itoa(l.MaxAgentTurns))
	}
	if l.ApprovalTimeout != 0 && l.ApprovalTimeout != resident.DefaultApprovalTimeout {
		add("approval-timeout", l.ApprovalTimeout.String())
	}
	return strings.Join(words, " ")
}
