package model

import "unicode/utf8"

const (
	messageTokens = 4    // the framing of a message or tool
	imageTokens   = 1000 // a screenshot, once the provider has scaled it
)

// Tokens estimates the length of text without a tokenizer. It errs high for
// prose, since code and JSON take about 3.5 bytes a token and most other
// scripts a token a character.
func Tokens(text string) int {
	ascii, other := 0, 0
	for _, r := range text {
		if r < utf8.RuneSelf {
			ascii++
		} else {
			other++
		}
	}
	return (2*ascii+6)/7 + other
}

// Tokens estimates the room that the message takes in a window.
func (m Message) Tokens() int {
	n := messageTokens + Tokens(m.Text) + imageTokens*len(m.Images)
	for _, c := range m.Calls {
		n += messageTokens + Tokens(c.Name) + Tokens(string(c.Args))
	}
	return n
}

// Tokens estimates the room that the whole request takes in a window.
func (r Request) Tokens() int {
	n := Tokens(r.System) + Tokens(string(r.Schema))
	for _, t := range r.Tools {
		n += messageTokens + Tokens(t.Name) + Tokens(t.Description) + Tokens(string(t.Schema))
	}
	for _, m := range r.Messages {
		n += m.Tokens()
	}
	return n
}
