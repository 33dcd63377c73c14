package web

import (
	"reflect"
	"slices"

	"free4chat-agent/room"
)

// setting is a screen less all that moves with each message and each word of a
// draft. What surrounds the conversation is rendered from it alone, and so only
// when it has changed. That is most of a page, and most of the cost of one.
type setting struct{ *screen }

func (s *screen) setting() setting {
	still := *s
	still.Events, still.HasMore, still.Truncated = nil, false, false
	still.Now, still.Cursor, still.Version, still.LastChat = 0, 0, 0, 0
	still.Participants = edited(s.Participants, func(p *room.Participant) { p.LastSeenAt = 0 })
	still.Agents = edited(s.Agents, func(a *room.AgentState) { a.Progress = nil })
	still.Tasks = edited(s.Tasks, func(t *room.Task) { t.LastSequence, t.UpdatedAt, t.Usage = 0, 0, room.Usage{} })
	still.findTask()
	return setting{&still}
}

func edited[T any](list []T, edit func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}

// same compares the two fields from which a screen's others follow.
func (s setting) same(other setting) bool {
	return other.screen != nil && s.Place == other.Place && reflect.DeepEqual(&s.State, &other.State)
}

// surroundings returns the regions that are not the conversation's.
func (s setting) surroundings() map[string][]block {
	people := s.people()
	return map[string][]block{
		"places":      s.whole("places"),
		"more-places": s.whole("more-places"),
		"roster":      s.whole("roster"),
		"header":      s.whole("header"),
		"notices":     s.notices(),
		"people":      {{key: "people", template: "people", data: people}},
		"invites":     people.invites(),

		"callers":   s.callers(),
		"listeners": s.listeners(),
		"speech":    s.speechMenu(),
	}
}
