package cards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/store"
)

func proposal(call acp.ToolCall) acp.PermissionRequest {
	return acp.PermissionRequest{Call: call, Title: call.Title, Options: []acp.PermissionOption{
		{ID: "yes", Name: "Allow", Kind: acp.AllowOnce},
		{ID: "ever", Name: "Always", Kind: acp.AllowAlways},
		{ID: "no", Name: "Reject", Kind: acp.RejectOnce},
	}}
}

func edit() acp.PermissionRequest {
	return proposal(acp.ToolCall{Title: "Edit a.go", Kind: "edit", Diffs: []acp.Diff{{Path: "a.go", Old: "one\n", New: "two\n"}}})
}

func TestTheFirstChoiceWinsAndIsOnRecord(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		answer := r.permit(t.Context(), edit())
		card := r.cards[0]
		r.click(ada, card, "yes")
		r.click(bob, card, "no")
		if got := answer.result(t); got != "yes" {
			t.Errorf("the Harness heard %q", got)
		}
		want := []store.Decision{{
			InstanceID: "instance", RoomID: "room", TaskID: taskID, RequestID: card.RequestID,
			Kind: "edit", What: "a.go +1 -1", Fingerprint: r.audit[0].Fingerprint,
			Outcome: store.Allowed, OptionID: "yes", OptionName: "Allow", Who: "Ada", WhoID: "ada",
		}}
		if diff := cmp.Diff(want, r.audit); diff != "" {
			t.Error(diff)
		}
		if shown := fmt.Sprint(card.ToolCall, card.Review); len(want[0].Fingerprint) != 16 || !strings.Contains(shown, want[0].Fingerprint) {
			t.Errorf("the card does not show the fingerprint %q: %s", want[0].Fingerprint, shown)
		}
		if !slices.Equal(r.waiting, []bool{true, false}) || len(r.withdrawn)+len(r.notices) > 0 {
			t.Errorf("waiting %v, withdrawn %v, notices %q", r.waiting, r.withdrawn, r.notices)
		}
	})
}

func TestNothingButAnApproversOfferedChoiceApproves(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		answer := r.permit(t.Context(), edit())
		r.click(viewer, last(r.cards), "yes")
		r.click(robot, last(r.cards), "yes")
		r.click(ada, last(r.cards), "sure")
		r.click(ada, room.PermissionRequest{RequestID: "another"}, "yes")
		if r.write(ada, taskID, "yes") {
			t.Error("chat was consumed")
		}
		r.deliver(ada, room.Event{Question: &room.Question{RequestID: last(r.cards).RequestID, Kind: room.CardResolved}})
		answer.wantOpen(t)
		if len(r.cards) != 4 {
			t.Errorf("%d cards, want a new one for each that was closed wrongly", len(r.cards))
		}
		r.click(ada, last(r.cards), "no")
		if got := answer.result(t); got != "no" || r.audit[0].Outcome != outcomeRejected {
			t.Errorf("the Harness heard %q; audit %+v", got, r.audit)
		}
	})
}

func TestAnApprovalThatCannotBeRecordedIsNone(t *testing.T) {
	inRoom(t, false, func(t *testing.T, r *rig) {
		r.diskError = errors.New("disk full")
		answer := r.permit(t.Context(), edit())
		r.click(ada, r.cards[0], "yes")
		if got := answer.result(t); got != "" {
			t.Errorf("the Harness heard %q", got)
		}
		r.wantNotice("audit record")
	})
}

func TestAnInterruptClosesEveryCardAndALateClickIsIgnored(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		ctx, interrupt := context.WithCancel(t.Context())
		first, second := r.permit(ctx, edit()), r.permit(ctx, edit())
		interrupt()
		r.click(ada, r.cards[0], "yes") // before the request has noticed
		r.click(ada, r.cards[1], "yes")
		r.wantNotice("so it did nothing")
		if got := first.result(t) + second.result(t); got != "" {
			t.Errorf("the Harness heard %q", got)
		}
		if len(r.audit) != 2 || r.audit[0].Outcome != outcomeCanceled || r.audit[1].Outcome != outcomeCanceled {
			t.Errorf("audit = %+v", r.audit)
		}
		if r.hosted() {
			r.wantNotice("is void")
		} else if len(r.withdrawn) != 2 {
			t.Errorf("withdrawn = %v", r.withdrawn)
		}
		if !slices.Equal(slices.Compact(r.waiting), []bool{true, false}) {
			t.Errorf("waiting = %v", r.waiting)
		}
	})
}

