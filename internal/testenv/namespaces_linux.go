package testenv

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// ForbidNamespaces makes cmd, and all that it starts, run where the kernel
// allows no user namespace: in one of its own whose limit is 0.
func ForbidNamespaces(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	cmd.Args = append([]string{"sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
}

// AsOrdinaryUser runs the tests that match pattern again, as a user who is not
// root, with environ added to this process's variables.
func AsOrdinaryUser(tb testing.TB, pattern string, environ ...string) {
	tb.Helper()
	const nobodyInParticular = 54321
	if own, _ := os.ReadFile("/proc/self/uid_map"); os.Geteuid() != 0 || strings.HasSuffix(string(own), " 1\n") {
		tb.Skip("only root can become another user, and these tests have run as an ordinary one")
	}
	cmd := exec.Command("/proc/self/exe", "-test.run", pattern, "-test.v")
	cmd.Dir, cmd.Env = "/", append(append(os.Environ(), "TMPDIR=/tmp"), environ...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyInParticular, Gid: nobodyInParticular}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		tb.Fatalf("as an ordinary user: %v\n%s", err, out)
	}
}
