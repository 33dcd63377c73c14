package scout

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"free4chat-agent/internal/plain"
)

// readable returns the title of an HTML page, and its text without scripts,
// styles or menus. Blocks become lines, and preformatted text keeps its layout.
func readable(page string) (title, text string) {
	var lines []string
	var line strings.Builder
	hidden, pre := 0, 0
	endLine := func() {
		s := squeeze(line.String())
		if pre > 0 {
			s = strings.Trim(line.String(), "\n")
		}
		if s != "" {
			lines = append(lines, s)
		}
		line.Reset()
	}

	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		t := tokens.Token()
		step := 0
		switch t.Type {
		case html.TextToken:
			if hidden == 0 {
				line.WriteString(t.Data)
			}
		case html.StartTagToken:
			step = 1
		case html.EndTagToken:
			step = -1
		default:
		}
		switch t.DataAtom {
		case atom.Title:
			if step == 1 && tokens.Next() == html.TextToken && title == "" && hidden == 0 {
				title = plain.Cut(squeeze(tokens.Token().Data), 300)
			}
		case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Nav, atom.Iframe:
			hidden = max(0, hidden+step)
		case atom.Pre:
			endLine()
			pre = max(0, pre+step)
		case atom.Td, atom.Th:
			line.WriteByte(' ')
		case atom.P, atom.Div, atom.Br, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Blockquote, atom.Section, atom.Article,
			atom.Header, atom.Footer, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
			endLine()
		default:
		}
	}
	endLine()
	return title, strings.Join(lines, "\n")
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func innerText(n *html.Node) string {
	var b strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			b.WriteString(d.Data)
		}
	}
	return squeeze(b.String())
}
