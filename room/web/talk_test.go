package web_test

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
)

func TestOnlyAMentionAddressesAnAgent(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	short, long := s.agent("Proto", proto), s.agent("Proto Two", room.AgentInfo{Harness: "codex"})
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Visit("Room chat")
	for text, want := range map[string][2]bool{
		"one: mail me@proto or see `@Proto`": {false, false},
		"two: @proto, hello":                 {true, false},
		"three: @Proto Two hello":            {false, true},
		"/diff four":                         {true, false},
	} {
		p.Say(text)
		if got := [2]bool{short.hears(text).Addressed, long.hears(text).Addressed}; got != want {
			t.Errorf("%q addresses %v, want %v", text, got, want)
		}
	}
	p.Press("@pr" + kb.ArrowDown + kb.Tab + "five" + kb.Enter)
	if !long.hears("@Proto Two five").Addressed {
		t.Error("a completed mention addresses nobody")
	}
	p.Press("/un" + kb.Enter + kb.Enter)
	short.hears("/undo")
}

func TestFilesAndLongPastesReachTheAgent(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, p := s.agent("Proto", proto), browsertest.Start(t).Join(s.OwnerURL, "Ada")
	read := func(id string) []byte {
		t.Helper()
		_, content, err := a.ReadAttachment(t.Context(), id)
		a.must(err)
		return content
	}
	attached := func(name string) room.Event {
		t.Helper()
		return a.event(name, func(e room.Event) bool { return e.Attachment != nil && e.Attachment.FileName == name })
	}

	brief := strings.Repeat("Every word of this matters. ", 200)
	p.See(".hero", "")
	paste(p, brief)
	p.See("#staged", "brief.md")
	p.Reload()
	p.See("#staged", "brief.md")
	p.Say("Follow the brief")
	request := a.event("the Task", func(e room.Event) bool { return e.Collab != nil }).Collab
	if got := read(request.AttachmentIDs[0]); string(got) != brief {
		t.Errorf("the brief has %d bytes of %d", len(got), len(brief))
	}
	p.See("#task-state", "")

	drop(p, "a.out", 0x7f, 0, 0xff)
	p.See(".toast", "a.out was not attached")
	drop(p, "utf16.log", 0xff, 0xfe, 'h', 0, 0xe9, 0)
	p.See("#staged", "utf16.log")
	p.Click("#send", "")
	if e := attached("utf16.log"); !e.Addressed || string(read(e.Attachment.ID)) != "hé" {
		t.Errorf("the Agent got %+v", e)
	}

	// Noise does not compress, so this is far over the Room's limit.
	photo, path := image.NewGray(image.Rect(0, 0, 1500, 1000)), filepath.Join(t.TempDir(), "photo.png")
	_, _ = rand.NewChaCha8([32]byte{}).Read(photo.Pix)
	var encoded bytes.Buffer
	a.must(png.Encode(&encoded, photo))
	a.must(os.WriteFile(path, encoded.Bytes(), 0o600))
	p.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), []string{path}))
	p.See("#staged", "photo.jpg")
	p.Say("Like this")
	if attached("photo.jpg").Addressed || !a.hears("Like this").Addressed {
		t.Error("a file with a message must leave the turn to the message")
	}
	p.Wait("the picture", `() => document.querySelector(".picture img")?.naturalWidth > 0`)

	_, err := a.PublishSurface(t.Context(), "image/jpeg", read(attached("photo.jpg").Attachment.ID))
	a.must(err)
	p.Click(".roster button", "Snapshot")
	p.Wait("the snapshot", `() => document.querySelector(".snapshot img")?.naturalWidth > 0`)
}

