package reply

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"free4chat-agent/room"
)

// maxFenceLine is the longest line taken for the opening of a code block. Twice
// that must be well below the length of a message.
const maxFenceLine = 40

// Split divides text into parts of at most limit, as the Room counts length.
// It cuts between lines where it can, else between words. A code block that is
// cut is closed and opened again, so that each part renders by itself.
func Split(text string, limit int) []string {
	var parts []string
	for room.Length(text) > limit {
		head := text[:cutPoint(text, limit-maxFenceLine-1)]
		text = text[len(head):]
		if opening := openFence(head); opening != "" {
			head = strings.TrimSuffix(head, "\n") + "\n" + fenceOf(opening)
			text = opening + "\n" + text
		}
		parts = appendPart(parts, head)
	}
	return appendPart(parts, text)
}

func appendPart(parts []string, part string) []string {
	if part = strings.TrimSpace(part); part == "" {
		return parts
	}
	return append(parts, part)
}

// cutPoint returns the best byte offset at which to end a part of text.
func cutPoint(text string, limit int) int {
	end := len(text)
	for i, r := range text {
		if limit -= utf16.RuneLen(r); limit < 0 {
			end = i
			break
		}
	}
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[:end], gap); i > end/2 {
			return i + len(gap)
		}
	}
	return end
}

// openFence returns the opening line of the code block that text ends in.
func openFence(text string) (opening string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch fence := fenceOf(line); {
		case fence == "" || len(line) > maxFenceLine:
		case opening == "" && !strings.Contains(line[len(fence):], "`"):
			opening = line
		case opening != "" && line == fence && strings.HasPrefix(fence, fenceOf(opening)):
			opening = ""
		}
	}
	return opening
}

// fenceOf returns the run of three or more backticks or tildes that starts line.
func fenceOf(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	return line[:len(line)-len(strings.TrimLeft(line, line[:1]))]
}

// Code returns text as a Markdown code span on one line, in which nothing that
// it holds has any effect.
func Code(text string) string {
	return "`" + strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "`", "'") + "`"
}

// Name returns a person's name for a notice: as it is, unless Markdown would
// make something of it.
func Name(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != ' ' }) {
		return Code(name)
	}
	return name
}
