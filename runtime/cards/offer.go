package cards

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
	"free4chat-agent/runtime/store"
)

// Offer is a card of the Runtime's own.
type Offer struct {
	Title, Summary string
	Kind           string // as of an ACP tool call
	Command        string // what would run, if anything
	Options        []acp.PermissionOption
	Standing       bool                  // an option that allows holds for more than one action
	Files          []room.AttachmentArgs // that go before it, already redacted
	Lapse          string                // what people can do if nobody decides in time
}

// Offer puts a card to the approvers. It returns the option that one of them
// chose, which is then in the audit record, or "".
func (a *Asker) Offer(ctx context.Context, o Offer) (option string, by room.Author) {
	request := acp.PermissionRequest{Title: o.Title, Summary: o.Summary, Options: o.Options, Call: acp.ToolCall{Kind: o.Kind}}
	if o.Command != "" {
		request.Call.Input, _ = json.Marshal(map[string]string{"command": o.Command}) // plain data
	}
	p, timeout := a.approval(ctx, request), a.set.config.Timeout
	p.files = o.Files
	for i, b := range p.buttons {
		p.buttons[i].Standing = o.Standing && !rejects(b.Kind)
	}
	id, err := a.await(ctx, p, time.Now().Add(timeout), p.where.Withdraws())
	entry := p.outcome(err, "")
	switch {
	case !a.record(p, entry, id):
		return "", by
	case entry.Outcome == outcomeTimedOut:
		a.notify(fmt.Sprintf("Nobody decided on %q within %s. %s", p.title, spell(timeout), o.Lapse))
	case entry.Outcome == outcomeNotShown:
		a.notify(fmt.Sprintf("%q could not be shown: %v. %s", p.title, err, o.Lapse))
	}
	return entry.OptionID, p.settlement.Participant
}

// Confirm is Offer for a card that allows or refuses one thing.
func (a *Asker) Confirm(ctx context.Context, o Offer, allow string) bool {
	o.Options = []acp.PermissionOption{
		{ID: store.Allowed, Name: allow, Kind: acp.AllowOnce},
		{ID: outcomeRejected, Name: "Reject", Kind: acp.RejectOnce},
	}
	option, _ := a.Offer(ctx, o)
	return option == store.Allowed
}
