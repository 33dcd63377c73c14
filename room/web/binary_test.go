package web_test

import (
	"path/filepath"
	"slices"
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
	p.Resize(1180, 900)
	p.See(".agent-notice", "scripted")
	p.StartSuggestedTask()
	p.Click(".suggestions button", "")
	p.Answer("", "")
	p.See(openCard+":not([data-arming])", "split.go")
	p.See(".notice-strip", "scripted")
	picture(p, "approval")
}

func picture(p *browsertest.Page, name string) {
	if *screenshots != "" {
		p.Screenshot(filepath.Join(*screenshots, name+".png"))
	}
}
