package web

import (
	"slices"
	"unicode/utf8"

	"free4chat-agent/room"
)

// drafts remembers what a page was sent of the replies that are being written at
// its place. They grow many times a second, so they travel apart from the regions,
// and only as far as they have changed.
type drafts struct {
	scope  string
	agents []string // in the order of their slots in the feed
	sent   []string // the HTML of each slot
}

// splice changes a slot's HTML: it keeps so many bytes at the start and so many
// at the end, and puts a text between them.
type splice [3]any

// follow notes who is writing on a screen, and returns their texts.
func (d *drafts) follow(s *screen, feed []block) (texts []string) {
	d.scope, d.agents = room.Scope(s.Place.Task), nil
	for _, b := range feed {
		if t, ok := b.data.(turn); ok && t.Text != "" {
			d.agents, texts = append(d.agents, t.Agent.ID), append(texts, t.Text)
		}
	}
	return texts
}

// update returns a splice for each slot, or nothing if the page has those texts.
func (d *drafts) update(texts []string) []splice {
	now, splices := make([]string, len(texts)), make([]splice, len(texts))
	for i, text := range texts {
		var before string
		if i < len(d.sent) {
			before = d.sent[i]
		}
		now[i] = string(markdown(text))
		splices[i] = spliceOf(before, now[i])
	}
	if slices.Equal(now, d.sent) {
		return nil
	}
	d.sent = now
	return splices
}

func spliceOf(before, after string) splice {
	const stride = 256 // comparing in bulk is many times faster
	start, end, most := 0, 0, min(len(before), len(after))
	for start+stride <= most && before[start:start+stride] == after[start:start+stride] {
		start += stride
	}
	for start < most && before[start] == after[start] {
		start++
	}
	for start+end < most && before[len(before)-1-end] == after[len(after)-1-end] {
		end++
	}
	// JSON carries only whole characters.
	for start > 0 && start < len(after) && !utf8.RuneStart(after[start]) {
		start--
	}
	for end > 0 && !utf8.RuneStart(after[len(after)-end]) {
		end--
	}
	return splice{start, end, after[start : len(after)-end]}
}
