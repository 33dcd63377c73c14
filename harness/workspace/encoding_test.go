package workspace

import (
	"strings"
	"testing"
)

func TestFileThatIsNotUTF8TakesOnlyASCIIEdits(t *testing.T) {
	// 表 ends in the byte of a backslash, and ア in that of an A.
	const shiftJIS = "a = \"\x95\x5c\x83\x41\"\nb = \"C:\\A\"\n"
	for _, tt := range []struct{ file, old, replacement, refusal string }{
		{shiftJIS, `"C:\A"`, `'/'`, ""},
		{shiftJIS, "b =", "it’s “ok” =", "'’' is not ASCII"},
		{shiftJIS, `\`, "/", "half of it"},
		{shiftJIS, `A"`, `B"`, "half of it"},
		{shiftJIS, "\x95", "\x95 ", "half of it"},
		{"\x81\x30\x81\x30 0\n", "0", "1", "half of it"}, // GB18030
		{"caf\xe9 x\n", "x", "é", "'é' is not ASCII"},
		{"é \xff x\n", "x", "é", "another character"},
		{"é \xff x\n", "x", "\ufffd", "another character"},
	} {
		doc, _ := decode([]byte(tt.file))
		doc.text = strings.ReplaceAll(doc.text, tt.old, tt.replacement)
		switch data, err := doc.encode(); {
		case tt.refusal == "" && string(data) != strings.ReplaceAll(tt.file, tt.old, tt.replacement),
			tt.refusal != "" && (err == nil || !strings.Contains(err.Error(), tt.refusal)):
			t.Errorf("%q to %q in %q gives %q, %v", tt.old, tt.replacement, tt.file, data, err)
		}
	}
	if _, _, err := locate("f", shiftJIS, "a = \"\ufffd", false); !Rejected(err, Unencodable) {
		t.Errorf("copying the replacement character gives %v", err)
	}
}

func TestUTF16NeedsItsMarkAndWholeCharacters(t *testing.T) {
	for _, data := range []string{"o\x00n\x00e\x00", "\xff\xfea\x00\x00\xd8", "\xff\xfea\x00b"} {
		if doc, ok := decode([]byte(data)); ok {
			t.Errorf("%q is taken for %s", data, doc.charset)
		}
	}
}
