package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state/apps"
	"free4chat-agent/room/server/state/changes"
)

// ErrOtherRules refuses a Room that was stored under the other of the two sets
// of rules. Under the hosted ones, an owned Room would admit anyone.
var ErrOtherRules = errors.New("the Room was made under other rules")

// Restore brings back a Room from its records, which are sorted by key. It is
// as if every connection had just dropped: whoever was present has a new lease,
// and nobody is in a call or may listen to one.
func Restore(id string, records []Record, rules rules.Rules, random io.Reader, now time.Time) (*Room, error) {
	a := &archive{r: New(id, rules, random, now), records: records, seats: map[string]*seat{}, invites: map[string]*invite{}}
	r := a.r
	head, lists := read[roomRecord](a, part{kind: kindRoom}), read[listsRecord](a, part{kind: kindLists})
	if a.err == nil && head.Strict != rules.Strict {
		return nil, ErrOtherRules
	}
	r.owner, r.log.losses, r.Media.Epoch, r.Media.Stamp, r.hostCount = head.Owner, head.losses, head.Epoch, head.Stamp, head.HostCount
	a.events()
	r.invites, r.seats, r.tasks = each(lists.Invites, a.invite), each(lists.Seats, a.seat), each(lists.Tasks, a.task)
	r.cards = each(lists.Cards, a.card)
	for _, id := range lists.Files {
		r.files.Add(a.file(id))
	}
	r.closed = readMemory[string](a, part{kind: kindClosed})
	a.apps(lists.Apps)
	a.changes(lists.Changes)
	a.segments()
	if a.err != nil {
		return nil, a.err
	}
	r.rosterChanged()
	r.version = now.UnixMicro() // above any that a reader saw before

	r.ledger.muted = true
	r.TakeChanges()
	r.ledger.muted = false
	return r, nil
}

// archive reads a Room's records. After an error it goes on with zero values.
type archive struct {
	r       *Room
	records []Record
	err     error // the first

	// Several parts of a Room point to the same one of these.
	seats   map[string]*seat
	invites map[string]*invite
}

func (a *archive) fail(key string, problem any) {
	a.err = cmp.Or(a.err, fmt.Errorf("record %q: %v", key, problem))
}

func (a *archive) search(key string) (int, bool) {
	return slices.BinarySearchFunc(a.records, key, func(r Record, key string) int { return strings.Compare(r.Key, key) })
}

func (a *archive) has(p part) bool {
	_, found := a.search(p.key())
	return found
}

// under returns the records whose keys start with prefix.
func (a *archive) under(prefix string) []Record {
	from, _ := a.search(prefix)
	to, _ := a.search(prefix + "\xff")
	return a.records[from:to]
}

func decode[V any](a *archive, record Record) (value V) {
	if err := json.Unmarshal(record.Value, &value); err != nil {
		a.fail(record.Key, err)
	}
	return value
}

func read[V any](a *archive, p part) (value V) {
	i, found := a.search(p.key())
	if !found {
		a.fail(p.key(), "it is missing")
		return value
	}
	return decode[V](a, a.records[i])
}

// optional is read for a record that need not be there.
func optional[V any](a *archive, p part) *V {
	if !a.has(p) {
		return nil
	}
	return new(read[V](a, p))
}

func readMemory[V any](a *archive, p part) (m memory[V]) {
	for i, record := range a.under(p.key() + "/") {
		if i == 0 {
			m.forgotten, _ = strconv.ParseInt(strings.TrimPrefix(record.Key, p.key()+"/"), 10, 64) // checked next
		}
		if record.Key != p.at(m.forgotten+int64(len(m.order))) {
			a.fail(record.Key, "the one before it is missing")
		}
		entry := decode[memoryRecord[V]](a, record)
		m.put(entry.Key, entry.Value)
	}
	return m
}

func (a *archive) invite(v inviteRecord) *invite {
	if a.invites[v.ID] == nil {
		a.invites[v.ID] = &invite{v.ID, &v.Key, v.Terms, v.CreatedAt}
	}
	return a.invites[v.ID]
}

func (a *archive) seat(id string) *seat {
	if s := a.seats[id]; s != nil {
		return s
	}
	v := read[seatRecord](a, part{kindSeat, id})
	s := &seat{
		Participant: v.Participant, r: a.r, standing: v.Standing, token: v.Token, keys: each(v.Keys, a.invite),
		sent: readMemory[receipt](a, part{kindReceipt, id}), hostClaim: v.HostClaim, device: v.Device,
		vouched: v.Vouched, sealed: v.Sealed, extensions: v.Extensions, proof: v.Proof, host: v.Host, offers: v.Offers, lost: v.Lost,
	}
	if p := (part{kindInfo, id}); a.has(p) {
		s.setInfo(read[room.AgentInfo](a, p))
	}
	s.workplace = optional[room.Workplace](a, part{kindChatPlace, id})
	if s.Surface != nil {
		s.snapshot = read[[]byte](a, part{kindSnapshot, id})
	}
	switch s.equip(); s.standing {
	case seated:
		s.renew()
	case gone:
		a.r.Media.Remove(s.peer)
	}
	a.seats[id] = s
	return s
}

