package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
)

// The views of a Room.
const (
	viewChat   = "chat"
	viewTask   = "task"
	viewInbox  = "inbox"
	viewNew    = "new"
	viewReview = "review"
)

const (
	// A view starts with one part of its history, and gains another on request.
	pageOfHistory = 100
	partBytes     = 1 << 20
	// spareParts is how far it grows by itself before its oldest events give way.
	spareParts = 3
)

// place is where in a Room a person is.
type place struct {
	View   string `json:"view"`             // empty leaves the choice to us
	Task   string `json:"task,omitempty"`   // viewTask
	Agent  string `json:"agent,omitempty"`  // viewNew
	Change string `json:"change,omitempty"` // viewReview
	Since  bool   `json:"since,omitempty"`  // viewReview: only what the latest revision altered
	// From is the oldest sequence on show. It stays put as events arrive, so
	// that nothing is taken from under a reader, until the view is full.
	From  int64 `json:"from,omitempty"`
	asked int   // how many earlier parts, or further pages of files
}

// screen is a Room as one person sees it from one place. Templates read it.
type screen struct {
	room.State
	Place   place
	Task    *task    // that of viewTask, if the Room has it
	Reading *reading // that of viewReview, if the Room has the Change
	Waiting []waiting
	// LastChat is the sequence of the newest event outside any Task.
	LastChat int64

	human  *server.Human
	origin string
}

// look reads the Room, and fills in what at leaves open.
func look(human *server.Human, origin string, at place, earlier bool) (*screen, error) {
	lastChat := room.Query{Scope: room.RoomScope, Limit: 1}
	events, _, err := human.Events(lastChat)
	if err != nil {
		return nil, err
	}
	s := &screen{Place: at, human: human, origin: origin}
	if len(events) > 0 {
		s.LastChat = events[0].Sequence
	}
	if at.View != viewChat && at.View != viewTask { // those read the Room with their history
		if s.State, err = human.State(lastChat); err != nil {
			return nil, err
		}
		if !slices.Contains([]string{viewInbox, viewNew, viewTranscript, viewReview}, at.View) {
			s.Place = s.landing()
		}
	}
	if s.Place.View == viewChat || s.Place.View == viewTask {
		if err := s.readHistory(earlier); err != nil {
			return nil, err
		}
	}
	names := tellApart(&s.State)
	s.Tasks, s.Waiting = s.tasksOnTrial(), s.waiting()
	s.findTask()
	if s.Place.View == viewReview {
		if earlier {
			s.Place.asked++
		}
		s.Reading = s.read(names)
	}
	return s, nil
}

func (s *screen) findTask() {
	if i := slices.IndexFunc(s.Tasks, func(t room.Task) bool { return t.RequestID == s.Place.Task }); i >= 0 {
		s.Task = &task{s.Tasks[i], s}
	}
}

// landing picks the most useful place for someone who has just arrived.
func (s *screen) landing() place {
	switch waiting := s.waiting(); {
	case len(waiting) > 1:
		return place{View: viewInbox}
	case len(waiting) == 1 && waiting[0].task != "":
		return place{View: viewTask, Task: waiting[0].task}
	case s.LastChat > 0:
		return place{View: viewChat}
	case len(s.Tasks) > 0:
		return place{View: viewTask, Task: s.Tasks[len(s.Tasks)-1].RequestID}
	case s.CanWrite():
		return place{View: viewNew}
	}
	return place{View: viewChat}
}

func (s *screen) readHistory(earlier bool) error {
	scope := room.Scope(s.Place.Task)
	if s.Place.From <= 0 || earlier {
		page, more, err := s.human.Events(room.Query{Scope: scope, Before: s.Place.From, Limit: pageOfHistory, Bytes: partBytes})
		if err != nil {
			return err
		}
		if s.Place.From = 1; more {
			s.Place.From = page[0].Sequence
		}
		if earlier {
			s.Place.asked++
		}
	}
	before, _, err := s.human.Events(room.Query{Scope: scope, Before: s.Place.From, Limit: 1})
	if err != nil {
		return err
	}
	s.State, err = s.human.State(room.Query{Scope: scope, After: s.Place.From - 1, Bytes: (spareParts + s.Place.asked) * partBytes})
	if s.HasMore {
		s.Place.From = s.Events[0].Sequence
	}
	s.HasMore = s.HasMore || len(before) > 0
	return err
}

// whole returns a region that is one template of the screen.
func (s *screen) whole(template string) []block {
	return []block{{key: template, template: template, data: s}}
}

// conversation returns the regions that any message may change.
func (s *screen) conversation() map[string][]block {
	var feed []block
	switch {
	case s.Place.View == viewInbox:
		feed = s.whole("inbox")
	case s.Place.View == viewNew:
		feed = s.whole("new-task")
	case s.Place.View == viewTranscript:
		feed = s.transcript()
	case s.Place.View == viewReview:
		feed = s.Reading.feed()
	case s.Place.View == viewTask && s.Task == nil:
		feed = s.whole("no-task")
	default:
		feed = s.feed()
	}
	type link struct {
		Href    string
		Last    int64
		Current bool
	}
	chat := link{s.Href(viewChat), s.LastChat, s.Place.View == viewChat}
	return map[string][]block{
		"chat-link": {{key: "chat", template: "chat-link", data: chat, stamp: chat}},
		"tasks":     s.taskLinks(),
		"feed":      feed,
		"threads":   s.Reading.threads(),
		"decision":  s.Reading.decide(),
	}
}

