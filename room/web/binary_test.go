package web_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
)

// The tests of this file run the built program, with a real Runtime.

func TestALineCommentLeadsToARevisedDiffThatIsApplied(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "keep\nold\n")
	p := browsertest.Start(t).Join(m.Up("--agent-command", acptest.Agent(t)).OwnerURL, "Ada")
	browsertest.Eval[bool](p, `() => {
		window.states = new Set();
		new MutationObserver(() => document.querySelectorAll(".state-icon").forEach(icon => states.add(icon.classList[1])))
			.observe(document.body, {subtree: true, childList: true, attributes: true});
		return true;
	}`)

	// The scripted agent takes each line of a message as an order, so the
	// comment is the revision.
	p.StartTask(`edit notes.txt keep\nwrong\n`)
	p.Comment("wrong", `edit notes.txt keep\nright\n`)
	p.RequestChanges()
	p.Approval("right")
	if got, file := p.Changes(), m.ReadFile("notes.txt"); !slices.Equal(got, []string{"-old", "+right"}) || file != "keep\nold\n" {
		t.Fatalf("the second card shows %q, and the file is %q", got, file)
	}
	if got := browsertest.Eval[[]string](p, `() => [...states]`); slices.ContainsFunc(got, func(mark string) bool { return mark != "working" && mark != "waiting" && mark != "queued" }) {
		t.Errorf("before the revision was decided, the Task was shown as %v", got)
	}
	p.Allow()
	p.WaitTask("completed")

	if got := m.ReadFile("notes.txt"); got != "keep\nright\n" {
		t.Errorf("the file is %q", got)
	}
	got := browsertest.Eval[[]string](p, `() => [...states]`)
	if !slices.Contains(got, "waiting") || slices.Contains(got, "failed") || slices.Contains(got, "halted") {
		t.Errorf("the Task was shown as %v", got)
	}
}

func TestTheRuntimesDiffIsOnItsCardInAStrictRoomToo(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.WriteFile("notes.txt", "keep\nold\n")
	link := room.Link{Origin: m.Serve("--strict").URL, RoomID: "plain room"}.String()
	m.OK("room", "join", link, "--create", "--project", ".", "--agent-command", acptest.Agent(t))
	p := browsertest.Start(t).Join(link, "Ada")
	p.StartTask(`edit notes.txt keep\nnew\n`)
	if got := p.Changes(); !slices.Equal(got, []string{"-old", "+new"}) {
		t.Errorf("the card shows %q", got)
	}
	p.Allow()
	p.WaitTask("completed")
	if got := m.ReadFile("notes.txt"); got != "keep\nnew\n" {
		t.Errorf("the file is %q", got)
	}
}

func TestANewcomerLearnsThatThereIsNoModel(t *testing.T) {
	t.Parallel()
	p := browsertest.Start(t).Join(rig.New(t).Up().OwnerURL, "Ada")
	p.See(".agent-notice", "model")
	p.StartTask("Fix the failing test")
	p.WaitTask("failed")
	p.See(".notice-strip", "model")
}

func TestTheDemoSaysThatItIsScriptedAndOffersItsTask(t *testing.T) {
	t.Parallel()
	p := browsertest.Start(t).Join(rig.New(t).Up("--demo").OwnerURL, "Ada")
	p.Resize(1180, 860)
	p.See(".agent-notice", "scripted")
	p.StartSuggestedTask()
	p.Click(".suggestions button", "")
	p.Answer("", "")
	p.WaitChecked(1)
	p.See(".notice-strip", "scripted")
	if feed := p.Read("A Change waits for review"); strings.Count(feed, "A Change waits for review") != 1 {
		t.Errorf("the conversation repeats itself:\n%s", feed)
	}
	p.OpenChange()
	p.CommentOnChange("people-total%people", "What if there are no people?")
	p.See(".decision:not([data-arming])", "Apply")
	picture(p, "demo")
}

// inGit returns an owner's page, with the scripted agent in a git project.
func inGit(t *testing.T, notes string) (*rig.Machine, *browsertest.Page) {
	t.Parallel()
	m := rig.New(t)
	m.Commit(map[string]string{"notes.txt": notes, ".protoagent/project.json": `{"checks":[{"id":"lint","argv":["grep","keep","notes.txt"]}]}`})
	return m, browsertest.Start(t).Join(m.Up("--agent-command", acptest.Agent(t)).OwnerURL, "Ada")
}

func TestATaskGoesThroughALineCommentAndASecondRevisionToApplyAndRevert(t *testing.T) {
	t.Parallel()
	for _, width := range []string{"phone", "desktop"} {
		t.Run(width, func(t *testing.T) {
			m, p := inGit(t, "keep\nold\n")
			wantNotes := func(when, want string) {
				t.Helper()
				if got := m.ReadFile("notes.txt"); got != want {
					t.Fatalf("%s the file is %q, want %q", when, got, want)
				}
			}
			if width == "phone" {
				p.Phone()
			}
			p.StartTask(`edit notes.txt keep\nwrong\n`)
			p.WaitChecked(1)
			p.OpenChange()
			p.See(".check", "grep keep notes.txt")
			p.CommentOnChange("wrong", `edit notes.txt keep\nright\n`)
			p.RequestRevision("Nearly.")
			p.See(".thread[data-outdated]", "right")
			p.WaitChange("open") // the checks' result moves the tabs
			p.See(".row ins", "right")
			p.Click(".tabs a", "Since revision 1")
			p.See(".row del", "wrong")
			p.See(".row ins", "right")
			p.Click("#back", "")
			p.WaitChecked(2)
			wantNotes("before the decision", "keep\nold\n")

			p.OpenChange()
			p.Choose("Apply")
			p.See(".decision", "Applied by Ada")
			wantNotes("after Apply", "keep\nright\n")
			p.Choose("Revert")
			p.WaitChange("reverted")
			wantNotes("after Revert", "keep\nold\n")
			p.Click("#back", "")
			p.See("#task-state", "Reverted")
		})
	}
}

func TestTheAgentResolvesAConflict(t *testing.T) {
	m, p := inGit(t, "keep\nold\n")
	p.StartTask(`edit notes.txt keep\nAgent\n && then exec grep -v '^[<=>|]\|old' notes.txt > both; mv both notes.txt`)
	p.WaitChecked(1)
	m.WriteFile("notes.txt", "keep\noperator\n")
	p.OpenChange()
	p.Choose("Apply")
	p.See(".caveat.grave", "notes.txt")
	if got := m.ReadFile("notes.txt"); got != "keep\noperator\n" {
		t.Fatalf("after the conflict the file is %q", got)
	}

	p.Choose("Have the Agent resolve it")
	p.Click("#back", "")
	p.WaitChecked(2)
	p.OpenChange()
	p.Choose("Apply")
	p.WaitChange("applied")
	if got := m.ReadFile("notes.txt"); got != "keep\noperator\nAgent\n" {
		t.Errorf("the file is %q", got)
	}
}

func picture(p *browsertest.Page, name string) {
	if *screenshots != "" {
		p.Screenshot(filepath.Join(*screenshots, name+".png"))
	}
}
