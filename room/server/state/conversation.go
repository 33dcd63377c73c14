package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"free4chat-agent/room"
)

// maxConversationParts bounds the files that a conversation is handed over in.
const maxConversationParts = 8

// conversation writes a Task's events as Markdown, in parts that each fit an
// attachment. It says so if it is not whole, and then lacks the oldest.
func conversation(entries []*entry, truncated bool) (parts []string) {
	const gap = "Some earlier messages are missing: the Room no longer keeps them, or they did not fit.\n\n"
	var passages []string // of the part being filled, newest first
	size := 0
	flush := func() {
		slices.Reverse(passages)
		parts, passages, size = slices.Insert(parts, 0, strings.Join(passages, "")), nil, 0
	}
	for _, e := range slices.Backward(entries) {
		text := passage(&e.Event)
		if size+len(text)+len(gap) > room.MaxAttachmentBytes {
			if len(parts)+1 == maxConversationParts {
				truncated = true
				break
			}
			flush()
		}
		passages, size = append(passages, text), size+len(text)
	}
	if truncated {
		passages = append(passages, gap)
	}
	flush()
	return parts
}

// passage tells one event, or gives "" for one that says nothing. What was said
// is quoted, so that it cannot pass for the heading of another speaker.
func passage(e *room.Event) string {
	did, text := "wrote", e.Text
	switch c, p, q := e.Collab, e.Permission, e.Question; {
	case c != nil && c.Kind == room.Requested:
		did, text = "asked for the Task", c.Summary
	case c != nil && c.Kind.Terminal():
		did, text = "reported the Task "+string(c.Kind), c.Summary
	case p != nil && p.ToolCall != nil:
		did, text = "asked for approval "+p.RequestID, p.ToolCall.Title+"\n"+p.ToolCall.Summary
		for _, o := range p.Options {
			text += fmt.Sprintf("\nOption %s: %s", o.OptionID, o.Name)
		}
	case p != nil:
		did, text = "closed approval "+p.RequestID, cmp.Or(p.SelectedOptionID, string(p.Kind))
	case q != nil && q.Kind == room.CardRequested:
		did, text = "asked", q.Text
	case q != nil:
		did = "answered"
		for _, field := range slices.Sorted(maps.Keys(q.Answers)) {
			text += field + ": " + strings.Join(q.Answers[field], ", ") + "\n"
		}
	case e.Decision != nil && e.Participant.Kind == room.Human:
		did, text = "decided on the Change", string(e.Decision.Action)
	case e.Attachment != nil && !strings.HasPrefix(e.Attachment.FileName, handOverPrefix):
		did, text = "attached", e.Attachment.FileName+", id "+e.Attachment.ID
	case e.Notice:
		did = "had its Runtime note"
	}
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return fmt.Sprintf("## %q (%s) %s\n\n> %s\n\n", e.Participant.Name, e.Participant.Kind, did, strings.ReplaceAll(text, "\n", "\n> "))
}
