package workspace

import (
	"bytes"
	"testing"
)

func FuzzTextEncodesToTheSameBytes(f *testing.F) {
	for _, seed := range []string{"plain\r\n", "old\rMac\r", "\xef\xbb\xbfmarked\xff", "caf\xe9 \x80\x81", "\xff\xfea\x00\x00\xd8", "\x00a\x00b\x00\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if doc, ok := decode(data); ok {
			if again, err := doc.encode(); err != nil || !bytes.Equal(again, data) {
				t.Errorf("as %s it became %q: %v", doc.charset, again, err)
			}
		}
	})
}