func TestATaskCanBeSteered(t *testing.T) {
	t.Parallel()
	p, a, task := working(t)
	p.Click("#interrupt", "")
	received(a, "the interrupt", func(c *room.TaskControl) bool { return c.Control == room.Interrupt && c.TaskRequestID == task })
	p.Type("#message", "Use a table test")
	p.Click("#interrupt", "Interrupt and send")
	steer := received(a, "the steer", func(c *room.TaskControl) bool { return c.Control == room.Steer })
	if steer.SteerInstructionSequence != a.hears("Use a table test").Sequence {
		t.Errorf("the Agent got %+v", steer)
	}
	a.must(a.PublishExecution(t.Context(), room.Execution{TaskRequestID: task, CurrentTurnSequence: steer.TurnSequence, Phase: room.PhaseInterrupting, QueuedCount: 1}))
	p.See("#top", "Stopping")
	p.See("#top", "1 queued")

	p.Click("#mode summary", "Ask")
	p.Click("#mode button", "Edits")
	a.event("the mode", func(e room.Event) bool {
		return e.Mode != nil && e.Mode.ModeID == "edits" && e.ScopeID == room.Scope(task)
	})
	p.See("#mode summary", "Ask") // until the Agent says otherwise
	info := proto
	info.ScopeModes = map[string]string{room.Scope(task): "edits"}
	a.must(a.PublishAgentInfo(t.Context(), info))
	p.See("#mode summary", "Edits")

	other := a.agent("Codex", room.AgentInfo{Harness: "codex"})
	a.must(a.Leave(t.Context()))
	p.Read("not connected")
	p.Click("#hand-over summary", "")
	p.Click("#hand-over button", "Codex")
	other.event("the Task", func(e room.Event) bool { return e.Addressed && e.ScopeID == room.Scope(task) })

	patch := fix().Review.Files[0].Diff
	other.says(room.TextArgs{TaskRequestID: task, Text: "Done.", Report: &room.Report{Diff: patch, Note: "From the receipts"}})
	p.See(".report", "From the receipts")
	p.Click(".applied summary", "")
	p.See(".applied ins", "a + b")
	if got := browsertest.Eval[string](p, `async () => (await fetch(document.querySelector(".applied a[download]").href)).text()`); got != patch {
		t.Errorf("the download is %q", got)
	}
}

func TestATaskStartsInAChosenSession(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, p := s.agent("Proto", proto), browsertest.Start(t).Join(s.OwnerURL, "Ada")
	answer := func(operation string, result room.SessionResult) *room.SessionControl {
		control := received(a, operation, func(c *room.SessionControl) bool { return c.Operation == operation })
		result.Type, result.Operation, result.RequestID, result.OK = room.FrameSessionResult, operation, control.RequestID, true
		a.must(a.stream.Answer(t.Context(), result))
		return control
	}
	p.Click(".task-options summary", "")
	answer(room.OpList, room.SessionResult{
		Projects: []room.ProjectEntry{{Token: "p1", Label: "checkout"}},
		Sessions: []room.SessionEntry{{Token: "s1", Title: "<b>Parser</b>", ProjectToken: "p1", ProjectLabel: "checkout"}},
		Controls: &room.HarnessControls{CurrentModeID: "ask", Modes: proto.Modes},
	})
	for _, name := range []string{"sessionToken", "modeId"} {
		p.Click("label:has([name="+name+"])", "") // gives its menu the focus
		p.Press(kb.ArrowDown)
	}
	p.Say("Carry on")
	if got := answer(room.OpPrepare, room.SessionResult{}); got.SessionToken != "s1" || got.ProjectToken != "" || got.ModeID != "edits" {
		t.Errorf("the Agent got %+v", got)
	}
	p.See("#top h1", "Carry on")
}

func TestAPersonAnswersAnAgentsRequest(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, p := s.agent("Proto", proto), browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Visit("Room chat")
	p.Say("Hello")
	a.step(room.CollabArgs{TargetParticipantID: a.hears("Hello").Participant.ID, Summary: "Plug in the test phone"})
	wantTitle(p, "(1) ")
	p.Press(kb.Escape + "n")
	p.Click(".respond button", "Accept")
	p.Type(".respond textarea", "It is on port 2")
	p.Click(".respond button", "Mark complete")
	a.event("the result", func(e room.Event) bool {
		return e.Collab != nil && e.Collab.Kind == room.Completed && e.Collab.Summary == "It is on port 2"
	})
	wantTitle(p, "Plug in")
}

func TestARefusedMessageReturnsToTheBox(t *testing.T) {
	t.Parallel()
	p, a, _ := working(t)
	a.must(a.Leave(t.Context()))
	p.Read("not connected")
	p.Type("#message", "Anyone there?")
	p.Press(kb.Enter)
	p.See(".toast", "Not sent")
	if got := p.Value("#message"); got != "Anyone there?" {
		t.Errorf("the box holds %q", got)
	}
}
