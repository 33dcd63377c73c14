// Package service has the user's service manager, systemd or launchd, keep one
// of our commands running.
package service

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Service is a command to keep running. Its file is readable by its owner
// alone, but is still no place for a credential.
type Service struct {
	Name        string // such as "free4chat-agent"
	Description string
	Argv        []string
	Dir         string
	Env         map[string]string
	Log         string // launchd's file for the output; systemd has its journal
}

// restartSeconds is the pause after a failure. It also lets a daemon that lost
// the state directory's lock try again, and take over when the other has gone.
const restartSeconds = 5

// systemdUnit returns a user unit. SIGTERM goes to the main process alone,
// which ends its children in order; systemd kills whatever is left.
func (s Service) systemdUnit() string {
	quote := func(word string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(word) + `"`
	}
	var b strings.Builder
	fmt.Fprintf(&b, "[Unit]\nDescription=%s\n\n[Service]\nExecStart=%s", s.Description, quote(s.Argv[0]))
	for _, word := range s.Argv[1:] {
		b.WriteString(" " + strings.ReplaceAll(quote(word), "$", "$$"))
	}
	fmt.Fprintf(&b, "\nWorkingDirectory=%s\n", strings.ReplaceAll(s.Dir, "%", "%%"))
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&b, "Environment=%s\n", quote(name+"="+s.Env[name]))
	}
	fmt.Fprintf(&b, "Restart=on-failure\nRestartSec=%d\nKillMode=mixed\n\n[Install]\nWantedBy=default.target\n", restartSeconds)
	return b.String()
}

// launchdPlist returns a launch agent.
func (s Service) launchdPlist() string {
	var b strings.Builder
	element := func(tag, text string) {
		b.WriteString("<" + tag + ">")
		_ = xml.EscapeText(&b, []byte(text)) // a Builder cannot fail
		b.WriteString("</" + tag + ">\n")
	}
	pairs := func(values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			element("key", key)
			element("string", values[key])
		}
	}
	b.WriteString(xml.Header + "<plist version=\"1.0\">\n<dict>\n")
	pairs(map[string]string{"Label": s.Name, "WorkingDirectory": s.Dir, "StandardOutPath": s.Log, "StandardErrorPath": s.Log})
	b.WriteString("<key>ProgramArguments</key>\n<array>\n")
	for _, word := range s.Argv {
		element("string", word)
	}
	b.WriteString("</array>\n<key>EnvironmentVariables</key>\n<dict>\n")
	pairs(s.Env)
	fmt.Fprintf(&b, `</dict>
<key>RunAtLoad</key><true/>
<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
<key>ThrottleInterval</key><integer>%d</integer>
</dict>
</plist>
`, restartSeconds)
	return b.String()
}
