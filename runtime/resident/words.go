package resident

import (
	"context"
	"fmt"
	"slices"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/scope"
)

// wordsWith returns what a running turn is to be told beside a rejection.
//
// A review is queued like any instruction, and so is safe until this moment. It
// leaves the queue only if the turn is still there to hear all of it. Words that
// stay, such as a hosted Room's, get the next turn, and this one is told so that
// it does not go on guessing.
func (r *runner) wordsWith(turn context.Context, name string, rejection room.Event) string {
	s := r.Scopes.Find(name)
	if s == nil || turn.Err() != nil {
		return ""
	}
	// leadsTo reports whether the person who rejected sent e just before next.
	leadsTo := func(e scope.Event, next int64) bool {
		return e.Seq == next-1 && decodeEvent(e).Participant.ID == rejection.Participant.ID
	}
	i := slices.IndexFunc(s.Waiting(), func(q scope.Trigger) bool { return leadsTo(q.Event, rejection.Sequence) })
	if i < 0 {
		return ""
	}
	trigger := s.Waiting()[i]
	review := decodeEvent(trigger.Event)
	words := fmt.Sprintf("%s wrote:\n%s", review.Participant.Name, review.Text)
	attached := slices.ContainsFunc(trigger.Context, func(e scope.Event) bool {
		return leadsTo(e, review.Sequence) && decodeEvent(e).Attachment != nil
	})
	if review.ReviewOf != rejection.Permission.RequestID || attached || len(words) > acp.MaxReason {
		return review.Participant.Name + " also sent you a message, which you get as soon as you end this turn. End it now, with no further action."
	}
	r.Scopes.Absorb(name, review.Sequence)
	r.changed = true
	return words
}
