package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v3"

	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/syntax"
)

// lexTime bounds the colouring of one piece of code; the rest stays plain.
const lexTime = 300 * time.Millisecond

// Code is source in the colours of a language or a file name.
func Code(language, source string) Block { return Exact(highlight(language, source)...) }

// File is Code with line numbers.
func File(name, source string) Block {
	lines := splitLines(highlight(name, strings.TrimSuffix(source, "\n")))
	digits := len(strconv.Itoa(len(lines)))
	blocks := make([]Block, len(lines))
	for i, line := range lines {
		blocks[i] = Hang(Muted.Of(fmt.Sprintf("%*d ", digits, i+1)), Exact(line...))
	}
	return Stack(blocks...)
}

func highlight(language, source string) (spans []Span) {
	var started time.Time
	syntax.Find(language).Lex(source, func(kind chroma.TokenType, text string) bool {
		if started.IsZero() { // not before, for a lexer compiles its rules at first use
			started = time.Now()
		}
		spans, source = append(spans, tokenStyle(kind).Of(text)), source[len(text):]
		return time.Since(started) <= lexTime
	})
	return append(spans, Plain.Of(source))
}

func tokenStyle(t chroma.TokenType) Style {
	switch {
	case t.InCategory(chroma.Comment):
		return Muted
	case t == chroma.KeywordType || t == chroma.NameClass || t == chroma.NameTag || t.InSubCategory(chroma.NameBuiltin):
		return Cyan
	case t.InCategory(chroma.Keyword) || t == chroma.OperatorWord:
		return Magenta
	case t.InSubCategory(chroma.LiteralNumber):
		return Yellow
	case t.InCategory(chroma.Literal) || t == chroma.GenericInserted:
		return Green
	case t.InSubCategory(chroma.NameFunction) || t == chroma.GenericHeading || t == chroma.GenericSubheading:
		return Blue
	case t == chroma.GenericDeleted:
		return Red
	}
	return Plain
}

func splitLines(spans []Span) [][]Span {
	lines := [][]Span{nil}
	for _, s := range spans {
		for i, text := range strings.Split(s.tabbed, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = append(lines[len(lines)-1], s.style.Of(text))
		}
	}
	return lines
}

// RawDiff is a unified diff as git would print it, in colour.
func RawDiff(unified string) Block {
	if unified == "" {
		return nil
	}
	var spans []Span
	for line := range strings.Lines(strings.TrimSuffix(unified, "\n")) {
		spans = append(spans, map[byte]Style{'+': Green, '-': Red, '@': Cyan, 'd': Bold}[line[0]].Of(line))
	}
	return Exact(spans...)
}

// Diff is a unified diff with old and new line numbers. What cannot be read
// as a diff is shown as it is.
func Diff(unified string) Block {
	files, err := diff.Parse(unified)
	if err != nil {
		return RawDiff(unified)
	}
	var blocks []Block
	for _, f := range files {
		blocks = append(blocks, Stack(fileHeading(f), hunks(f)))
	}
	return Spaced(blocks...)
}

// FileList names the files of a diff, or is nil unless there are several.
func FileList(unified string) Block {
	files, _ := diff.Parse(unified) // Diff shows what cannot be read
	if len(files) < 2 {
		return nil
	}
	var rows []Block
	for _, f := range files {
		rows = append(rows, fileHeading(f))
	}
	return Stack(rows...)
}

func fileHeading(f diff.File) Block {
	var note string
	switch {
	case f.OldPath == "":
		note = " new file"
	case f.NewPath == "":
		note = " deleted"
	case f.OldPath != f.NewPath:
		note = " moved from " + plain.Line(f.OldPath)
	}
	if f.Binary {
		note += " binary"
	}
	return Text(append([]Span{Bold.Of(plain.Line(f.Path())), Muted.Of(note)}, counts(f.Added, f.Removed)...)...)
}

func counts(added, removed int) []Span {
	return []Span{Plain.Of(" "), Green.Of(fmt.Sprintf("+%d", added)), Plain.Of(" "), Red.Of(fmt.Sprintf("-%d", removed))}
}

func hunks(f diff.File) Block {
	last, ends := 0, map[bool]bool{}
	for _, h := range f.Hunks {
		for _, l := range h.Lines {
			last = max(last, l.Old, l.New)
			if !l.NoNewline {
				ends[l.CRLF] = true
			}
		}
	}
	digits := len(strconv.Itoa(last))
	number := func(n int) string {
		if n == 0 {
			return strings.Repeat(" ", digits+1)
		}
		return fmt.Sprintf("%*d ", digits, n)
	}
	var blocks []Block
	for i, h := range f.Hunks {
		if i > 0 {
			blocks = append(blocks, Text(Muted.Of(number(0)+"⋮")))
		}
		for _, l := range h.Lines {
			style := map[diff.Kind]Style{diff.Added: Green, diff.Removed: Red}[l.Kind]
			text := []Span{style.Of(l.Text)}
			if l.CRLF && len(ends) > 1 { // the line ends may be the change
				text = append(text, Muted.Of("␍"))
			}
			if l.NoNewline {
				text = append(text, Muted.Of(" (no line end)"))
			}
			blocks = append(blocks, Hang(Muted.Of(number(l.Old)+number(l.New)), Hang(style.Of(string(l.Kind)+" "), Exact(text...))))
		}
	}
	return Stack(blocks...)
}

// JSON is an object with each member on one line, or nil if there is no text.
func JSON(object []byte) Block {
	if len(object) == 0 {
		return nil
	}
	var indented bytes.Buffer
	if json.Indent(&indented, object, "", "\t") != nil {
		return Exact(Plain.Of(string(object)))
	}
	// A string holds no raw tab or newline, so these are all Indent's. Go's
	// encoder escapes the last three, which makes a command hard to read.
	text := strings.NewReplacer("\n\t]", "]", "\n\t}", "}", ",\n\t\t", ", ", "\n\t\t", "", "\n\t", "\n  ", "\t", "",
		`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">").Replace(indented.String())
	return Code("json", text)
}