func TestEveryOptionIsShownAndItsExactIDGoesBack(t *testing.T) {
	options := []acp.PermissionOption{
		{ID: "a", Name: "Once", Kind: acp.AllowOnce},
		{ID: " b ", Name: "Once, too", Kind: acp.AllowOnce},
		{ID: strings.Repeat("c", 99), Name: strings.Repeat("😀", 99), Kind: acp.AllowOnce},
		{ID: "#2", Kind: "ask_later"},
	}
	inBothRooms(t, func(t *testing.T, r *rig) {
		for i, option := range options {
			answer := r.permit(t.Context(), acp.PermissionRequest{Title: "Pick", Options: options})
			r.click(ada, last(r.cards), last(r.cards).Options[i].OptionID)
			if got := answer.result(t); got != option.ID {
				t.Errorf("option %d: the Harness heard %q", i, got)
			}
		}
		if got := last(r.audit).Outcome; got != outcomeChosen {
			t.Errorf("an option of an unknown kind is recorded as %q", got)
		}
	})
}

func TestTooManyOptionsStillLeaveAWayToRefuse(t *testing.T) {
	inRoom(t, true, func(t *testing.T, r *rig) {
		many := edit()
		for i := range 10 {
			many.Options = slices.Insert(many.Options, 0, acp.PermissionOption{ID: fmt.Sprint("o", i), Name: "Allow", Kind: acp.AllowOnce})
		}
		r.permit(t.Context(), many)
		if card := r.cards[0]; last(card.Options).OptionID != "no" || !strings.Contains(card.ToolCall.Summary, "5 more options") {
			t.Errorf("card = %+v", card)
		}
	})
}

func TestStandingGrantsAreMarked(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		for _, c := range []struct {
			kind   string
			option int
			want   bool
		}{{"edit", 0, false}, {"edit", 1, true}, {"switch_mode", 0, true}, {"switch_mode", 2, false}} {
			answer := r.permit(t.Context(), proposal(acp.ToolCall{Title: "Do it", Kind: c.kind}))
			option := last(r.cards).Options[c.option]
			r.click(ada, last(r.cards), option.OptionID)
			answer.result(t)
			if onCard := option.Standing || strings.Contains(option.Name, "standing grant"); onCard != c.want || last(r.audit).Standing != c.want {
				t.Errorf("%+v: option %+v, audit %+v", c, option, last(r.audit))
			}
		}
	})
}

func TestRequestingChangesRejectsWhateverOptionItNames(t *testing.T) {
	inRoom(t, false, func(t *testing.T, r *rig) {
		answer := r.permit(t.Context(), edit())
		r.settle(ada, room.Permission{RequestID: r.cards[0].RequestID, Kind: room.CardResolved, SelectedOptionID: "yes", ChangesRequested: true})
		if got := answer.result(t); got != "no" || r.audit[0].Outcome != outcomeChanges {
			t.Errorf("the Harness heard %q; audit %+v", got, r.audit)
		}
	})
}

func TestATimeoutRejectsAndSaysHowToGoOn(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		noRefusal := edit()
		noRefusal.Options = noRefusal.Options[:2]
		answer, other := r.permit(t.Context(), edit()), r.permit(t.Context(), noRefusal)
		time.Sleep(timeout - time.Second)
		answer.wantOpen(t)
		time.Sleep(time.Second)
		if got, got2 := answer.result(t), other.result(t); got != "no" || got2 != "" || r.audit[0].Outcome != outcomeTimedOut || r.audit[0].Who != "" {
			t.Errorf("the Harness heard %q and %q; audit %+v", got, got2, r.audit)
		}
		r.wantNotice(`within 10m, so it was rejected. Reply "ask again"`)
		if want := map[bool]int{false: 2, true: 4}[r.hosted()]; len(r.cards) != want {
			t.Errorf("%d cards were posted, want %d", len(r.cards), want)
		}
	})
}

