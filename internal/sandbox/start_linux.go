package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox/inside"
	"free4chat-agent/internal/sandbox/proxy"
)

// Conceal keeps the other programs of this process's sandbox, if it is in one,
// from reading its variables and memory. Call it before starting any.
func Conceal() error {
	if !Within(os.Environ()) {
		return nil
	}
	return os.NewSyscallError("forbid tracing", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// again starts this binary as cmd, under a name of package inside, in a new
// user and mount namespace and those of flags.
func again(cmd *exec.Cmd, name string, flags uintptr) (inside.Wire, error) {
	wire, theirs, err := inside.NewWire()
	if err != nil {
		return wire, err
	}
	defer theirs.Close()
	uid, gid := insideIDs()
	cmd.Path, cmd.Args, cmd.Dir, cmd.Env, cmd.ExtraFiles = "/proc/self/exe", []string{name}, "/", []string{"GOMAXPROCS=1"}, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | flags,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_RESOURCE,
			unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID, // an overlay works with those of its mounter
		},
	}
	if err := cmd.Start(); err != nil {
		_ = wire.Close()
		return wire, fmt.Errorf("%w: %w", errNoNamespaces, err)
	}
	return wire, nil
}

// run is one program's sandbox, as the Runtime sees it.
type run struct {
	sandbox
	undo []func() // called last first, once the sandbox is gone

	mu   sync.Mutex // held for each exchange on wire
	wire inside.Wire
}

func (s sandbox) start(cmd *exec.Cmd, grace time.Duration) (wait func() error, err error) {
	program := inside.Program{Path: cmd.Path, Dir: cmp.Or(cmd.Dir, "/"), Argv: cmd.Args, Env: cmd.Environ(), Grace: grace}
	r := &run{sandbox: s}
	if r.wire, err = again(cmd, inside.InitName, unix.CLONE_NEWPID|unix.CLONE_NEWIPC|unix.CLONE_NEWNET|unix.CLONE_NEWUTS); err != nil {
		return nil, err
	}
	if err = r.furnish(); err == nil {
		err = r.connect()
	}
	if err != nil {
		err = fmt.Errorf("set up the sandbox: %w", err)
	} else {
		_, err = r.call(inside.Request{Run: &program})
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = r.wait(cmd)
		return nil, err
	}
	return func() error { return r.wait(cmd) }, nil
}

func (r *run) call(request inside.Request) (*os.File, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wire.Call(request)
}

// furnish has the file system built.
func (r *run) furnish() error {
	steps, placed, err := r.policy.plan(r.box.shared.scratch)
	if err != nil {
		return err
	}
	r.undo = append(r.undo, r.box.shared.keeper.hold(), r.box.built.keeper.hold())
	if err := r.wire.Send(inside.Plan{Steps: steps}, nil); err != nil {
		return err
	}
	for _, step := range steps {
		if step.Op != inside.Receive {
			continue
		}
		m := placed[step.Path]
		in := r.box.layersOf(m)
		mount, err := in.keeper.mount(inside.Overlay{Lower: step.Source, Layer: Overlay(step.Path).layer(in.scratch), Without: m.without})
		if err != nil {
			return err
		}
		if err := errors.Join(r.shareLogins(step.Path, mount), r.wire.Send(inside.Result{}, mount)); err != nil {
			return err
		}
	}
	_, err = r.wire.Await()
	return err
}

// shareLogins keeps up the logins in dir, whose overlay is mount.
func (r *run) shareLogins(dir string, mount *os.File) error {
	for _, path := range r.policy.Logins {
		if realPath(filepath.Dir(path)) == dir {
			root, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", mount.Fd()))
			if err != nil {
				return err
			}
			r.undo = append(r.undo, (&login{path: path, inside: root}).share())
		}
	}
	return nil
}

// connect serves the proxy and the forwarded ports on the sandbox's loopback.
func (r *run) connect() error {
	server := proxy.NewServer(proxy.Config{
		Allowed: r.policy.Hosts, Refused: r.policy.Refused, Upstream: r.policy.Upstream, Gate: r.box.gate,
		Listen: func(address netip.AddrPort) (net.Listener, error) {
			return fromInside(r, inside.Request{Listen: onLoopback(address)}, net.FileListener)
		},
		DialInside: func(address netip.AddrPort) (net.Conn, error) {
			return fromInside(r, inside.Request{Dial: onLoopback(address)}, net.FileConn)
		},
	})
	r.undo = append(r.undo, server.Close)
	return server.Start()
}

func onLoopback(a netip.AddrPort) *inside.Address {
	return &inside.Address{IP: a.Addr().AsSlice(), Port: int(a.Port())}
}

func fromInside[S any](r *run, request inside.Request, adopt func(*os.File) (S, error)) (socket S, err error) {
	file, err := r.call(request)
	if file == nil { // with no error, that was its last word
		return socket, cmp.Or(err, net.ErrClosed)
	}
	defer file.Close()
	return adopt(file)
}

func (r *run) wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	for _, undo := range slices.Backward(r.undo) {
		undo()
	}
	var last inside.Result
	if _, _ = r.wire.Receive(&last); last.Signal != 0 {
		err = proc.Signaled(last.Signal)
	}
	_ = r.wire.Close()
	return err
}

// keeper owns the process that mounts a Box's overlays. That runs from the
// first mount until nobody holds it, so the next sees the lower layers afresh.
type keeper struct {
	mu      sync.Mutex // guards the fields below, and is held for each exchange
	holders int
	cmd     *exec.Cmd
	wire    inside.Wire
}

func (k *keeper) hold() (release func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holders++
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.holders--; k.holders == 0 && k.cmd != nil {
			_ = k.wire.Close()
			_ = k.cmd.Wait() // it has nothing to report
			k.cmd = nil
		}
	}
}

func (k *keeper) mount(o inside.Overlay) (mount *os.File, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cmd == nil {
		cmd := new(exec.Cmd)
		if k.wire, err = again(cmd, inside.KeeperName, 0); err != nil {
			return nil, err
		}
		k.cmd = cmd
	}
	return k.wire.Call(o)
}
