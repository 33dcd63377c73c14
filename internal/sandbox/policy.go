// Package sandbox runs a program, with all that it starts, where it can change
// nothing but what a Policy lets it, read no more than that shows, and reach
// other hosts only through a proxy. It needs Linux, and no privilege or helper.
//
//	policy, err := sandbox.Default(operator)       // once for each Agent
//	box := sandbox.NewBox(scratch, ask)            // once for each Task
//	spec.Sandbox = box.Under(policy.With(sandbox.Writable(project).From(copy)))
//
// Each program gets namespaces of its own. The programs of one Box share its
// private folders, its overlays and the hosts that people have allowed it.
package sandbox

import (
	"os"
	"slices"

	"free4chat-agent/internal/sandbox/proxy"
)

// Policy is all that a sandbox has, besides /proc, a few devices, a loopback,
// and an empty /tmp and /dev/shm. It is a plain value.
type Policy struct {
	// Mounts may come in any order, and lie within each other: the one nearest
	// to a file decides, and of two at one path the later.
	Mounts []Mount
	// Logins are JSON files, each directly in an Overlay. A token that is
	// refreshed in one is carried out to the operator's file, and nothing else
	// is; what changes outside is carried in.
	Logins []string
	// Hosts pass the proxy unasked. Those on the loopback are forwarded.
	Hosts []proxy.Host
	// Refused are other hosts that nobody is asked about.
	Refused []proxy.Host
	// Upstream holds the operator's own proxy variables, as NAME=value.
	Upstream []string
	// Env is set inside, unless the program is given the variable itself.
	Env []string
}

// With returns p with more mounts.
func (p Policy) With(mounts ...Mount) Policy { return p.And(Policy{Mounts: mounts}) }

// And returns all that p and q have. Where they disagree, q decides.
func (p Policy) And(q Policy) Policy {
	return Policy{
		slices.Concat(p.Mounts, q.Mounts), slices.Concat(p.Logins, q.Logins), slices.Concat(p.Hosts, q.Hosts),
		slices.Concat(p.Refused, q.Refused), slices.Concat(p.Upstream, q.Upstream), slices.Concat(p.Env, q.Env),
	}
}

// Mount says what is at an absolute path inside.
type Mount struct {
	Kind   Kind
	Path   string
	Source string `json:",omitempty"` // outside; empty for Path itself
	Data   []byte `json:",omitempty"` // of a File
	Built  bool   `json:",omitempty"` // of an Overlay

	without []string // the Blank files in an Overlay, once it is planned
}

// Kind is a kind of Mount. Each has a function of the same name that explains it.
type Kind string

const (
	readOnly Kind = "read-only"
	writable Kind = "writable"
	overlay  Kind = "overlay"
	bare     Kind = "bare"
	private  Kind = "private"
	hidden   Kind = "hidden"
	absent   Kind = "absent" // a Blank file
	file     Kind = "file"
	seed     Kind = "seed"
	link     Kind = "link" // the link that is at Path outside, without what it leads to
	memory   Kind = "memory"
)

// ReadOnly shows a folder, a file or a Unix socket, if it exists. Within a
// Writable folder, it protects that path.
func ReadOnly(path string) Mount { return Mount{Kind: readOnly, Path: path} }

// Writable shows a folder or a file, if it exists, and lets writes through.
func Writable(path string) Mount { return Mount{Kind: writable, Path: path} }

// Overlay shows a folder, which need not exist, and keeps all writes in the Box.
func Overlay(path string) Mount { return Mount{Kind: overlay, Path: path} }

// Built is an Overlay for what is compiled from the project's files. Build tools
// go by the files' times, so one that is shown other files would take what it
// finds there for theirs; see [Box.Beside].
func Built(path string) Mount { return Mount{Kind: overlay, Path: path, Built: true} }

// Bare is an Overlay that shows nothing of the folder, other than its Logins.
func Bare(path string) Mount { return Mount{Kind: bare, Path: path} }

// Private is a folder that starts empty and is kept in the Box.
func Private(path string) Mount { return Mount{Kind: private, Path: path} }

// Hidden covers what another Mount would show at path. Mounts within it still show.
func Hidden(path string) Mount { return Mount{Kind: hidden, Path: path} }

// Blank is Hidden for a program that has to write there: the Box never has the
// file at path, even one that is made later, or has that folder empty, and keeps
// what is written. The path lies in an Overlay.
func Blank(path string) Mount {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Private(path)
	}
	return Mount{Kind: absent, Path: path}
}

// File is written anew at each start, unless path is in a folder that is
// ReadOnly or Writable.
func File(path string, data []byte) Mount { return Mount{Kind: file, Path: path, Data: data} }

// Seed is a File that is written only if none is there yet.
func Seed(path string, data []byte) Mount { return Mount{Kind: seed, Path: path, Data: data} }

// From returns m showing source in place of what is at its path outside.
func (m Mount) From(source string) Mount {
	m.Source = source
	return m
}

// rootID is what root goes by inside. Programs that see themselves as root
// expect its privileges: tar fails to restore owners, and bubblewrap to nest.
const rootID = 1000

func insideIDs() (uid, gid int) {
	if os.Geteuid() == 0 {
		return rootID, rootID
	}
	return os.Geteuid(), os.Getegid()
}
