package markup

import (
	"bufio"
	"bytes"
	"html"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	east "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	ghtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// markdownParser reads GitHub's dialect, less raw HTML. With no parser for
// it, a tag is ordinary text.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(extension.NewTaskCheckBoxParser(), 0),
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(dunderParser{}, 400),
			util.Prioritized(parser.NewEmphasisParser(), 500),
			util.Prioritized(extension.NewStrikethroughParser(), 500),
			util.Prioritized(extension.NewLinkifyParser(), 999),
		),
		// Link reference definitions are left out too: an unused one would be
		// text that an Agent reads and a person cannot see.
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
		parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0)),
	)
})

// dunderParser keeps a name such as __init__ from being read as bold.
type dunderParser struct{}

var dunder = regexp.MustCompile(`^__[a-z][a-z0-9_]*__`)

func (dunderParser) Trigger() []byte { return []byte{'_'} }

func (dunderParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, at := block.PeekLine()
	name := dunder.Find(line)
	if name == nil {
		return nil
	}
	block.Advance(len(name))
	return ast.NewTextSegment(at.WithStop(at.Start + len(name)))
}

// printer renders one message at a time. Making one costs more than most
// messages do.
type printer struct {
	renderer.Renderer
	painter painter
	out     *bufio.Writer
}

var printers = sync.Pool{New: func() any {
	p := &printer{out: bufio.NewWriter(nil)}
	p.Renderer = renderer.NewRenderer(renderer.WithNodeRenderers(
		util.Prioritized(overrides{&p.painter}, 0),
		util.Prioritized(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), 500),
		util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 500),
		util.Prioritized(ghtml.NewRenderer(ghtml.WithHardWraps()), 1000),
	))
	return p
}}

// Markdown renders a message. Only web and mail links are live, an image is a
// link to it, and a heading is no heading of the page.
func Markdown(source string) template.HTML {
	if tangled(source) {
		return `<p class="verbatim">` + Prose(source) + `</p>`
	}
	src := []byte(strings.ReplaceAll(source, "\r\n", "\n"))
	document := markdownParser().Parse(text.NewReader(src))
	keepExtraCells(document, src)
	var rendered bytes.Buffer
	p := printers.Get().(*printer)
	p.painter = *newPainter(Prompt)
	p.out.Reset(&rendered)
	_ = p.Render(p.out, src, document) // a bytes.Buffer takes every write, and no node renderer fails
	p.out.Reset(nil)
	printers.Put(p)

	// Entities are decoded by now. No attribute holds such a character: the
	// only ones made from the source are percent-encoded addresses.
	var b strings.Builder
	b.Grow(rendered.Len())
	for _, r := range rendered.String() {
		if hiddenInProse(r) {
			spell(&b, r)
		} else {
			b.WriteRune(r)
		}
	}
	return template.HTML(b.String())
}

// keepExtraCells adds to the last cell of each row what the dialect drops: the
// cells that the table's head has no column for, as after a "||" in code.
func keepExtraCells(n ast.Node, src []byte) {
	if last := n.LastChild(); n.Kind() == east.KindTableRow && last != nil && last.Lines().Len() > 0 {
		from := last.Lines().At(0).Stop
		rest, _, _ := bytes.Cut(src[from:], []byte("\n"))
		if rest = bytes.TrimRight(rest, "| \t"); len(rest) > 0 {
			last.AppendChild(last, ast.NewTextSegment(text.NewSegment(from, from+len(rest))))
		}
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		keepExtraCells(child, src)
	}
}

// tangled reports whether source would stall a page. Parsing is quadratic in
// nesting and in a paragraph's delimiters, and pads each row of a table to the
// width of its head.
func tangled(source string) bool {
	const maxIndent, maxDelimiters, maxCells = 200, 2000, 20_000
	delimiters, columns, cells := 0, 0, 0
	for line := range strings.Lines(source) {
		body := strings.TrimLeft(line, " \t>-+*.)0123456789")
		rule := strings.Trim(line, "-\r\n") == ""
		if !rule && len(line)-len(body) > maxIndent {
			return true
		}
		if strings.TrimSpace(line) == "" {
			delimiters, columns = 0, 0
		}
		columns = max(columns, strings.Count(line, "|"))
		cells += columns
		for _, mark := range []string{"*", "_", "[", "]", "~", "<", "`"} {
			delimiters += strings.Count(line, mark)
		}
		if delimiters > maxDelimiters || cells > maxCells {
			return true
		}
	}
	return false
}

