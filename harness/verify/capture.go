package verify

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

const maxClueLineBytes = 1024

// capture takes in one stream of any length in bounded memory.
type capture struct {
	limit  int
	onText func(string) // whole characters
	onLine func(string) // the start of each line

	total      int
	head, tail []byte // the first and the last limit bytes
	partial    []byte // the start of a character
	line       []byte
}

func (c *capture) Write(data []byte) (int, error) {
	c.total += len(data)
	c.head = append(c.head, data[:min(len(data), c.limit-len(c.head))]...)
	c.tail = append(c.tail, data...)
	if extra := len(c.tail) - c.limit; extra > 0 {
		c.tail = c.tail[:copy(c.tail, c.tail[extra:])]
	}

	for part := range bytes.Lines(data) {
		c.line = append(c.line, part[:min(len(part), maxClueLineBytes-len(c.line))]...)
		if part[len(part)-1] == '\n' {
			c.onLine(string(c.line))
			c.line = c.line[:0]
		}
	}

	c.partial = append(c.partial, data...)
	whole := len(c.partial)
	for i := whole - 1; i >= max(0, len(c.partial)-utf8.UTFMax); i-- {
		if utf8.RuneStart(c.partial[i]) {
			if !utf8.FullRune(c.partial[i:]) {
				whole = i
			}
			break
		}
	}
	c.emit(whole)
	return len(data), nil
}

func (c *capture) emit(n int) {
	if n > 0 {
		c.onText(valid(c.partial[:n]))
		c.partial = c.partial[:copy(c.partial, c.partial[n:])]
	}
}

func (c *capture) flush() {
	c.emit(len(c.partial))
	c.onLine(string(c.line))
}

// text returns the stream in at most limit bytes. It cuts between lines where
// it can, so that no word, and so no secret, is left half recognisable.
func (c *capture) text(limit int) string {
	if c.total <= limit {
		return valid(c.head)
	}
	const gap = "[... %d bytes left out ...]\n"
	room := limit - len(fmt.Sprintf(gap, c.total))
	if room <= 0 {
		return valid(c.head[:limit])
	}
	head, tail := c.head[:room/2], c.tail[len(c.tail)-room/2:]
	if i := bytes.LastIndexByte(head, '\n'); i >= 0 {
		head = head[:i+1]
	}
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < len(tail)-1 {
		tail = tail[i+1:]
	}
	return valid(head) + fmt.Sprintf(gap, c.total-len(head)-len(tail)) + valid(tail)
}

func valid(data []byte) string { return strings.ToValidUTF8(string(data), "?") }