func TestACardDoesNotOutlastTheHarnesssPatience(t *testing.T) {
	inRoom(t, false, func(t *testing.T, r *rig) {
		hurried := edit()
		hurried.Patience = time.Minute
		answer := r.permit(t.Context(), hurried)
		time.Sleep(time.Minute - time.Second)
		if got := answer.result(t); got != "no" || r.cards[0].ExpiresInMs >= 60_000 {
			t.Errorf("the Harness heard %q; card %+v", got, r.cards[0])
		}
	})
}

func TestAnExpiredHostedCardIsPostedAnewWithItsDiff(t *testing.T) {
	inRoom(t, true, func(t *testing.T, r *rig) {
		answer := r.permit(t.Context(), edit())
		time.Sleep(room.MaxCardLifetime)
		r.settle(robot, room.Permission{RequestID: r.cards[0].RequestID, Kind: room.CardExpired})
		if len(r.cards) != 2 || r.cards[0].RequestID == r.cards[1].RequestID || len(r.files) != 2 {
			t.Fatalf("cards %+v, %d files", r.cards, len(r.files))
		}
		r.click(ada, r.cards[1], "yes")
		if got := answer.result(t); got != "yes" {
			t.Errorf("the Harness heard %q", got)
		}
	})
}

func TestARequestOutlastsADeadLinkAndANewSeat(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		r.refusal = &client.Error{Detail: "connection refused"}
		answer := r.permit(t.Context(), edit())
		time.Sleep(time.Minute)
		r.set(func() { r.refusal = nil })
		time.Sleep(lastRetry)
		synctest.Wait()

		r.open.Reseated() // as the same participant
		synctest.Wait()
		r.set(func() { r.joined.Participant.ID = "agent-2" })
		r.open.Reseated()
		synctest.Wait()
		if len(r.cards) != 3 || r.cards[0].RequestID != r.cards[1].RequestID || r.cards[1].RequestID == r.cards[2].RequestID {
			t.Fatalf("cards = %+v, want one id posted twice and then another", r.cards)
		}
		r.click(ada, r.cards[0], "yes") // made before the link went down
		if got := answer.result(t); got != "yes" || r.audit[0].RequestID != r.cards[0].RequestID {
			t.Errorf("the Harness heard %q; audit %+v", got, r.audit)
		}
		if !r.hosted() && !slices.Equal(r.withdrawn, []string{r.cards[2].RequestID}) {
			t.Errorf("withdrawn = %v, want the card that is still up", r.withdrawn)
		}
	})
}

func TestWhatCannotBeShownIsRejectedAloud(t *testing.T) {
	for name, c := range map[string]struct {
		request acp.PermissionRequest
		refusal error
		says    string
	}{
		"a lasting refusal":    {edit(), room.CodeUnknownTask, "unknown_task_request"},
		"an unexplained one":   {edit(), room.CodeRoomUnavailable, "room_unavailable"},
		"an unnamed command":   {proposal(acp.ToolCall{Title: "Run  Command", Kind: "execute"}), nil, "did not say what it would run"},
		"a refusal that leaks": {edit(), errors.New("bad " + secret), "bad [REDACTED]"},
	} {
		t.Run(name, func(t *testing.T) {
			inRoom(t, true, func(t *testing.T, r *rig) {
				r.refusal = c.refusal
				answer := r.permit(t.Context(), c.request)
				time.Sleep(lastRetry)
				if got := answer.result(t); got != "no" || r.audit[0].Outcome != outcomeNotShown {
					t.Errorf("the Harness heard %q; audit %+v", got, r.audit)
				}
				r.wantNotice(c.says)
			})
		})
	}
}

func TestACardOutlivesTheTurnBesideIt(t *testing.T) {
	inBothRooms(t, func(t *testing.T, r *rig) {
		request := acp.PermissionRequest{Title: "Apply", Options: []acp.PermissionOption{{ID: "yes", Name: "Yes", Kind: acp.AllowOnce}}}
		turn, endTurn := context.WithCancel(t.Context())
		lasting, passing := r.permit(t.Context(), request), r.permit(turn, request)
		endTurn()
		if got := passing.result(t); got != "" || !r.open.Waiting(taskID) {
			t.Fatalf("the turn's own card gave %q, or the Task no longer waits", got)
		}
		r.click(ada, r.cards[0], "yes")
		if got := lasting.result(t); got != "yes" || r.open.Waiting(taskID) {
			t.Errorf("the lasting card gave %q, or the Task still waits", got)
		}
	})
}
