package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/runtime/resident"
)

const speechKey = "dummy-speech-key"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// typeKey runs a command at a terminal, and types the key once echo is off.
func typeKey(t *testing.T, m *rig.Machine, args ...string) (output string) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer keyboard.Close()
	check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer terminal.Close()

	var printed strings.Builder
	cmd := m.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, &printed, &printed
	check(t, cmd.Start())
	testenv.Eventually(t, "echo to be off", func() bool {
		mode, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		return err == nil && mode.Lflag&unix.ECHO == 0
	})
	fmt.Fprintln(keyboard, speechKey)
	if err := cmd.Wait(); err != nil || !strings.Contains(printed.String(), "credential configured: doubao") || strings.Contains(printed.String(), speechKey) {
		t.Fatalf("%q: %v\n%s", args, err, &printed)
	}
	return printed.String()
}

// startKeyring gives the machine a session bus of its own, which starts no
// service by itself, with an unlocked Secret Service on it.
func startKeyring(t *testing.T, m *rig.Machine) (service *proc.Tree) {
	dir := testenv.StateDir(t)
	socket, config := filepath.Join(dir, "bus"), filepath.Join(dir, "bus.conf")
	address := "unix:path=" + socket
	check(t, os.WriteFile(config, []byte(`<busconfig><listen>`+address+`</listen><auth>EXTERNAL</auth><policy context="default">
		<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`), 0o600))
	command := func(name, from string, args ...string) proc.Spec {
		return proc.Spec{
			Argv:  append([]string{testenv.Program(t, name, "apt-get install "+from)}, args...),
			Env:   []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "DBUS_SESSION_BUS_ADDRESS=" + address},
			Stdin: strings.NewReader("the keyring's password"), Grace: time.Second,
		}
	}
	start := func(spec proc.Spec) *proc.Tree {
		tree, err := proc.Start(spec)
		check(t, err)
		t.Cleanup(tree.End)
		return tree
	}
	start(command("dbus-daemon", "dbus", "--nofork", "--config-file", config))
	testenv.Eventually(t, "the bus", func() bool { _, err := os.Stat(socket); return err == nil })
	service = start(command("gnome-keyring-daemon", "gnome-keyring", "--foreground", "--unlock", "--components=secrets"))
	testenv.Eventually(t, "the Secret Service", func() bool {
		return proc.Run(t.Context(), command("dbus-send", "dbus", "--session", "--print-reply", "--dest=org.freedesktop.secrets",
			"/org/freedesktop/secrets/collection/login", "org.freedesktop.DBus.Properties.GetAll", "string:org.freedesktop.Secret.Collection")) == nil
	})
	m.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	return service
}

func wantKeyIn(t *testing.T, m *rig.Machine, source string) {
	t.Helper()
	var status struct {
		Ready  bool
		Source string
	}
	m.JSON(&status, "credential", "status")
	file, _ := os.ReadFile(filepath.Join(m.State, "credentials.json"))
	if status.Source != source || status.Ready != (source != "") || strings.Contains(string(file), speechKey) != (source == "file") {
		t.Errorf("want the key in %q; the status is %+v and the file has %s", source, status, file)
	}
}

func TestKeyGoesToAPrivateFileWithoutAKeyring(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	path := filepath.Join(m.State, "credentials.json")
	output := typeKey(t, m, "speech", "setup", "--provider", "doubao", "--url", rig.DeadURL(t))
	info, err := os.Stat(path)
	if check(t, err); info.Mode().Perm() != 0o600 || !strings.Contains(output, path) {
		t.Errorf("the file has mode %v, and the command printed:\n%s", info.Mode(), output)
	}
	wantKeyIn(t, m, "file")
	m.OK("credential", "delete", "--provider", "doubao")
	wantKeyIn(t, m, "")
}

func TestKeyInTheSecretServiceReachesRunningAgents(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	typeKey(t, m, "speech", "setup", "--provider", "doubao", "--url", rig.DeadURL(t))
	service := startKeyring(t, m)
	typeKey(t, m, "credential", "provision", "--provider", "doubao", "--purpose", "speech.stt")
	wantKeyIn(t, m, "keyring") // and no longer in the file

	m.Serve()
	agent, ada := create(t, m)
	ada.Say("say The key is "+speechKey, agent.ParticipantID)
	ada.WaitText("The key is [REDACTED]")
	m.OK("credential", "delete", "--provider", "doubao")
	wantKeyIn(t, m, "")
	if got := *settled(t, m, resident.Waiting).Speech; got != (room.Speech{}) {
		t.Errorf("with no key, the Agent has %+v", got)
	}
	typeKey(t, m, "credential", "provision")
	ada.Wait("the Room to learn of the key", func(s room.State) bool { return s.Speech[agent.ParticipantID].TTS })

	service.End()
	if out := m.OK("readiness"); !strings.Contains(out, "system keyring, which cannot be read") {
		t.Errorf("with the keyring gone, readiness printed:\n%s", out)
	}
	if r := m.Run("credential", "delete"); r.Code != 1 || !strings.Contains(r.Stderr, "still in the system keyring") {
		t.Errorf("with the keyring gone, deleting gave %+v", r)
	}
}
