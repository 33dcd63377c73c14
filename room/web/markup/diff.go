package markup

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/internal/diff"
	"free4chat-agent/internal/syntax"
)

// Budgets for syntax colour. All of the text is there whatever the budget.
const (
	Prompt  = 120 * time.Millisecond // while someone waits to read
	Patient = 5 * time.Second        // for colour that follows the text
)

const (
	// shownContext is how many unchanged lines stay in view beside a change.
	shownContext = 3
	// chunkRows is the size of the groups of rows that a browser lays out only
	// when they come near the screen. diff.css reserves the same height.
	chunkRows = 50
)

// Diff is a unified diff, ready for a page.
type Diff struct {
	Files []File
	// Raw holds all of a text that could not be read as a diff.
	Raw template.HTML
	// Pale means that the budget ran out before all lines had their colour.
	Pale bool
}

// File is one file of a Diff.
type File struct {
	diff.File
	// Notes tell what the rows alone do not show, such as a change of mode.
	Notes []string
	// Unseen means that a row spells out a character that cannot be seen.
	Unseen bool
	// Rows has one element of class "row" for each line, in the diff's order.
	Rows template.HTML
}

// Differ renders the diffs of one page within a shared budget for colour.
type Differ struct{ painter *painter }

// NewDiffer starts the budget.
func NewDiffer(budget time.Duration) Differ { return Differ{newPainter(budget)} }

// Render renders a unified diff of any number of files.
func (d Differ) Render(text string) Diff { return d.Part(text, 0, math.MaxInt) }

// Part renders count lines of a diff's hunks, after the first skip. A file's
// notes come with its first line, and a text that is no diff with the first part.
func (d Differ) Part(text string, skip, count int) Diff {
	files, err := diff.Parse(text)
	if err != nil && skip == 0 {
		return Diff{Raw: Exact(text)}
	}
	return d.PartOf(files, skip, count)
}

// PartOf is Part for a diff that has been parsed.
func (d Differ) PartOf(files []diff.File, skip, count int) (out Diff) {
	lines := window{skip, count}
	for _, f := range files {
		starts := lines.skip == 0 && lines.count > 0
		file := d.file(f, &lines)
		if !starts {
			file.Notes = nil
		}
		out.Files = append(out.Files, file)
	}
	out.Pale = d.painter.late
	return out
}

// window selects a run of lines from one hunk after another.
type window struct{ skip, count int }

func (w *window) cut(lines []diff.Line) (before, within []diff.Line) {
	from := min(w.skip, len(lines))
	taken := min(w.count, len(lines)-from)
	w.skip, w.count = w.skip-from, w.count-taken
	return lines[:from], lines[from : from+taken]
}

func (d Differ) file(f diff.File, lines *window) File {
	out := File{File: f}
	var crlf, lf bool
	for _, h := range f.Hunks {
		for _, l := range h.Lines {
			crlf, lf = crlf || l.CRLF, lf || !l.CRLF && !l.NoNewline
		}
	}
	if f.Binary {
		out.Notes = append(out.Notes, "This is a binary file, so its change cannot be shown.")
	}
	if f.OldMode != "" && f.NewMode != "" && f.OldMode != f.NewMode {
		out.Notes = append(out.Notes, fmt.Sprintf("The file's mode changes from %s to %s.", f.OldMode, f.NewMode))
	} else if f.NewMode != "" && f.NewMode != "100644" {
		out.Notes = append(out.Notes, fmt.Sprintf("The file's mode is %s.", f.NewMode))
	}

	w := rowWriter{markCRLF: crlf && lf}
	lexer := d.painter.lexerFor(f.Path())
	last := 0 // the old number of the last line written
	for _, h := range f.Hunks {
		skipped, within := lines.cut(h.Lines)
		for _, l := range skipped {
			last = max(last, l.Old)
		}
		if len(within) == 0 {
			continue
		}
		rows := d.rows(lexer, within)
		if i := slices.IndexFunc(rows, func(r row) bool { return r.Old > 0 }); i >= 0 {
			w.gap(rows[i].Old - last - 1)
		}
		w.hunk(rows)
		for _, r := range rows {
			last = max(last, r.Old)
		}
	}
	w.flush()
	out.Rows, out.Unseen = template.HTML(w.out.String()), strings.Contains(w.out.String(), unseenTag)
	return out
}

// row is a line with its colours and its changed words.
type row struct {
	diff.Line
	spans []span
	marks []stretch
}

// rows colours each side of a hunk as the piece of a file that it is.
func (d Differ) rows(lexer syntax.Language, lines []diff.Line) []row {
	rows := make([]row, len(lines))
	for i, l := range lines {
		rows[i].Line = l
	}
	for _, own := range []diff.Kind{diff.Removed, diff.Added} {
		if own == diff.Removed && !slices.ContainsFunc(rows, func(r row) bool { return r.Kind == own }) {
			continue
		}
		var side []*row
		var texts []string
		for i := range rows {
			if r := &rows[i]; r.Kind == own || r.Kind == diff.Context {
				side, texts = append(side, r), append(texts, r.Text)
			}
		}
		for i, spans := range d.painter.paint(lexer, texts) {
			if spans != nil {
				side[i].spans = spans
			}
		}
	}
	return rows
}