// overrides replaces goldmark's rendering of the nodes that can do harm.
type overrides struct{ painter *painter }

func (o overrides) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	// both adapts a function that gives the HTML before and after a node's children.
	both := func(kind ast.NodeKind, f func(src []byte, n ast.Node) (before, after string)) {
		r.Register(kind, func(w util.BufWriter, src []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
			tag, after := f(src, n)
			if !entering {
				tag = after
			}
			_, err := w.WriteString(tag)
			return ast.WalkContinue, err
		})
	}
	// leaf adapts a function that gives all of a node's HTML.
	leaf := func(kind ast.NodeKind, f func(src []byte, n ast.Node) string) {
		r.Register(kind, func(w util.BufWriter, src []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering {
				return ast.WalkContinue, nil
			}
			_, err := w.WriteString(f(src, n))
			return ast.WalkSkipChildren, err
		})
	}
	both(ast.KindHeading, func([]byte, ast.Node) (string, string) { return `<p class="heading">`, "</p>" })
	both(east.KindTable, func([]byte, ast.Node) (string, string) { return `<table tabindex="0">`, "</table>" })
	both(ast.KindLink, func(_ []byte, n ast.Node) (string, string) {
		l := n.(*ast.Link)
		return link(l.Destination, l.Title, l.HasChildren())
	})
	both(ast.KindImage, func(_ []byte, n ast.Node) (string, string) {
		l := n.(*ast.Image)
		before, after := link(l.Destination, l.Title, l.HasChildren())
		return before + "Image: ", after
	})
	leaf(ast.KindAutoLink, autoLink)
	leaf(ast.KindCodeBlock, o.codeBlock)
	leaf(ast.KindFencedCodeBlock, o.codeBlock)
	leaf(east.KindTaskCheckBox, func(_ []byte, n ast.Node) string {
		if n.(*east.TaskCheckBox).IsChecked {
			return "☑ "
		}
		return "☐ "
	})
}

// link returns what goes around a link's label. An address that may not be
// followed is shown as text.
func link(destination, title []byte, labelled bool) (before, after string) {
	if len(title) > 0 {
		after = " (" + string(Prose(string(title))) + ")"
	}
	address := string(util.URLEscape(destination, true))
	if !followable(address) {
		return "", " (" + string(Exact(string(destination))) + ")" + after
	}
	address = html.EscapeString(address)
	before = `<a href="` + address + `" title="` + address + `" target="_blank" rel="noopener noreferrer">`
	if !labelled {
		return before, address + "</a>" + after
	}
	return before, "</a>" + after
}

func followable(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "mailto" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
}

func autoLink(src []byte, n ast.Node) string {
	l := n.(*ast.AutoLink)
	address, label := l.URL(src), string(Exact(string(l.Label(src))))
	if l.AutoLinkType == ast.AutoLinkEmail {
		address = append([]byte("mailto:"), address...)
	}
	if before, after := link(address, nil, true); before != "" {
		return before + label + after
	}
	return label
}

func (o overrides) codeBlock(src []byte, n ast.Node) string {
	var language, info string
	if fenced, ok := n.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
		language, info = string(fenced.Language(src)), string(fenced.Info.Segment.Value(src))
	}
	var b strings.Builder
	b.WriteString(`<div class="codeblock"><div class="codeblock-bar"><span>` + string(Exact(info)) +
		`</span><button type="button" class="quiet small" data-copy=".codeblock">Copy</button></div>`)
	source := string(n.Lines().Value(src))
	var files []File
	if language == "diff" || language == "patch" {
		files = Differ(o).Render(source).Files
	}
	if len(files) == 0 {
		b.WriteString(`<pre><code>`)
		o.painter.writeCode(&b, language, strings.TrimSuffix(source, "\n"))
		return b.String() + `</code></pre></div>`
	}
	b.WriteString(`<div class="diffs">`)
	for _, f := range files {
		b.WriteString(`<div class="path">` + string(Exact(f.Path())) + `</div><div class="rows">` + string(f.Rows) + `</div>`)
	}
	// The rows leave out the headers, which a patch needs.
	return b.String() + `</div><details><summary>As text</summary><pre><code>` + string(Exact(source)) + `</code></pre></details></div>`
}
