package web

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html/template"
	"strings"
	"sync"
	"time"
	"unicode"

	"free4chat-agent/internal/plain"
	"free4chat-agent/room/web/markup"
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"exact":    markup.Exact,
		"markdown": markdown,
		"code":     markup.Code,
		"prose":    prose,
		"plain":    plain.Line,
		"icon":     icon,
		"frame":    frame,
		"initial":  initial,
		"hue":      hue,
		"count":    count,
		"size":     size,
		"elapsed":  elapsed,
		"action":   actionName,
		"add":      func(a, b int) int { return a + b },
	}).ParseFS(embedded, "templates/*.html"))
})

func render(name string, data any) (string, error) {
	var b strings.Builder
	if err := templates().ExecuteTemplate(&b, name, data); err != nil {
		return "", fmt.Errorf("render %s: %w", name, err)
	}
	return b.String(), nil
}

// prose isolates a name or title, so that right-to-left text in it cannot
// reorder the words around it.
func prose(s string) template.HTML { return "<bdi>" + markup.Prose(s) + "</bdi>" }

// icon refers to a symbol of the "icons" template.
func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + template.HTMLEscapeString(name) + `"/></svg>`)
}

// frame spells a Human's frame, from its type and pairs of a JSON key and a
// value, for the data-frame attribute of the button that sends it.
func frame(kind string, pairs ...any) (string, error) {
	fields := map[string]any{"type": kind}
	for i := 0; i+1 < len(pairs); i += 2 {
		fields[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	encoded, err := json.Marshal(fields)
	return string(encoded), err
}

func initial(name string) string {
	for _, r := range name {
		if unicode.In(r, unicode.L, unicode.N, unicode.So) {
			return string(unicode.ToUpper(r))
		}
	}
	return "?"
}

// hue picks one of the avatar colours of room.css.
func hue(participantID string) uint32 { return crc32.ChecksumIEEE([]byte(participantID)) % 6 }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func size(bytes int) string {
	if bytes < 1<<10 {
		return count(bytes, "byte")
	}
	return fmt.Sprintf("%.0f KB", float64(bytes)/(1<<10))
}

func elapsed(ms int64) string {
	return (time.Duration(ms) * time.Millisecond).Round(100 * time.Millisecond).String()
}
