package web

import (
	"cmp"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// namesakes has the names shown for participants whose own is taken, by id.
type namesakes map[string]string

// namesakesOf leaves a name to whoever joined first. The others get the start of
// their id after it, which stays the same whoever comes and goes.
func namesakesOf(everyone []room.Participant) namesakes {
	slices.SortStableFunc(everyone, func(a, b room.Participant) int { return cmp.Compare(a.JoinedAt, b.JoinedAt) })
	shown, taken := namesakes{}, map[string]bool{}
	fold := func(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }
	for _, p := range everyone {
		for taken[fold(p.Name)] {
			p.Name += " #" + p.ID[:4]
			shown[p.ID] = p.Name
		}
		taken[fold(p.Name)] = true
	}
	return shown
}

func (n namesakes) rename(authors ...*room.Author) {
	for _, a := range authors {
		a.Name = cmp.Or(n[a.ID], a.Name)
	}
}

// renameReviewers renames those whom a review page names.
func (n namesakes) renameReviewers(c *room.Change) {
	if len(n) == 0 {
		return
	}
	c.Readers = edited(c.Readers, func(a *room.Author) { n.rename(a) })
	c.Approvals = edited(c.Approvals, func(a *room.ChangeApproval) { a.Name = cmp.Or(n[a.ID], a.Name) })
	c.Threads = edited(c.Threads, func(t *room.Thread) {
		t.Replies = edited(t.Replies, func(r *room.Reply) { n.rename(&r.Author) })
	})
}

// tellApart gives everyone in s a name of their own.
func tellApart(s *room.State) namesakes {
	n := namesakesOf(slices.Concat(s.Participants, s.Away))
	if len(n) == 0 {
		return nil
	}
	n.rename(&s.You)
	s.Participants = edited(s.Participants, func(p *room.Participant) { n.rename(&p.Author) })
	s.Away = edited(s.Away, func(p *room.Participant) { n.rename(&p.Author) })
	s.Callers = edited(s.Callers, func(c *room.Caller) { n.rename(&c.Author) })
	s.Tasks = edited(s.Tasks, func(t *room.Task) { n.rename(&t.From, &t.Holder) })
	s.Approvals = edited(s.Approvals, func(a *room.Approval) { n.rename(&a.Agent) })
	s.Questions = edited(s.Questions, func(q *room.OpenQuestion) { n.rename(&q.Agent) })
	s.Changes = edited(s.Changes, func(c *room.Change) { n.rename(&c.Agent) })
	s.Events = edited(s.Events, func(e *room.Event) { n.rename(&e.Participant) })
	return n
}
