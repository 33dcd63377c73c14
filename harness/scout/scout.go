// Package scout reads the public web: a search, and the text of a page.
//
// A fetch reaches public addresses only. The address is checked as each
// connection is made, so neither a redirect nor a name that resolves to this
// network gets past. All that comes back is untrusted, and errors are worded for
// the model that asked.
package scout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/html/charset"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/sandbox/proxy"
	"free4chat-agent/internal/version"
)

const (
	timeLimit    = 10 * time.Second
	cardLimit    = 5 * time.Minute // in a sandbox, where a new host waits for a person
	maxBody      = 1_000_000
	maxURL       = 4096
	defaultChars = 12_000
	maxChars     = 50_000
)

// Client searches and fetches. It is safe for concurrent use.
type Client struct {
	braveKey string
	engines  map[string]string // name to the URL of its search

	sandboxed    bool
	checkURL     func(*url.URL) error
	checkAddress func(netip.Addr) error
}

// New returns a client that takes its Brave key from BRAVE_SEARCH_API_KEY.
func New(getenv func(string) string) *Client {
	return &Client{
		braveKey: strings.TrimSpace(getenv("BRAVE_SEARCH_API_KEY")),
		engines: map[string]string{
			brave:      "https://api.search.brave.com/res/v1/web/search",
			duckDuckGo: "https://html.duckduckgo.com/html/",
			wikipedia:  "https://en.wikipedia.org/w/api.php",
		},
		sandboxed: getenv(env.Sandboxed) == "1", checkURL: checkURL, checkAddress: checkAddress,
	}
}

// Engines returns the URLs that a search may go to.
func (c *Client) Engines() []string { return slices.Sorted(maps.Values(c.engines)) }

// Page is the readable part of a web page.
type Page struct {
	URL       string `json:"url"` // after redirects
	Title     string `json:"title,omitempty"`
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Fetch returns up to limit characters of a page's text; 0 means 12,000. A
// target that is not public fails with [ErrRefused].
func (c *Client) Fetch(ctx context.Context, address string, limit int) (Page, error) {
	if limit = cmp.Or(limit, defaultChars); limit < 0 || limit > maxChars {
		return Page{}, fmt.Errorf("max_chars must be between 1 and %d", maxChars)
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || len(address) > maxURL {
		return Page{}, fmt.Errorf("url must be a valid URL of at most %d bytes", maxURL)
	}
	if err := c.checkURL(u); err != nil {
		return Page{}, err
	}
	patience := timeLimit
	if c.sandboxed {
		patience = cardLimit
	}
	got, err := get(ctx, patience, c.guarded(), u.String(), http.Header{"Accept": {"text/html, text/*;q=0.9, application/json;q=0.8"}})
	if err != nil {
		return Page{}, err
	}

	page := Page{URL: got.url, Text: got.text, Truncated: got.truncated}
	if strings.Contains(got.mediaType, "html") {
		page.Title, page.Text = readable(got.text)
	}
	if runes := []rune(page.Text); len(runes) > limit {
		page.Text, page.Truncated = string(runes[:limit]), true
	}
	return page, nil
}

// guarded returns a client that can reach nothing private. It ignores proxy
// settings, since a proxy would resolve the name out of the guard's sight.
// A sandbox's proxy is the exception: it is the only way out, and has such a guard.
func (c *Client) guarded() *http.Client {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return refused("the address cannot be checked")
		}
		return c.checkAddress(target.Addr())
	}}
	transport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10}
	if c.sandboxed {
		transport.DialContext, transport.Proxy = nil, http.ProxyURL(proxy.URL())
	}
	return &http.Client{
		Transport: transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			return cmp.Or(checkRedirect(via[len(via)-1].URL, next.URL, len(via)), c.checkURL(next.URL))
		},
	}
}

// body is a textual reply, decoded to UTF-8.
type body struct {
	url, mediaType, text string
	truncated            bool
}

type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the server answered HTTP %d %s", int(s), http.StatusText(int(s)))
}

func get(ctx context.Context, patience time.Duration, client *http.Client, address string, header http.Header) (body, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no complete answer within %.0f s", patience.Seconds()))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return body{}, err
	}
	req.Header = header
	req.Header.Set("User-Agent", "free4chat-agent/"+version.Number)
	res, err := client.Do(req)
	if err != nil {
		return body{}, cause(err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return body{}, statusError(res.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(res.Body, maxBody+1))
	if err != nil {
		return body{}, cause(err)
	}

	got := body{url: res.Request.URL.String(), truncated: len(data) > maxBody}
	data = data[:min(len(data), maxBody)]
	contentType := cmp.Or(res.Header.Get("Content-Type"), http.DetectContentType(data))
	got.mediaType, _, _ = mime.ParseMediaType(contentType)
	got.text = decode(data, contentType)
	if !textual(got.mediaType) || strings.ContainsRune(got.text, 0) {
		return body{}, refused("the content is binary (%s)", plain.Cut(got.mediaType, 60))
	}
	return got, nil
}

// cause strips the URL and the resolved address from a transport's error.
func cause(err error) error {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot find %s", e.Name) // the rest names the local resolver
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

func textual(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") ||
		slices.ContainsFunc([]string{"json", "xml", "javascript", "yaml", "toml"}, func(kind string) bool { return strings.HasSuffix(mediaType, kind) })
}

// decode converts a page to UTF-8. Of a page that declares no encoding, only
// the start is examined, so one that is UTF-8 throughout is taken as that.
func decode(data []byte, contentType string) string {
	encoding, _, certain := charset.DetermineEncoding(data, contentType)
	text := strings.ToValidUTF8(string(data), "")
	const cutRune = 3 // the size limit may have split the last character
	if certain || len(text) < len(data)-cutRune || !strings.HasPrefix(string(data), text) {
		if decoded, err := encoding.NewDecoder().Bytes(data); err == nil {
			text = string(decoded)
		}
	}
	return strings.TrimPrefix(text, "\ufeff")
}
