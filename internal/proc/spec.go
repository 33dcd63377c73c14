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
}

func (s Spec) command() (*exec.Cmd, error) {
	path := cmp.Or(s.Path, s.Argv[0])
	if !strings.Contains(path, "/") {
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
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }() // ends with the program or with this process
	return cmd.Process.Pid, exited, nil
}
