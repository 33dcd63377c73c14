package resident

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/runtime/cards"
	"free4chat-agent/runtime/resident/board"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/review"
	"free4chat-agent/runtime/review/keeper"
	"free4chat-agent/scope"
)

const (
	maxDecisions = 64 // that wait to be taken
	// flushPatience is how long a reply or a card waits for its Change to reach the Room.
	flushPatience = 10 * time.Second
)

// reviews shows a resident's Changes in its Room, and brings back what people decide.
type reviews struct {
	*core
	sessions  *sessions
	board     *board.Board // its own, since a patch may take minutes to send
	offers    *offers
	decisions chan decision

	// owed are the Changes, by scope, whose failing checks are to go back to the
	// Agent. The loop owns it.
	owed      map[string]*debt
	reporters map[string]*reporter // by Change; the loop owns it
}

type decision struct {
	review.Decision
	place *keeper.Place
}

type debt struct {
	changeID string
	queued   bool
}

func newReviews(c *core, s *sessions) *reviews {
	r := &reviews{core: c, sessions: s, board: board.New(), decisions: make(chan decision, maxDecisions), owed: map[string]*debt{}}
	r.reporters = map[string]*reporter{}
	r.offers = &offers{core: c, decide: r.decide, open: map[string]*offer{}}
	return r
}

func (r *reviews) moved(place *keeper.Place) { r.later(func() { r.show(place) }) }

// flush returns once the Room has all that has moved so far, if it can be reached.
func (r *reviews) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	r.do(func() {})
	r.board.Wait(ctx)
}

// show brings the Room, and the Task, up to date with a place.
func (r *reviews) show(place *keeper.Place) {
	v := place.View()
	name := room.Scope(v.TaskID)
	before := r.owed[name]
	delete(r.owed, name)
	for _, c := range v.Changes {
		if c.Owed && before != nil {
			r.owed[name] = before
		} else if c.Owed {
			r.owed[name] = &debt{changeID: c.ID}
		}
	}
	if r.link.Seat().Room().ShowsChanges() {
		r.report(place, v)
	} else if r.ending == notEnding {
		r.offers.follow(place, v)
	}
	// One on the shelf is brought back only by news, not by each restart.
	if latest, _ := place.Latest(); v.TaskID != "" && !latest.Ending.Handed && (r.findTask(name) != nil || v.Versions[latest.ID] > 1) {
		if t := r.task(name); t.Result != v.Result {
			r.mail.tell(t, t.Review(v.Result)...)
			r.commitSoon(r.loop)
		}
	}
}

func (r *reviews) report(place *keeper.Place, v keeper.View) {
	for _, id := range v.Forgotten {
		r.board.ForgetChange(id)
		delete(r.reporters, id)
	}
	for _, id := range v.Withdrawn {
		r.board.SetChange(id, -1, func(ctx context.Context, conn *link.Conn) error { return conn.WithdrawChange(ctx, id) })
	}
	for _, c := range v.Changes {
		if c.Ending.Handed {
			continue
		}
		words := cmp.Or(r.reporters[c.ID], &reporter{secrets: r.secrets})
		r.reporters[c.ID] = words
		r.board.SetChange(c.ID, v.Versions[c.ID], func(ctx context.Context, conn *link.Conn) error {
			report, load := words.report(ctx, place, c)
			report.TaskRequestID, report.Needed, report.Pushes = v.TaskID, r.config.Copies.Approvals, r.config.Copies.Push != ""
			err := conn.PublishChange(ctx, report, load)
			if errors.Is(err, room.CodeHandedOver) && !c.Working {
				r.decide(place, review.Decision{ChangeDecision: room.ChangeDecision{ChangeID: c.ID, Action: room.DoHandOver}})
			} else if err != nil && ctx.Err() == nil {
				r.log.Warn().Err(err).Msg("change_not_shown")
			}
			return err
		})
	}
}

// heard takes a click. It is acted on only after the commit that puts it behind
// the cursor, so that a restart never hears it twice.
func (r *reviews) heard(name string, e room.Event) {
	place, d := r.placeOf(name), review.Decision{ChangeDecision: *e.Decision, By: e.Participant}
	if place == nil || !e.Addressed {
		return
	}
	if d.Person == "" {
		d.Person = d.By.ID
	}
	r.changed = true
	r.later(func() { r.decide(place, d) })
}

