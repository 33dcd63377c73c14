package model

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Thread ties together the requests of one conversation, which are made one at
// a time. It keeps their messages encoded, so that a step costs only what it
// adds. The messages may still change in any way between requests.
type Thread struct {
	ID string // lets a provider route them to one cache

	form     form
	messages []Message // those that wire holds
	wire     []byte    // never overwritten, since a request may still be reading it
	turns    []turnEnd
	bare     int // the thoughts of this many first messages were refused
}

// A turn is a run of messages from one side: the model's, or all the others.
type turnEnd struct{ messages, bytes int }

// form is all that decides how a turn is encoded, apart from its messages.
type form struct {
	provider, model, route string
	asText, actions        bool // JSON mode, and whether it offers tools
	fold                   bool
	needs                  Need
}

// Transcript returns the attempt's messages as JSON values, each followed by a
// comma, in one piece for each of the last three turns and one for all before.
// Only the turns that are new to the thread are given to encode, which route names.
func (a Attempt) Transcript(route string, encode func(turn []Message) []any) ([][]byte, error) {
	t, f := a.Thread, form{a.Provider, a.Name, route, a.asText, a.actions, a.fold, a.Needs}
	same := 0
	for same < min(len(t.messages), len(a.Messages)) && t.messages[same].same(&a.Messages[same]) {
		same++
	}
	if t.bare = min(t.bare, same); t.form != f {
		t.form, same = f, 0
	}
	t.rewind(a.Messages, same)

	for start := len(t.messages); start < len(a.Messages); start = len(t.messages) {
		end := start + 1
		for continues(a.Messages, end) {
			end++
		}
		for _, v := range encode(f.shape(a.Messages[start:end], start < t.bare)) {
			data, err := json.Marshal(v)
			if err != nil {
				return nil, Errorf(Misconfigured, "Cannot encode the conversation for %s (%v). Start a new Task.", a.Label(), err)
			}
			t.wire = append(append(t.wire, data...), ',')
		}
		for _, m := range a.Messages[start:end] {
			m.Calls, m.Images = slices.Clone(m.Calls), slices.Clone(m.Images)
			t.messages = append(t.messages, m)
		}
		t.turns = append(t.turns, turnEnd{end, len(t.wire)})
	}

	var pieces [][]byte
	from := 0
	for _, end := range t.turns[max(0, len(t.turns)-4):] {
		pieces, from = append(pieces, t.wire[from:end.bytes]), end.bytes
	}
	return pieces, nil
}

// rewind keeps the turns that are whole within the first n of messages.
func (t *Thread) rewind(messages []Message, n int) {
	var end turnEnd
	for ; len(t.turns) > 0; t.turns = t.turns[:len(t.turns)-1] {
		if last := t.turns[len(t.turns)-1]; last.messages <= n && !continues(messages, last.messages) {
			end = last
			break
		}
	}
	t.messages = t.messages[:end.messages]
	if end.bytes < len(t.wire) {
		t.wire = slices.Clip(t.wire[:end.bytes])
	}
}

// forgetThoughts withholds those sent so far, for good. It reports whether
// there were any.
func (t *Thread) forgetThoughts() bool {
	had := slices.ContainsFunc(t.messages[t.bare:], func(m Message) bool { return m.Thoughts != nil })
	t.bare, t.form = len(t.messages), form{}
	return had
}

// continues reports whether message i is in the turn of the one before it.
func continues(messages []Message, i int) bool {
	return i < len(messages) && (messages[i].Role == Assistant) == (messages[i-1].Role == Assistant)
}

// same takes no longer for long texts, as long as they share their bytes.
func (m *Message) same(o *Message) bool {
	return m.Role == o.Role && m.Text == o.Text && m.CallID == o.CallID && m.Tool == o.Tool && m.Failed == o.Failed && m.Thoughts == o.Thoughts &&
		slices.EqualFunc(m.Calls, o.Calls, func(a, b ToolCall) bool { return a.ID == b.ID && a.Name == b.Name && bytes.Equal(a.Args, b.Args) }) &&
		slices.EqualFunc(m.Images, o.Images, func(a, b Image) bool { return a.MIME == b.MIME && bytes.Equal(a.Data, b.Data) })
}

// shape returns a turn as this model is to be given it.
func (f form) shape(turn []Message, bare bool) []Message {
	var shaped []Message
	for _, m := range turn {
		if t := m.Thoughts; t != nil && (bare || t.Provider != f.provider || t.Model != f.model) {
			m.Thoughts = nil
		}
		if f.asText {
			m = asText(m, f.actions)
		}
		n := len(shaped) - 1
		if !f.fold || n < 0 || m.Role != User || shaped[n].Role == ToolResult && m.Images != nil {
			shaped = append(shaped, m)
			continue
		}
		shaped[n].Text += "\n\n" + m.Text
		shaped[n].Images = slices.Concat(shaped[n].Images, m.Images)
	}
	return shaped
}
