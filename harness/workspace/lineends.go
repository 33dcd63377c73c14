package workspace

import (
	"cmp"
	"strings"

	"free4chat-agent/internal/diff"
)

// A model reads and writes text with LF line ends. The functions here carry
// its edits over to a file with CRLF or mixed ones.

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// rawOffset converts an offset in withLF(text) to one in text.
func rawOffset(text string, offset int) int {
	at := 0
	for range offset {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

// splice replaces text[start:end] with replacement, which has LF line ends.
// Lines that stay keep their own ends; new ones take their neighbour's.
func splice(text string, start, end int, replacement string) string {
	if !strings.Contains(text, "\r\n") {
		return text[:start] + replacement + text[end:]
	}
	old := strings.SplitAfter(text[start:end], "\n")
	before := strings.SplitAfter(withLF(text[start:end]), "\n")
	after := strings.SplitAfter(replacement, "\n")

	var out strings.Builder
	out.WriteString(text[:start])
	ending, at := endingAt(text, start), 0
	for _, run := range diff.Lines(before, after) {
		for _, line := range old[at:run.Start] {
			out.WriteString(line)
			ending = cmp.Or(endingOf(line), ending)
		}
		for i, line := range after[run.ReplStart:run.ReplEnd] {
			if run.Start+i < run.End {
				ending = cmp.Or(endingOf(old[run.Start+i]), endingAt(text, end))
			}
			out.WriteString(strings.Replace(line, "\n", ending, 1))
		}
		at = run.End
	}
	out.WriteString(strings.Join(old[at:], ""))
	out.WriteString(text[end:])
	return out.String()
}

// endingAt returns the end of the line at offset, or else of the one before.
func endingAt(text string, offset int) string {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		return endingOf(text[:offset+i+1])
	}
	return endingOf(text[:strings.LastIndexByte(text, '\n')+1])
}

func endingOf(line string) string {
	switch {
	case strings.HasSuffix(line, "\r\n"):
		return "\r\n"
	case strings.HasSuffix(line, "\n"):
		return "\n"
	}
	return ""
}
