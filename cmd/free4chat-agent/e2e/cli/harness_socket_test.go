package cli

import (
	"runtime"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
)

func TestAHarnessCanOnlyActInItsRoomAsItself(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	other, _ := create(t, m)
	a, ada := create(t, m, "--project", ".")
	refused := []string{
		"status", "audit", "diagnostics", "leave " + other.InstanceID, "context read --instance " + other.InstanceID,
		"capability adapter register --exec /bin/true", "capability adapter list", "change list", "stop",
	}
	script := `exec b=$FREE4CHAT_AGENT_BIN; $b context read >allowed; `
	for _, command := range refused {
		script += "$b " + command + " 2>>refused; "
	}
	ada.StartTask(a.ParticipantID, script+"echo all-$(echo tried)")
	reply(ada, "all-tried")

	wantText(t, m.ReadFile("allowed"), `"events"`)
	if got := m.ReadFile("refused"); strings.Count(got, "may only act in its Room") != len(refused) {
		t.Errorf("not each of %q was refused:\n%s", refused, got)
	}
	wantText(t, m.OK("status"), a.InstanceID, other.InstanceID)
}

func TestDoctorSaysWhyThereIsNoSandbox(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Setenv("PATH", m.Home)
	if runtime.GOOS != "linux" {
		wantText(t, m.OK("doctor"), "Sandbox: none, because the sandbox needs Linux.")
		return
	}
	wantText(t, m.OK("doctor"), "Sandbox: ready")
	m.NoNamespaces = true
	wantText(t, m.OK("doctor"), "Sandbox: none, because this system forbids user namespaces.", "user.max_user_namespaces")
}
