package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/browsertest"
)

func wantFile(t *testing.T, when, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Fatalf("%s the file holds %q (%v), want %q", when, got, err, want)
	}
}

func wantChanges(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("the card shows %q, want %q", got, want)
	}
}

// The demo is the built-in coding agent on a scripted model, so this is also
// the test of the first thing that a newcomer runs.
func TestTaskFromTheBrowserBecomesAReviewedAndVerifiedChange(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	up := m.Up("--demo")
	up.WaitFor("scripted")
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(m.Home), "free4chat-demo-*", "splitbill", "split.go"))
	if len(found) != 1 {
		t.Fatalf("the demo's project is at %q", found)
	}
	file := found[0]
	data, _ := os.ReadFile(file)
	before := string(data)
	const fix = "\t\tif i >= people-total%people { // the last few take the leftover cents\n\t\t\tshares[i]++\n\t\t}\n"
	after := strings.Replace(before, "total / people\n", "total / people\n"+fix, 1)
	after = strings.Replace(after, "\tshares := make(", "\tif people <= 0 {\n\t\treturn nil\n\t}\n\tshares := make(", 1)

	ada := browsertest.Start(t).Join(up.OwnerURL, "Ada")
	ada.StartSuggestedTask()
	ada.Answer("leftover cents", "the last ones, please")
	ada.WaitChecked(1)
	ada.Read("to the last people in the list")
	ada.See(".change-card", "+3")
	ada.OpenChange()
	ada.See(".check", "go test ./...")
	ada.CommentOnChange("people-total%people", "What if there are no people?")
	ada.RequestRevision("Nearly.")
	ada.See(".row ins", "people <= 0")
	ada.Click("#back", "")
	ada.WaitChecked(2)
	wantFile(t, "before the decision", file, before)

	ada.OpenChange()
	ada.Choose("Apply")
	ada.WaitChange("applied")
	wantFile(t, "after Apply", file, after)
	ada.Choose("Revert")
	ada.WaitChange("reverted")
	wantFile(t, "after Revert", file, before)

	ada.StartTask("Write a web server")
	ada.Read("I am a scripted model")

	if r := up.Interrupt(); r.Code != 0 {
		t.Errorf("after Ctrl-C: %+v", r)
	}
	m.WaitForNoProcesses()
	if _, err := os.Stat(file); err == nil {
		t.Error("the demo's project is still there")
	}
}

func TestAnyACPAgentIsReviewedTheSameWay(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "keep\nold\n")
	file := filepath.Join(m.Project, "notes.txt")
	up := m.Up("--agent-command", acptest.Agent(t))
	ada := browsertest.Start(t).Join(up.OwnerURL, "Ada")

	ada.StartTask(`edit notes.txt keep\nwrong\n`)
	ada.Approval("notes.txt")
	ada.Reject()
	ada.Read("rejected notes.txt")
	wantFile(t, "after Reject", file, "keep\nold\n")

	ada.StartTask(`ask Which word? | new | newer && edit notes.txt keep\nnew\n && run grep -c new notes.txt`)
	ada.Answer("Which word?", "new")
	ada.Approval("notes.txt")
	wantChanges(t, ada.Changes(), "-old", "+new")
	ada.Allow()
	ada.Approval("grep -c new notes.txt")
	wantFile(t, "after Allow", file, "keep\nnew\n")
	ada.Allow()
	ada.WaitTask("completed")
	ada.Read("answer: new")

	ada.Say("/status of it")
	ada.Read("command: /status of it")
	ada.Say(`edit notes.txt keep\nold\n && say taken back`)
	ada.Approval("notes.txt")
	wantChanges(t, ada.Changes(), "-new", "+old")
	ada.Allow()
	ada.Read("taken back")
	wantFile(t, "after taking it back", file, "keep\nold\n")
}
