package inside

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The main goroutine stays on its thread while packages are initialised, which
// seal relies on.
func init() {
	switch os.Args[0] {
	case InitName:
		syscall.Exit(first(ownWire()))
	case KeeperName:
		keep(ownWire())
		syscall.Exit(0)
	case ProbeName:
		syscall.Exit(escape(os.Args[1:]))
	}
}

func ownWire() Wire { return Wire{os.NewFile(3, "wire")} }

// first is the first process of a sandbox. When it returns, with the program's
// exit code, the kernel ends every other.
func first(w Wire) int {
	var plan Plan
	if _, err := w.Receive(&plan); err != nil {
		return 1
	}
	err := setUp(plan, w)
	if w.answer(nil, err); err != nil {
		return 1
	}
	program := serve(w)
	if program == nil {
		return 1
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2)
	pid, err := program.start()
	if w.answer(nil, err); err != nil {
		return 1
	}
	for fd := range 3 { // so that whoever reads the program's output sees its end
		_ = unix.Close(fd)
	}

	var told atomic.Bool // every process has had its SIGTERM
	endAll := func() {
		if !told.Swap(true) {
			_ = unix.Kill(-1, unix.SIGTERM)
		}
		time.AfterFunc(program.Grace, func() { _ = unix.Kill(-1, unix.SIGKILL) })
	}
	go func() {
		serve(w)
		endAll() // the Runtime has died
	}()
	go func() {
		for s := range signals {
			if s == unix.SIGTERM { // from the end of the tree, which tells each process itself
				told.Store(true)
			} else {
				_ = unix.Kill(pid, s.(syscall.Signal))
			}
		}
	}()
	status := reap(pid, endAll)
	if status.Signaled() {
		_ = w.Send(Result{Signal: status.Signal()}, nil)
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// reap waits for every process. It calls exited when pid has, and returns its status.
func reap(pid int, exited func()) (status unix.WaitStatus) {
	for {
		var s unix.WaitStatus
		switch got, err := unix.Wait4(-1, &s, unix.WALL, nil); {
		case errors.Is(err, unix.ECHILD):
			return status
		case got == pid:
			status, pid = s, 0
			exited()
		}
	}
}

// serve answers requests until one is to run a program, or the Runtime is gone.
func serve(w Wire) *Program {
	for {
		var r Request
		switch _, err := w.Receive(&r); {
		case err != nil || r.Run != nil:
			return r.Run
		case r.Listen != nil:
			w.answer(listen(r.Listen))
		default:
			w.answer(dial(r.Dial))
		}
	}
}

func (p *Program) start() (pid int, err error) {
	if err := seal(); err != nil {
		return 0, err
	}
	if err := unix.Chdir(p.Dir); err != nil {
		return 0, failed("chdir "+p.Dir, err)
	}
	pid, err = syscall.ForkExec(p.find(), p.Argv, &syscall.ProcAttr{Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}})
	return pid, failed("exec "+p.Path, err)
}

// find looks for a bare name on the program's PATH, and gives "" if it is not there.
func (p *Program) find() string {
	if strings.Contains(p.Path, "/") {
		return p.Path
	}
	for _, entry := range p.Env {
		if list, ok := strings.CutPrefix(entry, "PATH="); ok {
			for dir := range strings.SplitSeq(list, ":") {
				path := dir + "/" + p.Path
				if info, err := os.Stat(path); err == nil && strings.HasPrefix(dir, "/") && !info.IsDir() && info.Mode()&0o111 != 0 {
					return path
				}
			}
		}
	}
	return ""
}
