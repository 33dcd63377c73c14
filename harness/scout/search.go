package scout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"

	"free4chat-agent/internal/plain"
)

const (
	brave      = "brave"
	duckDuckGo = "duckduckgo"
	wikipedia  = "wikipedia"

	maxQuery       = 400
	defaultResults = 5
	maxResults     = 10
)

// Query is a web search. Its JSON form is the arguments of web_search.
type Query struct {
	Text       string `json:"query"`
	MaxResults int    `json:"max_results,omitempty"` // 1 to 10; 0 means 5
	Freshness  string `json:"freshness,omitempty"`   // any (the default), day, week, month or year
	Engine     string `json:"engine,omitempty"`      // brave (the default), duckduckgo or wikipedia
}

// Result is one hit of a search.
type Result struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet,omitempty"`
}

func (q *Query) normalize() error {
	q.Text, q.MaxResults = strings.TrimSpace(q.Text), cmp.Or(q.MaxResults, defaultResults)
	q.Freshness, q.Engine = cmp.Or(strings.ToLower(q.Freshness), "any"), cmp.Or(strings.ToLower(q.Engine), brave)
	switch {
	case q.Text == "" || utf8.RuneCountInString(q.Text) > maxQuery:
		return fmt.Errorf("query must be 1 to %d characters", maxQuery)
	case q.MaxResults < 1 || q.MaxResults > maxResults:
		return fmt.Errorf("max_results must be between 1 and %d", maxResults)
	case !slices.Contains([]string{"any", "day", "week", "month", "year"}, q.Freshness):
		return errors.New("freshness must be any, day, week, month or year")
	case !slices.Contains([]string{brave, duckDuckGo, wikipedia}, q.Engine):
		return errors.New("engine must be brave, duckduckgo or wikipedia")
	case q.Engine == wikipedia && q.Freshness != "any":
		return errors.New("wikipedia supports only freshness any")
	}
	return nil
}

// The engines' addresses are fixed, so a search may use the operator's proxy.
// It follows no redirect, which would carry the key elsewhere.
var searches = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Search asks one engine, and never another in its place.
func (c *Client) Search(ctx context.Context, q Query) ([]Result, error) {
	if err := q.normalize(); err != nil {
		return nil, err
	}
	params, header := url.Values{"q": {q.Text}}, make(http.Header)
	count, period := strconv.Itoa(q.MaxResults), q.Freshness[:1]
	var parse func(string) ([]Result, error)
	switch q.Engine {
	case brave:
		if c.braveKey == "" {
			return nil, errors.New("brave needs BRAVE_SEARCH_API_KEY, which is not set; use engine duckduckgo or wikipedia")
		}
		header.Set("X-Subscription-Token", c.braveKey)
		header.Set("Accept", "application/json")
		params.Set("count", count)
		if q.Freshness != "any" {
			params.Set("freshness", "p"+period)
		}
		parse = parseBrave
	case duckDuckGo:
		if q.Freshness != "any" {
			params.Set("df", period)
		}
		parse = parseDuckDuckGo
	case wikipedia:
		params = url.Values{"action": {"query"}, "list": {"search"}, "format": {"json"}, "srsearch": {q.Text}, "srlimit": {count}}
		parse = parseWikipedia
	}

	got, err := get(ctx, timeLimit, searches, c.engines[q.Engine]+"?"+params.Encode(), header)
	var results []Result
	if err == nil {
		results, err = parse(got.text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; try another engine", q.Engine, err)
	}
	results = slices.DeleteFunc(results, func(r Result) bool { return !strings.HasPrefix(r.URL, "http") || len(r.URL) > maxURL })
	results = results[:min(len(results), q.MaxResults)]
	for i, r := range results {
		results[i].Title, results[i].Snippet = plain.Cut(r.Title, 300), plain.Cut(r.Snippet, 600)
	}
	return results, nil
}

var errUnreadable = errors.New("the answer is not a list of results")

func unmarked(fragment string) string {
	_, text := readable(fragment)
	return squeeze(text)
}

func parseBrave(text string) ([]Result, error) {
	var reply struct {
		Type string
		Web  struct {
			Results []struct{ Title, URL, Description string }
		}
	}
	if json.Unmarshal([]byte(text), &reply) != nil || reply.Type != "search" {
		return nil, errUnreadable
	}
	var results []Result
	for _, r := range reply.Web.Results {
		results = append(results, Result{unmarked(r.Title), r.URL, unmarked(r.Description)})
	}
	return results, nil
}

func parseWikipedia(text string) ([]Result, error) {
	var reply struct {
		Query *struct {
			Search []struct{ Title, Snippet string }
		}
	}
	if json.Unmarshal([]byte(text), &reply) != nil || reply.Query == nil {
		return nil, errUnreadable
	}
	var results []Result
	for _, r := range reply.Query.Search {
		link := url.URL{Scheme: "https", Host: "en.wikipedia.org", Path: "/wiki/" + strings.ReplaceAll(r.Title, " ", "_")}
		results = append(results, Result{r.Title, link.String(), unmarked(r.Snippet)})
	}
	return results, nil
}

// parseDuckDuckGo reads its page for browsers without JavaScript. A page with
// neither results nor the mark for none is a challenge, not an empty answer.
func parseDuckDuckGo(text string) ([]Result, error) {
	doc, err := html.Parse(strings.NewReader(text))
	if err != nil {
		return nil, errUnreadable
	}
	var results []Result
	none := false
	for n := range doc.Descendants() {
		switch classes := strings.Fields(attribute(n, "class")); {
		case slices.Contains(classes, "result__a"):
			results = append(results, Result{Title: innerText(n), URL: destination(attribute(n, "href"))})
		case slices.Contains(classes, "result__snippet") && len(results) > 0:
			results[len(results)-1].Snippet = innerText(n)
		case slices.Contains(classes, "no-results"):
			none = true
		}
	}
	if results == nil && !none {
		return nil, errUnreadable
	}
	return results, nil
}

// destination unwraps DuckDuckGo's redirect. It is "" for an advertisement.
func destination(href string) string {
	if u, err := url.Parse(href); err == nil && u.Query().Has("uddg") {
		href = u.Query().Get("uddg")
	}
	if strings.Contains(href, "duckduckgo.com/y.js") {
		return ""
	}
	return href
}
