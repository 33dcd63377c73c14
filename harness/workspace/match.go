package workspace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
)

const (
	maxNearestLines = 40
	maxNearestChars = 4000
)

// locate returns the stretch of text that holds the only occurrence of old, or
// all of them. Both have LF line ends.
func locate(rel, text, old string, all bool) (start, end int, err error) {
	first, last := strings.Index(text, old), strings.LastIndex(text, old)
	switch {
	case old == "":
		return 0, 0, reject(AmbiguousMatch, rel, "old is empty. Copy the text to replace from %s, or use replace_file.", rel)
	case first < 0 && strings.ContainsRune(old, utf8.RuneError) && !utf8.ValidString(text):
		return 0, 0, reject(Unencodable, rel, "%s is not UTF-8. Each \ufffd stands for bytes that cannot be matched or changed, so choose old from the text between them.", rel)
	case first < 0:
		return 0, 0, reject(AmbiguousMatch, rel, "old does not occur in %s. %s", rel, nearest(text, old))
	case first != last && !all:
		return 0, 0, reject(AmbiguousMatch, rel,
			"old occurs more than once in %s, at lines %s. Include enough neighbouring text to make it unique, or set replace_all.", rel, occurrences(text, old))
	}
	return first, last + len(old), nil
}

func occurrences(text, old string) string {
	var lines []string
	for at := 0; len(lines) < 8; at++ {
		i := strings.Index(text[at:], old)
		if i < 0 {
			return strings.Join(lines, ", ")
		}
		at += i
		lines = append(lines, strconv.Itoa(1+strings.Count(text[:at], "\n")))
	}
	return strings.Join(lines, ", ") + " and perhaps later"
}

// nearest quotes the lines of text most like old, exactly and without
// numbers, so that they can be copied into the next attempt.
func nearest(text, old string) string {
	lines := strings.Split(text, "\n")
	wanted := strings.Split(strings.Trim(old, "\n"), "\n")
	start, found := likeliest(lines, wanted[:min(len(wanted), maxNearestLines)])
	if !found {
		return "Nothing like it is there; read the file again."
	}
	window := lines[start:min(len(lines), start+len(wanted))]
	quoted, hint := strings.Join(window, "\n"), "The nearest text is at"
	if slices.Equal(strings.Fields(quoted), strings.Fields(old)) {
		hint = "It differs only in white space from"
	}
	return fmt.Sprintf("%s lines %d-%d. Copy from it exactly:\n%s", hint, start+1, start+len(window), plain.Cut(strings.ToValidUTF8(quoted, "\ufffd"), maxNearestChars))
}

// likeliest returns where wanted lines up best with lines.
func likeliest(lines, wanted []string) (start int, found bool) {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), "") }
	squeezed := make([]string, len(wanted))
	for i, line := range wanted {
		squeezed[i] = squeeze(line)
	}
	scores := make([]int, len(lines))
	for n, line := range lines {
		line = squeeze(line)
		for i, want := range squeezed[:min(len(squeezed), n+1)] {
			scores[n-i] += likeness(line, want)
		}
	}
	best := slices.Max(scores)
	return slices.Index(scores, best), best > 0
}

// likeness counts the bytes that two lines share at their ends, double for
// equal lines, and nothing when they share less than half of want.
func likeness(line, want string) int {
	if line == want {
		return 2 * len(want)
	}
	if strings.Contains(line, want) {
		return len(want)
	}
	limit, head, tail := min(len(line), len(want)), 0, 0
	for head < limit && line[head] == want[head] {
		head++
	}
	for head+tail < limit && line[len(line)-1-tail] == want[len(want)-1-tail] {
		tail++
	}
	if 2*(head+tail) < len(want) {
		return 0
	}
	return head + tail
}
