package hosted

import (
	"context"
	"strings"

	"golang.org/x/time/rate"

	"free4chat-agent/room"
)

// A hosted Room allows 240 calls a minute to all Agents behind one address.
// Pacing leaves some of them for reads and for other Agents.
const (
	sendRate  = 2.5
	sendBurst = 60
)

// Repeats stands in for client keys, for one sender whose messages go in order.
type Repeats struct {
	pace      *rate.Limiter
	isSelf    func(participantID string) bool
	lastSent  int64
	lastFound int64 // like lastSent, but without what this run has sent itself
}

// NewRepeats takes the sequence of the last message delivered before a restart,
// and tells the sender, as it is or was, from others.
func NewRepeats(lastSent int64, isSelf func(participantID string) bool) *Repeats {
	return &Repeats{rate.NewLimiter(sendRate, sendBurst), isSelf, lastSent, lastSent}
}

// Sent notes the sequence of a message that the Room has.
func (r *Repeats) Sent(sequence int64) { r.lastSent = max(r.lastSent, sequence) }

// Doubt is a text or a file that an earlier attempt may have delivered, or neither.
type Doubt struct {
	Text      *room.TextArgs
	File      *room.AttachmentArgs
	After     int64 // a sequence that the Room had reached when it was written
	Inherited bool  // an earlier run wrote it
}

// Before paces a send by the participant self, and returns the sequence at which
// the Room already has it, or 0. A copy follows the last message sent. But what
// an earlier run sent can lie before a message that this run has had to repeat.
func (r *Repeats) Before(ctx context.Context, seat Seat, self string, d Doubt) (int64, error) {
	if err := r.pace.Wait(ctx); err != nil || d.Text == nil && d.File == nil {
		return 0, err
	}
	after := r.lastSent
	if d.Inherited {
		after = r.lastFound
	}
	e, found, err := seat.Search(ctx, max(d.After, after), func(e room.Event) bool {
		unclaimed := e.Sequence > r.lastSent || e.Participant.ID != self
		return unclaimed && d.became(e) && r.isSelf(e.Participant.ID)
	})
	if err != nil || !found {
		return 0, err
	}
	r.lastFound = max(r.lastFound, e.Sequence)
	return e.Sequence, nil
}

// became reports whether e has the content. It may be in Room chat, where an
// earlier run diverted it.
func (d Doubt) became(e room.Event) bool {
	in := func(taskID string) bool { return room.TaskID(e.ScopeID) == "" || room.TaskID(e.ScopeID) == taskID }
	if d.File != nil {
		return in(d.File.TaskRequestID) && e.Attachment != nil && e.Attachment.FileName == d.File.FileName
	}
	return in(d.Text.TaskRequestID) && e.Type == room.TypeText && strings.TrimSpace(e.Text) == strings.TrimSpace(d.Text.Text)
}
