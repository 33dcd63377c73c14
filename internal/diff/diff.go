// Package diff writes and reads unified diffs in git's format.
//
// What [Unified] writes is exact: git apply turns the old text into the new
// one byte for byte, whatever its line ends.
package diff

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	usualContext = 3
	devNull      = "/dev/null"
	noNewline    = `\ No newline at end of file`
)

// Change is one file before and after. Paths are relative to the project and
// use forward slashes; two different paths make a move.
type Change struct {
	OldPath  string // empty for a created file
	NewPath  string // empty for a deleted file
	Old, New string
	Mode     fs.FileMode // zero is an ordinary file
	NewMode  fs.FileMode // of a file that stays; zero is Mode
	Binary   bool        // the bytes differ but are not text; leave Old and New empty
	Context  int         // unchanged lines around each change; zero is the usual three
}

// Patch is the diff of one file. Texts can be joined into a diff of several.
type Patch struct {
	Text           string // empty when nothing changes
	Added, Removed int    // lines
}

// Unified returns the diff of c, in time close to linear in its size.
func Unified(c Change) Patch {
	if c.OldPath == c.NewPath && c.Old == c.New && !c.Binary && !c.changesMode() {
		return Patch{}
	}
	var out strings.Builder
	from, to := c.writeHeader(&out)
	if c.Binary {
		fmt.Fprintf(&out, "Binary files %s and %s differ\n", from, to)
	} else if c.Old != c.New {
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", terminated(from), terminated(to))
	}

	var patch Patch
	before, after := splitLines(c.Old), splitLines(c.New)
	edits := Lines(before, after)
	for _, e := range edits {
		patch.Removed += e.End - e.Start
		patch.Added += e.ReplEnd - e.ReplStart
	}
	context := cmp.Or(max(c.Context, 0), usualContext)
	for len(edits) > 0 {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*context {
			n++
		}
		writeHunk(&out, before, after, edits[:n], context)
		edits = edits[n:]
	}
	patch.Text = out.String()
	return patch
}

// writeHeader returns what the rest of the diff calls the two sides.
func (c Change) writeHeader(out *strings.Builder) (from, to string) {
	from, to = quote("a/"+cmp.Or(c.OldPath, c.NewPath)), quote("b/"+cmp.Or(c.NewPath, c.OldPath))
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case c.OldPath == "":
		fmt.Fprintf(out, "new file mode %s\n", gitMode(c.Mode))
		return devNull, to
	case c.NewPath == "":
		fmt.Fprintf(out, "deleted file mode %s\n", gitMode(c.Mode))
		return from, devNull
	case c.changesMode():
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", gitMode(c.Mode), gitMode(c.NewMode))
	}
	if c.OldPath != c.NewPath {
		fmt.Fprintf(out, "rename from %s\nrename to %s\n", quote(c.OldPath), quote(c.NewPath))
	}
	return from, to
}

func (c Change) changesMode() bool { return c.NewMode != 0 && gitMode(c.NewMode) != gitMode(c.Mode) }

func gitMode(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return "120000"
	case mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// terminated ends a name that holds a space with a tab, as patch(1) needs.
func terminated(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote writes a name as git does when it could be mistaken for syntax, or
// is not UTF-8.
func quote(name string) string {
	var out []byte
	garbled := !utf8.ValidString(name)
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ' || c == 0x7f || c > 0x7f && garbled:
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	if len(out) == len(name) {
		return name
	}
	return `"` + string(out) + `"`
}

func writeHunk(out *strings.Builder, before, after []string, edits []lcs.Diff, context int) {
	first, last := edits[0], edits[len(edits)-1]
	lead, trail := min(context, first.Start), min(context, len(before)-last.End)
	fmt.Fprintf(out, "@@ -%s +%s @@\n",
		span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))

	at := first.Start - lead
	for _, e := range edits {
		writeLines(out, Context, before[at:e.Start])
		writeLines(out, Removed, before[e.Start:e.End])
		writeLines(out, Added, after[e.ReplStart:e.ReplEnd])
		at = e.End
	}
	writeLines(out, Context, before[at:at+trail])
}

// span formats the zero-based lines [start, end) for a hunk header.
func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(out *strings.Builder, kind Kind, lines []string) {
	for _, line := range lines {
		out.WriteByte(byte(kind))
		out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n" + noNewline + "\n")
		}
	}
}

// splitLines keeps each line's end, so a changed line end is a changed line.
func splitLines(text string) []string {
	lines := strings.SplitAfter(text, "\n")
	if last := len(lines) - 1; lines[last] == "" {
		return lines[:last]
	}
	return lines
}
