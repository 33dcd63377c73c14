// Package proc starts every program that the product runs. A [Spec] says what
// the program is given; it becomes the root of a [Tree] of processes, which is
// ended whole.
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

// Tree is a started child and everything that it starts. Its owner must call
// End, even when the root has exited by itself.
type Tree struct {
	family family
	grace  time.Duration
	tidy   bool
	record string        // its file in a ledger, if it has one
	done   chan struct{} // closed once the root has been waited for
	err    error         // the root's exit; set before done is closed
	end    sync.Once
}

// Start starts a program, with MarkerVariable added to its environment.
func Start(s Spec) (*Tree, error) {
	cmd, err := s.command()
	if err != nil {
		return nil, err
	}
	// The outer markers go along, so that the child ends with this process's
	// own tree.
	marker := rand.Text()
	cmd.Env = append(cmd.Env, MarkerVariable+"="+strings.TrimPrefix(os.Getenv(MarkerVariable)+":"+marker, ":"))
	// Should this process be killed as the child starts, the marker alone finds it.
	record, err := s.Ledger.record(family{Root: identity{Pid: -1}, Marker: marker})
	if err != nil {
		return nil, err
	}
	wait, err := s.start(cmd)
	if err != nil {
		_ = os.Remove(record) // the next sweep removes what stays
		return nil, err
	}
	// Until it is waited for, the root can be inspected even if it has exited.
	root, ok := inspect(cmd.Process.Pid)
	if !ok {
		_ = cmd.Process.Kill()
		_ = wait()
		return nil, errors.New("cannot read the process table, so the child could not be ended later")
	}
	t := &Tree{family: family{Root: root.id, Marker: marker, ours: true}, grace: s.Grace, tidy: s.Tidy, record: record, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		if err := wait(); !errors.Is(err, exec.ErrWaitDelay) {
			t.err = err
		}
	}()
	if _, err = s.Ledger.record(t.family); err != nil {
		t.End()
		return nil, err
	}
	return t, nil
}

// Finish waits until the root exits or ctx is done, and ends the tree. It
// returns what Wait does, or the cause of ctx if that came first.
func (t *Tree) Finish(ctx context.Context) error {
	defer t.End()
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

// Wait waits for the root to exit and returns what exec.Cmd.Wait does, or Signaled.
func (t *Tree) Wait() error {
	<-t.done
	return t.err
}

// ExitCode waits for the root to exit and returns its status, or minus the
// number of the signal that ended it.
func (t *Tree) ExitCode() int {
	if signal, ok := errors.AsType[Signaled](t.Wait()); ok {
		return -int(signal)
	}
	exit, ok := errors.AsType[*exec.ExitError](t.Wait())
	if !ok {
		return 0
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return -int(status.Signal())
	}
	return exit.ExitCode()
}

// End sends SIGTERM to every process of the tree, and SIGKILL to those left
// after the Spec's Grace. It returns once they are gone and is safe to call twice.
func (t *Tree) End() {
	t.end.Do(func() {
		if !t.tidy || t.family.Root.alive() {
			t.family.end(t.grace)
		}
		<-t.done
		if t.record != "" {
			_ = os.Remove(t.record) // the next sweep removes what stays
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
