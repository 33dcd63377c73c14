package workspace

import (
	"fmt"
	"strings"

	"free4chat-agent/internal/plain"
)

const (
	maxMatches      = 120
	maxMatchChars   = 500
	maxMatchedFiles = 500
	namedLeftOut    = 3

	outputLines = "lines"
	outputFiles = "files"
	outputCount = "count"
)

// Matches is what a search found, in order of path, and what it left out.
type Matches struct {
	Matches   []Match // the first 120 lines, or the first 500 files
	Truncated bool
	Searched  int // files; a search for lines stops once it has too many

	Private, Links, NotText, TooLarge []string

	output       string
	walked       bool // it searched a directory
	files, lines int  // how many match
}

// Match is one matching line, or 500 characters of it around the match. If the
// query did not ask for lines, it is one file.
type Match struct {
	Path  string
	Line  int
	Text  string
	Count int // of the file's matching lines, if the query asked for that
}

func (m *Matches) add(rel string, h hits) {
	if m.Searched++; h.count == 0 {
		return
	}
	m.files, m.lines = m.files+1, m.lines+h.count
	limit := maxMatches
	if m.output != outputLines {
		limit, h.lines = maxMatchedFiles, []Match{{Count: h.count}}
	}
	for _, match := range h.lines {
		if m.Truncated = len(m.Matches) == limit; !m.Truncated {
			match.Path = rel
			m.Matches = append(m.Matches, match)
		}
	}
}

// String returns the result as a model is shown it.
func (m Matches) String() string {
	var out strings.Builder
	for _, match := range m.Matches {
		out.WriteString(plain.Line(match.Path))
		switch m.output {
		case outputLines:
			fmt.Fprintf(&out, ":%d: %s", match.Line, match.Text)
		case outputCount:
			fmt.Fprintf(&out, ": %d", match.Count)
		}
		out.WriteByte('\n')
	}
	switch {
	case m.files == 0:
		fmt.Fprintf(&out, "No line matches in %s.\n", counted(m.Searched, "file"))
	case m.output == outputCount:
		fmt.Fprintf(&out, "In all, %s in %s.\n", counted(m.lines, "line"), counted(m.files, "file"))
	}
	switch {
	case m.Truncated && m.output == outputLines:
		fmt.Fprintf(&out, "[Only the first %d lines are shown. Narrow the search, or ask for output files or count.]\n", maxMatches)
	case m.Truncated:
		fmt.Fprintf(&out, "[Only the first %d of %d files are shown. Narrow the search.]\n", maxMatchedFiles, m.files)
	}
	if m.walked {
		fmt.Fprintf(&out, "[Not searched: %s%s%s%swhat git ignores, unless named as path.]",
			leftOut(m.Private, "private file"), leftOut(m.Links, "symbolic link"), leftOut(m.NotText, "binary or unreadable file"), leftOut(m.TooLarge, "oversize file"))
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func leftOut(paths []string, kind string) string {
	if len(paths) == 0 {
		return ""
	}
	names := plain.Line(strings.Join(paths[:min(len(paths), namedLeftOut)], ", "))
	if len(paths) > namedLeftOut {
		names += ", …"
	}
	return fmt.Sprintf("%s (%s); ", counted(len(paths), kind), names)
}
