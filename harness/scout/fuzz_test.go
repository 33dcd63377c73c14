package scout

import (
	"errors"
	"html"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAnyPageBecomesText(f *testing.F) {
	f.Add([]byte("<title>T</title><nav>menu</nav><pre>\n a\n</pre><td>caf\xe9"), "text/html; charset=latin1")
	f.Add([]byte("\xff\xfe<\x00p\x00>\x00a\x00"), "text/html")
	f.Add([]byte(`<meta charset="shift_jis"></script></pre>&#0;&#xd800;`), "")
	f.Fuzz(func(t *testing.T, page []byte, contentType string) {
		title, text := readable(decode(page, contentType))
		if !utf8.ValidString(title+text) || strings.Contains(title, "\n") {
			t.Errorf("the title is %q, and the text %q", title, text)
		}
	})
}

func FuzzEscapedTextIsReadAsItWasWritten(f *testing.F) {
	f.Add("a <b> &amp;\tc")
	f.Fuzz(func(t *testing.T, text string) {
		if got := unmarked("<script>x</script><p>" + html.EscapeString(text)); got != squeeze(text) {
			t.Errorf("it was read as %q", got)
		}
	})
}

func FuzzSearchAnswerIsResultsOrRefused(f *testing.F) {
	f.Add(`{"type":"search","web":{"results":[{"title":"<b>Go</b>","url":"https://go.example","description":"a\nb"}]}}`)
	f.Add(`{"query":{"search":[{"title":"Go (game)","snippet":"<span>a</span>"}]}}`)
	f.Add(`<a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fgo.example">Go</a><a class="result__snippet">a</a>`)
	f.Fuzz(func(t *testing.T, answer string) {
		for _, parse := range []func(string) ([]Result, error){parseBrave, parseWikipedia, parseDuckDuckGo} {
			results, err := parse(answer)
			if err != nil && (results != nil || !errors.Is(err, errUnreadable)) {
				t.Errorf("%v came with %v", err, results)
			}
			for _, r := range results {
				if r.Snippet != squeeze(r.Snippet) {
					t.Errorf("the snippet %q is not one line", r.Snippet)
				}
			}
		}
	})
}
