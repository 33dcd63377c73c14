package textfile

import (
	"encoding/binary"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzTextReadsTheSameInEachEncoding(f *testing.F) {
	f.Add("{\"é\": \"😀\"}\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if decode([]byte(text)); !utf8.ValidString(text) {
			return
		}
		marked := "\ufeff" + text
		units := utf16.Encode([]rune(marked))
		little, _ := binary.Append(nil, binary.LittleEndian, units)
		big, _ := binary.Append(nil, binary.BigEndian, units)
		for _, data := range [][]byte{[]byte(marked), little, big} {
			if got := string(decode(data)); got != text {
				t.Errorf("%q was read as %q", data, got)
			}
		}
	})
}
