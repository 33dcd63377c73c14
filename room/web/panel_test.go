package web_test

import (
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestChecklistItemsOutlastAStalledLinkAndAreAddedOnce(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	w, b := newWire(t, s.url), browsertest.Start(t)
	ada := b.Join(strings.Replace(s.OwnerURL, s.url, w.origin, 1), "Ada")
	adas, bos := ada.OpenRoomApp("Checklist"), b.Join(s.RoomURL, "Bo").OpenRoomApp("Checklist")

	w.set(deaf)
	for _, item := range []string{"One", "Two", "Three"} {
		adas.Type("#text", item)
		adas.Click("#add", "")
		adas.See("li", item)
	}
	bos.See("li", "One") // it arrived, but Ada's page cannot know
	ada.Wait("the items to be kept", `() => Object.values(sessionStorage).some(kept => kept.includes("Three"))`)
	w.set(cut)
	w.set(sound)
	bos.See("li", "Three")
	bos.See("#progress", "0 of 3 done")

	if _, err := bot.roomApp()(`{"type":"remove","ids":[99]}`); err == nil || !strings.Contains(err.Error(), "no item 99") {
		t.Errorf("removing an item that is not there gave %v", err)
	}
}

func TestTicksBeyondTheRateLimitAreKept(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	b := browsertest.Start(t)
	adas := b.Join(s.OwnerURL, "Ada").OpenRoomApp("Checklist")
	var items []string
	for i := range 50 {
		items = append(items, fmt.Sprintf(`"Item %d. %s"`, i, strings.Repeat("x", 60)))
	}
	_, err := bot.roomApp()(`{"type":"add","items":[` + strings.Join(items, ",") + `]}`)
	s.must(err)
	bos := b.Join(s.RoomURL, "Bo").OpenRoomApp("Checklist")

	// Each tick waits for its write, for a while, so that they do not all go as one.
	browsertest.Eval[bool](adas, `async () => {
		for (const box of [...document.querySelectorAll("li input")].slice(0, 20)) {
			box.click();
			for (let i = 0; i < 10 && !saving.hidden; i++) await new Promise(done => setTimeout(done, 20));
		}
		return true;
	}`)
	adas.See("#progress", "20 of 50 done")
	bos.See("#progress", "20 of 50 done")
}

func TestAnAppThatIsPublishedLeavesSomeoneTypingInAnotherAlone(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	ada := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	ada.StartTask("Count")
	task := bot.takes("Count")
	checklist := ada.OpenRoomApp("Checklist")
	checklist.Type("#text", "Half")
	for _, title := range []string{"Counter", "Counter 2"} {
		bot.publishesApp(task, title, counterHTML, counterJS)
		ada.See(".panel-tabs button", title)
		ada.See(`.panel-tabs [aria-pressed="true"]`, "Checklist")
	}
	ada.Wait("the focus to be where it was", `() => document.activeElement.title === "Checklist"`)
	if text := checklist.Value("#text"); text != "Half" {
		t.Errorf("the box holds %q", text)
	}
}

func TestAnApproverRemovesATasksOutputs(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	b := browsertest.Start(t)
	ada := b.Join(s.OwnerURL, "Ada")
	ada.StartTask("Count")
	task := bot.takes("Count")
	bot.publishesView(task, `{"surfaceId":"a","revision":1,"data":{},"root":{"type":"Text","text":"Hi"}}`)
	bot.publishesApp(task, "Counter", counterHTML, counterJS)
	bo := b.Join(s.RoomURL, "Bo")
	if bo.See(".panel-tabs", "Counter"); bo.Count("#panel button", "Remove") > 0 {
		t.Error("a collaborator is offered Remove")
	}
	for _, tab := range []string{"Counter", "Live View"} {
		ada.Click(".panel-tabs button", tab)
		ada.Click("#panel [data-twice]", "")
		picture(ada, "remove-output")
		ada.Click("#panel [data-sure]", "")
		ada.Wait(tab+" to go", `tab => !document.querySelector(".panel-tabs").textContent.includes(tab)`, tab)
	}
	bo.Gone("#panel")
}

func TestALiveViewCountsInDecimalsAndShowsAnyText(t *testing.T) {
	t.Parallel()
	s, bot := appStage(t, "")
	ada := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	ada.StartTask("Sum")
	bot.publishesView(bot.takes("Sum"), `{"surfaceId":"a","revision":1,"data":{"n":0.1,"name":""},"root":{"type":"Row","children":[
		{"type":"Text","text":"v1.2 -> <b>v1.3</b>"},{"type":"Input","path":"name"},{"type":"Value","path":"n"},
		{"type":"Button","label":"Up","action":{"type":"increment","path":"n","amount":1000}},
		{"type":"Button","label":"Down","action":{"type":"increment","path":"n","amount":-1000}}]}}`)
	ada.Click(".live-view button", "Up")
	ada.Click(".live-view button", "Down")
	ada.See(".live-view", "v1.2 -> <b>v1.3</b>0.1UpDown")
}

func TestTheConversationStaysInReachBesideAScreenAndAnApp(t *testing.T) {
	s, browser := newCallStage(t), browsertest.Start(t, browsertest.Microphone("")...)
	bot := s.speaker("Proto")
	ada, grace := browser.Join(s.OwnerURL, "Ada"), browser.Join(s.RoomURL, "Grace")
	ada.StartTask("Count")
	task := bot.takes("Count")
	bot.publishesApp(task, "Counter", counterHTML, counterJS)
	ada.JoinCall()
	grace.JoinCall()
	grace.Click("#call-share", "")
	seeScreen(ada, "Grace")
	roomtest.Join(t, s.OwnerURL, "script").Send(roomtest.Frame{Type: room.FrameTranscriptStart, AgentParticipantID: bot.Participant.ID})
	s.must(bot.PublishAgentInfo(t.Context(), room.AgentInfo{Harness: "proto", MissesSpeech: true}))
	ada.See(".listening", "What is said is not being written down")

	for _, size := range [][2]int64{{1100, 700}, {390, 740}} {
		ada.Resize(size[0], size[1])
		card := bot.proposes(task, fix())
		ada.Approval("")
		picture(ada, fmt.Sprint("crowded-", size[0]))
		ada.Wait("space for the conversation", `() => scroller.clientHeight >= 160 && dock.getBoundingClientRect().bottom <= innerHeight`)
		ada.Allow()
		bot.decision(card)
	}
}