// rowWriter lays rows out so that one piece of HTML serves both views: side by
// side, a "change" is a grid whose columns are its removed and its added rows.
type rowWriter struct {
	markCRLF bool // the file mixes line ends, so they are worth showing

	out     strings.Builder
	chunk   strings.Builder
	inChunk int
}

func (w *rowWriter) hunk(rows []row) {
	for at := 0; at < len(rows); {
		same := leading(rows[at:], diff.Context)
		if same > 0 {
			w.context(rows[at:at+same], at > 0, at+same < len(rows))
			at += same
			continue
		}
		removed := leading(rows[at:], diff.Removed)
		added := leading(rows[at+removed:], diff.Added)
		w.change(rows[at:at+removed], rows[at+removed:at+removed+added])
		at += removed + added
	}
}

func leading(rows []row, kind diff.Kind) int {
	n := 0
	for n < len(rows) && rows[n].Kind == kind {
		n++
	}
	return n
}

// context writes unchanged rows, folding those far from a change.
func (w *rowWriter) context(rows []row, afterChange, beforeChange bool) {
	from, to := 0, len(rows)
	if afterChange {
		from += shownContext
	}
	if beforeChange {
		to -= shownContext
	}
	if to-from <= shownContext {
		w.visible(rows)
		return
	}
	w.visible(rows[:from])
	fmt.Fprintf(&w.chunk, `<details class="fold"><summary>Show %d unchanged lines</summary>`, to-from)
	w.write(rows[from:to])
	w.chunk.WriteString(`</details>`)
	w.count(1)
	w.visible(rows[to:])
}

func (w *rowWriter) change(removed, added []row) {
	markWords(removed, added)
	if len(removed) == 0 || len(added) == 0 {
		for rows := range slices.Chunk(slices.Concat(removed, added), chunkRows) {
			w.group("change", rows)
		}
		return
	}
	if len(removed)+len(added) <= 2*chunkRows {
		w.group("change", slices.Concat(removed, added))
		return
	}
	// Too long for a chunk, and its sides must stay in one grid to line up.
	w.flush()
	w.out.WriteString(`<div class="change long">`)
	for _, r := range slices.Concat(removed, added) {
		w.row(&w.out, r)
	}
	w.out.WriteString(`</div>`)
}

func (w *rowWriter) gap(lines int) {
	switch {
	case lines == 1:
		w.chunk.WriteString(`<div class="gap">1 unchanged line</div>`)
	case lines > 1:
		fmt.Fprintf(&w.chunk, `<div class="gap">%d unchanged lines</div>`, lines)
	}
}

func (w *rowWriter) group(class string, rows []row) {
	w.chunk.WriteString(`<div class="` + class + `">`)
	w.write(rows)
	w.chunk.WriteString(`</div>`)
	w.count(len(rows))
}

func (w *rowWriter) visible(rows []row) {
	w.write(rows)
	w.count(len(rows))
}

func (w *rowWriter) write(rows []row) {
	for _, r := range rows {
		w.row(&w.chunk, r)
	}
}

func (w *rowWriter) count(rows int) {
	if w.inChunk += rows; w.inChunk >= chunkRows {
		w.out.WriteString(`<div class="chunk">` + w.chunk.String() + `</div>`)
		w.chunk.Reset()
		w.inChunk = 0
	}
}

// flush writes the rows that did not fill a chunk.
func (w *rowWriter) flush() {
	w.out.WriteString(w.chunk.String())
	w.chunk.Reset()
	w.inChunk = 0
}

func (w *rowWriter) row(b *strings.Builder, r row) {
	class, tag := "row", "code"
	switch r.Kind {
	case diff.Added:
		class, tag = "row add", "ins"
	case diff.Removed:
		class, tag = "row del", "del"
	}
	b.WriteString(`<div class="` + class + `"`)
	if r.Old > 0 {
		b.WriteString(` data-old="` + strconv.Itoa(r.Old) + `"`)
	}
	if r.New > 0 {
		b.WriteString(` data-new="` + strconv.Itoa(r.New) + `"`)
	}
	b.WriteString(`><` + tag + `>`)
	at := 0
	for _, m := range r.marks {
		writeSpans(b, r.Text, r.spans, at, m.from)
		b.WriteString(`<mark>`)
		writeSpans(b, r.Text, r.spans, m.from, m.to)
		b.WriteString(`</mark>`)
		at = m.to
	}
	writeSpans(b, r.Text, r.spans, at, len(r.Text))
	if r.CRLF && w.markCRLF {
		b.WriteString(`<span class="eol">CRLF</span>`)
	}
	if r.NoNewline {
		b.WriteString(`<span class="eol">no newline at end</span>`)
	}
	b.WriteString(`</` + tag + `></div>`)
}
