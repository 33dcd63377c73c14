package resident

import (
	"context"
	"errors"
	"fmt"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
)

// farewellTimeout bounds each of the last things said to a Room: every letter
// left in the outbox, and the leaving itself.
const farewellTimeout = 15 * time.Second

// ending is how far a resident is from running.
type ending int

const (
	notEnding ending = iota
	leaving          // it refuses new work, and is taking its leave of the Room
	halting          // it says nothing more
	over             // the loop stops after this round
)

// Leave fails the open Tasks, delivers what it can, leaves the Room and stops
// the Harness. If ctx ends first, the Room is no longer waited for. An error
// says what the Room missed; the resident has ended all the same.
func (r *Resident) Leave(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.online.cancel)()
	r.endOnce.Do(func() { go r.shutDown(ctx, nil, leaving) })
	<-r.done
	return r.unsaid
}

// Close stops the resident without leaving the Room, so that Config.Resume can
// carry on. Running turns are cut short. It is safe to call twice.
func (r *Resident) Close() {
	r.end(errors.New("the Agent was stopped without leaving its Room"), halting)
	<-r.done
}

// Done is closed once the resident and all that it started have ended.
func (r *Resident) Done() <-chan struct{} { return r.done }

// Err says why the resident ended, once Done is closed. It is nil if it left.
func (r *Resident) Err() error {
	select {
	case <-r.done:
		return r.cause
	default:
		return nil
	}
}

// lose ends a resident whose link has failed for good.
func (r *Resident) lose(cause error) {
	switch {
	case errors.Is(cause, room.CodeRoomExpired):
		r.end(ErrRoomGone, halting)
	case errors.Is(cause, client.ErrBadFrame):
		r.end(fmt.Errorf("left the Room, whose server sent something unusable: %w", cause), leaving)
	default:
		r.end(fmt.Errorf("the Room no longer admits this Agent; ask its owner for a new invite: %w", cause), halting)
	}
}

// end begins the resident's end. Only the first call counts.
func (r *Resident) end(cause error, how ending) {
	r.endOnce.Do(func() { go r.shutDown(context.Background(), cause, how) })
}

// shutDown ends everything. Once patience is done, the Room is not waited for.
func (r *Resident) shutDown(patience context.Context, cause error, how ending) {
	defer close(r.done)
	r.do(func() { r.ending = how })
	r.working.cancel()
	r.working.Wait() // so that each turn can still say what it did
	r.working.Go(r.pool.Close)
	if how == leaving {
		r.unsaid = r.farewell(patience, cause == nil)
	}
	r.online.cancel()
	r.online.Wait()
	r.working.Wait()
	r.copies.close()
	r.config.Files.Close()
	r.do(func() { r.ending, r.changed = over, true })
	<-r.stopped
	files{r.core}.removeFiles()
	r.cause = cause
	r.log.Info().AnErr("cause", cause).Msg("ended")
}

func (r *Resident) farewell(patience context.Context, connected bool) (unsaid error) {
	var next, last uint64
	r.do(func() {
		r.giveUpWork()
		r.mail.explainRefusals()
		next, last = r.LastLetter+1-uint64(r.mail.backlog()), r.LastLetter
		connected = connected && r.faults[linkFault] == ""
	})
	for ; connected && next <= last; next++ {
		ctx, cancel := context.WithTimeout(r.online.ctx, farewellTimeout)
		connected = r.mail.outbox.Wait(ctx, next) == nil
		cancel()
	}
	if connected {
		r.copies.rest(patience)
	}
	r.do(func() {
		if n := r.mail.backlog(); n > 0 {
			unsaid = fmt.Errorf("the Room did not get %d of the Agent's last messages", n)
		}
		r.ending = halting
	})
	r.online.cancel() // or the link would take the leaving for a lost seat, and join again
	r.online.Wait()

	// Even in a hurry the leaving gets a moment, since it frees the seat at once.
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	hurry := func() { time.AfterFunc(time.Second, cancel) }
	defer context.AfterFunc(patience, hurry)()
	if !connected {
		hurry()
	}
	if err := r.link.Leave(ctx); err != nil {
		return errors.Join(unsaid, fmt.Errorf("the Room was not told, and shows the Agent until its lease runs out: %w", err))
	}
	return unsaid
}

// giveUpWork tells the Room of all that will now not be done.
func (r *Resident) giveUpWork() {
	for _, s := range r.Scopes.Live {
		t := r.task(s.Name)
		failing := t.Asker != "" && t.Open()
		for _, trigger := range s.Queue {
			if e := decodeEvent(trigger.Event); !isRequest(e) && (!failing || trigger.Event.Seq != s.Current()) {
				r.mail.refuse(s.Name, e, "I am leaving the Room.")
			}
		}
		r.mail.tell(t, t.Leave(s.Current() != 0, len(s.Queue) > 0)...)
	}
}
