package proc

import (
	"context"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB in sys/proc.h

func processes() []process {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]process, len(rows))
	for i := range rows {
		table[i] = fromKernel(&rows[i])
	}
	return table
}

func inspect(pid int) (process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return fromKernel(row), true
}

func fromKernel(row *unix.KinfoProc) process {
	pid := int(row.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return process{
		id:      identity{Pid: pid, Start: uint64(row.Proc.P_starttime.Nano())},
		parent:  int(row.Eproc.Ppid),
		session: session,
		zombie:  row.Proc.P_stat == stateZombie,
	}
}

// environment returns the arguments too; all are separated by NUL.
func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid) // empty if gone or not ours
	return data
}

// residentBytes asks ps, because the system offers the figure only through C.
func residentBytes(members []process) int64 {
	pids := make([]string, len(members))
	for i, p := range members {
		pids[i] = strconv.Itoa(p.id.Pid)
	}
	var out strings.Builder
	_ = Run(context.Background(), Spec{Argv: []string{"/bin/ps", "-o", "rss=", "-p", strings.Join(pids, ",")}, Stdout: &out, Tidy: true})
	var kib int64
	for field := range strings.FieldsSeq(out.String()) {
		n, _ := strconv.ParseInt(field, 10, 64)
		kib += n
	}
	return kib << 10
}

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