// CanWrite reports whether the person may talk, start Tasks and answer.
func (s *screen) CanWrite() bool { return s.You.Role != room.Viewer }

// Href returns the address of a view, with further pairs of a key and a value.
func (s *screen) Href(view string, pairs ...string) string {
	query := url.Values{"id": {s.RoomID}}
	if view != viewTask { // which its "task" implies
		query.Set("view", view)
	}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return "/room?" + query.Encode()
}

func (s *screen) project() string {
	for _, a := range s.AgentList() {
		if a.Project != "" {
			return a.Project
		}
	}
	return ""
}

// Title names the Room after its Agents' project, since its id means nothing.
func (s *screen) Title() string {
	if s.Owned {
		return cmp.Or(s.project(), "Room")
	}
	return cmp.Or(s.project(), s.RoomID)
}

// Heading names the place.
func (s *screen) Heading() string {
	switch {
	case s.Task != nil:
		return s.Task.Title()
	case s.Reading != nil:
		return s.Reading.Title()
	case s.Place.View == viewReview:
		return "Change"
	case s.Place.View == viewTask:
		return "Task"
	case s.Place.View == viewInbox:
		return "Inbox"
	case s.Place.View == viewNew:
		return "New Task"
	case s.Place.View == viewTranscript:
		return "Live Transcript"
	}
	return "Room chat"
}

// headline returns the first line of a text, short enough for a list.
func headline(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return plain.Cut(strings.TrimSpace(line), 160)
}

// waiting is something that waits for a person.
type waiting struct {
	Key      string    `json:"key"` // that of its block in the feed
	Title    string    `json:"title"`
	Href     string    `json:"href"`
	Yours    bool      `json:"yours"` // this person can settle it
	Kind     room.Need `json:"kind"`
	From     string    `json:"from"`
	Where    string    `json:"-"`
	Detail   string    `json:"-"` // what tells it from another of the same Title
	Deadline int64     `json:"-"`

	task     string
	sequence int64
}

func (s *screen) waiting() []waiting {
	var all []waiting
	add := func(kind room.Need, title string, c room.Card, askedID string) {
		w := waiting{
			Key: eventKey(c.Sequence), Kind: kind, Title: plain.Line(headline(title)), From: plain.Line(c.Agent.Name), Yours: kind.For(s.You, askedID),
			Href: s.Href(viewChat), Where: "Room chat", Deadline: c.ExpiresAt, task: c.TaskRequestID, sequence: c.Sequence,
		}
		if i := slices.IndexFunc(s.Tasks, func(t room.Task) bool { return t.RequestID == c.TaskRequestID }); i >= 0 {
			w.Href, w.Where = s.Href(viewTask, "task", c.TaskRequestID), headline(s.Tasks[i].Summary)
		}
		all = append(all, w)
	}
	for _, a := range s.Approvals {
		add(room.NeedApproval, a.Title, a.Card, "")
		all[len(all)-1].Detail = subject(a)
	}
	for _, q := range s.Questions {
		add(room.NeedQuestion, q.Text, q.Card, "")
	}
	for _, t := range s.Tasks {
		if (task{t, s}).AwaitsHuman() {
			add(room.NeedRequest, t.Summary, room.Card{TaskRequestID: t.RequestID, Agent: t.From, Sequence: t.Sequence}, t.Holder.ID)
		}
	}
	for _, c := range s.Changes {
		if c.Ready() {
			view := &changeView{c, s}
			add(room.NeedChange, view.Title(), room.Card{TaskRequestID: c.TaskRequestID, Agent: c.Agent, Sequence: c.Sequence}, "")
			w := &all[len(all)-1]
			voted := slices.Contains(c.ApprovedBy, s.You.ID) && len(c.ApprovedBy) < c.Needed
			w.Href, w.Yours = view.Href(), w.Yours && !voted
		}
	}
	slices.SortFunc(all, func(a, b waiting) int { return cmp.Compare(a.sequence, b.sequence) })
	return all
}

// subject returns an approval's command or files, unless its title has them.
func subject(a room.Approval) string {
	var paths []string
	for _, f := range cmp.Or(a.Review, &room.Review{}).Files {
		paths = append(paths, f.Path)
	}
	if text := headline(cmp.Or(a.Command, strings.Join(paths, ", "))); !strings.Contains(a.Title, text) {
		return text
	}
	return ""
}

// WaitingFor returns what this person can settle, or what only others can.
func (s *screen) WaitingFor(you bool) []waiting {
	return slices.DeleteFunc(slices.Clone(s.Waiting), func(w waiting) bool { return w.Yours != you })
}
