package state

import (
	"strconv"

	"free4chat-agent/room/server/state/apps"
	"free4chat-agent/room/server/state/changes"
)

// TakeChanges returns the records that have changed since it was last called,
// and on its first call all of them. Stored together and in order, they let
// Restore bring the Room back. What it encodes depends on what has changed, not
// on how much the Room holds.
func (r *Room) TakeChanges() []Record {
	l := &r.ledger
	return l.audit(func() {
		head := roomRecord{r.rules.Strict, r.owner, r.log.losses, r.Media.Epoch, r.Media.Stamp, r.hostCount}
		note(l, part{kind: kindRoom}, head, func() any { return head })
		lists := [...]tail{tailOf(r.invites), tailOf(r.seats), tailOf(r.tasks), tailOf(r.cards), tailOf(r.files.All()), tailOf(r.apps.All), tailOf(r.changes.All)}
		note(l, part{kind: kindLists}, lists, r.lists)

		for _, s := range r.seats {
			s.save(l)
		}
		for _, t := range r.tasks {
			t.save(l)
		}
		for _, c := range r.cards {
			note(l, part{kindCard, c.RequestID}, c.Card, func() any { return cardRecord{c.Card, c.approval, c.question, c.content, c.size} })
		}
		for _, f := range r.files.All() {
			note(l, part{kindFile, f.ID}, f.Sequence, func() any { return fileRecord{f.Attachment, f.data} })
		}
		for _, p := range r.apps.All {
			saveApp(l, p)
		}
		for _, c := range r.changes.All {
			saveChange(l, c)
		}
		r.closed.save(l, part{kind: kindClosed})
		r.saveEvents(l)
		if kept := r.Media.Segments.All(); len(kept) > 0 {
			l.noteRun(part{kind: kindSegment}, kept[0].Sequence, len(kept), func(i int) any { return kept[i] })
		}
	})
}

func (r *Room) lists() any {
	lists := listsRecord{
		Invites: each(r.invites, (*invite).record),
		Seats:   each(r.seats, func(s *seat) string { return s.ID }),
		Tasks:   each(r.tasks, (*task).key),
		Cards:   each(r.cards, func(c *card) string { return c.RequestID }),
		Files:   each(r.files.All(), func(f *file) string { return f.ID }),
		Changes: each(r.changes.All, func(c *changes.Change) string { return c.Report.ChangeID }),
	}
	for _, p := range r.apps.Generated() {
		lists.Apps = append(lists.Apps, p.AppInstanceID)
	}
	return lists
}

func (i *invite) record() inviteRecord {
	return inviteRecord{i.id, *i.key, i.Terms, i.createdAt}
}

func (s *seat) save(l *ledger) {
	facts := seatFacts{s.Participant, s.standing, s.token, s.proof, s.vouched, s.host, s.hostClaim, s.lost, s.device}
	facts.Connected = s.Connected && s.stream == nil // no stream outlives the server
	if s.standing == seated {
		facts.LastSeenAt = 0 // or every call would be a write
	}
	type mark struct {
		seatFacts
		keys int
	}
	note(l, part{kindSeat, s.ID}, mark{facts, len(s.keys)}, func() any {
		return seatRecord{facts, each(s.keys, (*invite).record), s.sealed, s.extensions, s.offers}
	})
	if s.info != nil {
		note(l, part{kindInfo, s.ID}, s.info, func() any { return s.info })
	}
	if s.workplace != nil {
		note(l, part{kindChatPlace, s.ID}, s.workplace, func() any { return s.workplace })
	}
	if s.Surface != nil {
		note(l, part{kindSnapshot, s.ID}, s.Surface, func() any { return s.snapshot })
	}
	s.sent.save(l, part{kindReceipt, s.ID})
}

func (t *task) save(l *ledger) {
	facts := taskFacts{
		t.summary, t.from.ID, t.target.ID, t.holder.ID, t.step, t.settled, t.ending, t.usage, t.stopped, t.revising, t.dead,
		t.first, t.last, t.lost, t.createdAt, t.updatedAt, t.subject,
	}
	type mark struct {
		taskFacts
		members tail
	}
	note(l, part{kindTask, t.id}, mark{facts, tailOf(t.members)}, func() any {
		return taskRecord{facts, each(t.members, func(m *member) memberRecord { return memberRecord{m.ID, m.since} }), t.steps}
	})
	if t.workplace != nil {
		note(l, part{kindPlace, t.id}, t.workplace, func() any { return t.workplace })
	}
	if t.view != nil {
		note(l, part{kindView, t.id}, t.view, func() any { return t.view })
	}

	// A Task may be all that still knows of a participant.
	recall := func(s *seat) {
		if s.standing == gone {
			s.save(l)
		}
	}
	recall(t.from)
	recall(t.target)
	recall(t.holder)
	for _, m := range t.members {
		recall(m.seat)
	}
}

func saveChange(l *ledger, c *changes.Change) {
	note(l, part{kindChange, c.Report.ChangeID}, c.Facts, func() any { return c.Facts })
	note(l, part{kindNotes, c.Report.ChangeID}, c.Notes, func() any { return c.Notes })
	for _, p := range [...]*changes.Patch{c.Patch, c.Since} {
		if p != nil {
			note(l, part{kindPatch, p.Digest}, true, func() any { return []byte(p.Text) })
		}
	}
}

func saveApp(l *ledger, p *apps.App) {
	if p.Bundle != nil {
		note(l, part{kindBundle, p.AppInstanceID}, p.Bundle, func() any { return p.Bundle })
	} else if p.StateRevision == 0 {
		return // a Room App that nobody has used
	}
	note(l, part{kindApp, p.AppInstanceID}, p.Publication, func() any { return p })
}

func (m *memory[V]) save(l *ledger, p part) {
	if len(m.order) > 0 {
		l.noteRun(p, m.forgotten, len(m.order), func(i int) any { return memoryRecord[V]{m.order[i], m.values[m.order[i]]} })
	}
}

// saveEvents needs no marks, since an event never changes.
func (r *Room) saveEvents(l *ledger) {
	key := func(sequence int64) string {
		if r.rules.OneRecord {
			return part{kindEvent, strconv.FormatInt(sequence, 10)}.at(sequence)
		}
		return part{kind: kindEvent}.at(sequence)
	}
	for _, sequence := range r.log.unsaved {
		l.changes = append(l.changes, Record{Key: key(sequence)})
	}
	for _, e := range r.log.after(r.log.saved) {
		l.put(key(e.Sequence), func() any { return eventRecord{e.Event, e.only, e.size, e.weight} })
	}
	r.log.saved, r.log.unsaved = r.log.head, nil
}

// each maps a list, and keeps nil for an empty one.
func each[T, V any](list []T, f func(T) V) (mapped []V) {
	for _, element := range list {
		mapped = append(mapped, f(element))
	}
	return mapped
}
