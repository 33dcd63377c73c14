package cards

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/internal/backoff"
	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = 10 * time.Second
	// expirySlack is how long the Room's own word of an expiry is waited for.
	// It may never come: a hosted Room says nothing in a Task it has dropped.
	expirySlack  = 5 * time.Second
	withdrawTime = 5 * time.Second
	// maxUnexplained bounds the retries after room_unavailable, which a hosted
	// Room gives for lasting refusals as well as for passing ones.
	maxUnexplained = 3
)

var errTimeout = errors.New("nobody answered in time")

// request is something put to a Room's people.
type request interface {
	// post shows it under id; doing so twice is harmless. It returns when the
	// Room will take it down, as a lifetime of at most left, or zero for never.
	post(ctx context.Context, seat Seat, id string, left time.Duration) (time.Duration, error)
	// hear judges an event, and keeps the answer if it is one.
	hear(event room.Event, shown postings) verdict
}

// verdict is what an event means to a request.
type verdict int

const (
	unrelated verdict = iota
	noted             // it belongs to the request and changes nothing
	lapsed            // the latest card has gone undecided
	settled
)

// posting is one showing of a request.
type posting struct {
	id    string
	agent string // the participant who posted it
}

// postings are those of one request, oldest first. A decision on an earlier
// one counts: it may have been made while the link was down.
type postings []posting

func (p postings) has(id string) bool {
	return slices.ContainsFunc(p, func(one posting) bool { return one.id == id })
}

func (p postings) latest() posting {
	if len(p) == 0 {
		return posting{}
	}
	return p[len(p)-1]
}

// cardVerdict is the part of hear that all cards share.
func (p postings) cardVerdict(id string, kind room.CardKind) verdict {
	switch {
	case !p.has(id):
		return unrelated
	case kind == room.CardResolved:
		return settled
	case kind != room.CardRequested && id == p.latest().id:
		return lapsed
	}
	return noted
}

// waiter is an open request. Set.mu guards it.
type waiter struct {
	request  request
	taskID   string
	shown    postings
	verdict  verdict // lapsed or settled, when one is due
	reseated bool
	changed  chan struct{} // holds one wake-up
}

func (w *waiter) offer(event room.Event) bool {
	if w.verdict == settled {
		return false // the first answer has won
	}
	v := w.request.hear(event, w.shown)
	if v > noted {
		w.verdict = v
		w.wake()
	}
	return v != unrelated
}

func (w *waiter) wake() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// next returns the id to post under, if a post is due. The id stays the same
// for as long as the Room may still be showing it.
func (w *waiter) next(agent string, retry bool) (id string, due bool) {
	due, w.reseated = retry || w.reseated, false
	if w.verdict == lapsed || w.shown.latest().agent != agent || len(w.shown) == 0 {
		w.shown, w.verdict, due = append(w.shown, posting{id: uuid.NewString(), agent: agent}), unrelated, true
	}
	return w.shown.latest().id, due
}

// await shows r until it is settled, which is a nil error, or until ctx or the
// deadline ends it. It returns the id of the last posting, which it withdraws
// where the Room can. Once it has returned, r hears nothing more.
func (a *Asker) await(ctx context.Context, r request, deadline time.Time, canWithdraw bool) (id string, err error) {
	s, w := a.set, &waiter{request: r, taskID: a.TaskID, changed: make(chan struct{}, 1)}
	s.mu.Lock()
	s.open = append(s.open, w) // before the post, whose answer may overtake its reply
	s.mu.Unlock()
	s.config.Changed()
	defer s.config.Changed()

	waitCtx, cancel := context.WithDeadlineCause(ctx, deadline, errTimeout)
	defer cancel()
	err = s.show(waitCtx, w, deadline)

	s.mu.Lock()
	s.open = slices.DeleteFunc(s.open, func(other *waiter) bool { return other == w })
	s.mu.Unlock()
	id = w.shown.latest().id
	switch {
	case ctx.Err() != nil: // an interrupt beats an answer that nobody has acted on
		err = ctx.Err()
	case w.verdict == settled && len(w.shown) == 1:
		return id, nil
	case w.verdict == settled: // perhaps on an earlier card
		err = nil
	}
	s.update(func() { s.spent.add(id) })
	if canWithdraw {
		s.withdraw(ctx, id, err)
	}
	return id, err
}

// show keeps w's request posted until it is settled or ctx is done.
func (s *Set) show(ctx context.Context, w *waiter, deadline time.Time) error {
	var retries retrier
	var retry, expiry <-chan time.Time
	for again := false; ctx.Err() == nil; {
		seat, joined := s.config.Seat()
		s.mu.Lock()
		if w.verdict == settled {
			s.mu.Unlock()
			return nil
		}
		left := time.Until(deadline)
		id, due := w.shown.latest().id, false
		if id == "" || left >= room.MinCardLifetime {
			id, due = w.next(joined.Participant.ID, again)
		}
		s.mu.Unlock()

		if due {
			lifetime, err := w.request.post(ctx, seat, id, max(left, room.MinCardLifetime))
			retry, expiry = nil, nil
			switch pause, ok := retries.after(err); {
			case err == nil:
				if lifetime > 0 {
					expiry = time.After(lifetime + expirySlack)
				}
			case isClosed(err): // its decision, if it had one, still counts when it comes
				expiry = time.After(firstRetry)
			case ok:
				retry = time.After(pause)
			case ctx.Err() == nil:
				return err
			}
		}
		again = false
		select {
		case <-ctx.Done():
		case <-w.changed:
		case <-retry:
			again = true
		case <-expiry:
			s.update(func() { w.verdict = max(w.verdict, lapsed) })
		}
	}
	return context.Cause(ctx)
}

func (s *Set) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// withdraw is best effort: a card that stays up expires, and a click on it is
// refused.
func (s *Set) withdraw(ctx context.Context, id string, cause error) {
	reason := "The turn ended before anyone decided."
	if errors.Is(cause, errTimeout) {
		reason = "Nobody decided in time."
	} else if cause == nil {
		reason = "It was decided on an earlier card."
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	if seat, _ := s.config.Seat(); id != "" {
		_ = seat.Withdraw(ctx, room.Withdrawal{RequestID: id, Reason: reason})
	}
}

func isClosed(err error) bool {
	return errors.Is(err, room.CodePermissionClosed) || errors.Is(err, room.Code("question_request_closed"))
}

// retrier decides whether, and when, a failed post is tried again.
type retrier struct {
	failures    int
	unexplained int
}

func (r *retrier) after(err error) (time.Duration, bool) {
	switch {
	case err == nil:
		*r = retrier{}
		return 0, false
	case errors.Is(err, room.CodeRoomUnavailable):
		if r.unexplained++; r.unexplained > maxUnexplained {
			return 0, false
		}
	case client.Transient(err), client.SeatLost(err):
	case errors.Is(err, room.CodeAgentDisconnected), errors.Is(err, room.CodeTaskTargetNotInRoom): // the stream is down
	case errors.Is(err, room.Code("too_many_pending_permissions")):
	default:
		return 0, false
	}
	pause := backoff.Policy{First: firstRetry, Longest: lastRetry}.Pause(r.failures)
	r.failures++
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		pause = max(pause, refusal.RetryAfter)
	}
	return pause, true
}
