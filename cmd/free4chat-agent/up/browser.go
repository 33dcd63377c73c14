package up

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// openBrowser asks the desktop to open link, and reports whether it could ask.
// The browser is the operator's and not ours, so Ctrl-C leaves it running.
func openBrowser(link string) bool {
	// Like PATH, BROWSER may hold a list.
	first, _, _ := strings.Cut(os.Getenv("BROWSER"), ":")
	argv := strings.Fields(strings.ReplaceAll(first, "%s", ""))
	switch {
	case len(argv) > 0:
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		argv = []string{"xdg-open"}
	default:
		return false
	}
	cmd := exec.Command(argv[0], append(argv[1:], link)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() != nil {
		return false
	}
	go func() { _ = cmd.Wait() }() // ends with the opener or with this process
	return true
}
