package diff

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind is a line's part in a hunk, and the character that marks it there.
type Kind byte

// The kinds of line.
const (
	Context Kind = ' '
	Added   Kind = '+'
	Removed Kind = '-'
)

// File is one file's part of a diff.
type File struct {
	OldPath        string // empty for a created file
	NewPath        string // empty for a deleted file
	Binary         bool   // it differs, but the diff does not say how
	OldMode        string // such as "100644", where the diff names it
	NewMode        string
	Hunks          []Hunk
	Added, Removed int
}

// Path is the name to show for the file: its new one, unless it is deleted.
func (f File) Path() string { return cmp.Or(f.NewPath, f.OldPath) }

// Hunk is a run of changed lines with their context.
type Hunk struct {
	Header string // "@@ -1,3 +1,4 @@"
	Lines  []Line
}

// Line is one line of a hunk.
type Line struct {
	Kind      Kind
	Old, New  int    // line numbers from 1; 0 on the side that lacks the line
	Text      string // without its line end
	CRLF      bool   // the line ends in \r\n
	NoNewline bool   // the file ends here without a line end
}

// Parse reads a unified diff of any number of files, from git or diff -u. It
// drops nothing: text that is not part of a diff is an error, and the caller
// should then show the text as it is.
func Parse(text string) ([]File, error) {
	p := parser{lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n")}
	var files []File
	for p.more() {
		if strings.TrimSpace(p.lines[p.at]) == "" {
			p.at++
			continue
		}
		file, err := p.file()
		if err != nil {
			return nil, fmt.Errorf("line %d of the diff: %w", p.at+1, err)
		}
		files = append(files, file)
	}
	return files, nil
}

type parser struct {
	lines []string
	at    int
}

func (p *parser) more() bool { return p.at < len(p.lines) }

// take consumes the next line if it starts with prefix, and returns the rest.
func (p *parser) take(prefix string) (rest string, ok bool) {
	if !p.more() || !strings.HasPrefix(p.lines[p.at], prefix) {
		return "", false
	}
	p.at++
	return strings.TrimSuffix(p.lines[p.at-1][len(prefix):], "\r"), true
}

func (p *parser) file() (File, error) {
	var f File
	names, git := p.take("diff --git ")
	if git {
		f.OldPath, f.NewPath = gitNames(names)
		for p.more() && f.readHeader(strings.TrimSuffix(p.lines[p.at], "\r")) {
			p.at++
		}
	}
	if _, encoded := p.take(binaryPatch); encoded {
		for f.Binary = true; p.more() && !strings.HasPrefix(p.lines[p.at], "diff "); {
			p.at++
		}
	}
	from, ok := p.take("--- ")
	if !ok {
		if git {
			return f, nil
		}
		return f, errors.New("expected the start of a file")
	}
	to, ok := p.take("+++ ")
	if !ok {
		return f, errors.New(`expected "+++" after "---"`)
	}
	f.OldPath, f.NewPath = sideName(from, "a/"), sideName(to, "b/")
	for p.more() && strings.HasPrefix(p.lines[p.at], "@@ ") {
		if err := p.hunk(&f); err != nil {
			return f, err
		}
	}
	return f, nil
}

// readHeader takes in one of git's extended header lines, if line is one.
func (f *File) readHeader(line string) bool {
	var value string
	is := func(prefix string) (ok bool) {
		value, ok = strings.CutPrefix(line, prefix)
		return ok
	}
	switch {
	case is("new file mode "):
		f.OldPath, f.NewMode = "", value
	case is("deleted file mode "):
		f.NewPath, f.OldMode = "", value
	case is("old mode "):
		f.OldMode = value
	case is("new mode "):
		f.NewMode = value
	case is("rename from "):
		f.OldPath = unquote(value)
	case is("rename to "):
		f.NewPath = unquote(value)
	case is("Binary files "):
		f.Binary = true
	default:
		return is("index ") || is("similarity index ") || is("dissimilarity index ")
	}
	return true
}

func (p *parser) hunk(f *File) error {
	h := Hunk{Header: strings.TrimSuffix(p.lines[p.at], "\r")}
	fields := strings.SplitN(h.Header, " ", 5)
	if len(fields) < 4 || fields[3] != "@@" {
		return errors.New("malformed hunk header")
	}
	before, okBefore := parseSpan(fields[1], "-")
	after, okAfter := parseSpan(fields[2], "+")
	if !okBefore || !okAfter {
		return errors.New("malformed hunk header")
	}
	for p.at++; before.left > 0 || after.left > 0; {
		if !p.more() {
			return errors.New("the hunk is cut short")
		}
		raw := cmp.Or(p.lines[p.at], " ") // editors strip the space of a blank context line
		line := Line{Kind: Kind(raw[0]), Text: raw[1:]}
		switch line.Kind {
		case Context:
			line.Old, line.New = before.take(), after.take()
		case Removed:
			line.Old = before.take()
			f.Removed++
		case Added:
			line.New = after.take()
			f.Added++
		}
		if line.Old+line.New == 0 || before.left < 0 || after.left < 0 {
			return errors.New("the hunk does not match its header")
		}
		p.at++
		if _, line.NoNewline = p.take(`\ `); !line.NoNewline {
			line.Text, line.CRLF = strings.CutSuffix(line.Text, "\r")
		}
		h.Lines = append(h.Lines, line)
	}
	f.Hunks = append(f.Hunks, h)
	return nil
}

// cursor numbers the lines of one side of a hunk.
type cursor struct{ next, left int }

func (c *cursor) take() int {
	c.next++
	c.left--
	return c.next - 1
}

func parseSpan(field, sign string) (cursor, bool) {
	field, signed := strings.CutPrefix(field, sign)
	start, count, _ := strings.Cut(field, ",")
	next, errStart := strconv.ParseUint(start, 10, 31)
	left, errCount := strconv.ParseUint(cmp.Or(count, "1"), 10, 31)
	return cursor{int(next), int(left)}, signed && errStart == nil && errCount == nil
}

// gitNames splits "a/NAME b/NAME" in the middle, since a name may hold spaces.
// Names that differ are given again on later lines.
func gitNames(names string) (from, to string) {
	middle := len(names) / 2
	return sideName(names[:middle], "a/"), sideName(strings.TrimPrefix(names[middle:], " "), "b/")
}

func sideName(field, prefix string) string {
	name, _, _ := strings.Cut(field, "\t") // a timestamp may follow
	if name == devNull {
		return ""
	}
	return strings.TrimPrefix(unquote(name), prefix)
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
