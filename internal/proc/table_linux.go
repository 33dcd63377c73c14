package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

func readProc(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name) // empty if gone or not ours
	return data
}

func processes() []process {
	entries, _ := os.ReadDir("/proc")
	var table []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := inspect(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table
}

func inspect(pid int) (process, bool) {
	// Positions among the fields of proc_pid_stat(5) that follow the command
	// name, which may itself hold spaces and parentheses.
	const state, parent, session, threads, start = 0, 1, 3, 17, 19
	stat := readProc(pid, "stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return process{}, false
	}
	// A process whose first thread has exited shows as a zombie while its
	// other threads still run.
	exited := fields[state] == "Z" || fields[state] == "X"
	p := process{id: identity{Pid: pid}, zombie: exited && (fields[threads] == "1" || fields[threads] == "0")}
	p.id.Start, _ = strconv.ParseUint(fields[start], 10, 64)
	p.parent, _ = strconv.Atoi(fields[parent])
	p.session, _ = strconv.Atoi(fields[session])
	return p, true
}

func environment(pid int) []byte { return readProc(pid, "environ") }

func residentBytes(members []process) int64 {
	var pages int64
	for _, p := range members {
		if fields := strings.Fields(string(readProc(p.id.Pid, "statm"))); len(fields) > 1 {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			pages += n
		}
	}
	return pages * int64(os.Getpagesize())
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
