package loop

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"free4chat-agent/harness/history"
	"free4chat-agent/harness/model"
)

// Conversation is what a model has been told and has said. It serves one run
// at a time.
type Conversation struct {
	// Preamble is a digest of the model, prompt and tools under which the
	// reasoning in the messages was made. Store it with them.
	Preamble string

	thread   *model.Thread
	messages []model.Message
	notes    map[string]string // the latest text under each label

	room           int // how many tokens a request may take
	preambleTokens int
	messageTokens  int
	unseenTokens   int // what the provider counts beyond the estimate, such as reasoning
}

// Resume returns the conversation that has these messages so far.
func Resume(id, preamble string, messages []model.Message) *Conversation {
	c := &Conversation{Preamble: preamble, thread: &model.Thread{ID: id}, notes: map[string]string{}}
	c.add(messages...)
	return c
}

// Messages returns the conversation, to be read but not changed.
func (c *Conversation) Messages() []model.Message { return c.messages }

// Tokens estimates the size of the next request.
func (c *Conversation) Tokens() int { return c.preambleTokens + c.messageTokens + c.unseenTokens }

// Replace rewrites the conversation. Reasoning is valid only after the very
// messages that led to it, so all of it goes.
func (c *Conversation) Replace(messages []model.Message) {
	c.messages, c.notes, c.messageTokens, c.unseenTokens = nil, map[string]string{}, 0, 0
	for _, m := range messages {
		m.Thoughts = nil
		c.add(m)
	}
}

// begin readies the conversation for requests with req's prompt and tools.
func (c *Conversation) begin(spec model.Spec, req model.Request) {
	preamble := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", spec.String(), req.System, req.Tools)))
	if preamble != c.Preamble {
		c.Preamble = preamble
		c.Replace(c.messages)
	}
	c.room, c.preambleTokens = history.Room(history.Window(spec)), req.Tokens()
}

func (c *Conversation) add(messages ...model.Message) {
	for _, m := range messages {
		c.messages = append(c.messages, m)
		c.messageTokens += m.Tokens()
		if history.IsNote(m) {
			c.notes[m.Label] = m.Text
		}
	}
}

func (c *Conversation) say(text string) {
	if text != "" {
		c.add(model.Message{Role: model.User, Text: text})
	}
}

func (c *Conversation) note(notes ...Note) {
	for _, n := range notes {
		if m := history.Note(n.Name, n.Text); n.Text != "" && c.notes[m.Label] != n.Text {
			c.add(m)
		}
	}
}

// measured corrects the estimate by what a provider counted, the reply included.
func (c *Conversation) measured(u model.Usage) {
	c.unseenTokens = max(0, u.Input+u.Output-c.preambleTokens-c.messageTokens)
}

// dropImages takes all images out, and reports whether there were any.
func (c *Conversation) dropImages() (found bool) {
	messages := slices.Clone(c.messages)
	for i, m := range messages {
		if len(m.Images) > 0 {
			messages[i].Images, messages[i].Text, found = nil, m.Text+"\n(Its images could not be shown to you.)", true
		}
	}
	if found {
		c.Replace(messages)
	}
	return found
}
