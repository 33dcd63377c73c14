// Package proc starts a child as the root of a tree of processes and ends the
// whole tree.
//
// A process belongs to a tree if it descends from a member, shares the root's
// session, or inherited the tree's marker variable. Only one that has left the
// session, lost its parent and cleared its environment escapes. Processes are
// known by pid and start time, so a reused pid is never signalled.
package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// MarkerVariable lists the trees that a process is in, outermost first.
const MarkerVariable = "FREE4CHAT_PROCESS_TREE"

// outputDelay is how long a descendant may hold the root's output open after
// the root has exited.
const outputDelay = 2 * time.Second

// Tree is a started child and everything that it starts. Its owner must call
// End, even when the root has exited by itself.
type Tree struct {
	family family
	done   chan struct{} // closed once the root has been waited for
	err    error         // the root's exit; set before done is closed

	end    sync.Once
	forget func() // removes the tree from its ledger, if it is in one
}

// Start starts cmd in a session of its own and adds MarkerVariable to its
// environment. The Tree calls cmd.Wait, which closes the pipes of
// cmd.StdoutPipe: to read output to its end, use a Writer or os.Pipe.
func Start(cmd *exec.Cmd) (*Tree, error) {
	marker := rand.Text()
	// The outer markers go along even when cmd.Env is explicit, so that the
	// child ends with this process's own tree.
	markers := strings.TrimPrefix(os.Getenv(MarkerVariable)+":"+marker, ":")
	cmd.Env = append(cmd.Environ(), MarkerVariable+"="+markers)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = outputDelay
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Until it is waited for, the root can be inspected even if it has exited.
	root, ok := inspect(cmd.Process.Pid)
	if !ok {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, errors.New("cannot read the process table, so the child could not be ended later")
	}
	t := &Tree{family: family{Root: root.id, Marker: marker, ours: true}, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			t.err = err
		}
	}()
	return t, nil
}

// Run starts cmd, waits until it exits or ctx is done, and ends its tree. It
// returns what cmd.Run would, or the cause of ctx if that came first.
func Run(ctx context.Context, cmd *exec.Cmd, grace time.Duration) error {
	return Ledger("").Run(ctx, cmd, grace)
}

// Run is the package's Run, and records the tree until it has ended.
func (l Ledger) Run(ctx context.Context, cmd *exec.Cmd, grace time.Duration) error {
	t, err := l.Start(cmd)
	if err != nil {
		return err
	}
	defer t.End(grace)
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Pid returns the root's process id, which is also that of its group.
func (t *Tree) Pid() int { return t.family.Root.Pid }

// Done is closed once the root has exited. Its descendants may live on.
func (t *Tree) Done() <-chan struct{} { return t.done }

// Wait waits for the root to exit and returns what exec.Cmd.Wait does.
func (t *Tree) Wait() error {
	<-t.done
	return t.err
}

// End sends SIGTERM to every process of the tree, and SIGKILL to those left
// after grace. It returns once they are gone and is safe to call twice.
func (t *Tree) End(grace time.Duration) {
	t.end.Do(func() {
		t.family.end(grace)
		<-t.done
		if t.forget != nil {
			t.forget()
		}
	})
}

// Pids lists the tree's live processes.
func (t *Tree) Pids() []int {
	var pids []int
	for _, p := range t.family.members(processes(), nil) {
		pids = append(pids, p.id.Pid)
	}
	return pids
}

// Usage is what a tree holds at one moment.
type Usage struct {
	Descendants int   // live processes besides the root
	RSS         int64 // resident bytes, summed over the root and its descendants
}

// Usage measures the tree.
func (t *Tree) Usage() Usage {
	members := t.family.members(processes(), nil)
	u := Usage{RSS: residentBytes(members)}
	for _, p := range members {
		if p.id != t.family.Root {
			u.Descendants++
		}
	}
	return u
}