// askedAgain takes "/review", with which people in a hosted Room get a Change's
// card again.
func (r *reviews) askedAgain(name string, e room.Event) bool {
	text := strings.TrimSpace(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(e.Text)), strings.ToLower("@"+r.config.Name)))
	if text != "/review" || !e.Addressed || r.link.Seat().Room().ShowsChanges() || r.placeOf(name) == nil {
		return false
	}
	return r.offers.again(r.placeOf(name))
}

// decide queues a decision. One that finds the queue full is dropped, like one
// lost on the way: the Change stays as it is, to be decided on again.
func (r *reviews) decide(place *keeper.Place, d review.Decision) {
	d.By.Name, d.Message = r.secrets.String(d.By.Name), r.secrets.String(d.Message)
	select {
	case r.decisions <- decision{d, place}:
	default:
		r.log.Warn().Msg("decision_dropped")
	}
}

// run takes the decisions, in order, until ctx is done.
func (r *reviews) run(ctx context.Context) {
	for {
		select {
		case d := <-r.decisions:
			if d.place.Decide(ctx, d.Decision) == nil && d.Action == room.DoResolve {
				r.later(func() { r.resolve(d) })
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *reviews) resolve(d decision) {
	name := room.Scope(d.place.View().TaskID)
	if r.ending == notEnding && !r.prompt(name, room.DoResolve, "Resolve the conflicts in your copy, so that both sides' intent is kept and no conflict marker is left.") {
		r.mail.notify(r.task(name), "I have too much unfinished work to take up that conflict now. Ask again when some of it has ended.")
	}
}

// giveBack has the Agent take a turn for each Change whose checks fail, unless one
// is coming anyway. If that is cancelled or refused, the Change goes to the people.
func (r *reviews) giveBack() {
	for name, d := range r.owed {
		switch s := r.Scopes.Find(name); {
		case s != nil && len(s.Queue) > 0:
			d.queued = true
		case !d.queued && r.prompt(name, room.DoCheck, "Checks fail on your Change. Mend what it broke or left undone, and never weaken a test. "+
			"Leave alone a failure that has nothing to do with the request, or that people have asked for, and say so."):
			d.queued = true
		default:
			delete(r.owed, name)
			place := r.placeOf(name)
			r.working.Go(func() { place.Release(d.changeID) })
		}
	}
}

// prompt queues a turn in the Runtime's own words, and reports whether it could.
func (r *reviews) prompt(name string, why room.ChangeAction, words string) bool {
	body, _ := json.Marshal(room.Event{Sequence: r.Scopes.Cursor, Type: room.TypeText, Text: words, Decision: &room.ChangeDecision{Action: why}}) // plain data
	a := r.Scopes.Prompt(name, body)
	if r.sessions.retire(a); a.Verdict != scope.Queued {
		return false
	}
	r.changed = true
	r.sessions.restore(r.task(name))
	return true
}

// confirm puts a request of the Keeper's on a card.
func (r *reviews) confirm(ctx context.Context, taskID string, request keeper.Request) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.working.ctx, cancel)()
	if request.Host != "" {
		return r.cards.In(cards.Conversation{TaskID: taskID}).Confirm(ctx, cards.Offer{
			Title: "Let the sandbox connect to " + request.Host, Kind: "fetch", Standing: true,
			Summary: "Allow holds for the rest of this conversation. Anything in its copy can then be sent to that host. The operator can allow a host for good with --allow-host.",
			Lapse:   "The connection was refused.",
		}, "Allow")
	}
	change := func(ctx context.Context) string { r.flush(ctx); return request.ChangeID }
	return r.cards.In(cards.Conversation{TaskID: taskID, Change: change}).Confirm(ctx, cards.Offer{
		Title: "Run the project's checks on this Change", Kind: "execute", Command: strings.Join(request.Commands, "\n"),
		Summary: "There is no sandbox, so they run the Agent's code on the operator's machine. Read the Change first.",
		Lapse:   "The Change waits, unchecked.",
	}, "Run checks")
}
