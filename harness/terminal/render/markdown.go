package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown is the size in bytes past which text is shown as it is, since
// some text takes a parser time that grows with the square of its size.
const maxMarkdown = 256 << 10

// Markdown styles text, which may stop anywhere, as a reply being streamed
// does. HTML stays text, and a link always shows where it leads.
func Markdown(source string) Block {
	source = strings.ReplaceAll(source, "\r\n", "\n")
	if len(source) > maxMarkdown {
		return Text(Plain.Of(source))
	}
	parser := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough)).Parser()
	d := document(source)
	return Spaced(d.children(parser.Parse(text.NewReader(d)))...)
}

// document is the source that a tree of nodes points into.
type document []byte

func (d document) children(parent ast.Node) (blocks []Block) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		blocks = append(blocks, d.block(n))
	}
	return blocks
}

func (d document) block(node ast.Node) Block {
	switch n := node.(type) {
	case *ast.Heading:
		if n.Level > 2 {
			return Text(d.inlines(n, Bold)...)
		}
		return Text(d.inlines(n, Bold|Blue)...)
	case *ast.FencedCodeBlock:
		return d.code(n, string(n.Language(d)))
	case *ast.CodeBlock:
		return d.code(n, "")
	case *ast.HTMLBlock:
		source := string(n.Lines().Value(d))
		if n.HasClosure() {
			source += string(n.ClosureLine.Value(d))
		}
		return Exact(Plain.Of(strings.TrimSuffix(source, "\n")))
	case *ast.Blockquote:
		return Indent(Muted.Of("┃ "), Spaced(d.children(n)...))
	case *ast.List:
		return d.list(n)
	case *ast.ThematicBreak:
		return Text(Muted.Of("────────"))
	case *east.Table:
		return d.table(n)
	}
	return Text(d.inlines(node, Plain)...)
}

// code has a margin of spaces alone, so that it can be copied.
func (d document) code(n ast.Node, language string) Block {
	return Indent(Plain.Of("  "), Code(language, strings.TrimSuffix(string(n.Lines().Value(d)), "\n")))
}

func (d document) list(n *ast.List) Block {
	join := Spaced
	if n.IsTight {
		join = Stack
	}
	var items []Block
	for item := n.FirstChild(); item != nil; item = item.NextSibling() {
		mark := "• "
		if n.IsOrdered() {
			mark = fmt.Sprintf("%d. ", n.Start+len(items))
		}
		items = append(items, Hang(Plain.Of(mark), join(d.children(item)...)))
	}
	return join(items...)
}

// table falls back to one record after another where the columns do not fit.
func (d document) table(n *east.Table) Block {
	var rows [][][]Span
	widths := make([]int, len(n.Alignments))
	for row, style := n.FirstChild(), Bold; row != nil; row, style = row.NextSibling(), Plain {
		var cells [][]Span
		for cell := row.FirstChild(); cell != nil && len(cells) < len(widths); cell = cell.NextSibling() {
			spans := d.inlines(cell, style)
			widths[len(cells)] = max(widths[len(cells)], ansi.StringWidth(unstyled(spans)))
			cells = append(cells, spans)
		}
		rows = append(rows, cells)
	}
	var grid, records []Block
	needed := -2
	for _, w := range widths {
		needed += w + 2
	}
	for i, cells := range rows {
		var line []Span
		var record []Row
		for j, cell := range cells {
			line = append(slices.Concat(line, cell), Plain.Of(strings.Repeat(" ", widths[j]+2-ansi.StringWidth(unstyled(cell)))))
			record = append(record, Row{unstyled(rows[0][j]), cell})
		}
		if grid = append(grid, Exact(line[:max(len(line)-1, 0)]...)); i == 0 {
			grid = append(grid, Exact(Muted.Of(strings.Repeat("─", needed))))
		} else {
			records = append(records, Table(Bold, record...))
		}
	}
	return func(width int) []string {
		if needed > width && len(records) > 0 {
			return Spaced(records...)(width)
		}
		return Stack(grid...)(width)
	}
}

func unstyled(spans []Span) string {
	var all strings.Builder
	for _, s := range spans {
		all.WriteString(s.text)
	}
	return all.String()
}

func (d document) inlines(parent ast.Node, style Style) (spans []Span) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		spans = append(spans, d.inline(n, style)...)
	}
	return spans
}

func (d document) inline(node ast.Node, style Style) []Span {
	switch n := node.(type) {
	case *ast.Text:
		value := n.Segment.Value(d)
		if !n.IsRaw() {
			value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			return []Span{style.Of(string(value) + "\n")}
		}
		return []Span{style.Of(string(value))}
	case *ast.CodeSpan:
		return d.inlines(n, style&^colours|Cyan)
	case *ast.Emphasis:
		if n.Level > 1 {
			return d.inlines(n, style|Bold)
		}
		return d.inlines(n, style|Italic)
	case *east.Strikethrough:
		return d.inlines(n, style|Struck)
	case *ast.Link:
		return d.link(n, n.Destination, style)
	case *ast.Image:
		return d.link(n, n.Destination, style)
	case *ast.AutoLink:
		return []Span{(style | Underline).Of(string(n.URL(d)))}
	case *ast.RawHTML:
		return []Span{style.Of(string(n.Segments.Value(d)))}
	}
	return d.inlines(node, style)
}

func (d document) link(n ast.Node, target []byte, style Style) []Span {
	label := d.inlines(n, style|Underline)
	if unstyled(label) == string(target) {
		return label
	}
	return append(label, Muted.Of(" ("+string(target)+")"))
}