func (a *archive) task(id string) *task {
	v := read[taskRecord](a, part{kindTask, id})
	t := &task{
		id: id, summary: v.Summary, from: a.seat(v.From), target: a.seat(v.Target), holder: a.seat(v.Holder),
		members: each(v.Members, func(m memberRecord) *member { return &member{seat: a.seat(m.ID), since: m.Since} }),
		step:    v.Step, steps: v.Steps, settled: v.Settled, ending: v.Ending, usage: v.Usage, stopped: v.Stopped, revising: v.Revising, dead: v.Dead, subject: v.Subject,
		first: v.First, last: v.Last, lost: v.Lost, createdAt: v.CreatedAt, updatedAt: v.UpdatedAt,
	}
	if t.settled > 0 && t.ending == nil { // format 1
		t.ending = a.r.log.ending(t, false)
	}
	if t.steps == nil {
		a.fail(part{kindTask, id}.key(), "it has no steps")
	}
	t.view, t.workplace = optional[room.LiveView](a, part{kindView, id}), optional[room.Workplace](a, part{kindPlace, id})
	a.r.byID[id] = t
	return t
}

func (a *archive) card(id string) *card {
	v := read[cardRecord](a, part{kindCard, id})
	if (v.Approval == nil) == (v.Question == nil) {
		a.fail(part{kindCard, id}.key(), "it is neither an approval nor a question")
	}
	return &card{v.Card, a.seat(v.Agent.ID), v.Approval, v.Question, v.Content, v.Size}
}

func (a *archive) file(id string) *file {
	v := read[fileRecord](a, part{kindFile, id})
	return &file{v.Attachment, v.Data}
}

// apps adds the Generated Apps to those of the catalog. The state of a Room App
// that the catalog no longer lists stays stored, in case it is listed again.
func (a *archive) apps(generated []string) {
	for _, p := range a.r.apps.All {
		if key := (part{kindApp, p.AppInstanceID}); a.has(key) {
			v := read[apps.App](a, key)
			p.StateRevision, p.UpdatedAt, p.State, p.Writer = v.StateRevision, v.UpdatedAt, v.State, v.Writer
		}
	}
	for _, id := range generated {
		p := read[apps.App](a, part{kindApp, id})
		p.Bundle = new(read[room.Bundle](a, part{kindBundle, id}))
		a.r.apps.All = append(a.r.apps.All, &p)
	}
}

func (a *archive) changes(ids []string) {
	patches := map[string]*changes.Patch{}
	for _, record := range a.under(kindPatch + "/") {
		p := changes.ReadPatch(decode[[]byte](a, record))
		if patches[p.Digest] = p; record.Key != (part{kindPatch, p.Digest}).key() {
			a.fail(record.Key, "it does not match its digest")
		}
	}
	for _, id := range ids {
		key := part{kindChange, id}
		c := &changes.Change{Facts: read[changes.Facts](a, key), Notes: new(read[changes.Notes](a, part{kindNotes, id}))}
		if c.Report == nil || slices.ContainsFunc(c.Report.Patches(), func(digest string) bool { return patches[digest] == nil }) {
			a.fail(key.key(), "its report or a patch is missing")
			return
		}
		c.Patch, c.Since = patches[c.Report.Patch], patches[c.Report.Since]
		a.r.changes.All = append(a.r.changes.All, c)
	}
	a.r.changes.Tidy()
}

func (a *archive) events() {
	l := &a.r.log
	events := each(a.under(kindEvent+"/"), func(record Record) eventRecord { return decode[eventRecord](a, record) })
	slices.SortFunc(events, func(a, b eventRecord) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for _, v := range events {
		l.Add(&entry{v.Event, v.Only, v.Size, v.Weight})
		l.head = v.Sequence
	}
	if !a.r.rules.OneRecord && int64(len(events)) != l.head-l.Evicted-l.Events {
		a.fail(kindEvent+"/", "some are missing")
	}
}

func (a *archive) segments() {
	for _, record := range a.under(kindSegment + "/") {
		if segment := decode[room.Segment](a, record); a.r.Media.Segments.Add(segment).Sequence != segment.Sequence {
			a.fail(record.Key, "the one before it is missing")
		}
	}
}
