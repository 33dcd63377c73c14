// Package syntax finds the tokens of source code that nobody vouches for. No
// fault of a lexer can crash its caller, or change the text that is read.
package syntax

import (
	"path"
	"strings"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// Language is a lexer. The zero value finds no tokens.
type Language struct{ lexer *chroma.RegexLexer }

// Find looks a language up by its name, or by a file's.
func Find(name string) Language {
	if name == "" {
		return Language{}
	}
	// Other kinds read all of a text before their first token, past any deadline.
	lexer, _ := lexers.Get(path.Base(name)).(*chroma.RegexLexer)
	return Language{lexer}
}

// Lex gives each the tokens of source in order, until it returns false. Their
// texts add up to source, or to a start of it. Lexers backtrack, and some text
// makes them slow, so each should watch the time.
func (l Language) Lex(source string, each func(kind chroma.TokenType, text string) bool) {
	if l.lexer == nil {
		return
	}
	// chroma panics on a fault in a lexer's rules. That should cost only colour.
	defer func() { _ = recover() }()
	tokens, err := l.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, source+"\n") // many rules need a last line end
	if err != nil {
		return
	}
	for token := range tokens {
		text := token.Value[:min(len(token.Value), len(source))]
		rest, ok := strings.CutPrefix(source, text)
		if !ok || source == "" || !each(token.Type, text) {
			return
		}
		source = rest
	}
}
