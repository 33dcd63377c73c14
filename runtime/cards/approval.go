package cards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
	"free4chat-agent/room"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/store"
)

// The outcomes of the audit record, besides store.Allowed.
const (
	outcomeRejected = "rejected"
	outcomeChanges  = "changes_requested"
	outcomeChosen   = "chosen" // an option of a kind that ACP does not define
	outcomeTimedOut = "timed_out"
	outcomeCanceled = "cancelled" // by an interrupt, the end of the turn, or the Harness
	outcomeNotShown = "not_shown"
	outcomeStale    = "stale" // allowed, and refused all the same since its file had changed
)

var errVague = errors.New("the Harness did not say what it would run")

// Permission asks the Room about a request.
func (a *Asker) Permission(ctx context.Context, request acp.PermissionRequest) acp.Decision {
	if a.Freedom != nil {
		if option := a.Freedom().grant(request, a.Project); option != "" {
			return acp.Decision{OptionID: option}
		}
	}
	var files stamps
	if a.GuardsEdits {
		files = stamp(request.Call.Written(a.Project))
	}
	p := a.approval(ctx, request)
	config, where := a.set.config, p.where
	timeout := config.Timeout
	if request.Patience > 0 {
		timeout = min(timeout, request.Patience-expirySlack) // so that the Harness still hears it
	}

	var id string
	err := errVague
	if !p.vague() {
		id, err = a.await(ctx, p, time.Now().Add(timeout), where.Withdraws())
	}
	refusal := request.OptionOfKind(acp.RejectOnce)
	entry := p.outcome(err, refusal)
	if entry.Outcome == store.Allowed && files.changed() {
		entry.Outcome, entry.OptionID, entry.Standing = outcomeStale, refusal, false
	}
	if !a.record(p, entry, id) {
		return acp.Decision{}
	}
	decision := acp.Decision{OptionID: entry.OptionID}
	switch entry.Outcome {
	case outcomeRejected, outcomeChanges:
		if request.TakesReason && entry.OptionID != "" {
			decision.Reason = a.Words(ctx, p.settlement)
		}
	case outcomeTimedOut:
		decision.Unanswered = true
		a.notify(fmt.Sprintf("Nobody decided on %q within %s, so it was rejected. %s to have it proposed once more.", p.title, spell(timeout), cmp.Or(a.Again, `Reply "ask again"`)))
	case outcomeNotShown:
		decision.Reason = config.Secrets.String(fmt.Sprintf("Nobody saw this, because it could not be shown for approval: %v.", err))
		a.notify(fmt.Sprintf("%q was rejected, because it could not be shown for approval: %v.", p.title, err))
	case outcomeStale:
		decision.Reason = "This was approved, but the file changed while it waited. Read the file again, and propose the edit once more."
		a.notify(fmt.Sprintf(`%q was not done: its file changed while the card waited, and that could have been overwritten. Reply "ask again" to have it proposed for the file as it is now.`, p.title))
	case outcomeCanceled:
		if !where.Withdraws() && id != "" {
			a.notify(fmt.Sprintf("The card %q is void: its turn has ended, and a click on it does nothing.", p.title))
		}
	}
	return decision
}

func (a *Asker) approval(ctx context.Context, request acp.PermissionRequest) *approval {
	_, joined := a.set.config.Seat()
	p := newApproval(request, a.Conversation, a.set.config.Secrets, hosted.Of(joined.Extensions))
	if a.Change != nil && p.kind == "execute" && p.where.ShowsChanges() {
		p.review.ChangeID = a.Change(ctx)
	}
	return p
}

// record writes the audit entry for the card with that id, and reports whether
// its outcome stands. A person's choice does so only once it is written.
func (a *Asker) record(p *approval, entry store.Decision, id string) bool {
	config := a.set.config
	entry.InstanceID, entry.RoomID, entry.RequestID = config.InstanceID, config.RoomID, cmp.Or(entry.RequestID, id)
	if config.Record(entry) != nil && p.settlement.Permission != nil {
		a.notify(fmt.Sprintf("%q was not done: the decision could not be written to the audit record. The operator should check the disk that holds the state directory.", p.title))
		return false
	}
	return true
}

