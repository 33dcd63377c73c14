// Package changes holds a Room's Changes as a plain value: what each Runtime
// last reported, the patches, and what people have written on them. It decides
// nothing about a Change, and knows neither Tasks nor roles.
//
// What a Change points to is replaced, never written through, because it leaves
// the Room.
package changes

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

const (
	// MaxPatchBytes bounds all the patches of a Room. Those of Changes that no
	// longer wait make way, oldest first.
	MaxPatchBytes = 256 << 20
	// maxBytes bounds the reports and Notes, past which no report may grow.
	maxBytes = 64 << 20
	// maxEnded bounds the Changes that no longer wait.
	maxEnded = 256
	// looseLife is how long a patch is kept for a report that names it.
	looseLife = 2 * room.PatchTimeout
	maxLoose  = 2 * room.MaxWaitingChanges

	patchGone = "The Room no longer keeps this patch."
)

// Facts is what the Room knows of a Change, apart from patches and Notes.
type Facts struct {
	Report    *room.ChangeReport   `json:"report"`
	Bytes     int                  `json:"bytes"` // of the Report as JSON
	Agent     room.Author          `json:"agent"`
	Sequence  int64                `json:"sequence"` // of the event that announced the revision
	UpdatedAt int64                `json:"updatedAt"`
	Pending   *room.ChangeApproval `json:"pending,omitempty"`
	Alerted   bool                 `json:"alerted,omitempty"` // of this revision
}

// Change is one Change.
type Change struct {
	Facts
	Notes        *Notes
	Patch, Since *Patch // nil where the Report names none
}

// Ends reports whether a report lands or discards the Change. No limit refuses
// that, since it is how space is made.
func (c *Change) Ends(report *room.ChangeReport) bool {
	return c.Report.State.Waits() && !report.State.Waits()
}

// Changes are those of one Room. The zero value has none.
type Changes struct {
	All []*Change // oldest first

	bytes   int // of All, less their patches
	patches int // bytes of every patch, loose ones included
	loose   map[string]loose
	readers []*reader
}

// loose is a patch that no report has named yet.
type loose struct {
	*Patch
	at time.Time
}

type reader struct {
	changeID string
	*room.Author
}

var errUnknown = room.CodeUnknownChange.Because("This Room has no such Change, or no longer keeps it.")

// Find returns the Change with an id.
func (cs *Changes) Find(id string) (*Change, error) {
	if c := seq.Find(cs.All, func(c *Change) bool { return c.Report.ChangeID == id }); c != nil {
		return c, nil
	}
	return nil, errUnknown
}

// Waiting returns the Changes that wait in a Task.
func (cs *Changes) Waiting(taskID string) (waiting []*Change) {
	for _, c := range cs.All {
		if c.Report.TaskRequestID == taskID && c.Report.State.Waits() {
			waiting = append(waiting, c)
		}
	}
	return waiting
}

// Bytes estimates the memory that the Changes take.
func (cs *Changes) Bytes() int { return cs.bytes + cs.patches }

// Patches returns those that a report names, by digest.
func (cs *Changes) Patches() map[string]*Patch {
	named := map[string]*Patch{}
	for _, c := range cs.All {
		for _, p := range []*Patch{c.Patch, c.Since} {
			if p != nil {
				named[p.Digest] = p
			}
		}
	}
	return named
}

// Tidy drops the oldest of too many ended Changes, and counts what is left.
// Whoever adds to All must call it.
func (cs *Changes) Tidy() {
	ended := 0
	cs.bytes, cs.patches = 0, 0
	for i, c := range slices.Backward(cs.All) {
		if !c.Report.State.Waits() {
			if ended++; ended > maxEnded {
				cs.All = slices.Delete(cs.All, i, i+1)
				continue
			}
		}
		cs.bytes += c.Bytes + c.Notes.Bytes
	}
	for _, p := range cs.Patches() {
		cs.patches += len(p.Text)
	}
	for _, p := range cs.loose {
		cs.patches += len(p.Text)
	}
}

// AddPatch keeps a patch for the report that is to name it.
func (cs *Changes) AddPatch(p *Patch, now time.Time) error {
	if cs.patch(p.Digest) != nil {
		return nil
	}
	maps.DeleteFunc(cs.loose, func(_ string, l loose) bool { return now.Sub(l.at) > looseLife })
	cs.Tidy()
	for _, c := range cs.All {
		if cs.patches+len(p.Text) > MaxPatchBytes && !c.Report.State.Waits() && c.Patch != nil {
			report := *c.Report
			report.Patch, report.Since, report.NoPatch = "", "", patchGone
			c.Report, c.Patch, c.Since = &report, nil, nil
			cs.Tidy()
		}
	}
	if cs.patches+len(p.Text) > MaxPatchBytes || len(cs.loose) >= maxLoose {
		return room.CodeOverBudget.Because("The patches that wait in a Room may have %d MiB in all. Land or discard a Change.", MaxPatchBytes>>20)
	}
	if cs.loose == nil {
		cs.loose = map[string]loose{}
	}
	cs.loose[p.Digest] = loose{p, now}
	cs.patches += len(p.Text)
	return nil
}

