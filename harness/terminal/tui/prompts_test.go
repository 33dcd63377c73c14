package tui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"free4chat-agent/harness/terminal/terminaltest"
)

func TestAChangeIsReviewedStepByStepAndEndsInACard(t *testing.T) {
	p := sit(t)
	p.sends("fix the sum")
	p.reads("File change", "1   - sum = a - b", "1 + sum = a + b")
	p.awaits("Awaiting approval: Edit calc.src")
	p.sees("!Let me see.")
	p.WantSource(terminaltest.Buggy)
	p.types("Y")
	p.reads("Final verification", `"argv": ["/bin/sh", "check.sh"]`, `"cwd"`, `"env"`, `"timeout_seconds": 600`, `"max_output_bytes"`, "no sandbox", "!D diff")
	p.types("y")
	p.idle()
	p.sees("AGENT / architect · answered", "The sum is right now.", "1 file changed, 1 edit +1 -1", "Verification: passed", "exit code 0", "!Awaiting")
	p.WantSource(terminaltest.Fixed)
}

func TestNAndEscDeny(t *testing.T) {
	p := sit(t)
	for _, deny := range []func(){func() { p.types("n") }, func() { p.presses("esc") }, func() { p.types("vn") }, func() { p.types("dN") }} {
		p.runs("/clear", "!blocked")
		p.sends("fix the sum")
		p.reads("Y approve")
		deny()
		p.idle()
		p.sees("blocked", "✗ Edit calc.src · not done")
		p.WantSource(terminaltest.Buggy)
	}
}

func TestTabDeniesWithWordsThatTheModelHears(t *testing.T) {
	p := sit(t)
	p.sends("fix the sum")
	p.reads("Tab deny and say why", "!always allow")
	p.types("!")
	p.presses("ctrl+u")
	p.pause(typingPause)
	p.presses("tab", "enter")
	p.reads("Why not")
	p.presses("esc")
	p.reads("Y approve")
	p.presses("tab")
	p.types("you need ")
	p.pastes("parentheses")
	p.presses("enter")
	p.idle()
	p.sees("Heard:", "you need parentheses", "No files changed.")
	p.WantSource(terminaltest.Buggy)
}

func TestACommandAllowedAlwaysIsAskedOnce(t *testing.T) {
	p := sit(t)
	p.sends("twice")
	p.reads("$ echo once", "always allow this exact command", "!GIT_PAGER")
	p.types("v")
	p.sees("GIT_PAGER")
	p.types("!")
	p.idle()
	p.sees("Ran it twice.", "Answered. No files changed.", "tokens in (0% cached)")
	p.runs("twice", "!Y approve")
}

func TestOneCardHasAllTheFilesOfAReplyAndOneUndoesThem(t *testing.T) {
	p := sit(t)
	p.sends("tidy up")
	p.reads("3 files", "sum.src moved from calc.src +0 -0", "notes/read me.txt deleted +0 -2", "new.md new file +1 -0", "1 + hello")
	p.types("y")
	p.reads("Final verification")
	p.types("n")
	p.idle()
	p.sends("/undo all")
	p.reads("calc.src moved from sum.src", "notes/read me.txt new file", "new.md deleted")
	p.types("y")
	p.idle()
	p.WantSource(terminaltest.Buggy)
}

func TestModeReadIsInThePickerAndAsksNothing(t *testing.T) {
	p := sit(t)
	p.sends("/approvals")
	p.reads("Reads and answers only")
	p.types("read")
	p.presses("enter")
	p.idle()
	p.runs("fix the sum", "blocked", "read mode")
	p.WantSource(terminaltest.Buggy)
}

func TestDetailsAndDiffViewsGoBackUndecidedAndTakeY(t *testing.T) {
	p := sit(t)
	p.sends("fix the sum")
	p.reads("Y approve")
	p.presses("enter")
	p.types("v")
	p.sees("Details: Edit calc.src", "request")
	p.presses("esc")
	p.types("d")
	p.sees("Diff: Edit calc.src")
	p.presses("enter")
	p.sees("File change", "Y approve")
	p.WantSource(terminaltest.Buggy)
	p.types("vy")
	p.reads("Final verification")
	p.WantSource(terminaltest.Fixed)
}

func TestAKeyPressedAsAPromptAppearsDoesNotDecideIt(t *testing.T) {
	p := sit(t)
	p.sends("fix the sum")
	p.prompted()
	p.types("yn")
	p.presses("esc")
	for range 10 { // as a key that is held down
		p.pause(readingTime / 2)
		p.types("y")
	}
	p.sees("File change", "!Y approve")
	p.pause(readingTime)
	p.sees("File change", "Y approve")
}

