package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// charset is how a file's bytes spell its text. It is never guessed.
type charset string

const (
	utf8Text charset = "UTF-8"
	utf16LE  charset = "UTF-16LE"
	utf16BE  charset = "UTF-16BE"
	unknown  charset = "an encoding other than UTF-8" // only its ASCII can be read and changed
)

// charsetOf goes by the byte order mark.
func charsetOf(data []byte) charset {
	switch string(data[:min(2, len(data))]) {
	case "\xff\xfe":
		return utf16LE
	case "\xfe\xff":
		return utf16BE
	}
	return utf8Text
}

func (c charset) codec() encoding.Encoding {
	switch c {
	case utf16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case utf16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// document is a text file, decoded. Until its text is changed, it encodes to
// exactly the bytes that it came from.
type document struct {
	charset charset
	mark    string // the byte order mark, if it has one
	text    string // with its own LF or CRLF line ends; bytes that are not UTF-8 stay as they are
	crOnly  bool   // the file has CR wherever text has LF
	read    string // text, as it was decoded
}

// decode reads data as text, unless it is binary.
func decode(data []byte) (doc document, ok bool) {
	doc.charset = charsetOf(data)
	text, err := doc.charset.codec().NewDecoder().Bytes(data)
	var marked bool
	if doc.text, marked = strings.CutPrefix(string(text), byteOrderMark); marked {
		doc.mark = byteOrderMark
	} else if !utf8.Valid(text) {
		doc.charset = unknown
	}
	if doc.crOnly = !strings.Contains(doc.text, "\n") && strings.Contains(doc.text, "\r"); doc.crOnly {
		doc.text = strings.ReplaceAll(doc.text, "\r", "\n")
	}
	doc.read = doc.text
	if doc.charset == utf16LE || doc.charset == utf16BE { // half a surrogate pair would not survive
		if again, _ := doc.encode(); !bytes.Equal(again, data) {
			return document{}, false
		}
	}
	return doc, err == nil && !strings.Contains(doc.text, "\x00")
}

func (d document) encode() ([]byte, error) {
	if d.charset == unknown && !slices.Equal(foreign(d.read), foreign(d.text)) {
		for _, r := range d.text {
			if r >= utf8.RuneSelf && r != utf8.RuneError && !strings.ContainsRune(d.read, r) {
				return nil, fmt.Errorf("%q is not ASCII; write it as an escape", r)
			}
		}
		return nil, errors.New("this edit touches another character, or the byte after one, which may be half of it; narrow the edit, or use a command")
	}
	text := d.mark + d.text
	if d.crOnly {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	return d.charset.codec().NewEncoder().Bytes([]byte(text))
}

// foreign returns the stretches of text that may not be ASCII. In Shift-JIS,
// GB18030 and Big5, a character's second byte can look like a digit, a letter
// or a backslash.
func foreign(text string) (stretches []string) {
	start := 0
	for i := range len(text) + 1 {
		if i < len(text) && (text[i] >= utf8.RuneSelf || i > 0 && text[i-1] >= utf8.RuneSelf && (text[i] >= '@' || '0' <= text[i] && text[i] <= '9')) {
			continue
		}
		if start < i {
			stretches = append(stretches, text[start:i])
		}
		start = i + 1
	}
	return stretches
}

// Text returns data as decode would, or nil if it is binary. In the usual case
// it does not copy.
func Text(data []byte) []byte {
	if charsetOf(data) == utf8Text && bytes.IndexByte(data, 0) < 0 && bytes.IndexByte(data, '\n') >= 0 {
		return bytes.TrimPrefix(data, []byte(byteOrderMark))
	}
	if doc, ok := decode(data); ok {
		return []byte(doc.text)
	}
	return nil
}
