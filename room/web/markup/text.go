// Package markup turns untrusted text into HTML: plain text, Markdown, source
// code and unified diffs. Whatever the input, the output holds no script, no
// style and no request to another server, and hides nothing that it was given.
package markup

import (
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Exact returns s with every character that cannot be seen spelled out. It is
// for text that a machine will act on, such as a path or a command.
func Exact(s string) template.HTML { return escaped(s, hiddenInCode) }

// Prose is Exact for human language: it leaves alone the joiners, marks and
// spaces that emoji and many scripts are written with.
func Prose(s string) template.HTML { return escaped(s, hiddenInProse) }

func escaped(s string, hidden func(rune) bool) template.HTML {
	var b strings.Builder
	escape(&b, s, hidden)
	return template.HTML(b.String())
}

func escape(b *strings.Builder, s string, hidden func(rune) bool) {
	const asEmoji = '\ufe0f'
	var previous rune
	for _, r := range s {
		switch {
		case r == asEmoji && unicode.Is(unicode.So, previous):
			b.WriteRune(r) // it shows, as the symbol's colour
		case r == '<':
			b.WriteString("&lt;")
		case r == '>':
			b.WriteString("&gt;")
		case r == '&':
			b.WriteString("&amp;")
		case r == '"':
			b.WriteString("&#34;")
		case hidden(r):
			spell(b, r)
		default:
			b.WriteRune(r)
		}
		previous = r
	}
}

const unseenTag = `<span class="unseen">`

func spell(b *strings.Builder, r rune) { fmt.Fprintf(b, unseenTag+`U+%04X</span>`, r) }

func hiddenInCode(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' && r != '\n' || r == unicode.MaxASCII
	}
	const blankBraille = '\u2800'
	return r == blankBraille || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Z,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func hiddenInProse(r rune) bool {
	switch r {
	case '\r', '\u00ad', '\u061c', '\u200c', '\u200d', '\u200e', '\u200f', '\ufe0e', '\ufe0f':
		return false
	}
	return hiddenInCode(r) && !unicode.Is(unicode.Zs, r)
}
