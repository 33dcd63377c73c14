package loom

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzOutlineHasOnlyWhatTheFileSays(f *testing.F) {
	f.Add("import (\n\t\"os\"\n)\nfunc (s *S) Run() {}\nasync def go():\nfrom a import b\npub(crate) fn f()\n```\n# no\n```\n## Yes\n")
	f.Add("export default class A {}\nconst b = require('b')\n} from \"c\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.go", "a.py", "a.rs", "a.ts", "a.md"} {
			o := outlineOf(name, text)
			for _, item := range slices.Concat(o.symbols, o.headings, o.imports) {
				if item == "" || strings.Contains(item, "\n") || !strings.Contains(text, item) {
					t.Errorf("as %s it has %q", name, item)
				}
			}
		}
	})
}

func FuzzTagsAreWordsOfTheRequest(f *testing.F) {
	f.Add(`see @a.go, (@"my docs/b.md") and @. but not me@example.com`)
	f.Fuzz(func(t *testing.T, request string) {
		for _, name := range tagNames(request) {
			if name == "" || !strings.Contains(request, "@"+name) && !strings.Contains(request, `@"`+name+`"`) {
				t.Errorf("it tags %q", name)
			}
		}
	})
}

// The checksum is made to fit, or no input would reach the records.
func FuzzStoredIndexLoadsWholeOrNotAtAll(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x00", 16) + strings.Repeat("\x00\x00\x00\x01a", 5)))
	file := filepath.Join(f.TempDir(), "index")
	f.Fuzz(func(t *testing.T, records []byte) {
		stored := binary.BigEndian.AppendUint32(append(fmt.Appendf(nil, formatLine, formatVersion), records...), crc32.ChecksumIEEE(records))
		if err := os.WriteFile(file, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := load(file)
		if err == nil && len(c.sources) > 0 {
			err = save(file, c)
		}
		if again, _ := os.ReadFile(file); err != nil || !slices.Equal(again, stored) {
			t.Errorf("it was saved as %q: %v", again, err)
		}
	})
}
