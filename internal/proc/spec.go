package proc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// outputDelay is how long a descendant may hold the root's output open after
// the root has exited.
const outputDelay = 2 * time.Second

// Spec is all that a program is given. It runs in a session of its own, so it
// has no terminal and Ctrl-C does not reach it.
type Spec struct {
	Argv []string // a bare Argv[0] is looked for on the PATH of Env
	Path string   // the executable, if Argv[0] is only the name that it goes by
	Dir  string
	Env  []string // the whole environment, so nil is none; a later entry wins

	Stdin          io.Reader // nil is empty
	Stdout, Stderr io.Writer // nil discards; see Output

	Ledger Ledger        // records the tree until it has ended
	Grace  time.Duration // between SIGTERM and SIGKILL when the tree is ended
	// Tidy vouches that the program leaves nothing running when it exits by
	// itself, which spares a search of the process table.
	Tidy bool

	// Sandbox, if set, is where the program runs. Argv, Path and Dir then name
	// what is there, and whatever the program leaves running ends when it exits.
	Sandbox Sandbox
}

// A Sandbox runs a program out of reach of the rest of the machine.
type Sandbox interface {
	// Start takes the place of cmd.Start, and wait that of cmd.Wait. cmd.Path
	// may be a bare name. cmd.Process becomes an ancestor of the program.
	Start(cmd *exec.Cmd, grace time.Duration) (wait func() error, err error)
}

// Signaled is the exit of a program in a Sandbox that a signal ended.
type Signaled syscall.Signal

func (s Signaled) Error() string { return "signal: " + syscall.Signal(s).String() }

func (s Spec) start(cmd *exec.Cmd) (wait func() error, err error) {
	if s.Sandbox != nil {
		return s.Sandbox.Start(cmd, s.Grace)
	}
	return cmd.Wait, cmd.Start()
}

func (s Spec) command() (*exec.Cmd, error) {
	path := cmp.Or(s.Path, s.Argv[0])
	if !strings.Contains(path, "/") && s.Sandbox == nil {
		var found bool
		if path, found = LookPath(path, s.Dir, s.Env); !found {
			return nil, &exec.Error{Name: s.Argv[0], Err: exec.ErrNotFound}
		}
	}
	return &exec.Cmd{
		Path: path, Args: s.Argv, Dir: s.Dir,
		Env:   append([]string{}, s.Env...), // os/exec takes nil to mean ours
		Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, WaitDelay: outputDelay,
	}, nil
}

// Run starts a program, waits until it exits or ctx is done, and ends its tree.
// It returns what [Tree.Wait] does, or the cause of ctx if that came first.
func Run(ctx context.Context, s Spec) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t, err := Start(s)
	if err != nil {
		return err
	}
	return t.Finish(ctx)
}

// Peer is a tree whose root is spoken to over its stdin and stdout. Its owner
// must close both. Unlike a pipe of os/exec, Stdout can be read to its end after
// the root has exited.
type Peer struct {
	*Tree
	Stdin, Stdout *os.File
}

// StartPeer is Start with pipes in place of the Stdin and Stdout of s.
func StartPeer(s Spec) (Peer, error) {
	itsIn, stdin, inErr := os.Pipe()
	stdout, itsOut, outErr := os.Pipe()
	defer itsIn.Close()
	defer itsOut.Close()
	p, err := Peer{Stdin: stdin, Stdout: stdout}, errors.Join(inErr, outErr)
	if err == nil {
		s.Stdin, s.Stdout = itsIn, itsOut
		p.Tree, err = Start(s)
	}
	if err != nil {
		_, _ = stdin.Close(), stdout.Close()
		return Peer{}, err
	}
	return p, nil
}

// Detach starts a program that is meant to outlive this one, so it is not a
// tree of ours. The channel gives its exit, should that come first.
func Detach(s Spec) (pid int, exit <-chan error, err error) {
	cmd, err := s.command()
	if err != nil {
		return 0, nil, err
	}
	wait, err := s.start(cmd)
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- wait() }() // ends with the program or with this process
	return cmd.Process.Pid, exited, nil
}
