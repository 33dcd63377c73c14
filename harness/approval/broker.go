package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/internal/plain"
)

const (
	// MaxSuggestions is how many answers a question may offer.
	MaxSuggestions = 3
	// MaxAnswer is the length of the longest answer, in characters.
	MaxAnswer = 4096

	// maxShowings bounds how often a request is shown to a frontend that keeps
	// deciding something else.
	maxShowings = 3

	byMode   = "protoagent-auto"
	byPerson = "user"
	byGrant  = "user-always"
	byBroker = "broker"
)

// Frontend is the way to a person. Decide and Ask return when ctx ends.
type Frontend interface {
	// Show announces an action, whether or not a person will be asked.
	Show(ctx context.Context, r Request)
	// Decide asks for a decision on an action that was shown.
	Decide(ctx context.Context, r Request) (Decision, error)
	// Started and Ended follow the action; err says why it failed or never ran.
	Started(ctx context.Context, r Request)
	Ended(ctx context.Context, r Request, err error)
	// Ask puts a question.
	Ask(ctx context.Context, q Question) (Answer, error)
}

// Question asks a person for a missing requirement.
type Question struct {
	Text        string
	Suggestions []string // none is preselected
}

// Answer is the reply to a question. It approves nothing.
type Answer struct {
	Outcome Outcome
	Text    string
}

// Broker decides the actions of one run, one at a time: it is not safe for
// concurrent use.
type Broker struct {
	Mode     Mode
	Frontend Frontend
	// ApprovalWait and QuestionWait bound each wait; zero leaves that to the
	// frontend and the context.
	ApprovalWait, QuestionWait time.Duration
	// Requested, if set, hears each request, and whether a person will be asked.
	Requested func(r Request, asking bool)
	// Record, if set, keeps each decision before it takes effect. An action
	// whose decision cannot be kept does not run.
	Record func(Request, Decision) error
	// Grants holds what people have allowed for good: each Grant with its action's
	// title. It may outlast the broker, and must be set if an action has a Grant.
	Grants map[string]string
	// TakesReason says that a Refusal's Reason will reach a model.
	TakesReason bool

	refused map[string]Refusal // by identity
}

// Reconsider lets actions be asked again that were refused with a reason. Call
// it when something has been done, which may have met that reason.
func (b *Broker) Reconsider() {
	maps.DeleteFunc(b.refused, func(_ string, r Refusal) bool { return r.Reason != "" })
}

// Do runs effect if, and only if, the action is approved. Otherwise the error
// is a *Refusal. An action that was denied is not asked twice.
func (b *Broker) Do(ctx context.Context, a Action, effect func() error) error {
	fingerprint, err := a.fingerprint()
	if err != nil {
		return err
	}
	r := Request{ID: uuid.NewString(), Fingerprint: fingerprint, Action: a, TakesReason: b.TakesReason}
	if earlier, refused := b.refused[r.identity()]; refused {
		earlier.Again = true
		return &earlier
	}
	if b.Requested != nil {
		b.Requested(r, b.acceptor(a) == "")
	}
	b.Frontend.Show(ctx, r)
	if err = b.approve(ctx, r); err == nil {
		b.Frontend.Started(ctx, r)
		err = effect()
	}
	b.Frontend.Ended(context.WithoutCancel(ctx), r, err)
	return err
}

// acceptor returns who has accepted the action beforehand, if anyone.
func (b *Broker) acceptor(a Action) string {
	switch {
	case b.Mode.accepts(a):
		return byMode
	case !a.AlwaysAsk && b.Grants[a.Grant] != "":
		return byGrant
	}
	return ""
}

func (b *Broker) approve(ctx context.Context, r Request) error {
	d := b.decide(ctx, r)
	d.RequestID, d.Fingerprint = r.ID, r.Fingerprint
	if b.Record != nil {
		if err := b.Record(r, d); err != nil {
			return fmt.Errorf("record the decision on %q: %w", r.Action.Title, err)
		}
	}
	if d.Outcome == Approved {
		if d.Always {
			b.Grants[r.Action.Grant] = r.Action.Title
		}
		return nil
	}
	refusal := Refusal{Title: r.Action.Title, Outcome: d.Outcome, Reason: strings.TrimSpace(d.Reason)}
	if d.Outcome == Denied {
		if b.refused == nil {
			b.refused = map[string]Refusal{}
		}
		b.refused[r.identity()] = refusal
	}
	return &refusal
}

func (b *Broker) decide(ctx context.Context, r Request) Decision {
	if ctx.Err() != nil {
		return Decision{Outcome: ended(ctx), By: byBroker}
	}
	if by := b.acceptor(r.Action); by != "" {
		return Decision{Outcome: Approved, By: by}
	}
	ctx, cancel := within(ctx, b.ApprovalWait)
	defer cancel()
	for range maxShowings {
		d, err := b.Frontend.Decide(ctx, r)
		switch {
		case ctx.Err() != nil: // even an approval is too late now
			return Decision{Outcome: ended(ctx), By: byBroker}
		case err != nil:
			return Decision{Outcome: Denied, By: byBroker}
		case d.RequestID == r.ID && d.Fingerprint == r.Fingerprint:
			if d.By = byPerson; d.Outcome == TimedOut {
				d.By = byBroker
			}
			return d
		}
	}
	return Decision{Outcome: Denied, By: byBroker}
}

// Ask puts a question and waits for its answer. A blank answer is a skip.
func (b *Broker) Ask(ctx context.Context, q Question) Answer {
	q.Suggestions = q.Suggestions[:min(len(q.Suggestions), MaxSuggestions)]
	ctx, cancel := within(ctx, b.QuestionWait)
	defer cancel()
	a, err := b.Frontend.Ask(ctx, q)
	text := strings.TrimSpace(a.Text)
	switch {
	case ctx.Err() != nil:
		return Answer{Outcome: ended(ctx)}
	case err != nil || a.Outcome != Answered || text == "":
		return Answer{Outcome: Declined}
	}
	return Answer{Outcome: Answered, Text: plain.Cut(text, MaxAnswer)}
}

func within(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	if wait <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, wait)
}

func ended(ctx context.Context) Outcome {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return TimedOut
	}
	return Canceled
}
