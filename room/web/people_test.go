package web_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/roomtest"
)

func TestARemovalNamesWhomItTakesAlongAndSparesTheJoinCommandsAgents(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	link, err := room.ParseLink(strings.Split(p.See(".copy-line code", "room join"), "'")[1])
	s.must(err)
	for name, key := range map[string]string{"Proto": link.Key, "Stowaway": s.InviteKey} {
		_, err := s.client().Join(t.Context(), room.JoinArgs{RoomID: s.RoomID, Name: name, InviteKey: key, Extensions: room.AllExtensions()})
		s.must(err)
	}
	roomtest.Join(t, s.RoomURL, "Eve")

	p.OpenPeople()
	p.Click(".people summary", "Eve")
	p.See(".swept", "Also removes Stowaway, who")
	p.See(".swept", "Also lowers or removes Stowaway, who")
	picture(p, "removal")
	p.Click(".people .danger", "Remove")
	p.Click("[data-sure]", "")
	p.See(".toast", "This also affected Stowaway.")
	p.Wait("Ada and Proto alone", `() => [...document.querySelectorAll(".people .two-lines bdi:first-child")].map(e => e.textContent).join() === "Ada,Proto"`)
}

func TestNamesakesAreToldApart(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	first, second := s.agent("Proto", proto), s.agent("proto", room.AgentInfo{Harness: "codex", Project: "shop"})
	twin := roomtest.Join(t, s.RoomURL, "Ada")
	p := browsertest.Start(t).Join(s.OwnerURL, "Ada")
	p.Visit("Room chat")
	p.Type("#message", "@pr")
	p.See("#completions li:last-child", "codex shop")
	p.Press(kb.ArrowDown + kb.Tab)
	p.Reload() // the choice is in the text
	p.Say("hello")
	if first.hears("hello").Addressed || !second.hears("hello").Addressed {
		t.Error("the message did not go to the one picked, and to it alone")
	}
	second.says(room.TextArgs{Text: "I am the second"})
	p.See(".byline > b", "proto #")
	twin.Say("I was here first")
	p.See(".byline > b", "Ada #")
	p.Wait("four different names", `() => new Set([...document.querySelectorAll(".roster .name bdi")].map(e => e.textContent.toLowerCase())).size === 4`)
}

func TestTheStartPageOffersTheOwnersLinkAndListsYourRooms(t *testing.T) {
	t.Parallel()
	url, p := serve(t, server.Config{}), browsertest.Start(t).NewPage()
	p.Open(url)
	p.Click("#create button", "")
	link := p.See("#created code", "#key=")
	picture(p, "created")
	if role := roomtest.Join(t, link, "script").Role; role != room.Owner {
		t.Errorf("the link makes a %s", role)
	}
	p.Click("#created a", "")
	p.Type("#join input", "Ada")
	p.Click("#join button", "")
	p.See(".roster", "Ada")

	p.Open(url)
	p.See("#rooms li", "owner")
	picture(p, "your-rooms")
	p.Click("#rooms a", "")
	p.See(".roster", "Ada")
	p.OpenPeople()
	p.Click(".invite summary", "owner")
	p.See(".invite code", link)
}

func TestInboxRowsDifferOnAPhoneAndAToastStaysBehind(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	a, ada := s.agent("An Agent with a rather long name", proto), roomtest.Join(t, s.OwnerURL, "Ada")
	agentID := ada.WaitAgent().ID
	for _, end := range []string{"cart", "checkout"} {
		task := ada.StartTask(agentID, "Upgrade the payment library and fix what breaks in the "+end)
		a.proposes(task, command("Run a command", "go test ./"+end))
	}
	p := browsertest.Start(t).NewPage()
	p.Phone()
	p.Join(s.OwnerURL, "Bo")
	p.See(".inbox code", "go test ./checkout")
	p.Wait("rows with nothing cut off", `() => [...document.querySelectorAll(".inbox .two-lines > *")].every(e => e.scrollWidth <= e.clientWidth)`)
	picture(p, "inbox-rows")

	p.Click(".inbox a", "cart")
	p.See("#task-state", "")
	drop(p, "a.out", 0x7f, 0, 0xff)
	p.See(".toast", "a.out")
	p.Visit("checkout")
	wantNone(t, p, ".toast")
}
