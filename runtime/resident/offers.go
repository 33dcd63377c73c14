package resident

import (
	"context"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/review/keeper"
)

// offers puts Changes on cards, in a Room that has no page for them. The loop owns it.
type offers struct {
	*core
	decide func(*keeper.Place, review.Decision)
	open   map[string]*offer // by Change
}

// offer is what the Room was last told of a Change.
type offer struct {
	version  int
	state    room.ChangeState
	attached string // the digest of the patch that it has been sent
	cancel   context.CancelFunc
}

// follow tells the Room of each Change that has come to rest. One that was
// closed before this run is no news.
func (o *offers) follow(place *keeper.Place, v keeper.View) {
	for _, id := range slices.Concat(v.Withdrawn, v.Forgotten) {
		if told := o.open[id]; told != nil {
			told.cancel()
			delete(o.open, id)
		}
	}
	for _, c := range v.Changes {
		told, version := o.open[c.ID], v.Versions[c.ID]
		if told == nil {
			told = &offer{version: -1, state: c.State, cancel: func() {}}
			o.open[c.ID] = told
		}
		if told.version == version {
			continue
		}
		told.cancel()
		report := redacted(c.Report(), o.secrets)
		if told.version = version; report.Busy != "" || c.State == room.ChangeChecking {
			continue
		}
		if c.State.Waits() {
			o.post(place, v.TaskID, c, told)
		} else if news := hosted.ChangeNews(report); c.State != told.state || c.Note != "" && version > 0 {
			o.mail.notify(o.task(room.Scope(v.TaskID)), news)
		}
		told.state = c.State
	}
}

// again posts the card of a place's latest Change, and reports whether it has one.
func (o *offers) again(place *keeper.Place) bool {
	c, ok := place.Latest()
	told, taskID := o.open[c.ID], place.View().TaskID
	switch report := redacted(c.Report(), o.secrets); {
	case !ok || told == nil:
		return false
	case report.Busy != "" || c.State == room.ChangeChecking:
		o.mail.notify(o.task(room.Scope(taskID)), "The Change is not ready yet. Its card follows by itself.")
	case c.State == room.ChangeCommitted:
		o.mail.notify(o.task(room.Scope(taskID)), hosted.ChangeNews(report))
	default:
		told.cancel()
		told.attached = "" // a hosted Room keeps only the last few files
		o.post(place, taskID, c, told)
	}
	return true
}

func (o *offers) post(place *keeper.Place, taskID string, c review.Change, told *offer) {
	ctx, cancel := context.WithCancel(o.working.ctx)
	attach := told.attached != c.Current.Digest
	told.cancel, told.attached = cancel, c.Current.Digest
	report := redacted(c.Report(), o.secrets)
	report.TaskRequestID, report.Needed, report.Pushes = taskID, o.config.Copies.Approvals, o.config.Copies.Push != ""
	o.working.Go(func() {
		defer cancel()
		patch, _ := place.Patches(c, o.secrets).Whole(ctx) // the card says if it is missing
		card := hosted.ChangeCard(report, c.Extent(), string(patch))
		if !attach {
			card.Files = nil
		}
		option, by := o.cards.In(cards.Conversation{TaskID: taskID}).Offer(ctx, cards.Offer{
			Title: card.Title, Summary: card.Summary, Kind: "change", Options: card.Options, Files: card.Files,
			Lapse: "The Change stays. Send /review to have its card again.",
		})
		if option != "" {
			d := hosted.ChangeChoice(report, option)
			d.Person = by.ID
			o.decide(place, review.Decision{ChangeDecision: d, By: by})
		}
	})
}
