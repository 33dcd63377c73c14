package up

import (
	"os"
	"runtime"
	"strings"

	"free4chat-agent/internal/proc"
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
	_, _, err := proc.Detach(proc.Spec{Argv: append(argv, link), Env: os.Environ()})
	return err == nil
}
