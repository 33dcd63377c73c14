package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/client"
	"free4chat-agent/runtime/hosted"
	"free4chat-agent/runtime/resident/link"
	"free4chat-agent/runtime/resident/reply"
)

// maxVagueRefusals is how often a letter is repeated unchanged to a hosted Room
// that will not say what is wrong, before it is sent in a plainer way.
const maxVagueRefusals = 3

// deliver gets a letter to the Room in the best form that the Room will take.
func (o *Outbox) deliver(ctx context.Context, l Letter) (sequence int64, err error) {
	if l.Step != nil && l.Step.RequestID == o.incomplete {
		if o.incomplete = ""; l.Step.Status == room.Completed {
			l.Step = &room.CollabArgs{RequestID: l.Step.RequestID, Status: room.Failed, Summary: "The result could not be delivered."}
		}
	}
	task := l.task()
	for {
		if sequence, err = o.persist(ctx, &l); err == nil || ctx.Err() != nil {
			if l.task() == o.diverted && l.Step == nil {
				o.diverted = "" // the Task is open to the Agent again
			}
			return sequence, err
		}
		if !o.simplify(ctx, &l, err) {
			break
		}
	}
	if l.App != nil {
		o.tell(ctx, l, "lost", fmt.Sprintf("The Room would not take my App (%s).", reply.Code(err.Error())))
	} else if l.Step == nil {
		o.incomplete = task
		o.tell(ctx, l, "lost", fmt.Sprintf("The Room would not take one of my messages (%s), so it is missing here.", reply.Code(err.Error())))
	}
	return 0, err
}

// simplify changes a refused letter so that it may be taken, if there is a way.
func (o *Outbox) simplify(ctx context.Context, l *Letter, refusal error) bool {
	switch {
	case l.Text != nil && l.Text.Report != nil && !hosted.TaskRefusal(refusal):
		text := *l.Text
		text.Text, text.Report = room.Cut(text.Text+"\n\n"+hosted.Lines(text.Report), room.MaxLongText), nil
		l.Text = &text
	case l.Text != nil && l.task() != "" && len(l.Text.TargetParticipantIDs) > 0 && !errors.Is(refusal, room.CodeUnknownTask):
		// One target that has left fails a whole message in a Task.
		return o.dropAbsentTargets(ctx, l) || o.divert(ctx, l)
	case l.Step == nil && l.App == nil && l.task() != "" && hosted.TaskRefusal(refusal):
		return o.divert(ctx, l)
	default:
		return false
	}
	return true
}

func (o *Outbox) dropAbsentTargets(ctx context.Context, l *Letter) bool {
	text := *l.Text
	text.TargetParticipantIDs = slices.DeleteFunc(slices.Clone(text.TargetParticipantIDs), func(id string) bool { return !o.config.IsPeer(id) })
	if len(text.TargetParticipantIDs) == len(l.Text.TargetParticipantIDs) {
		return false
	}
	o.tell(ctx, *l, "absent", "Someone whom my next message was to address is not in the Room.")
	l.Text = &text
	return true
}

// divert readdresses a letter to Room chat, and says why it will appear there.
func (o *Outbox) divert(ctx context.Context, l *Letter) bool {
	task := l.task()
	if l.Text != nil {
		text := *l.Text
		text.TaskRequestID, l.Text = "", &text
	} else {
		file := *l.File
		file.TaskRequestID, l.File = "", &file
	}
	if o.diverted != task {
		o.diverted = task
		o.tell(ctx, *l, "diverted", fmt.Sprintf("The Room no longer lets me post in the Task %s, so what I have for it follows here.", reply.Code(cmp.Or(l.Title, task))))
	}
	return true
}

// tell posts a notice about a letter, where that letter goes. If the Room
// refuses this too, there is nobody left to tell.
func (o *Outbox) tell(ctx context.Context, about Letter, topic, text string) {
	_, _ = o.persist(ctx, &Letter{
		Key: about.Key + "-" + topic, After: about.After, MaybeSent: about.MaybeSent,
		Text: &room.TextArgs{Text: text, TaskRequestID: about.task(), Notice: true},
	})
}

// persist sends a letter as it is, until the Room has it or refuses it.
func (o *Outbox) persist(ctx context.Context, l *Letter) (sequence int64, err error) {
	vague := 0
	for failures := 0; ; failures++ {
		conn, err := o.config.Link.Ready(ctx)
		if err != nil {
			return 0, err
		}
		err = conn.Do(ctx, func(ctx context.Context) (err error) {
			sequence, err = o.attempt(ctx, conn, l)
			return err
		})
		switch {
		case err == nil:
			o.repeats.Sent(sequence)
			return sequence, nil
		case conn.Lost():
		case !errors.Is(err, room.CodeRoomUnavailable):
			if lasting(err) {
				return 0, err
			}
		case l.task() != "":
			if vague++; vague == maxVagueRefusals || taskGone(ctx, conn, l.task()) {
				return 0, err
			}
		}
		o.config.Delayed(err)
		if err := link.Backoff(ctx, failures, err); err != nil {
			return 0, err
		}
	}
}

// lasting reports whether the same call is bound to fail again. A status with
// no code comes from a proxy, and says nothing about the letter unless it is
// about its size.
func lasting(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || client.Transient(err) || errors.Is(err, room.CodeRoomExpired) {
		return false
	}
	return refusal.Code != "" || refusal.Status == http.StatusRequestEntityTooLarge
}

func taskGone(ctx context.Context, conn *link.Conn, task string) bool {
	_, found, err := conn.Origin(ctx, task)
	return err == nil && !found && !conn.Lost()
}

func (o *Outbox) attempt(ctx context.Context, conn *link.Conn, l *Letter) (sequence int64, err error) {
	key := l.Key
	if !conn.Room().DropsRepeats() {
		key = ""
		doubt := hosted.Doubt{After: l.After, Inherited: l.Inherited}
		if l.MaybeSent { // the Room takes each kind of step only once, and an App any number of times
			doubt.Text, doubt.File = l.Text, l.File
		}
		if sequence, err := o.repeats.Before(ctx, conn.Seat, conn.Participant.ID, doubt); err != nil || sequence != 0 {
			return sequence, err
		}
	}
	sequence, err = l.send(ctx, conn, key)
	if refusal, ok := errors.AsType[*client.Error](err); err != nil && (!ok || refusal.Code == "" || refusal.Code == room.CodeRoomUnavailable) {
		l.MaybeSent = true
	}
	return sequence, err
}

func (l *Letter) send(ctx context.Context, conn *link.Conn, key string) (sequence int64, err error) {
	var sent room.Sent
	switch {
	case l.Text != nil:
		args := conn.Room().Message(*l.Text)
		args.ClientKey = key
		sent, err = conn.SendText(ctx, args)
	case l.Step != nil:
		args := conn.Room().Step(*l.Step)
		args.ClientKey = key
		sent, err = conn.SendCollab(ctx, args)
	case l.App != nil:
		_, err = conn.PublishApp(ctx, l.App.TaskID, l.App.Bundle)
	default:
		args := *l.File
		args.ClientKey = key
		var file room.Attachment
		file, err = conn.SendAttachment(ctx, args)
		sent.Sequence = file.Sequence
	}
	return sent.Sequence, err
}

func (l *Letter) task() string {
	switch {
	case l.Text != nil:
		return l.Text.TaskRequestID
	case l.Step != nil:
		return l.Step.RequestID
	case l.App != nil:
		return l.App.TaskID
	default:
		return l.File.TaskRequestID
	}
}