func (cs *Changes) patch(digest string) *Patch {
	if l, ok := cs.loose[digest]; ok {
		return l.Patch
	}
	return cs.Patches()[digest]
}

// Missing returns the digests of the patches that a report names and the Room lacks.
func (cs *Changes) Missing(report *room.ChangeReport) []string {
	return slices.DeleteFunc(report.Patches(), func(digest string) bool { return cs.patch(digest) != nil })
}

// Put takes a clean report that is Missing nothing. If continues is not nil, the
// report's Change takes its place and its Notes. revised says that the revision
// is one that the Room had not heard of.
func (cs *Changes) Put(report *room.ChangeReport, continues *Change) (c *Change, revised bool, err error) {
	c, _ = cs.Find(report.ChangeID)
	others := slices.DeleteFunc(slices.Clone(cs.All), func(o *Change) bool { return o == c || o == continues || !o.Report.State.Waits() })
	if report.State.Waits() && len(others) >= room.MaxWaitingChanges {
		return nil, false, room.Refuse("too_many_changes", "%d Changes wait in this Room, which is the limit. Land or discard one.", room.MaxWaitingChanges)
	}
	encoded, _ := json.Marshal(report) // plain data
	if grows := c == nil || len(encoded) > c.Bytes && !c.Ends(report); grows && cs.bytes+len(encoded) > maxBytes {
		return nil, false, room.CodeOverBudget.Because("The reports and comments of a Room's Changes may have %d MiB in all.", maxBytes>>20)
	}
	patch, since := cs.patch(report.Patch), cs.patch(report.Since)
	if c == nil {
		c = &Change{Notes: &Notes{}}
		cs.All = append(cs.All, c)
		if continues != nil {
			c.Notes, c.Patch = continues.Notes, continues.Patch
		}
	}
	if revised = c.Report == nil || c.Report.Digest != report.Digest; revised {
		c.Notes, c.Alerted = c.Notes.follow(c.Patch, patch), false
	}
	c.Report, c.Bytes, c.Patch, c.Since, c.Pending = report, len(encoded), patch, since, nil
	delete(cs.loose, report.Patch)
	delete(cs.loose, report.Since)
	cs.Drop(func(o *Change) bool { return o == continues })
	return c, revised, nil
}

// Drop removes the Changes that match, and the patches that only they named.
func (cs *Changes) Drop(match func(*Change) bool) {
	cs.All = slices.DeleteFunc(cs.All, match)
	cs.Tidy()
}

// Annotate replaces the Notes of a Change.
func (cs *Changes) Annotate(c *Change, notes *Notes) {
	cs.bytes += notes.Bytes - c.Notes.Bytes
	c.Notes = notes
}

// Read shows someone as reading a Change, until stop is called.
func (cs *Changes) Read(changeID string, who *room.Author) (stop func()) {
	r := &reader{changeID, who}
	cs.readers = append(cs.readers, r)
	return func() { cs.readers = seq.Without(cs.readers, r) }
}

// View returns the Changes as one Human sees them.
func (cs *Changes) View(humanID string) []room.Change {
	views := make([]room.Change, len(cs.All))
	for i, c := range cs.All {
		views[i] = room.Change{
			ChangeReport: *c.Report, Agent: c.Agent, Sequence: c.Sequence, UpdatedAt: c.UpdatedAt, Pending: c.Pending,
			ApprovedBy: approvedBy(c.Report.Approvals), Threads: c.Notes.Threads, Viewed: c.Notes.Viewed[humanID],
		}
		for _, r := range cs.readers {
			if r.changeID == c.Report.ChangeID && r.ID != humanID && !slices.Contains(views[i].Readers, *r.Author) {
				views[i].Readers = append(views[i].Readers, *r.Author)
			}
		}
	}
	return views
}

func approvedBy(approvals []room.ChangeApproval) []string {
	most, byAction := []string{}, map[room.ChangeAction][]string{}
	for _, a := range approvals {
		if byAction[a.Action] = append(byAction[a.Action], a.ID); len(byAction[a.Action]) > len(most) {
			most = byAction[a.Action]
		}
	}
	return most
}
