package inside

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seal takes every privilege from this thread, and so from the program that it
// starts. The other threads keep theirs, out of reach: a process that cannot be
// dumped cannot be traced either, or read through /proc.
func seal() error {
	for capability := range uintptr(64) {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) { // past the kernel's last
			return failed("drop capabilities", err)
		}
	}
	var none [2]unix.CapUserData
	return cmp.Or(
		failed("close other files", unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)),
		failed("forbid tracing", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)),
		failed("drop capabilities", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])),
		failed("forbid new privileges", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		failed("filter system calls", filter()),
	)
}

// filter closes the ways out that no namespace covers: the kernel's keyrings,
// and sockets to a virtual machine's host, which io_uring could open too.
func filter() error {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return unix.ENOSYS
	}
	const (
		numberAt, archAt, firstArgumentAt = 0, 4, 16 // in struct seccomp_data
		x32                               = 1 << 30  // marks the calls of another numbering
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifSo, Jf: ifNot}
	}
	refuse := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

	rules := []unix.SockFilter{load(archAt), skip(unix.BPF_JEQ, arch, 1, 0), refuse, load(numberAt), skip(unix.BPF_JGE, x32, 0, 1), refuse}
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP} {
		rules = append(rules, skip(unix.BPF_JEQ, call, 0, 1), refuse)
	}
	rules = append(rules, skip(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 3), load(firstArgumentAt), skip(unix.BPF_JEQ, unix.AF_VSOCK, 0, 1), refuse, allow)
	program := unix.SockFprog{Len: uint16(len(rules)), Filter: &rules[0]}
	// Without SPEC_ALLOW, kernels before 5.16 slow down every filtered process.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
