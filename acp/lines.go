package acp

import (
	"bufio"
	"errors"
)

const (
	// maxLine is below the 10 MiB at which the SDK closes the connection.
	maxLine = 8 << 20

	outlineDepth  = 3 // deep enough for params.update.toolCallId
	outlineString = 256
	outlineBytes  = 64 << 10
)

// readLine returns the next line. One longer than maxLine comes back as its
// outline, with its real size in oversize.
func readLine(r *bufio.Reader) (line []byte, oversize int, err error) {
	var short outline
	for {
		piece, err := r.ReadSlice('\n')
		if oversize == 0 && len(line)+len(piece) > maxLine {
			short.write(line)
			oversize = len(line)
		}
		if oversize > 0 {
			short.write(piece)
			line, oversize = short.json, oversize+len(piece)
		} else {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, oversize, err
		}
	}
}

// outline copies streamed JSON with its long strings emptied and its deep
// values left hollow. What remains says whom a huge message was for, whatever
// the order of its keys.
type outline struct {
	json     []byte
	depth    int
	inString bool
	escaped  bool
	text     []byte // the current string, up to just past outlineString
}

func (o *outline) write(data []byte) {
	for _, c := range data {
		switch {
		case o.inString && (c != '"' || o.escaped):
			o.escaped = c == '\\' && !o.escaped
			if len(o.text) <= outlineString {
				o.text = append(o.text, c)
			}
		case o.inString:
			if len(o.text) <= outlineString {
				o.emit(o.text...)
			}
			o.emit(c)
			o.inString, o.text = false, o.text[:0]
		case c == '{' || c == '[':
			o.emit(c)
			o.depth++
		case c == '}' || c == ']':
			o.depth--
			o.emit(c)
		default:
			o.inString = c == '"'
			o.emit(c)
		}
	}
}

func (o *outline) emit(data ...byte) {
	if o.depth <= outlineDepth && len(o.json) < outlineBytes {
		o.json = append(o.json, data...)
	}
}
