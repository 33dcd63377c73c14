package handoff

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"slices"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/room"
)

const (
	tokenLife     = 5 * time.Minute
	maxTokens     = 64 // of sessions, and of projects
	maxPageTokens = 8

	// What a Room takes in one result.
	pageSize    = 10
	maxProjects = 24
	maxLabel    = 256
	maxID       = 128
	maxChoices  = 32
	maxOptions  = 16
)

// Query is a position in the Harness's list of sessions.
type Query struct {
	Cwd    string // empty for all projects
	Cursor string // the Harness's
	skip   int
}

type token struct {
	value, human string
	until        time.Time
	sessionID    string
	Query
}

type tokens []token

func (ts tokens) find(now time.Time, human, value string) (token, bool) {
	i := slices.IndexFunc(ts, func(t token) bool { return t.value == value && t.human == human && now.Before(t.until) })
	if i < 0 {
		return token{}, false
	}
	return ts[i], true
}

func (ts *tokens) remove(value string) {
	*ts = slices.DeleteFunc(*ts, func(t token) bool { return t.value == value })
}

// issue returns a token for what t names, renewing the one that the Human has.
func (ts *tokens) issue(now time.Time, t token, limit int) string {
	t.value, t.until = rand.Text(), now.Add(tokenLife)
	for _, old := range *ts {
		if old.human == t.human && old.sessionID == t.sessionID && old.Query == t.Query {
			t.value = old.value
		}
	}
	ts.remove(t.value)
	*ts = appendBounded(*ts, t, limit)
	return t.value
}

// Query resolves the tokens of a list control.
func (cs *Choices) Query(now time.Time, c *room.SessionControl) (Query, error) {
	t, ok := token{}, true
	if c.PageToken != "" {
		t, ok = cs.pages.find(now, c.HumanParticipantID, c.PageToken)
	} else if c.ProjectToken != "" {
		t, ok = cs.projects.find(now, c.HumanParticipantID, c.ProjectToken)
	}
	if !ok {
		return Query{}, Expired
	}
	return t.Query, nil
}

// Listing is what the Harness answered to a Query, less what is hidden.
type Listing struct {
	Sessions   []acp.SessionInfo // with their titles redacted
	NextCursor string
	Projects   []string // the directories on offer
}

// Page returns the part of a listing that the query asked for.
func (cs *Choices) Page(now time.Time, human string, q Query, l Listing) room.SessionResult {
	project := func(cwd string) room.ProjectEntry {
		return room.ProjectEntry{
			Token: cs.projects.issue(now, token{human: human, Query: Query{Cwd: cwd}}, maxTokens),
			Label: label(filepath.Base(cwd), maxLabel),
		}
	}
	var page room.SessionResult
	for _, cwd := range l.Projects {
		if entry := project(cwd); !slices.Contains(page.Projects, entry) {
			if page.Projects = append(page.Projects, entry); len(page.Projects) == maxProjects {
				break
			}
		}
	}
	rest := l.Sessions[min(q.skip, len(l.Sessions)):]
	for _, s := range rest[:min(len(rest), pageSize)] {
		in := project(s.Cwd)
		entry := room.SessionEntry{
			Token: cs.sessions.issue(now, token{human: human, sessionID: s.ID, Query: Query{Cwd: s.Cwd}}, maxTokens),
			Title: label(cmp.Or(s.Title, "Untitled session"), maxLabel), ProjectToken: in.Token, ProjectLabel: in.Label,
		}
		if updated, err := time.Parse(time.RFC3339, s.UpdatedAt); err == nil {
			entry.UpdatedAt = updated.Format(time.RFC3339)
		}
		page.Sessions = append(page.Sessions, entry)
	}
	next := Query{Cwd: q.Cwd, Cursor: l.NextCursor}
	if len(rest) > pageSize {
		next = Query{Cwd: q.Cwd, Cursor: q.Cursor, skip: q.skip + pageSize}
	}
	if page.HasMore = next.Cursor != "" || next.skip > 0; page.HasMore {
		page.NextPageToken = cs.pages.issue(now, token{human: human, Query: next}, maxPageTokens)
	}
	return page
}

func label(text string, limit int) string { return room.Cut(plain.Line(text), limit) }

// Controls returns what of a session's controls can be offered in a Room. An
// id that a Room would refuse is left out, since it cannot be shortened.
func Controls(c acp.Controls) room.HarnessControls {
	var offer room.HarnessControls
	for _, m := range usable(c.Modes) {
		offer.Modes = append(offer.Modes, room.Mode{ID: m.Value, Name: m.Name, Description: m.Description})
	}
	if validID(c.Mode) {
		offer.CurrentModeID = c.Mode
	}
	for _, o := range c.Options {
		if !validID(o.ID) || o.Category == "mode" || len(offer.ConfigOptions) == maxOptions {
			continue
		}
		option := room.ConfigOption{
			ID: o.ID, Name: label(o.Name, maxID), Description: label(o.Description, maxLabel),
			Category: label(o.Category, 64), Type: "select", CurrentValue: label(o.Current, maxID),
		}
		for _, v := range usable(o.Choices) {
			option.Options = append(option.Options, room.ConfigValue(v))
		}
		if option.Options != nil {
			offer.ConfigOptions = append(offer.ConfigOptions, option)
		}
	}
	return offer
}

func usable(choices []acp.Choice) (kept []acp.Choice) {
	for _, c := range choices {
		if validID(c.Value) && len(kept) < maxChoices {
			kept = append(kept, acp.Choice{Value: c.Value, Name: label(c.Name, maxID), Description: label(c.Description, maxLabel)})
		}
	}
	return kept
}

func validID(id string) bool { return id != "" && label(id, maxID) == id }

// Offered reports whether the choice's mode and options are all on offer.
func (c Choice) Offered(offer room.HarnessControls) bool {
	if c.Mode != "" && !slices.ContainsFunc(offer.Modes, func(m room.Mode) bool { return m.ID == c.Mode }) {
		return false
	}
	for id, value := range c.Options {
		if !slices.ContainsFunc(offer.ConfigOptions, func(o room.ConfigOption) bool {
			return o.ID == id && slices.ContainsFunc(o.Options, func(v room.ConfigValue) bool { return v.Value == value })
		}) {
			return false
		}
	}
	return true
}
