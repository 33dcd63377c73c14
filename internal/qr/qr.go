// Package qr draws a link as a QR code, for a page or a terminal.
package qr

import (
	"fmt"
	"strings"

	goqr "github.com/piglig/go-qr"
)

// quiet is the light margin, in modules, that a scanner needs around a code.
const quiet = 4

// Code is an encoded text.
type Code struct{ modules *goqr.QrCode }

// Encode fails only for a text of more than about 2,900 bytes.
func Encode(text string) (Code, error) {
	// A screen does not get scratched, so the least correction will do, and it
	// gives the smallest code.
	modules, err := goqr.EncodeText(text, goqr.Low)
	if err != nil {
		return Code{}, fmt.Errorf("make a QR code: %w", err)
	}
	return Code{modules}, nil
}

func (c Code) side() int { return c.modules.Size() + 2*quiet }

func (c Code) dark(x, y int) bool { return c.modules.Module(x-quiet, y-quiet) }

// SVG returns the code as an <svg> element, black on white in any theme. It
// holds none of the encoded text, so it is safe to place in a page as it is.
func (c Code) SVG() string {
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[1]d" shape-rendering="crispEdges">`+
		`<path fill="#fff" d="M0 0h%[1]dv%[1]dH0z"/><path fill="#000" d="`, c.side())
	for y := range c.side() {
		for x := 0; x < c.side(); x++ {
			start := x
			for c.dark(x, y) {
				x++
			}
			if run := x - start; run > 0 {
				fmt.Fprintf(&b, "M%d %dh%dv1h-%dz", start, y, run, run)
			}
		}
	}
	b.WriteString(`"/></svg>`)
	return b.String()
}

// Terminal returns the code as lines of half blocks, two rows to a line. It
// sets both colours, since a scanner may refuse the negative that a dark theme
// would give.
func (c Code) Terminal() string {
	const blackOnWhite, reset = "\x1b[38;5;16;48;5;231m", "\x1b[0m"
	var b strings.Builder
	for y := 0; y < c.side(); y += 2 {
		b.WriteString(blackOnWhite)
		for x := range c.side() {
			switch top, bottom := c.dark(x, y), c.dark(x, y+1); {
			case top && bottom:
				b.WriteRune('█')
			case top:
				b.WriteRune('▀')
			case bottom:
				b.WriteRune('▄')
			default:
				b.WriteRune(' ')
			}
		}
		b.WriteString(reset + "\n")
	}
	return b.String()
}
