package sandbox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"free4chat-agent/internal/sandbox/proxy"
)

// Explain returns a sentence if a failed command's output suggests that the
// sandbox caused the failure, naming the flag that would allow it, and else "".
// It goes by the output alone: it never tells whether a file exists outside.
func (p Policy) Explain(output string) string {
	if refusal := regexp.MustCompile(proxy.RefusalMark + ` [^\n]{1,400}? --allow-host [\w.:\[\]-]*[\w\]]`).FindString(output); refusal != "" {
		return refusal + "."
	}
	paths := regexp.MustCompile(`(?:^|[\s'"=(‘]|unix://)(/[\w.@+-][\w./@+-]{0,200})`)
	port := regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1)\W{1,3}(?:\([\w.:]+\), )?(?:port[ =])?(\d{2,5})\b`)
	for line := range strings.Lines(output) {
		says := func(words ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(line), word) })
		}
		switch unwritable := says("read-only file system", "erofs"); {
		case unwritable || says("no such file or directory", "enoent", "cannot connect to the docker daemon"):
			for _, found := range paths.FindAllStringSubmatch(line, -1) {
				if hint := p.explainPath(strings.TrimRight(found[1], "./"), unwritable); hint != "" {
					return hint
				}
			}
		case says("device or resource busy", "ebusy"):
			return "The sandbox lends the project's dependency folders and large build folders. Such a folder can be emptied, but not removed or renamed."
		case says("connection refused", "econnrefused", "couldn't connect", "could not connect"):
			if found := port.FindStringSubmatch(line); found != nil && !slices.ContainsFunc(p.Hosts, func(h proxy.Host) bool { return h.String() == "localhost:"+found[1] }) {
				return fmt.Sprintf("The sandbox has a loopback of its own. If port %s is a service of the operator's, they can forward it with --allow-host localhost:%[1]s.", found[1])
			}
		case says("tunnel failed, response 403", "tunnel connection failed: 403", "407 proxy", "received http code 403 from proxy"):
			return "The sandbox refused a host. The operator can allow it with --allow-host HOST."
		case says("network is unreachable", "enetunreach", "temporary failure in name resolution", "eai_again", "could not resolve host"):
			return "The sandbox reaches other hosts only through the proxy in HTTPS_PROXY, which this program did not use. " +
				"The operator can forward a local service with --allow-host localhost:PORT, or pass --no-sandbox."
		}
	}
	return ""
}

func (p Policy) explainPath(path string, unwritable bool) string {
	var nearest Mount
	for _, m := range p.Mounts {
		if within(path, m.Path) && len(m.Path) >= len(nearest.Path) {
			nearest = m
		}
	}
	switch {
	case unwritable:
		return fmt.Sprintf("The sandbox does not let %s be written. The operator can allow that with --allow-write %s.", path, filepath.Dir(path))
	case within(path, "/tmp") || within(path, "/proc") || within(path, "/bin") || !slices.Contains([]Kind{"", private, hidden}, nearest.Kind):
		return ""
	}
	return fmt.Sprintf("The sandbox does not show %s. If it exists outside, the operator can allow it with --allow-read %[1]s.", path)
}
