package changes

import (
	"testing"

	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

// critic is a model that reviews only if it was given all that it needs.
func critic(r scripted.Request) scripted.Reply {
	for _, part := range []string{"edit a.txt", "+second", "sh check.sh: passed"} {
		if !r.Mentions(part) {
			return scripted.Text("I was not given " + part)
		}
	}
	return scripted.Text("a.txt:2: The other lines are numbers.\n\nOtherwise it is sound.")
}

func TestThreePeopleAndAReviewingAgentLandOneChange(t *testing.T) {
	w := start(t, "--approvals", "2")
	w.UseModel(scripted.Handler(critic))
	w.OK("room", "join", w.up.RoomURL, "--name", "Wren")
	approverURL := w.Send(roomtest.Frame{Type: room.FrameInviteCreate, Role: room.Approver}).Invite.URL
	browser := browsertest.Start(t)
	ada, bo, cy := browser.Join(w.up.OwnerURL, "Ada"), browser.Join(approverURL, "Bo"), browser.Join(w.up.RoomURL, "Cy")
	bo.Phone()

	c := w.work(`edit a.txt one\nsecond\nthree\n && then edit a.txt one\n2\nthree\n`)
	for _, person := range []*browsertest.Page{ada, bo, cy} {
		person.Open(w.up.URL + "/room?id=" + w.up.RoomID + "&view=review&change=" + c.ChangeID)
		person.WaitChange("open")
	}
	ada.See(".readers", "Cy")
	cy.CommentOnChange("second", "Why a word?")
	bo.See(".thread", "Why a word?")
	cy.Click(".opinions button", "Ask Wren")
	wantText(t, ada.See(`.thread[data-line="2"]`, "The other lines are numbers."), "Wren", "Agent")
	ada.See(".thread", "Otherwise it is sound.")
	if cy.Count(".decision button", "Apply") > 0 {
		t.Error("a collaborator is offered Apply")
	}

	bo.Choose("Apply")
	ada.See(".approvals", "1 of 2")
	ada.See("a:has(.count .spoken)", "waiting for you")
	bo.Gone("a:has(.count .spoken)") // it waits for others now
	ada.RequestRevision("Please see to these.")
	request := w.WaitEvent("the request for changes", func(e room.Event) bool { return e.Remark != "" })
	wantText(t, request.Text, "Cy: Why a word?", "Wren (an Agent): The other lines are numbers.")
	w.revised(c)
	bo.See(".approvals", "0 of 2")
	bo.See(".thread[data-outdated]", "Why a word?")

	bo.Choose("Apply")
	ada.See(".approvals", "1 of 2")
	w.wantStatus("")
	ada.Choose("Apply")
	cy.WaitChange("applied")
	w.wantFile("a.txt", "one\n2\nthree\n")
}
