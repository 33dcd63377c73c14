package tui

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/terminal/command"
	"free4chat-agent/harness/terminal/render"
	"free4chat-agent/harness/terminal/terminaltest"
)

func TestTheActivityLineShowsUntilTextStreams(t *testing.T) {
	p := sit(t)
	p.sends("wait for it")
	p.until("the line and the status bar", func() bool { return strings.Count(p.text(), "Architect thinking") == 2 })
	p.presses("esc")
	p.sees("Canceling")
	p.idle()
	p.sees("canceled", "!Architect thinking")

	p.sends("hang on")
	p.awaits("So far so good_")
	if n := strings.Count(p.text(), "Architect thinking"); n != 1 {
		t.Errorf("the activity is shown %d times, want only in the status bar", n)
	}
	if cursor := render.Line(1, render.Mint.Of("_")); !strings.Contains(p.screen.View().Content, cursor) {
		t.Error("the cursor is not mint")
	}
}

func TestCompletionMovesNoText(t *testing.T) {
	p := sit(t)
	p.screen.Update(tea.WindowSizeMsg{Width: 14, Height: 60})
	p.sends("hang on")
	p.awaits("good_")
	live := strings.Split(p.text(), "\n")
	p.screen.Update(doneMsg{out: command.Output{Speaker: "architect", Response: &response.Response{Status: response.Completed, Answer: "So **far** so good"}}, status: p.screen.status})
	done := strings.Split(p.text(), "\n")
	if at := slices.Index(live, "good_"); at < 0 || done[at] != "good" || done[at-1] != live[at-1] {
		t.Errorf("streaming:\n%s\nfinished:\n%s", strings.Join(live, "\n"), p.text())
	}
}

func TestACancellationAtTheStartIsKept(t *testing.T) {
	p := sit(t)
	for range 20 {
		p.runs("/clear")
		p.sends("wait for it")
		p.presses("ctrl+c", "ctrl+c")
		p.idle()
		p.sees("canceled")
	}
}

func TestAFloodOfChunksArrivesWhole(t *testing.T) {
	p := sit(t)
	p.runs("flood me", "word\nlast")
	p.presses("ctrl+home")
	p.sees("architect · answered")
}

func TestLinesSentDuringARunWaitAndReturnOnCancel(t *testing.T) {
	p := sit(t)
	p.sends("wait for it")
	p.sends("second")
	p.sees("next: second")
	p.presses("esc")
	p.idle()
	p.wantDraft("second")
	p.presses("enter")
	p.runs("third", "You said: second", "You said: third")
}

func TestTheLastSessionIsResumedAndOthersCanBeChosen(t *testing.T) {
	p := sit(t)
	p.runs("/session rename early", "not saved yet")
	p.runs("remember me")
	p.runs("/session rename The first")
	p.leave()
	p.open()
	p.sees("Resumed", "You said: remember me")
	p.presses("up")
	p.wantDraft("remember me")
	p.presses("ctrl+u")
	p.runs("/session new", "!remember me")
	p.runs("/last", "no answer yet")
	p.runs("another")
	p.sends("/session choose")
	p.reads("another (current)", "The first")
	p.presses("down", "enter")
	p.idle()
	p.sees("You said: remember me", "!another")
	p.runs("/clear", "!remember me")
	p.runs("/last", "You said: remember me")
}

func TestTwoTerminalsTakeTurnsOnOneSession(t *testing.T) {
	first := sit(t)
	first.runs("one")
	second := &person{Project: first.Project, t: t}
	second.open()
	second.runs("two")
	first.runs("three")
	second.runs("/context history", "You said: one", "assistant You said: two", "You said: three")
}

func TestWithNoModelTheScreenSaysHowToAddOne(t *testing.T) {
	p := sit(t, "PROTOAGENT_SCAFFOLD=1")
	p.sees("there is no model", "/key stores a key", "no model · ask mode")
	p.runs("fix the sum", "architect · ready")
	p.WantSource(terminaltest.Buggy)
}

func TestTheThreeFormsOfDiffAndTheTrace(t *testing.T) {
	p := sit(t)
	p.fixes()
	p.runs("/clear")
	p.sends("/diff")
	p.reads("Applied changes", "1   - sum = a - b")
	p.types("q")
	p.runs("/diff raw", "@@ -1", "+sum = a + b")
	p.sends("/diff proposed")
	p.reads("Proposed", "1 + sum = a + b")
	p.presses("esc")
	p.runs("/diff sideways", "Usage: /diff [raw | proposed]")
	p.runs("/trace", "run.finished", "exit code 0", "!The sum is")
	p.runs("/flow", "APPROVAL", "MODEL     architect")
}

func TestDebugShowsAndHidesTheFooterOfFinishedAnswers(t *testing.T) {
	p := sit(t)
	p.runs("what is this", "!/trace has the rest")
	p.runs("/debug", "footer is off")
	p.runs("/debug on", "1 model call", "/trace has the rest")
	p.runs("/debug off", "!/trace has the rest")
}

func TestGuideAnswersUnderItsOwnHeading(t *testing.T) {
	sit(t).runs("/help how do I approve?", "AGENT / guide · answered", "Press Y to approve.")
}

func TestNewLineRecallAndSearchKeys(t *testing.T) {
	p := sit(t)
	for _, key := range []string{"ctrl+j", "shift+enter", "alt+enter"} {
		p.types("a")
		p.presses(key)
	}
	p.wantDraft("a\na\na\n")
	p.presses("up", "up")
	p.types("b")
	p.wantDraft("a\nba\na\n")
	p.presses("ctrl+c")
	p.runs("alpha")
	p.runs("beta")
	p.types("draft")
	for _, step := range [][2]string{{"up", "beta"}, {"ctrl+p", "alpha"}, {"up", "alpha"}, {"ctrl+n", "beta"}, {"down", "draft"}} {
		p.presses(step[0])
		p.wantDraft(step[1])
	}
	p.presses("ctrl+r")
	p.types("lph")
	p.presses("enter")
	p.wantDraft("alpha")
}

