package qr_test

import (
	"image"
	"image/draw"
	"regexp"
	"strconv"
	"strings"
	"testing"

	goqr "github.com/piglig/go-qr"

	"free4chat-agent/internal/qr"
)

const link = "http://192.168.1.20:4141/room?id=7f3a9c#key=0123456789abcdefghijklmnopqrstuv"

// scan paints the dark runs (x, y, width) and reads the picture back.
func scan(t *testing.T, runs [][3]int) string {
	t.Helper()
	const scale = 6
	picture := image.NewGray(image.Rect(0, 0, 60*scale, 60*scale))
	draw.Draw(picture, picture.Bounds(), image.White, image.Point{}, draw.Src)
	for _, r := range runs {
		draw.Draw(picture, image.Rect(r[0]*scale, r[1]*scale, (r[0]+r[2])*scale, (r[1]+1)*scale), image.Black, image.Point{}, draw.Src)
	}
	text, err := goqr.Decode(picture)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestBothFormsScanBackToTheLink(t *testing.T) {
	code, err := qr.Encode(link)
	if err != nil {
		t.Fatal(err)
	}

	var runs [][3]int
	for _, m := range regexp.MustCompile(`M(\d+) (\d+)h(\d+)v1h-`).FindAllStringSubmatch(code.SVG(), -1) {
		var run [3]int
		for i := range run {
			run[i], _ = strconv.Atoi(m[i+1])
		}
		runs = append(runs, run)
	}
	if got := scan(t, runs); got != link {
		t.Errorf("the SVG reads %q", got)
	}

	runs = nil
	blocks := regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(code.Terminal(), "")
	for row, line := range strings.Split(blocks, "\n") {
		for x, r := range []rune(line) {
			if r == '█' || r == '▀' {
				runs = append(runs, [3]int{x, 2 * row, 1})
			}
			if r == '█' || r == '▄' {
				runs = append(runs, [3]int{x, 2*row + 1, 1})
			}
		}
	}
	if got := scan(t, runs); got != link {
		t.Errorf("the terminal form reads %q", got)
	}
}

func TestTooLongATextIsRefused(t *testing.T) {
	if _, err := qr.Encode(strings.Repeat("x", 4000)); err == nil {
		t.Error("no error")
	}
}
