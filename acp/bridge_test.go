package acp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
)

// bridged configures pi on a PATH of shell scripts: an npm whose install is the
// given script, and a node that runs the scripted agent.
func bridged(t *testing.T, install string) Config {
	t.Helper()
	bin := t.TempDir()
	for name, script := range map[string]string{
		"pi":   "",
		"node": `[ "$1" = --version ] && exec echo v${NODE_MAJOR:-22}.1.0; [ -f "$1" ] && exec ` + acptest.Agent(t),
		"npm":  `mkdir -p node_modules/pi-acp && cd node_modules/pi-acp && touch main.js; ` + install,
	} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	pi, _ := Lookup("pi")
	return Config{Launcher: pi, Dir: t.TempDir(), StateDir: t.TempDir(), Environ: []string{"PATH=" + bin}}
}

func manifest(version, entry string) string {
	return `echo '{"name":"pi-acp","version":"` + version + `","bin":{"pi-acp":"` + entry + `"}}' >package.json`
}

func TestABridgeIsInstalledOnceAndAgainIfDamaged(t *testing.T) {
	pi, _ := Lookup("pi")
	c := bridged(t, manifest(pi.bridge.version, "main.js"))
	var progress []string
	c.Progress = func(line string) {
		if strings.HasPrefix(line, "Installing "+pi.bridge.String()) {
			progress = append(progress, line)
		}
	}
	if p := pi.Probe(t.Context(), c); p.Ready || !p.ExecutableAvailable || !strings.Contains(p.Note, "first join") {
		t.Errorf("before the install: %+v", p)
	}
	start(t, c)
	start(t, c)
	if p := pi.Probe(t.Context(), c); !p.Ready || p.Maturity != "bridge" || len(progress) != 1 {
		t.Errorf("after two starts: %+v, progress %q", p, progress)
	}
	entry, _ := pi.bridge.entry(pi.bridge.dir(c.StateDir))
	if err := os.Remove(entry); err != nil {
		t.Fatal(err)
	}
	if start(t, c); len(progress) != 2 {
		t.Errorf("progress = %q, want a second install", progress)
	}
}

func TestAFailedInstallSaysWhyAndLeavesNothing(t *testing.T) {
	pi, _ := Lookup("pi")
	for name, c := range map[string]struct {
		install string
		code    Code
		says    string
	}{
		"npm fails":              {"echo npm error ENOTFOUND >&2; exit 1", CodeBridgeInstall, "ENOTFOUND"},
		"another version":        {manifest("9.9.9", "main.js"), CodeBridgeInvalid, "9.9.9"},
		"an entry outside of it": {manifest(pi.bridge.version, "../pi-acp/main.js"), CodeBridgeInvalid, "../pi-acp"},
	} {
		t.Run(name, func(t *testing.T) {
			config := bridged(t, c.install)
			_, err := Start(t.Context(), config)
			wantError(t, err, c.code, c.says)
			if left, _ := os.ReadDir(filepath.Dir(pi.bridge.dir(config.StateDir))); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestAnOldNodeIsNamedBeforeAnythingIsInstalled(t *testing.T) {
	c := bridged(t, "exit 1")
	c.Launcher.env = []string{"NODE_MAJOR=20"}
	_, err := Start(t.Context(), c)
	wantError(t, err, CodeNoNode, "22 or later", "v20.1.0")
	if p := c.Launcher.Probe(t.Context(), c); p.Ready || !strings.Contains(p.Note, "v20.1.0") {
		t.Errorf("probe = %+v", p)
	}
}

func TestEveryLauncherSaysWhatItDoesUnasked(t *testing.T) {
	for _, l := range append(Launchers(), Custom("agent")) {
		usual := l.Warnings("")
		if wider := l.Warnings("anything-goes"); len(usual) == 0 || len(wider) != len(usual)+1 || len(l.Warnings(l.askMode)) != len(usual) {
			t.Errorf("%s warns %q, and in another mode %q", l.ID, usual, wider)
		}
	}
	pi, _ := Lookup("pi")
	wantText(t, pi.Warnings("")[0], "Pi cannot ask")
	_, err := Lookup("nonesuch")
	wantText(t, err.Error(), "claude, codex, copilot, cursor, gemini, goose, hermes, opencode, pi, proto, qwen", "--agent-command")
}
