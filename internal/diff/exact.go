package diff

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const binaryPatch = "GIT binary patch"

// Exact returns a patch that git apply takes in both directions, whatever bytes
// c.Old and c.New hold. It is valid UTF-8: other contents take git's binary
// form, which names each side by the object ID that id gives it.
func Exact(c Change, id func(content string) string) string {
	if c.OldPath != "" && c.NewPath != "" && c.NewMode != 0 && c.Mode.Type() != c.NewMode.Type() {
		// To git, a file that becomes a link is one deleted and one created.
		return Exact(Change{OldPath: c.OldPath, Old: c.Old, Mode: c.Mode}, id) + Exact(Change{NewPath: c.NewPath, New: c.New, Mode: c.NewMode}, id)
	}
	if c.Old == c.New || isText(c.Old) && isText(c.New) {
		return Unified(c).Text
	}
	before, after := id(c.Old), id(c.New)
	if c.OldPath == "" {
		before = strings.Repeat("0", len(before))
	} else if c.NewPath == "" {
		after = strings.Repeat("0", len(after))
	}
	var out strings.Builder
	c.writeHeader(&out)
	fmt.Fprintf(&out, "index %s..%s\n%s\n", before, after, binaryPatch)
	writeLiteral(&out, c.New)
	writeLiteral(&out, c.Old)
	return out.String()
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// writeLiteral writes content deflated, in git's own base 85. Each line starts
// with a letter that counts its bytes.
func writeLiteral(out *strings.Builder, content string) {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write([]byte(content)) // a Buffer takes everything
	_ = w.Close()

	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		out.WriteByte(lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			n := binary.BigEndian.Uint32(padded[:])
			for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
				out.WriteByte(digits[n/place%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
