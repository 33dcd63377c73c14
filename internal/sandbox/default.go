package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/sandbox/proxy"
)

// maxAllowed bounds each of --allow-read, --allow-write and --allow-host.
const maxAllowed = 64

// noChores keeps tools from raising a card just to look for an update or to report.
const noChores = `npm_config_update_notifier=false NO_UPDATE_NOTIFIER=1 PIP_DISABLE_PIP_VERSION_CHECK=1
	DO_NOT_TRACK=1 CHECKPOINT_DISABLE=1 NEXT_TELEMETRY_DISABLED=1 DOTNET_CLI_TELEMETRY_OPTOUT=1`

// Operator is whose machine a sandbox is on. Paths are absolute.
type Operator struct {
	Environ  []string
	Project  string // the top of the repository; the caller shows a copy there
	StateDir string // never shown, but for what a later Mount names in it

	Read, Write []string // of --allow-read and --allow-write
	Hosts       []string // of --allow-host
}

// Default returns what every sandbox of an operator's has: the system's folders
// and the toolchains on PATH, read-only; warm caches whose writes stay private;
// an empty home folder with the tools' settings, less their credentials; and
// what the operator allowed. It reads nothing in the project. Its errors are
// about the flags, or a missing HOME.
func Default(o Operator) (Policy, error) {
	allowed, err := o.allowed()
	if err != nil {
		return Policy{}, err
	}
	home := o.Expand("~")
	if !filepath.IsAbs(home) || realPath(home) == "/" {
		return Policy{}, errors.New("the sandbox needs HOME to name your home folder; set it, or pass --no-sandbox")
	}
	p := Policy{
		Mounts:   slices.Concat(programFolders(), systemSettings(home), []Mount{Private(home), Private("/var/tmp")}),
		Upstream: env.Keep(o.Environ, proxy.Variables()...),
		Env:      append(strings.Fields(noChores), env.Keep(o.Environ, toolVariables()...)...),
	}
	for _, m := range slices.Concat(o.toolchains(), o.caches(), o.settings()) {
		if o.mayShow(m.Path) {
			p.Mounts = append(p.Mounts, m)
		}
	}
	p = p.And(allowed)
	for _, path := range []string{o.StateDir, o.Project} {
		if path != "" {
			p.Mounts = append(p.Mounts, Hidden(path))
		}
	}
	return p, nil
}

// Expand returns the path that a pattern gives in o's environment: the first of
// its choices, with | between them, whose variable is set to an absolute path.
// A choice starts with /, ~ or $NAME. With no such choice the path is empty.
func (o Operator) Expand(pattern string) string {
	for choice := range strings.SplitSeq(pattern, "|") {
		head, rest, _ := strings.Cut(choice, "/")
		base := "/"
		if head != "" {
			base = env.Get(o.Environ, cmp.Or(strings.TrimLeft(head, "$~"), "HOME"))
		}
		if head == "$GOPATH" { // a list, whose first entry has the caches
			base, _, _ = strings.Cut(base, ":")
		}
		if rest, short := strings.CutPrefix(base, "~/"); short {
			base = filepath.Join(env.Get(o.Environ, "HOME"), rest)
		}
		if filepath.IsAbs(base) {
			return filepath.Join(base, rest)
		}
	}
	return ""
}

// mayShow reports whether a path that was found, and not asked for, may be
// shown. What is in the project comes with the copy, and /etc has a rule of its own.
func (o Operator) mayShow(path string) bool {
	if path == "" {
		return false
	}
	path = realPath(path)
	for _, own := range []string{o.Project, o.StateDir, "/etc"} {
		if own != "" && within(path, realPath(own)) {
			return false
		}
	}
	holds := func(other string) bool { return other != "" && within(realPath(other), path) }
	return !slices.ContainsFunc([]string{o.Expand("~"), o.Project, o.Expand("$XDG_RUNTIME_DIR"), "/tmp", "/run"}, holds) && !kernels(path)
}

// kernels reports whether a path is in a folder that each sandbox gets anew.
func kernels(path string) bool {
	return within(path, "/proc") || within(path, "/dev/pts") || path == "/dev" || path == "/"
}

