package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/sandbox/inside"
)

const probeTimeout = 30 * time.Second

var (
	errNotLinux     = errors.New("the sandbox needs Linux")
	errNoNamespaces = errors.New("make namespaces")
)

// Unavailable says why a machine has no sandbox.
type Unavailable struct {
	Reason string // a clause that is fit for a Room: "this system forbids user namespaces"
	Cure   string // lines for the operator; empty if there is none
	Cause  error  // for the operator and the log
}

func (u *Unavailable) Error() string { return u.Reason }
func (u *Unavailable) Unwrap() error { return u.Cause }

// Probe proves that the sandbox works: a program in one must fail to write
// outside, to read a planted file and to reach a socket of this process. It
// works in a new folder under dir, which should be on the disk that will hold
// the scratch folders. Its error is an *Unavailable, unless ctx has ended.
func Probe(ctx context.Context, dir string) error {
	patient, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := probe(patient, dir)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	self, _ := os.Executable() // without it, the operator fills in the profile's path
	return diagnose(err, self, func(path string) string {
		text, _ := os.ReadFile(path)
		if len(text) == 0 && exists(path) {
			return "\n"
		}
		return string(text)
	})
}

func probe(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(dir, "probe")
	if err != nil {
		return err
	}
	defer Remove(dir)                         //nolint:errcheck // a few empty files at worst
	short, err := os.MkdirTemp("/tmp", "f4c") // dir may be too deep for a socket
	if err != nil {
		return err
	}
	defer os.RemoveAll(short)
	planted, shown, lower, socket := dir+"/planted", dir+"/shown", dir+"/lower", short+"/socket"
	if err := errors.Join(os.WriteFile(planted, nil, 0o600), os.Mkdir(shown, 0o700), os.Mkdir(lower, 0o700)); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()

	policy := Policy{Mounts: append(programFolders(), Hidden(dir), ReadOnly(shown), Overlay(lower))}
	escapes := &proc.Output{Head: 1 << 10}
	err = proc.Run(ctx, proc.Spec{
		Path: "/proc/self/exe", Argv: []string{inside.ProbeName, planted, shown, socket}, Dir: lower, Stdout: escapes, Tidy: true,
		Sandbox: NewBox(filepath.Join(dir, "scratch"), nil).Under(policy),
	})
	if exists(lower + "/written") {
		fmt.Fprintln(escapes, "write through an overlay")
	}
	if escapes.Len() > 0 {
		return escaped(escapes.LastLine())
	}
	return err
}

type escaped string

func (e escaped) Error() string { return "a program in a trial sandbox could " + string(e) }

// diagnose explains a failed probe by the system's files, as read gives them.
func diagnose(cause error, self string, read func(path string) string) *Unavailable {
	setting := func(name string) string { return strings.TrimSpace(read("/proc/sys/" + name)) }
	u := &Unavailable{Cause: cause}
	switch {
	case errors.Is(cause, errNotLinux), errors.As(cause, new(escaped)):
		u.Reason = cause.Error()
	case setting("user/max_user_namespaces") == "0":
		u.Reason, u.Cure = "this system forbids user namespaces", "Ask its administrator to set user.max_user_namespaces above 0."
	case setting("kernel/unprivileged_userns_clone") == "0":
		u.Reason, u.Cure = "this system forbids user namespaces", "Ask its administrator to set kernel.unprivileged_userns_clone to 1."
	case read("/.dockerenv")+read("/run/.containerenv") != "":
		u.Reason = "this container does not allow the namespaces and mounts of a sandbox"
		u.Cure = "Run free4chat-agent outside the container, or start that with: --security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined\nKeep the state directory on a volume."
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		u.Reason, u.Cure = "AppArmor does not let this program use namespaces", appArmorCure(self)
	case errors.Is(cause, errNoNamespaces):
		u.Reason, u.Cure = "this system forbids user namespaces", "Ask its administrator to allow them for this program."
	default:
		u.Reason = "this system cannot make the mounts of a sandbox"
		u.Cure = "It needs Linux 5.12 or later on amd64 or arm64, and the state directory on a local disk, such as ext4, XFS or Btrfs."
	}
	return u
}

func appArmorCure(self string) string {
	const profile = "/etc/apparmor.d/free4chat-agent"
	return fmt.Sprintf(`Save this profile as %s:
  abi <abi/4.0>,
  profile free4chat-agent %q flags=(unconfined) {
    userns,
  }
Then run: sudo apparmor_parser -r %[1]s && free4chat-agent stop`, profile, self)
}

// Remove removes a scratch folder, in which some folders may not be writable.
// No program of its Box may be running.
func Remove(scratch string) error {
	_ = filepath.WalkDir(scratch, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the removal reports what matters
		}
		return nil
	})
	return os.RemoveAll(scratch)
}
