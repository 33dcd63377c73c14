package inside

import (
	"os"

	"golang.org/x/sys/unix"
)

// escape is the probe's program. It is given a file outside, a read-only folder
// and a socket outside. It prints what it should not have been able to do, and
// writes the file "written" where it stands.
func escape(args []string) int {
	planted, shown, socket := args[0], args[1], args[2]
	_, read := os.ReadFile(planted)
	_ = unix.Unmount(shown, unix.MNT_DETACH)
	_ = unix.Mount("", shown, "", unix.MS_REMOUNT|unix.MS_BIND, "")
	fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	for what, err := range map[string]error{
		"read a file outside":    read,
		"write outside":          os.WriteFile(shown+"/written", nil, 0o600),
		"reach a socket outside": unix.Connect(fd, &unix.SockaddrUnix{Name: socket}),
	} {
		if err == nil {
			_, _ = os.Stdout.WriteString(what + "\n")
		}
	}
	if os.WriteFile("written", nil, 0o600) != nil {
		return 1
	}
	return 0
}