func TestTypingThroughAPromptGoesToTheDraft(t *testing.T) {
	p := sit(t)
	p.sends("fix the sum")
	p.types("and ")
	p.prompted()
	for _, r := range "yyyynnnn" {
		p.pause(typingPause / 2)
		p.types(string(r))
	}
	p.sees("File change", "Stop typing to decide", "Draft: and yyyynnnn")
	p.pause(typingPause)
	p.types(" okay")
	p.sees("File change", "Draft: and yyyynnnn okay")
	p.WantSource(terminaltest.Buggy)
}

func TestPastingNeverSendsApprovesOrAnswers(t *testing.T) {
	p := sit(t)
	p.pastes("fix the sum\r\n")
	if p.wantDraft("fix the sum\n"); p.screen.busy() {
		t.Fatal("a paste was sent")
	}
	p.presses("enter")
	p.reads("Y approve")
	p.pastes("y")
	p.sees("File change")
	p.presses("ctrl+c")
	p.idle()
	p.WantSource(terminaltest.Buggy)

	p.presses("ctrl+u")
	p.sends("ask me")
	p.reads("Which way?")
	p.pastes("west\n")
	p.sees("Architect asks", "› west")
}

func TestATimeoutClosesThePromptAndItsDetails(t *testing.T) {
	p := sit(t, "PROTOAGENT_AGENT_TIMEOUT=2", "PROTOAGENT_RUN_MAX_SECONDS=600")
	p.sends("fix the sum")
	p.reads("File change")
	p.types("v")
	p.idle()
	p.sees("nobody approved", "!Details: Edit")
	p.types("y")
	p.wantDraft("y")
	p.WantSource(terminaltest.Buggy)
}

func TestAQuestionHasNoPreselectedAnswerAndTabCyclesSuggestions(t *testing.T) {
	p := sit(t)
	p.sends("ask me")
	p.reads("Which way?", "○ north", "○ south")
	p.types("  ")
	p.presses("enter", "tab", "tab")
	p.sees("● south", "› south")
	p.types("-west")
	p.presses("enter")
	p.idle()
	p.sees("Heard:", "south-west")
}

func TestEscSkipsOnlyTheQuestionAndCtrlCCancelsTheRun(t *testing.T) {
	p := sit(t)
	p.sends("ask me")
	p.reads("Which way?")
	p.presses("esc")
	p.idle()
	p.sees("Heard:", "!canceled")
	p.sends("ask again")
	p.reads("Which way?")
	p.presses("ctrl+c")
	p.idle()
	p.sees("architect · canceled")
}

func TestAnAnswerOverTheLimitIsRefusedWhole(t *testing.T) {
	p := sit(t)
	p.sends("ask me")
	p.reads("Which way?")
	p.pastes(strings.Repeat("é", 4097))
	p.sees("4096 characters", "Your answer")
}

func TestUndoAndSecretFilesAskEvenInAutoMode(t *testing.T) {
	p := sit(t)
	p.sends("/approvals")
	p.reads("ask (current)")
	p.types("auto")
	p.presses("enter")
	p.idle()
	p.runs("fix the sum", "Verification: passed", "auto mode")
	p.sends("/undo")
	p.reads("Undo change 1", "1 + sum = a - b")
	p.types("y")
	p.idle()
	p.WantSource(terminaltest.Buggy)
	p.sends("/cat .env")
	p.reads("Secret file", "!hunter2")
	p.types("y")
	p.awaits("TOKEN=hunter2")
}

func TestEveryScreenFitsAnyWindow(t *testing.T) {
	p := sit(t)
	fits := func(texts ...string) {
		t.Helper()
		for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 12, Height: 5}, {Width: 24, Height: 10}, {Width: 200, Height: 60}, {Width: 40, Height: 16}} {
			p.screen.Update(size)
			lines := strings.Split(p.text(), "\n")
			for _, line := range lines {
				if len(lines) > size.Height || size.Width > 1 && ansi.StringWidth(line) > size.Width {
					t.Fatalf("this does not fit %v:\n%s", size, p.text())
				}
			}
		}
		p.sees(texts...)
	}
	p.sends("fix the sum")
	p.reads("File change")
	fits("File change", "+ sum = a + b", "Y approve", "ask mode")
	p.types("v")
	fits("Details", "Y approve")
	p.types("y")
	p.reads()
	fits("Final verification", "lines 1-", "Y approve")
	p.presses("end")
	p.sees("timeout_seconds", "!$ /bin/sh")
	p.types("y")
	p.idle()
	fits("Verification: passed")
	p.sends("ask me")
	p.reads()
	fits("Architect asks", "Which way?", "Esc skip")
	p.presses("esc")
	p.idle()
	p.types("/")
	fits("/run")
	p.types("cat @")
	p.awaits("calc.src")
	fits("Add a file")
}