// spell writes "10m" for what Duration.String makes "10m0s".
func spell(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// button is an option as the Room shows it, with the Harness's own id for it.
type button struct {
	room.Option
	nativeID string
}

// approval is one permission request.
type approval struct {
	action
	taskID  string
	buttons []button
	where   hosted.Room
	files   []room.AttachmentArgs // that go before the card

	attachedFor string     // the posting whose files have been sent
	settlement  room.Event // the decision, once there is one
}

func newApproval(request acp.PermissionRequest, in Conversation, secrets *redact.Secrets, where hosted.Room) *approval {
	describe := func(context int) action {
		d := describer{project: in.Project, original: in.Original, outside: in.Files, secrets: secrets, context: context}
		return d.describe(request)
	}
	limits := where.CardLimits()
	p := &approval{action: describe(limits.Context), taskID: in.TaskID, where: where}
	if p.review.Size() > budget { // unchanged lines give way before changed ones
		p.action = describe(0)
	}
	fit(&p.review)
	for i, o := range request.Options {
		b := button{nativeID: o.ID, Option: room.Option{
			OptionID: o.ID,
			Name:     room.Cut(plain.Line(secrets.String(cmp.Or(strings.TrimSpace(o.Name), strings.TrimSpace(o.ID), "Unnamed"))), room.MaxOptionName),
			Kind:     room.Cut(plain.Line(secrets.String(o.Kind)), room.MaxCardKind),
			Standing: !rejects(o.Kind) && (strings.Contains(o.Kind, "always") || p.kind == "switch_mode"),
		}}
		// A Room would refuse or trim some ids; those go under an alias.
		taken := slices.ContainsFunc(p.buttons, func(other button) bool { return other.OptionID == o.ID })
		if taken || o.ID != strings.TrimSpace(secrets.String(o.ID)) || room.Length(o.ID) > room.MaxOptionID || strings.HasPrefix(o.ID, "#") {
			b.OptionID = fmt.Sprint("#", i+1)
		}
		if o.ID != "" {
			p.buttons = append(p.buttons, b)
		}
	}
	limit := limits.Options
	if extra := len(p.buttons) - limit; extra > 0 {
		// There must still be a way to say no.
		if no := slices.IndexFunc(p.buttons, func(b button) bool { return rejects(b.Kind) }); no >= limit {
			p.buttons[limit-1] = p.buttons[no]
		}
		p.buttons = p.buttons[:limit]
		p.review.Caveats = append(p.review.Caveats, fmt.Sprintf("%d more options did not fit on this card.", extra))
	}
	return p
}

func rejects(kind string) bool { return kind == acp.RejectOnce || kind == acp.RejectAlways }

const askedAgain = "Asked again: no choice on its earlier card reached me."

func (p *approval) post(ctx context.Context, seat Seat, id string, left time.Duration) (time.Duration, error) {
	// A hosted Room does not pass on a choice made in a Task that it has dropped.
	if p.attachedFor != "" && p.attachedFor != id && !slices.Contains(p.review.Caveats, askedAgain) {
		p.review.Caveats = append(p.review.Caveats, askedAgain)
	}
	card, files := p.where.Card(p.card())
	files = append(files, p.files...)
	lifetime := min(left, p.where.CardLimits().Lifetime)
	// Each new card gets its files again: a hosted Room keeps only the last few.
	for i := 0; i < len(files) && p.attachedFor != id; i++ {
		if _, err := seat.SendAttachment(ctx, files[i]); err != nil {
			return 0, err
		}
	}
	p.attachedFor = id
	card.RequestID, card.ExpiresInMs = id, lifetime.Milliseconds()
	_, err := seat.RequestPermission(ctx, card)
	return lifetime, err
}

func (p *approval) card() room.PermissionRequest {
	card := room.PermissionRequest{
		ToolCall: room.ToolCall{Title: p.title, Kind: p.kind, Summary: p.summary, Details: p.targets},
		Review:   &p.review, TaskRequestID: p.taskID,
	}
	for _, b := range p.buttons {
		card.Options = append(card.Options, b.Option)
	}
	return card
}

func (p *approval) button(id string) (button, bool) {
	i := slices.IndexFunc(p.buttons, func(b button) bool { return b.OptionID == id })
	if i < 0 {
		return button{}, false
	}
	return p.buttons[i], true
}

// hear does not take the Room's word for who may decide, or for what was
// offered. A card that was closed by anything else is shown again.
func (p *approval) hear(event room.Event, shown postings) verdict {
	decision := event.Permission
	if decision == nil || event.Type != room.TypeAction || event.ActionType != room.ActionPermission {
		return unrelated
	}
	v := shown.cardVerdict(decision.RequestID, decision.Kind)
	if v != settled {
		return v
	}
	_, offered := p.button(decision.SelectedOptionID)
	if !event.Addressed || !event.Participant.CanApprove() || !offered && !decision.ChangesRequested {
		return shown.cardVerdict(decision.RequestID, room.CardExpired)
	}
	p.settlement = event
	return settled
}

// outcome returns the audit entry for how the wait ended. Its OptionID is what
// the Harness is told; refusal is the id of its reject_once option, if any.
func (p *approval) outcome(err error, refusal string) store.Decision {
	entry := store.Decision{TaskID: p.taskID, Kind: p.kind, What: p.what(), Fingerprint: p.review.Fingerprint, OptionID: refusal}
	switch {
	case errors.Is(err, errTimeout):
		entry.Outcome = outcomeTimedOut
		return entry
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		entry.Outcome, entry.OptionID = outcomeCanceled, ""
		return entry
	case err != nil:
		entry.Outcome = outcomeNotShown
		return entry
	}
	decision, by := p.settlement.Permission, p.settlement.Participant
	entry.RequestID, entry.Who, entry.WhoID = decision.RequestID, cmp.Or(decision.HumanName, by.Name), cmp.Or(decision.HumanParticipantID, by.ID)
	if decision.ChangesRequested {
		entry.Outcome = outcomeChanges
		return entry
	}
	chosen, _ := p.button(decision.SelectedOptionID)
	entry.OptionID, entry.OptionName, entry.Standing = chosen.nativeID, chosen.Name, chosen.Standing
	switch {
	case rejects(chosen.Kind):
		entry.Outcome = outcomeRejected
	case chosen.Kind == acp.AllowOnce, chosen.Kind == acp.AllowAlways:
		entry.Outcome = store.Allowed
	default:
		entry.Outcome = outcomeChosen
	}
	return entry
}
