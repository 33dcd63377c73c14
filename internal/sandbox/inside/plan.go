// Package inside is what this binary does when package sandbox starts it again
// in new namespaces: be the first process of a sandbox, keep a Box's overlays,
// or try to get out for the probe.
//
// Its init function takes over such a process, so any binary that can start a
// sandbox can also be one, test binaries included. It imports little, which
// puts it ahead of the libraries whose own init functions take milliseconds.
package inside

import (
	"syscall"
	"time"
)

// The names under which the binary is started again.
const (
	InitName   = "free4chat-sandbox"
	KeeperName = "free4chat-overlays"
	ProbeName  = "free4chat-probe"
)

// Plan is all that the first process of a sandbox is told. One message with a
// mount follows it for each Receive step, and it answers with a Result. After
// that it answers each Request.
type Plan struct {
	Steps []Step // parents first
}

// Op is what a Step does.
type Op int

// The kinds of Step.
const (
	BindReadOnly Op = iota // Source at Path
	BindWritable
	Receive   // a mount from the keeper
	Memory    // an empty, writable folder
	Cover     // an empty, read-only folder or file
	Symlink   // to Source
	Write     // a file that holds Data
	WriteOnce // the same, unless one is there
)

// Step puts one thing at a path that has no link in it.
type Step struct {
	Op     Op
	Path   string
	Source string `json:",omitempty"`
	Data   []byte `json:",omitempty"`
	// Own means that Path lies in a folder of the sandbox's own, so whatever is
	// in the way there may be removed.
	Own bool `json:",omitempty"`
}

// Request is one of the things that a first process does once it is set up.
type Request struct {
	Listen, Dial *Address `json:",omitempty"` // the answer has a socket
	Run          *Program `json:",omitempty"` // once
}

// Address is one on the sandbox's loopback.
type Address struct {
	IP   []byte // 4 or 16 bytes
	Port int
}

// Program is what runs in the sandbox.
type Program struct {
	Path, Dir string
	Argv, Env []string
	Grace     time.Duration
}

// Overlay asks the keeper for a mount of Lower whose writes go under Layer.
type Overlay struct {
	Lower, Layer string
	Without      []string // files below Lower that never show, even if they come later
}

// Result answers a message.
type Result struct {
	Failed string        `json:",omitempty"` // the step that did
	Errno  syscall.Errno `json:",omitempty"`
	// Signal ended the program. It is said last, unasked, since the first
	// process of a namespace cannot end itself by a signal.
	Signal syscall.Signal `json:",omitempty"`
}
