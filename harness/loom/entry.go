package loom

import (
	"math/bits"
	"strings"

	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/project/git"
)

const maxIndexedChars = 80_000

// entry is what the index knows of a file. Its lists are in lower case, with
// one item to a line.
type entry struct {
	symbols, headings, imports string
	content                    sketch
}

func newEntry(rel, text string) *entry {
	o := outlineOf(rel, text)
	list := func(items []string) string { return strings.Clone(strings.ToLower(strings.Join(items, "\n"))) }
	return &entry{list(o.symbols), list(o.headings), list(o.imports), newSketch(strings.ToLower(text))}
}

func indexedText(scanner *workspace.Scanner, source git.File) string {
	return firstChars(string(scanner.Text(source)), maxIndexedChars)
}

func firstChars(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for i := range text {
		if n--; n < 0 {
			return text[:i]
		}
	}
	return text
}

// sketch is a Bloom filter of a text's three-byte sequences. In about a tenth
// of the text's size, it can rule out that the text contains a term.
type sketch string

func newSketch(text string) sketch {
	set := make([]byte, min(max(1<<bits.Len(uint(len(text)/16)), 32), 2048))
	for i := range len(text) - 2 {
		bit := trigramBit(text[i:], len(set))
		set[bit/8] |= 1 << (bit % 8)
	}
	return sketch(set)
}

func (s sketch) mayContain(term string) bool {
	for i := range len(term) - 2 {
		if bit := trigramBit(term[i:], len(s)); s[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// trigramBit hashes the first three bytes of text into a set of size bytes.
func trigramBit(text string, size int) uint64 {
	hash := (uint32(text[0])<<16 | uint32(text[1])<<8 | uint32(text[2])) * 0x9e3779b1
	return uint64(hash) * uint64(size*8) >> 32
}
