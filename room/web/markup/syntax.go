package markup

import (
	"html/template"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v3"

	"free4chat-agent/internal/syntax"
)

// longLine is the length in bytes past which a line gets neither colour nor
// marked words. Such lines are generated, and slow to lex.
const longLine = 2000

// span gives a CSS class to the bytes of a line from the end of the span
// before it. Colour is kept apart from the text, so that no fault of a lexer
// can change what a reviewer reads.
type span struct {
	end   int
	class string
}

// painter colours code until its deadline, and leaves the rest plain. Lexers
// are backtracking regular expressions, which a hostile text can make slow.
type painter struct {
	deadline time.Time
	late     bool // some text was left plain for lack of time
}

func newPainter(budget time.Duration) *painter {
	return &painter{deadline: time.Now().Add(budget)}
}

func (p *painter) outOfTime() bool {
	p.late = p.late || time.Now().After(p.deadline)
	return p.late
}

// lexerFor finds a language by its name or a file's, while there is time.
func (p *painter) lexerFor(name string) syntax.Language {
	if name == "" || len(name) > longLine || p.outOfTime() {
		return syntax.Language{}
	}
	return syntax.Find(name)
}

// paint returns the spans of each of a run of lines.
func (p *painter) paint(language syntax.Language, lines []string) [][]span {
	spans := make([][]span, len(lines))
	if language == (syntax.Language{}) || p.outOfTime() {
		return spans
	}
	var source strings.Builder
	for _, line := range lines {
		if len(line) <= longLine {
			source.WriteString(line)
		}
		source.WriteByte('\n')
	}
	row, column := 0, 0
	language.Lex(source.String(), func(kind chroma.TokenType, token string) bool {
		class := classOf(kind)
		for piece := range strings.Lines(token) {
			text, ends := strings.CutSuffix(piece, "\n")
			column += len(text)
			if n := len(spans[row]); n > 0 && spans[row][n-1].class == class {
				spans[row][n-1].end = column
			} else if text != "" {
				spans[row] = append(spans[row], span{column, class})
			}
			if ends {
				row, column = row+1, 0
			}
		}
		return !p.outOfTime()
	})
	return spans
}

// classOf maps chroma's many token types to the few colours of code.css. The
// names are short because a long diff has tens of thousands of them.
func classOf(t chroma.TokenType) string {
	switch {
	case t == chroma.KeywordType, t == chroma.NameClass, t == chroma.NameTag, t == chroma.GenericHeading:
		return "t"
	case t == chroma.KeywordConstant, t == chroma.NameConstant, t == chroma.NameAttribute, t.InSubCategory(chroma.LiteralNumber):
		return "n"
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord, t.InSubCategory(chroma.CommentPreproc), t == chroma.GenericDeleted:
		return "k"
	case t.InSubCategory(chroma.NameFunction), t.InSubCategory(chroma.NameBuiltin), t == chroma.NameDecorator, t == chroma.GenericSubheading:
		return "f"
	case t.InCategory(chroma.Literal), t == chroma.GenericInserted:
		return "s"
	case t.InCategory(chroma.Comment):
		return "c"
	}
	return ""
}

// writeSpans writes line[from:to] in its colours.
func writeSpans(b *strings.Builder, line string, spans []span, from, to int) {
	for _, s := range spans {
		end := min(s.end, to)
		if end <= from {
			continue
		}
		if s.class == "" {
			escape(b, line[from:end], hiddenInCode)
		} else {
			b.WriteString(`<span class="` + s.class + `">`)
			escape(b, line[from:end], hiddenInCode)
			b.WriteString(`</span>`)
		}
		from = end
	}
	escape(b, line[from:to], hiddenInCode)
}

// Code returns source as Exact does, in the colours of a language or file name.
func Code(language, source string) template.HTML {
	var b strings.Builder
	newPainter(Prompt).writeCode(&b, language, source)
	return template.HTML(b.String())
}

func (p *painter) writeCode(b *strings.Builder, language, source string) {
	lines := strings.Split(source, "\n")
	for i, spans := range p.paint(p.lexerFor(language), lines) {
		if i > 0 {
			b.WriteByte('\n')
		}
		writeSpans(b, lines[i], spans, 0, len(lines[i]))
	}
}
