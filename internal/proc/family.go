package proc

import (
	"bytes"
	"os"
	"syscall"
	"time"
)

// killPatience bounds the wait for a process that even SIGKILL cannot end,
// such as one stuck on a dead network disk.
const killPatience = 10 * time.Second

// identity names one process for as long as the machine stays up.
type identity struct {
	Pid   int    `json:"pid"`
	Start uint64 `json:"start"` // in the system's own unit
}

// process is one row of the process table.
type process struct {
	id      identity
	parent  int
	session int
	zombie  bool
}

// family is what it takes to find the members of a tree.
type family struct {
	Root   identity `json:"root"`
	Marker string   `json:"marker"`
	// ours is false for a tree read from a ledger, which may be so old that
	// another session has taken the root's number.
	ours bool
}

// members picks the live processes of the tree from table. Those in known stay
// members after they have lost the parent that they were found through.
func (f family) members(table []process, known map[identity]bool) []process {
	var found, others []process
	inTree := map[int]bool{}
	ownSession := f.ours
	for _, p := range table {
		if p.id.Pid == f.Root.Pid && p.id != f.Root {
			ownSession = false // the number has been reused
		}
		switch {
		case p.zombie || p.id.Start < f.Root.Start || p.id.Pid == os.Getpid():
		case p.id == f.Root || known[p.id] || bytes.Contains(markers(p.id.Pid), []byte(f.Marker)):
			found = append(found, p)
		default:
			others = append(others, p)
		}
	}
	for i := 0; i == 0 || i < len(found); {
		for ; i < len(found); i++ {
			inTree[found[i].id.Pid] = true
			ownSession = ownSession || found[i].session == f.Root.Pid
		}
		rest := others[:0]
		for _, p := range others {
			if inTree[p.parent] || ownSession && p.session == f.Root.Pid {
				found = append(found, p)
			} else {
				rest = append(rest, p)
			}
		}
		if others = rest; len(found) == 0 {
			break
		}
	}
	return found
}

// markers returns the value of MarkerVariable that a process started with.
func markers(pid int) []byte {
	for entry := range bytes.SplitSeq(environment(pid), []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte(MarkerVariable+"=")); ok {
			return value
		}
	}
	return nil
}

// end terminates the tree and returns how many processes it signalled. It
// looks again after each round, because members may still be forking.
func (f family) end(grace time.Duration) int {
	start := time.Now()
	signalled := map[identity]bool{}
	for pause := time.Millisecond; time.Since(start) < grace+killPatience; pause = min(2*pause, 50*time.Millisecond) {
		members := f.members(processes(), signalled)
		if len(members) == 0 {
			break
		}
		overdue := time.Since(start) >= grace
		for _, p := range members {
			if overdue {
				p.id.signal(syscall.SIGKILL)
			} else if !signalled[p.id] {
				p.id.signal(syscall.SIGTERM)
			}
			signalled[p.id] = true
		}
		time.Sleep(pause)
	}
	return len(signalled)
}

// signal checks the start time after taking hold of the process: on Linux the
// hold is a pidfd, which cannot pass to a later owner of the number.
func (id identity) signal(sig syscall.Signal) {
	held, err := os.FindProcess(id.Pid)
	if err != nil {
		return
	}
	defer func() { _ = held.Release() }()
	if id.alive() {
		_ = held.Signal(sig) // it may have exited meanwhile
	}
}

func (id identity) alive() bool {
	p, ok := inspect(id.Pid)
	return ok && p.id == id && !p.zombie
}

// Alive reports whether pid names a running process. One that has exited but
// has not been waited for is not running.
func Alive(pid int) bool {
	p, ok := inspect(pid)
	return ok && !p.zombie
}
