package web

import (
	"html/template"
	"sync"

	"free4chat-agent/room/web/markup"
)

const (
	// memoFrom leaves out the texts that cost less to render than to keep.
	memoFrom = 256
	// memoBytes bounds the texts of one generation. Their HTML is a few times larger.
	memoBytes = 1 << 20
)

// memo renders a text once for all the pages that show it at about the same time.
// It keeps two generations of texts, and forgets the older when the newer is full.
type memo struct {
	mu           sync.Mutex // guards the fields below
	newer, older map[string]func() template.HTML
	bytes        int // of the newer
}

var markdowns memo

// markdown is markup.Markdown, shared between its readers.
func markdown(source string) template.HTML {
	if len(source) < memoFrom {
		return markup.Markdown(source)
	}
	return markdowns.entry(source)()
}

func (m *memo) entry(source string) func() template.HTML {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, generation := range [...]map[string]func() template.HTML{m.newer, m.older} {
		if html := generation[source]; html != nil {
			return html
		}
	}
	if m.bytes += len(source); m.newer == nil || m.bytes > memoBytes {
		m.newer, m.older, m.bytes = map[string]func() template.HTML{}, m.newer, len(source)
	}
	m.newer[source] = sync.OnceValue(func() template.HTML { return markup.Markdown(source) })
	return m.newer[source]
}
