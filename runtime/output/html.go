// Package output is the author's side of Task outputs: the contracts that the
// describe commands print, and the making of an App from one HTML document.
// It does no I/O.
package output

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"free4chat-agent/room"
)

// The markers around an App in a reply.
const (
	Open  = "[[free4chat:task-output generated-app]]"
	Close = "[[/free4chat:task-output]]"
)

// FromHTML makes a bundle of a self-contained HTML document. It refuses what
// would not work in the sandbox, and never cuts anything to fit.
func FromHTML(document string) (room.Bundle, error) {
	if len(document) > room.MaxBundleBytes {
		return room.Bundle{}, fmt.Errorf("it has %d bytes, and the limit is %d", len(document), room.MaxBundleBytes)
	}
	if strings.Contains(document, "\x00") {
		return room.Bundle{}, errors.New("it contains a NUL character")
	}
	if err := checkSkeleton(document); err != nil {
		return room.Bundle{}, err
	}
	root, err := html.Parse(strings.NewReader(document))
	if err != nil {
		return room.Bundle{}, err
	}
	var p parts
	for n := range root.Descendants() {
		if n.Type == html.ElementNode {
			if err := cmp.Or(checkAttributes(n), p.take(n)); err != nil {
				return room.Bundle{}, err
			}
		}
	}
	return p.bundle()
}

// checkSkeleton wants the tags that a parser would otherwise supply or merge,
// since their lack is the sign of a fragment, and a second of two documents.
func checkSkeleton(document string) error {
	count := map[string]int{}
	tokens := html.NewTokenizer(strings.NewReader(document))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.StartTagToken || kind == html.SelfClosingTagToken {
			name, _ := tokens.TagName()
			count[string(name)]++
		}
	}
	for _, name := range []string{"html", "head", "body"} {
		if count[name] != 1 {
			return fmt.Errorf("it needs exactly one <%s> tag, and has %d", name, count[name])
		}
	}
	return nil
}

func checkAttributes(n *html.Node) error {
	for _, a := range n.Attr {
		name, value := a.Key, strings.ToLower(strings.TrimSpace(a.Val))
		if a.Namespace != "" {
			name = a.Namespace + ":" + name
		}
		switch {
		case slices.Contains([]string{"srcset", "poster", "data", "action", "formaction", "xlink:href"}, name):
			return fmt.Errorf("the attribute %s is not allowed", name)
		case name == "src" && (n.Data != "img" || !strings.HasPrefix(value, "data:image/")):
			return errors.New("src is allowed only on <img>, as a data:image/ address")
		case name == "href" && (n.Data != "a" || !strings.HasPrefix(value, "#")):
			return errors.New("href is allowed only on <a>, and must start with #")
		case name == "http-equiv" && n.Data == "meta" && value == "refresh":
			return errors.New("a <meta> refresh is not allowed")
		}
	}
	return nil
}

// parts are the elements that a bundle keeps apart.
type parts struct {
	title, body, script *html.Node
	styles              []string
}

func (p *parts) take(n *html.Node) error {
	switch n.Data {
	case "link", "base":
		return fmt.Errorf("<%s> is not allowed", n.Data)
	case "body":
		p.body = cmp.Or(p.body, n)
	case "title":
		if p.title != nil || !childOf(n, "head") {
			return errors.New("it may have only one <title>, in <head>; that goes for one in an SVG too")
		}
		p.title = n
	case "style":
		if !childOf(n, "head") || !onlyType(n, "text/css") {
			return errors.New("each <style> must be in <head>, with no attributes")
		}
		p.styles = append(p.styles, textOf(n))
	case "script":
		if p.script != nil || !childOf(n, "body") || !isLast(n) || !onlyType(n, "text/javascript") {
			return errors.New("it may have only one <script>, at the end of <body>, with no attributes")
		}
		p.script = n
	}
	return nil
}

func (p *parts) bundle() (room.Bundle, error) {
	if p.title == nil || p.body == nil {
		return room.Bundle{}, errors.New("it needs a <title> in <head>, and a <body>")
	}
	var body strings.Builder
	for child := range p.body.ChildNodes() {
		if child == p.script {
			continue
		}
		if err := html.Render(&body, child); err != nil {
			return room.Bundle{}, err
		}
	}
	if strings.TrimSpace(body.String()) == "" {
		return room.Bundle{}, errors.New("its <body> needs an element beside the script")
	}
	const none = "/* none */" // a Room takes no empty source
	data, err := json.Marshal(room.Bundle{
		Version: 1, Manifest: room.Manifest{Title: strings.TrimSpace(textOf(p.title)), NetworkOrigins: []string{}},
		HTML: body.String(), CSS: cmp.Or(strings.Join(p.styles, "\n"), none), JS: cmp.Or(textOf(p.script), none),
		InitialState: json.RawMessage("{}"),
	})
	if err != nil {
		return room.Bundle{}, err
	}
	return room.PreflightBundle(data)
}

func childOf(n *html.Node, parent string) bool { return n.Parent.Data == parent && n.Namespace == "" }

func onlyType(n *html.Node, want string) bool {
	return !slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
		value := strings.TrimSpace(a.Val)
		return a.Key != "type" || (value != "" && !strings.EqualFold(value, want))
	})
}

// isLast reports whether only space and comments follow n.
func isLast(n *html.Node) bool {
	for next := n.NextSibling; next != nil; next = next.NextSibling {
		if next.Type != html.CommentNode && (next.Type != html.TextNode || strings.TrimSpace(next.Data) != "") {
			return false
		}
	}
	return true
}

// textOf returns the content of an element that holds only text. n may be nil.
func textOf(n *html.Node) string {
	if n == nil || n.FirstChild == nil {
		return ""
	}
	return n.FirstChild.Data
}
