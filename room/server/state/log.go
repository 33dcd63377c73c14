package state

import (
	"cmp"
	"encoding/json"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/fair"
)

// entry is an event as Humans see it. It never changes once appended.
type entry struct {
	room.Event
	only   string // the one Agent who may see it, if there is one
	size   int    // of what an Agent is sent
	weight int    // of all of it
}

// Account makes an entry a fair.Item.
func (e *entry) Account() (scope, sender string, bytes int) {
	return room.TaskID(e.ScopeID), e.Participant.ID, e.weight
}

// log is a Room's retained history, in order of sequence.
type log struct {
	fair.Shelf[*entry]
	head int64
	losses

	saved   int64   // the newest sequence that TakeChanges has given
	unsaved []int64 // those of them that have been evicted since
}

// after returns the entries above a sequence.
func after(entries []*entry, sequence int64) []*entry {
	i, found := slices.BinarySearchFunc(entries, sequence, func(e *entry, s int64) int { return cmp.Compare(e.Sequence, s) })
	if found {
		i++
	}
	return entries[i:]
}

func (l *log) after(sequence int64) []*entry { return after(l.All(), sequence) }

func (l *log) at(sequence int64) *entry {
	if rest := l.after(sequence - 1); len(rest) > 0 && rest[0].Sequence == sequence {
		return rest[0]
	}
	return nil
}

// post appends an event by s to a Task, or to the Room if taskID is empty.
func (s *seat) post(taskID string, event room.Event) int64 { return s.postFor("", taskID, event) }

// postFor is post for an event that one Agent alone may see.
func (s *seat) postFor(agentID, taskID string, event room.Event) int64 {
	r := s.r
	r.log.head++
	event.Sequence, event.Participant, event.CreatedAt = r.log.head, s.Author, r.now
	if taskID != "" {
		event.ScopeID = room.Scope(taskID)
	}
	if t := r.byID[taskID]; t != nil {
		t.last, t.updatedAt = event.Sequence, r.now
	}

	e := &entry{Event: event, only: agentID}
	encoded, _ := json.Marshal(e.forAgent("")) // plain data, and a payload that was checked
	e.size = len(encoded)
	e.weight = e.size + e.Report.Size() + workBytes(e.Work)
	if e.Permission != nil {
		e.weight += e.Permission.Review.Size()
	}
	if e.Comments != nil || e.Remark != "" {
		e.weight += len(e.Text)
	}
	r.log.Add(e)
	r.version++
	for _, other := range r.seats {
		if other.stream != nil && other.receives(e) {
			other.stream.dirty = true
		}
	}
	r.retention().trimEvents()
	return event.Sequence
}

func workBytes(w *room.Work) (n int) {
	if w != nil {
		for _, step := range w.Steps {
			n += len(step.Text) + len(step.Output)
		}
	}
	return n
}

// reads reports whether the Agent s may see e at all.
func (s *seat) reads(e *entry) bool {
	if e.only != "" && e.only != s.ID {
		return false
	}
	return e.ScopeID == "" || s.r.task(room.TaskID(e.ScopeID)).member(s.ID) != nil
}

// receives reports whether e is delivered to the Agent s, rather than only
// there to be read.
func (s *seat) receives(e *entry) bool {
	if !s.reads(e) || (e.Participant.ID == s.ID && !e.isCard(room.CardExpired)) {
		return false
	}
	return e.ScopeID == "" || e.Sequence >= s.r.task(room.TaskID(e.ScopeID)).member(s.ID).since
}

func (e *entry) isCard(kind room.CardKind) bool {
	return (e.Permission != nil && e.Permission.Kind == kind) || (e.Question != nil && e.Question.Kind == kind)
}

func (e *entry) forAgent(id string) room.Event {
	event := e.forHuman(id)
	event.Work, event.Report, event.Comments, event.Remark, event.Targets, event.ClientKey = nil, nil, nil, "", nil, ""
	if p := event.Permission; p != nil && p.Review != nil {
		light := *p
		light.Review = nil
		event.Permission = &light
	}
	return event
}

func (e *entry) forHuman(id string) room.Event {
	event := e.Event
	event.Addressed = slices.Contains(e.Targets, id)
	if e.Participant.ID != id {
		event.ClientKey = ""
	}
	return event
}

// pageBytes bounds the events of one reply, leaving space in a frame for the
// snapshots beside them.
const pageBytes = room.MaxFrameBytes * 3 / 4

// missed reports whether events above cursor were evicted. A hosted Room
// says so even of events that the Agent would not have been sent.
func (s *seat) missed(cursor int64) bool {
	return cursor < s.lost || s.r.rules.OneRecord && cursor < s.r.log.Evicted
}

// batch returns what s is owed above a cursor. If that is more than a frame
// holds, the batch's Cursor stops short of the head.
func (s *seat) batch(cursor int64) room.Batch {
	r := s.r
	b := room.Batch{
		Events: []room.Event{}, Cursor: r.log.head, ExpiresAt: r.ExpiresAt(), Truncated: s.missed(cursor),
		Participants: r.seats.roster(), RuntimeHosts: r.seats.hosts(), RoomApps: r.apps.Opened(),
	}
	size := 0
	for _, e := range r.log.after(max(cursor, r.log.Evicted)) {
		if !s.receives(e) {
			continue
		}
		if size += e.size; size > pageBytes && len(b.Events) > 0 {
			b.Cursor = e.Sequence - 1
			break
		}
		b.Events = append(b.Events, e.forAgent(s.ID))
	}
	return b
}

// Context returns a page of all that the Agent may read.
func (a Agent) Context(args room.ContextArgs) (room.Context, error) {
	if min(args.Limit, args.TranscriptLimit) < 0 || max(args.Limit, args.TranscriptLimit) > room.MaxContextPage {
		return room.Context{}, room.CodeInvalidRequest.Because("A limit is 1 to %d.", room.MaxContextPage)
	}
	all := slices.DeleteFunc(slices.Clone(a.r.log.All()), func(e *entry) bool { return !a.reads(e) })
	result := room.Context{Events: []room.Event{}, LiveTranscript: a.r.Media.Segments.Page(args)}
	from, to := 0, len(all)
	if since := args.AfterSequence; since != nil {
		from, result.Truncated = len(all)-len(after(all, *since)), a.missed(*since)
	}
	if before := args.BeforeSequence; before != nil {
		to = max(from, len(all)-len(after(all, *before-1)))
	}

	limit, size := cmp.Or(args.Limit, room.MaxContextPage/2), 0
	fits := func(e *entry) bool {
		limit, size = limit-1, size+e.size
		return limit >= 0 && size <= pageBytes
	}
	if args.BeforeSequence != nil && args.AfterSequence == nil {
		for from = to; from > 0 && fits(all[from-1]); {
			from--
		}
	} else if i := slices.IndexFunc(all[from:to], func(e *entry) bool { return !fits(e) }); i >= 0 {
		to = from + i
	}

	for _, e := range all[from:to] {
		result.Events = append(result.Events, e.forAgent(a.ID))
	}
	if len(all) > 0 {
		result.OldestSequence, result.NewestSequence = all[0].Sequence, all[len(all)-1].Sequence
	}
	result.HasMoreBefore, result.HasMoreAfter = from > 0, to < len(all)
	return result, nil
}
