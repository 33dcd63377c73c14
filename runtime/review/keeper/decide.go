package keeper

import (
	"context"
	"crypto/rand"
	"fmt"

	"free4chat-agent/room"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/store"
)

// Decide takes a decision from the Room. It returns once that is refused, or is
// in the audit record and under way. Either way the Change is reported again.
func (p *Place) Decide(ctx context.Context, d review.Decision) error {
	err := p.decide(ctx, d, nil)
	if err != nil {
		p.noteOf(d.ChangeID, func(c *review.Change) { c.Note = sentence(err) })
	}
	return err
}

// Command takes a decision of the operator's, who needs nobody else's approval,
// and returns the Change once that has been carried out or has failed. visitor
// stands in for an Agent that is not running.
func (p *Place) Command(ctx context.Context, d review.Decision, visitor *Agent) (review.Change, error) {
	if err := p.decide(ctx, d, visitor); err != nil {
		return review.Change{}, err
	}
	r, err := p.await(ctx, func(r *record) bool {
		c, _ := r.change(d.ChangeID)
		return c.Landing == nil
	})
	c, _ := r.change(d.ChangeID)
	return c, err
}

// Printed notes the revision that a command has shown the operator.
func (p *Place) Printed(shown review.Change) {
	if shown.State.Waits() {
		p.noteOf(shown.ID, func(c *review.Change) { c.Printed = shown.Current.Digest })
	}
}

func (p *Place) decide(ctx context.Context, d review.Decision, visitor *Agent) error {
	if _, err := p.Reread(ctx); err != nil && d.Action != room.DoDiscard && d.Action != room.DoRevert {
		return err
	}
	return p.files.with(ctx, func() error {
		r := p.state.read()
		c, err := r.objection(d)
		if err != nil {
			return err
		}
		if err := p.keeper.config.Store.Record(r.auditEntry(c, d)); err != nil {
			return fmt.Errorf("nothing was done, because the audit record could not be written: %w", err)
		}
		return p.intend(func(r *record) {
			c, needed := r.edit(d.ChangeID), r.Options.Approvals
			if r.visitor = visitor; visitor != nil {
				needed = 1
			}
			if visitor != nil && d.Action == room.DoApply && !d.Force {
				c.Allowed = d.Digest
				c.Recheck()
			}
			c.Decide(d, needed, rand.Text())
		})
	})
}

// objection adds to a Change's own rules those of its neighbours.
func (r *record) objection(d review.Decision) (review.Change, error) {
	c, ok := r.change(d.ChangeID)
	if !ok {
		return c, ErrUnknown
	}
	if err := c.Objection(d); err != nil {
		return c, err
	}
	_, waits := r.waiting()
	switch _, lands := r.landing(); {
	case lands:
		return c, review.Refusal("Another Change of this conversation is being landed. Try again when that is done.")
	case d.Action == room.DoRestore && (waits || r.turn):
		return c, review.Refusal("Its copy holds newer work. Land or discard that first.")
	}
	return c, nil
}

func (r *record) auditEntry(c review.Change, d review.Decision) store.Decision {
	what := fmt.Sprintf("%s the Change %s, revision %d: %s", d.Action, c.ID, c.Number, c.Extent())
	if d.Force {
		what += ", in spite of its checks"
	}
	return store.Decision{
		InstanceID: r.InstanceID, RoomID: r.RoomID, TaskID: r.TaskID, RequestID: c.ID,
		Kind: "change", What: what, Fingerprint: d.Digest,
		Outcome: store.Allowed, OptionID: string(d.Action), Who: d.By.Name, WhoID: d.By.ID,
	}
}

// sentence words an error for a Change's note.
func sentence(err error) string {
	if _, worded := err.(review.Refusal); worded { //nolint:errorlint // a wrapped one has lost its wording
		return err.Error()
	}
	return "That did not work: " + err.Error() + "."
}