func (o Operator) allowed() (p Policy, err error) {
	if max(len(o.Read), len(o.Write), len(o.Hosts)) > maxAllowed {
		return p, fmt.Errorf("give each of --allow-read, --allow-write and --allow-host at most %d times; name a whole folder or domain", maxAllowed)
	}
	for _, text := range o.Hosts {
		h, err := proxy.ParseHost(text)
		if err != nil {
			return p, fmt.Errorf("--allow-host: %w", err)
		}
		p.Hosts = append(p.Hosts, h)
	}
	for i, path := range slices.Concat(o.Read, o.Write) {
		flag, m := "--allow-read", ReadOnly(path)
		if i >= len(o.Read) {
			flag, m = "--allow-write", Writable(path)
		}
		switch resolved := realPath(path); {
		case !filepath.IsAbs(path) || !exists(path):
			return p, fmt.Errorf("%s %s: there is no such file or folder; make it first", flag, path)
		case kernels(resolved):
			return p, fmt.Errorf("%s %s: the sandbox has one of its own; name a path below it, or pass --no-sandbox", flag, path)
		case o.StateDir != "" && within(resolved, realPath(o.StateDir)):
			return p, fmt.Errorf("%s %s: the state directory holds every Task's work, and is never shown; move the files elsewhere", flag, path)
		case o.Project != "" && within(resolved, realPath(o.Project)):
			return p, fmt.Errorf("%s %s: that is in the project, of which each Task has a copy; bring a private file in with --share", flag, path)
		}
		p.Mounts = append(p.Mounts, m)
	}
	return p, nil
}

// programFolders are the system's programs and libraries, and what they learn
// from the kernel about processors and memory.
func programFolders() []Mount {
	mounts := []Mount{Hidden("/usr/src"), Hidden("/usr/local/src"), Hidden("/usr/home"), Hidden("/usr/local/var")}
	for dir := range strings.FieldsSeq(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /run/current-system
		/var/lib/ca-certificates /sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm /sys/fs/cgroup`) {
		mounts = append(mounts, ReadOnly(dir))
	}
	return mounts
}

// systemSettings shows of /etc what every user may read.
func systemSettings(home string) []Mount {
	mounts, _ := public("/etc")
	if local, whole := public("/usr/local/etc"); !whole {
		mounts = append(append(mounts, Hidden("/usr/local/etc")), local...)
	}
	if os.Geteuid() == 0 {
		if len(mounts) == 1 {
			mounts = entries("/etc")
		}
		for path, entry := range map[string]string{
			"/etc/passwd": fmt.Sprintf("root:x:%d:%[1]d::%s:/bin/sh\n", rootID, home), "/etc/group": fmt.Sprintf("root:x:%d:\n", rootID),
		} {
			others, _ := os.ReadFile(path) // of two entries, the first counts
			mounts = append(mounts, File(path, append([]byte(entry), others...)))
		}
	}
	return mounts
}

// public returns mounts for path that leave out what the operator may read and
// others may not. It names what is shown, since a cover over a secret would fall
// off when that file is replaced.
func public(path string) (mounts []Mount, whole bool) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, true
	case info.Mode()&os.ModeSocket != 0:
		return nil, false
	case info.Mode()&0o004 == 0:
		return nil, unix.Access(path, unix.R_OK) != nil
	}
	whole = true
	if info.IsDir() {
		for _, entry := range entries(path) {
			found, all := []Mount{entry}, true
			if entry.Kind != link {
				found, all = public(entry.Path)
			}
			mounts, whole = append(mounts, found...), whole && all
		}
	}
	if whole {
		return []Mount{ReadOnly(path)}, true
	}
	return mounts, false
}

// entries shows what is in a folder one by one.
func entries(dir string) (mounts []Mount) {
	list, _ := os.ReadDir(dir) // what cannot be listed is not shown
	for _, entry := range list {
		m := ReadOnly(filepath.Join(dir, entry.Name()))
		if entry.Type() == os.ModeSymlink {
			m.Kind = link
		}
		mounts = append(mounts, m)
	}
	return mounts
}
