package history

import (
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

// The labels by which compaction tells messages apart.
const (
	// Brief marks a request, with whatever was pasted or attached. It stays whole.
	Brief = "brief"
	// Evidence marks excerpts that were offered unasked. They go first.
	Evidence = "evidence"

	digestLabel = "digest"
	notePrefix  = "note:"
)

const (
	digestIntro = "To save room, earlier steps were cut down to this log. Read a file again before you rely on what it held.\n"

	loggedWords = 600 // characters of what someone said
	loggedCall  = 160 // of a call's arguments, and of its result
)

// Note returns a message that its sender repeats after a compaction.
func Note(name, text string) model.Message {
	return model.Message{Role: model.User, Label: notePrefix + name, Text: text}
}

// IsNote reports whether m came from [Note].
func IsNote(m model.Message) bool { return strings.HasPrefix(m.Label, notePrefix) }

// Compact shortens a conversation to about half of room, so that it is long
// until the next time. What remains is the briefs, a log of earlier steps, and
// the latest steps. The newest brief stays whole whatever its size. No model is
// needed, so compaction costs nothing and cannot fail.
func Compact(messages []model.Message, room int) []model.Message {
	messages = slices.DeleteFunc(slices.Clone(messages), func(m model.Message) bool { return IsNote(m) || m.Label == Evidence })
	cut := latestSteps(messages, room/8)
	older, latest := messages[:cut], messages[cut:]
	for i, m := range latest {
		if m.Role == model.ToolResult && Tokens(latest) > room/2 {
			latest[i].Text = Abridge(m.Text, max(room/len(latest), loggedCall))
		}
	}

	if Tokens(latest) > room && !slices.ContainsFunc(latest, isBrief) { // the calls themselves are too long
		older, latest = messages, nil
	}
	var kept []model.Message
	spare, newest := room/3, !slices.ContainsFunc(latest, isBrief)
	for _, m := range slices.Backward(older) {
		if isBrief(m) && (newest || m.Tokens() <= spare) {
			kept, spare, newest = append(kept, m), spare-m.Tokens(), false
		}
	}
	slices.Reverse(kept)
	if slices.ContainsFunc(older, func(m model.Message) bool { return !isBrief(m) }) {
		kept = append(kept, model.Message{Role: model.User, Label: digestLabel, Text: digest(older, min(room/8, 8000))})
	}
	return append(kept, latest...)
}

func isBrief(m model.Message) bool { return m.Label == Brief }

// latestSteps returns where the steps begin that fit in room. The very last is
// among them, since the model has yet to see how it went.
func latestSteps(messages []model.Message, room int) int {
	cut := len(messages)
	for i, m := range slices.Backward(messages) {
		if room -= m.Tokens(); room < 0 && cut < len(messages) {
			break
		}
		if m.Role == model.Assistant || isBrief(m) {
			cut = i
		}
	}
	return cut
}

// digest logs messages a line each, and keeps the newest lines that fit in room.
func digest(messages []model.Message, room int) string {
	brief := func(text string, limit int) string { return Abridge(strings.Join(strings.Fields(text), " "), limit) }
	var lines []string
	for _, m := range messages {
		switch {
		case m.Label == digestLabel:
			lines = append(lines, strings.Split(strings.TrimPrefix(m.Text, digestIntro), "\n")...)
		case m.Role == model.ToolResult:
			lines = append(lines, fmt.Sprintf("%s gave: %s", m.Tool, brief(m.Text, loggedCall)))
		case m.Text != "":
			lines = append(lines, fmt.Sprintf("%s: %s", m.Role, brief(m.Text, loggedWords)))
		}
		for _, call := range m.Calls {
			lines = append(lines, fmt.Sprintf("called %s %s", call.Name, plain.Cut(brief(string(call.Args), loggedWords), loggedCall)))
		}
	}
	first := len(lines)
	for first > 0 && room >= model.Tokens(lines[first-1]) {
		first--
		room -= model.Tokens(lines[first])
	}
	return digestIntro + strings.Join(lines[first:], "\n")
}

// Abridge keeps the two ends of a text of over limit characters.
func Abridge(text string, limit int) string {
	const gap = " [...] "
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	half := max(limit-len(gap), 0) / 2
	return string(runes[:half]) + gap + string(runes[len(runes)-half:])
}
