package speech

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	maxSentences     = 64
	maxSentenceRunes = 220
	maxSpokenCode    = 40 // a name is worth saying, a command line is not
)

// RestIsWritten ends a reply that is too long to be spoken whole.
const RestIsWritten = "The rest is in the chat."

// Sentences returns what to say for a reply in Markdown: its prose, without
// code, tables, markup or web addresses, in pieces short enough to start
// speaking at once.
func Sentences(markdown string) []string {
	var sentences []string
	for line := range strings.Lines(prose(markdown)) {
		for rest := []rune(strings.Join(strings.Fields(line), " ")); len(rest) > 0; {
			n := sentenceLength(rest)
			if slices.ContainsFunc(rest[:n], speakable) {
				sentences = append(sentences, strings.TrimSpace(string(rest[:n])))
			}
			if rest = rest[n:]; len(sentences) > maxSentences {
				return append(sentences[:maxSentences-1], RestIsWritten)
			}
		}
	}
	return sentences
}

func speakable(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit) }

func sentenceLength(runes []rune) int {
	const enders, wideEnders, closers, pauses = ".!?;", "。！？；…", `"')]}”’」』）】`, ",，、:："
	for i := 0; i < min(len(runes), maxSentenceRunes); i++ {
		if !strings.ContainsRune(enders+wideEnders, runes[i]) {
			continue
		}
		end := i + 1
		for end < len(runes) && strings.ContainsRune(enders+wideEnders+closers, runes[end]) {
			end++
		}
		// A narrow ender needs a space after it, so that "2.5" stays whole.
		if end == len(runes) || runes[end] == ' ' || strings.ContainsRune(wideEnders, runes[i]) {
			return end
		}
		i = end - 1
	}
	if len(runes) <= maxSentenceRunes {
		return len(runes)
	}
	for _, breaks := range []string{pauses, " "} {
		for i := maxSentenceRunes - 1; i > 0; i-- {
			if strings.ContainsRune(breaks, runes[i]) {
				return i + 1
			}
		}
	}
	return maxSentenceRunes
}

// prose returns the words of a Markdown text, a block to a line.
func prose(markdown string) string {
	source := []byte(markdown)
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	var b strings.Builder
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // never fails
		if !entering {
			if n.Type() == ast.TypeBlock {
				b.WriteString("\n")
			}
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *tables.Table, *ast.Image:
			return ast.WalkSkipChildren, nil
		case *ast.CodeSpan:
			if first, ok := n.FirstChild().(*ast.Text); !ok || n.ChildCount() > 1 || first.Segment.Len() > maxSpokenCode {
				b.WriteString("some code")
				return ast.WalkSkipChildren, nil
			}
		case *ast.AutoLink:
			b.WriteString("a link")
		case *ast.Text:
			b.Write(util.ResolveEntityNames(util.UnescapePunctuations(n.Segment.Value(source))))
			if n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteString(" ")
			}
		}
		return ast.WalkContinue, nil
	})
	return patterns().address.ReplaceAllString(b.String(), "a link")
}

var patterns = sync.OnceValue(func() (p struct{ address, annotation *regexp.Regexp }) {
	p.address = regexp.MustCompile(`(?i)\bhttps?://\S*[^\s.,;:!?)]`)
	p.annotation = regexp.MustCompile(`\[[^\]]*\]|^\s*\([^)]*\)\s*$`)
	return p
})

// words tidies a recogniser's output, which marks sounds that are not speech
// as in "[BLANK_AUDIO]" or "(keyboard clicking)".
func words(transcription string) string {
	transcription = patterns().annotation.ReplaceAllString(transcription, " ")
	if !strings.ContainsFunc(transcription, speakable) {
		return ""
	}
	return strings.Join(strings.Fields(transcription), " ")
}
