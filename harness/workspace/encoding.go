package workspace

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const byteOrderMark = "\ufeff"

// charset is how a file's bytes spell its text. For any file that decode
// accepts, encoding its text gives back exactly its bytes.
type charset string

const (
	utf8Text charset = "UTF-8"
	utf16LE  charset = "UTF-16LE"
	utf16BE  charset = "UTF-16BE"
	latin1   charset = "Latin-1" // with the additions of Windows-1252
)

// document is a text file, decoded.
type document struct {
	charset charset
	mark    string // the byte order mark, if it has one
	text    string // with its own line ends; stray bytes in UTF-8 stay as they are
}

// decode reads data as text, unless it is binary.
func decode(data []byte) (doc document, ok bool) {
	switch doc.charset = detect(data); doc.charset {
	case utf8Text:
		doc.text = string(data)
	case latin1:
		runes := make([]rune, len(data))
		for i, b := range data {
			runes[i] = latin1Rune(b)
		}
		doc.text = string(runes)
	case utf16LE, utf16BE:
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = doc.charset.byteOrder().Uint16(data[2*i:])
		}
		doc.text = string(utf16.Decode(units))
		if again, _ := doc.encode(); !bytes.Equal(again, data) {
			return document{}, false
		}
	}
	if text, marked := strings.CutPrefix(doc.text, byteOrderMark); marked {
		doc.mark, doc.text = byteOrderMark, text
	}
	return doc, !strings.Contains(doc.text, "\x00")
}

func detect(data []byte) charset {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return utf16LE
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return utf16BE
	case bytes.IndexByte(data, 0) >= 0:
		return unmarkedUTF16(data)
	case utf8.Valid(data) || bytes.HasPrefix(data, []byte(byteOrderMark)) || mostlyUTF8(data):
		return utf8Text
	}
	return latin1
}

// unmarkedUTF16 recognises mostly Western text by the zero in every other
// byte. Anything else is left as UTF-8, where its NUL marks it as binary.
func unmarkedUTF16(data []byte) charset {
	var zeros [2]int
	for i, b := range data {
		switch {
		case b == 0:
			zeros[i%2]++
		case b < '\t' && data[min(i^1, len(data)-1)] == 0:
			return utf8Text // a small number, not a letter
		}
	}
	switch most := len(data) * 3 / 8; {
	case zeros[1] > most:
		return utf16LE
	case zeros[0] > most:
		return utf16BE
	}
	return utf8Text
}

// mostlyUTF8 tells UTF-8 with a few stray bytes from an 8-bit encoding.
func mostlyUTF8(data []byte) bool {
	balance := 0
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size > 1 {
			balance++
		} else if r == utf8.RuneError {
			balance--
		}
		data = data[size:]
	}
	return balance >= 0
}

// latin1Rune gives each of the 256 bytes a character of its own.
func latin1Rune(b byte) rune {
	if r := charmap.Windows1252.DecodeByte(b); r != utf8.RuneError {
		return r
	}
	return rune(b)
}

func (c charset) byteOrder() binary.ByteOrder {
	if c == utf16BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (d document) encode() ([]byte, error) {
	text := d.mark + d.text
	switch d.charset {
	case latin1:
		data := make([]byte, 0, len(text))
		for _, r := range text {
			b, ok := charmap.Windows1252.EncodeRune(r)
			if !ok {
				b = byte(r)
			}
			if latin1Rune(b) != r {
				return nil, fmt.Errorf("%s has no %q", d.charset, r)
			}
			data = append(data, b)
		}
		return data, nil
	case utf16LE, utf16BE:
		return binary.Append(nil, d.charset.byteOrder(), utf16.Encode([]rune(text)))
	}
	return []byte(text), nil
}

// Text returns data in UTF-8 with no byte order mark, or nothing if it is
// binary. In the usual case it does not copy.
func Text(data []byte) []byte {
	if bytes.IndexByte(data, 0) < 0 && utf8.Valid(data) {
		return bytes.TrimPrefix(data, []byte(byteOrderMark))
	}
	if doc, ok := decode(data); ok {
		return []byte(doc.text)
	}
	return nil
}
