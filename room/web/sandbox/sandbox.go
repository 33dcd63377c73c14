// Package sandbox serves the documents in which Apps run, and holds the Room
// Apps that come with the program.
//
// An App is not trusted. Its document has an origin of its own and a policy
// that allows no request, so all it can do is talk to the page that frames it.
// Its address is a ticket, which names neither the Room nor the person.
package sandbox

import (
	"crypto/rand"
	"embed"
	"html"
	"io"
	"net/http"
	"sync"

	"free4chat-agent/room"
)

// Prefix is the path under which Pages must be served.
const Prefix = "/sandbox/"

//go:embed bridge.js checklist.html checklist.css checklist.js
var embedded embed.FS

func source(name string) string {
	content, _ := embedded.ReadFile(name) // it is listed above
	return string(content)
}

// policy is sent as a header, which the App cannot remove, and which holds even
// if the document is opened outside its frame.
const policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'none'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'; sandbox "

// Frame is what a page needs to frame an App.
type Frame struct {
	URL     string `json:"url"`
	Sandbox string `json:"sandbox"`
	Allow   string `json:"allow"`
}

type page struct {
	Frame
	document func() string
}

// Pages is the documents of the Apps that are open. The zero value is usable.
type Pages struct{ byURL sync.Map }

// AddGenerated serves a Generated App until remove is called.
func (p *Pages) AddGenerated(b *room.Bundle) (frame Frame, remove func()) {
	return p.add(Frame{Sandbox: "allow-scripts"}, func() string {
		return document(b.Manifest.Title, "<script>"+source("bridge.js")+"</script>", b.CSS, b.HTML, b.JS)
	})
}

// AddListed serves a Room App until remove is called.
func (p *Pages) AddListed(app *room.CatalogApp) (frame Frame, remove func()) {
	frame.Sandbox = "allow-scripts allow-downloads"
	if app.ClipboardWrite {
		frame.Allow = "clipboard-write *" // the App's origin has no name
	}
	return p.add(frame, func() string { return app.Page })
}

func (p *Pages) add(frame Frame, document func() string) (Frame, func()) {
	frame.URL = Prefix + rand.Text()
	p.byURL.Store(frame.URL, page{frame, document})
	return frame, func() { p.byURL.Delete(frame.URL) }
}

// document puts an App's sources together. They are not escaped: whichever
// element they might break out of, they are in the sandbox still.
func document(title, head, css, body, js string) string {
	return `<!doctype html><html lang="en"><head><meta charset="utf-8"><title>` + html.EscapeString(title) + "</title>" + head +
		"<style>" + css + "</style></head><body>" + body + "<script>" + js + "</script></body></html>"
}

func (p *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, ok := p.byURL.Load(r.URL.Path)
	if !ok {
		http.Error(w, "This App is no longer open.", http.StatusNotFound)
		return
	}
	app := found.(page)
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", policy+app.Sandbox)
	h.Set("Connection-Allowlist", "();webrtc=block") // covers what that policy does not: WebRTC, name look-ups and connection hints
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-DNS-Prefetch-Control", "off")
	_, _ = io.WriteString(w, app.document()) // fails only if the reader has gone
}
