package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/sandbox/proxy"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/review/keeper"
)

const (
	maxApprovals = 16
	maxAllowed   = 64 // of each repeatable flag
)

func (f *launchFlags) addCopyFlags(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.Copies
	flags.BoolVar(&f.InPlace, "in-place", false, "work in the project itself, with a card for each step, not in a copy")
	flags.StringArrayVar(&o.Share, "share", nil, "give the copies the private file at this `PATH`, such as .env (repeatable)")
	flags.StringVar(&o.Push, "push", "", "push each committed Change's branch to this `REMOTE`")
	numberVar(cmd, &o.Approvals, "approvals", "different approvers who must choose to land a Change (default 1)", 1, maxApprovals)
	flags.StringVar(&f.Approvers, "approvers", "", "with `anyone`, take decisions from all people even in a Room whose id can be guessed")
	flags.BoolVar(&o.Sandbox, "sandbox", false, "run any Harness in the sandbox, and fail if there is none")
	flags.BoolVar(&o.NoSandbox, "no-sandbox", false, "use no sandbox; each command and the checks then need a card")
	flags.StringArrayVar(&o.AllowHosts, "allow-host", nil, "let the sandbox reach `HOST[:PORT]`; localhost:PORT forwards a local service (repeatable)")
	flags.StringArrayVar(&o.AllowRead, "allow-read", nil, "let the sandbox read this `PATH` (repeatable)")
	flags.StringArrayVar(&o.AllowWrite, "allow-write", nil, "let the sandbox write this `PATH` (repeatable)")
	flags.BoolVar(&f.TrustCollaborators, "trust-collaborators", false, "let anyone give work to a Harness that acts unasked with no sandbox")
}

func (f *launchFlags) checkCopyUsage() error {
	switch o := f.Copies; {
	case o.Sandbox && o.NoSandbox:
		return usagef("give --sandbox or --no-sandbox, not both")
	case f.InPlace && (o.Sandbox || o.Push != "" || o.Approvals > 1 || len(o.Share) > 0):
		return usagef("--in-place makes no copy and no Change; leave out --sandbox, --share, --push and --approvals")
	case max(len(o.Share), len(o.AllowHosts), len(o.AllowRead), len(o.AllowWrite)) > maxAllowed:
		return usagef("--share and each --allow flag can be given at most %d times", maxAllowed)
	case f.Approvers != "" && f.Approvers != daemon.AnyApprover:
		return usagef("--approvers takes only the word anyone; name a person with: free4chat-agent approvers add ID")
	case strings.HasPrefix(o.Push, "-"):
		return usagef("--push takes the name of a remote, such as origin")
	}
	for _, host := range f.Copies.AllowHosts {
		if _, err := proxy.ParseHost(host); err != nil {
			return usagef("--allow-host: %v", err)
		}
	}
	return nil
}

// resolveCopies makes the paths of o mean the same to the daemon: those to share
// from the project, and the others absolute.
func resolveCopies(o keeper.Options, project string) (keeper.Options, error) {
	o.Share, o.AllowRead, o.AllowWrite = slices.Clone(o.Share), slices.Clone(o.AllowRead), slices.Clone(o.AllowWrite)
	for i, path := range o.Share {
		if filepath.IsAbs(path) {
			path, _ = filepath.Rel(project, path)
		}
		if _, err := os.Lstat(filepath.Join(project, path)); err != nil || !filepath.IsLocal(path) {
			return o, fmt.Errorf("--share %s names nothing in the project; give a path from its folder, such as .env", o.Share[i])
		}
		o.Share[i] = filepath.Clean(path)
	}
	for flag, paths := range map[string][]string{"--allow-read": o.AllowRead, "--allow-write": o.AllowWrite} {
		for i, path := range paths {
			absolute, err := expand(path)
			if err == nil {
				_, err = os.Stat(absolute)
			}
			if err != nil {
				return o, fmt.Errorf("%s %s does not exist; create it first, or leave the flag out", flag, path)
			}
			paths[i] = absolute
		}
	}
	return o, nil
}

// expand returns a path as an absolute one. Shells leave --flag=~/x alone.
func expand(path string) (string, error) {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		path = filepath.Join(home, rest)
	}
	return filepath.Abs(path)
}
