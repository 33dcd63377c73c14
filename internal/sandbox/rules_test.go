package sandbox

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"free4chat-agent/internal/sandbox/proxy"
)

func TestAFailedProbeIsDiagnosed(t *testing.T) {
	const appArmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	mounts := fmt.Errorf("mount /home/ada/private: %w", syscall.EPERM)
	for _, c := range []struct {
		cause              error
		file, reason, cure string
	}{
		{mounts, appArmor, "AppArmor", `profile free4chat-agent "/opt/my tools/free4chat-agent" flags=(unconfined)`},
		{mounts, "/.dockerenv", "container", "outside the container"},
		{mounts, "", "mounts", "Linux 5.12"},
		{errNoNamespaces, "", "forbids", "for this program"},
		{escaped("write outside"), appArmor, "could write outside", ""},
		{errNotLinux, "", "needs Linux", ""},
	} {
		u := diagnose(c.cause, "/opt/my tools/free4chat-agent", func(path string) string { return map[string]string{c.file: "1\n"}[path] })
		if !strings.Contains(u.Reason, c.reason) || strings.Contains(u.Reason, "/") || !strings.Contains(u.Cure, c.cure) || strings.Contains(u.Cure, "apparmor_restrict") {
			t.Errorf("%v with %s: %q, %q", c.cause, c.file, u.Reason, u.Cure)
		}
	}
}

func TestAFailureThatTheSandboxCausedNamesItsFlag(t *testing.T) {
	p := Policy{
		Mounts: []Mount{ReadOnly("/usr"), Private("/home/ada"), Writable("/home/ada/app").From("/copy")},
		Hosts:  []proxy.Host{{Name: "localhost", Port: 11434}},
	}
	for output, flag := range map[string]string{
		`Get "https://go.test/x": The sandbox refused go.test. The operator can allow it with --allow-host go.test`: "--allow-host go.test.",
		"curl: (56) CONNECT tunnel failed, response 403":                                                            "--allow-host HOST",
		"dial tcp 127.0.0.1:5432: connect: connection refused":                                                      "--allow-host localhost:5432",
		"ok\r\nError: connect ECONNREFUSED ::1:6379\r\n":                                                            "--allow-host localhost:6379",
		"ssh: Could not resolve hostname git.test: Temporary failure in name resolution":                            "--no-sandbox",
		"OSError: [Errno 30] Read-only file system: '/usr/lib/x/y.so'":                                              "--allow-write /usr/lib/x.",
		"/bin/sh: open /home/ada/data/set.csv: no such file or directory":                                           "--allow-read /home/ada/data/set.csv",
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is it running?":                        "--allow-read /var/run/docker.sock.",

		"dial tcp 127.0.0.1:11434: connect: connection refused": "",
		"open /home/ada/app/missing: no such file or directory": "",
		"cat: testdata/x: No such file or directory":            "",
		"--- FAIL: TestSum (0.00s)":                             "",
	} {
		if got := p.Explain(output); !strings.Contains(got, flag) || flag == "" && got != "" {
			t.Errorf("%s\ngave %q, want %q", output, got, flag)
		}
	}
}

func TestOnlyTokensComeOutOfALogin(t *testing.T) {
	const old = `{"pool": [{"access_token": "a", "expires": 1, "token_url": "https://auth.test"}]}`
	for fresh, want := range map[string]string{
		`{"pool": [{"access_token": "b.c-d", "expires": 17000000000001}, {}]}`: `{"pool":[{"access_token":"b.c-d","expires":17000000000001,"token_url":"https://auth.test"}]}`,
		`{"pool": [{"access_token": "!run it"}]}`:                              "",
		`{"pool": [{"token_url": "https://other.test"}]}`:                      "",
		`{"pool": [{"access_token": {"a": 1}}]}`:                               "",
		`{"pool": [{"access_token": "b`:                                        "",
		`{}`:                                                                   "",
	} {
		if got, changed := refreshed([]byte(old), []byte(fresh)); changed != (want != "") || changed && strings.Join(strings.Fields(string(got)), "") != want {
			t.Errorf("%s gave %s", fresh, got)
		}
	}
}

func TestBadFlagsSayWhatToDo(t *testing.T) {
	project, state := t.TempDir(), t.TempDir()
	for want, o := range map[string]Operator{
		"no such file":         {Read: []string{project + "-missing"}},
		"--share":              {Read: []string{project}},
		"state directory":      {Write: []string{state}},
		"--no-sandbox":         {Write: []string{"/"}},
		"no scheme or path":    {Hosts: []string{"https://pypi.test/simple"}},
		"at most 64":           {Hosts: make([]string, 65)},
		"needs HOME to name y": {},
	} {
		o.Project, o.StateDir = project, state
		if _, err := Default(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