func TestEditingStepsOverWholeCharactersAndWords(t *testing.T) {
	p := sit(t)
	p.pastes("one two 👩‍👩‍👧e\u0301")
	p.presses("left", "backspace", "ctrl+w")
	p.wantDraft("one e\u0301")
	p.presses("ctrl+a", "alt+f", "ctrl+k")
	p.wantDraft("one")
	p.pastes(strings.Repeat("x", maxDraft))
	p.wantDraft("one")
	p.sees("Over 1 MiB")
}

func TestTabCompletesCommandsAndTheirWords(t *testing.T) {
	p := sit(t)
	p.types("/d")
	p.sees("/diff", "/dashboard", "/debug")
	p.presses("tab", "tab")
	p.wantDraft("/dashboard")
	p.presses("ctrl+u")
	p.types("/appr")
	p.presses("tab")
	p.types("e")
	p.presses("tab")
	p.wantDraft("/approvals edits ")
	p.presses("ctrl+u")
	p.runs("/nonsense", "there is no /nonsense")
	p.runs("/etc/hosts looks odd", "You said: /etc/hosts looks odd")
}

func TestAtPicksAFileButNotInsideAWord(t *testing.T) {
	p := sit(t)
	p.types("me@host @")
	p.awaits("notes/read me.txt")
	p.sees("!.env")
	p.types("rdme")
	p.presses("enter")
	p.types("@typed.go too")
	p.wantDraft(`me@host @"notes/read me.txt" @typed.go too`)
}

func TestTheTranscriptAndTheViewerScroll(t *testing.T) {
	p := sit(t)
	var long strings.Builder
	for i := range 200 {
		fmt.Fprintf(&long, "row %03d\n", i)
	}
	p.Write("long.txt", long.String())
	p.runs("/cat long.txt", "row 199")
	p.presses("pgup")
	p.sees("!row 199", "Scrolled")
	p.presses("pgdown")
	p.screen.Update(tea.MouseWheelMsg{Button: tea.MouseWheelUp})
	p.sees("!row 199", "row 196")
	p.presses("ctrl+home")
	p.sees("row 000")
	p.presses("ctrl+end")
	p.sees("row 199", "!Scrolled")

	p.sends("/open long.txt")
	p.reads("  1 row 000")
	p.presses("down")
	p.sees("!row 000", "lines 2-")
	p.presses("end")
	p.sees("200 row 199")
	p.presses("home", "esc")
	p.idle()
}

func TestBrowsingOpensFilesWhoseEscapesStayText(t *testing.T) {
	p := sit(t)
	p.sends("/files")
	for _, name := range []string{"notes", "read"} {
		p.reads(name)
		p.types(name)
		p.presses("enter")
	}
	p.reads(`\x1b]0;owned\x07`)
	p.types("q")
	p.reads("../")
	p.presses("esc")
	p.runs("say "+terminaltest.Escapes, `You said: say \x1b]0;owned`)
	if raw := p.screen.View().Content; strings.Contains(raw, "\x1b]") || strings.Contains(raw, "\x1b[2J") {
		t.Errorf("the screen holds an escape: %q", raw)
	}
}

func TestAKeyIsNeverShownOrRecalled(t *testing.T) {
	const key = "sk-very-secret-0123456789"
	p := sit(t)
	p.runs("/key openai "+key, "name only a provider", "!very-secret")
	p.presses("up")
	p.wantDraft("/key openai")
	p.presses("enter")
	p.reads("API key for openai")
	p.pastes(key + "\n")
	p.sees("•••", "!very-secret")
	p.presses("enter")
	p.runs("/config", "Stored the openai key", "api_key", "!very-secret")
	if cfg, err := config.Load(p.ConfigDir); err != nil || cfg.Providers["openai"].APIKey != key {
		t.Errorf("the settings are %+v (%v)", cfg, err)
	}
}

func TestChoosingAModelKeepsTheConversation(t *testing.T) {
	p := sit(t)
	p.runs("remember me")
	p.sends("/provider")
	p.reads("ollama/scripted (current)")
	p.presses("esc")
	p.runs("/model ollama/other", "ollama/other · ask mode")
	p.runs("/clear")
	p.runs("/context history", "remember me")
	p.runs("/debug on")
	p.runs("again", "\nollama/other · ")
}

func TestChoosingAProjectOpensItsOwnSession(t *testing.T) {
	p := sit(t)
	p.runs("remember me")
	p.sends("/project choose")
	p.reads("Use this folder")
	p.types("notes")
	p.presses("enter")
	p.reads("/notes")
	p.presses("enter")
	p.runs("/ls", "read me.txt", "saved project", "!remember me")
	p.runs("/project clear", "You said: remember me")
}

func TestLeavingTakesQuitOrASecondCtrlC(t *testing.T) {
	p := sit(t)
	if p.presses("ctrl+c") != nil {
		t.Error("one Ctrl-C left")
	}
	if p.presses("ctrl+c")() != tea.Quit() {
		t.Error("a second Ctrl-C did not leave")
	}
	if p.presses("ctrl+l")() != tea.ClearScreen() {
		t.Error("Ctrl-L did not redraw")
	}
	p.sends("/exit")
	if _, cmd := p.screen.Update(<-p.inbox); cmd() != tea.Quit() {
		t.Error("/exit did not leave")
	}
}
