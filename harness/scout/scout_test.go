package scout

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse(t *testing.T, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// The guard is tested as a function: none of these addresses is ever dialled.
func TestOnlyPublicURLsPassTheGuard(t *testing.T) {
	for _, raw := range []string{"https://example.com/a?b", "http://Example.com.:80", "https://93.184.216.34:443", "https://[2606:2800::1]"} {
		if err := checkURL(parse(t, raw)); err != nil {
			t.Errorf("%s: %v", raw, err)
		}
	}
	for raw := range strings.FieldsSeq(`
		file:///etc/hosts ftp://example.com example.com https://user@example.com https://example.com:8443 http://example.com:443
		http://localhost http://a.LOCALHOST. http://printer.local http://db.internal http://intranet
		http://127.0.0.1 http://127.1 http://2130706433 http://0x7f.0x1 http://0177.0.0.1 http://0.0.0.0 http://0.1.2.3
		http://10.0.0.1 http://172.16.0.1 http://192.168.0.1 http://169.254.1.1 http://100.64.0.1 http://198.18.0.1
		http://224.0.0.1 http://255.255.255.255 http://[::] http://[::1] http://[::ffff:10.0.0.1] http://[::10.0.0.1]
		http://[fc00::1] http://[fe80::1%25eth0] http://[fec0::1] http://[64:ff9b::a00:1] http://[2002:a00:1::] http://[2001::1]`) {
		if err := checkURL(parse(t, raw)); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", raw, err)
		}
	}
}

func TestRedirectMayNotLeaveHTTPS(t *testing.T) {
	secure, open := parse(t, "https://example.com"), parse(t, "http://example.com")
	if down, up := checkRedirect(secure, open, 1), checkRedirect(open, secure, 1); !errors.Is(down, ErrRefused) || up != nil {
		t.Errorf("downgrade: %v; upgrade: %v", down, up)
	}
}

// site serves handler, and returns a client that takes that one server for the
// public web and for every search engine.
func site(t *testing.T, handler http.HandlerFunc) (*Client, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c := New(func(string) string { return "brave-key" })
	c.checkAddress = func(netip.Addr) error { return nil }
	c.checkURL = func(u *url.URL) error {
		if "http://"+u.Host == server.URL {
			return nil
		}
		return checkURL(u)
	}
	for name := range c.engines {
		c.engines[name] = server.URL
	}
	return c, server.URL
}

func serving(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	}
}

func offLimits(t *testing.T) string {
	_, address := site(t, func(http.ResponseWriter, *http.Request) { t.Error("a private server was reached") })
	return address
}

func TestAddressIsCheckedAgainWhenDialled(t *testing.T) {
	c := New(func(string) string { return "" })
	c.checkURL = func(*url.URL) error { return nil } // as for a public name that resolves to this machine
	if _, err := c.Fetch(t.Context(), offLimits(t), 0); !errors.Is(err, ErrRefused) {
		t.Errorf("err = %v", err)
	}
}

func TestRedirectToAPrivateServerIsRefused(t *testing.T) {
	c, address := site(t, http.RedirectHandler(offLimits(t), http.StatusFound).ServeHTTP)
	if _, err := c.Fetch(t.Context(), address, 0); !errors.Is(err, ErrRefused) {
		t.Errorf("fetch: %v", err)
	}
	if _, err := c.Search(t.Context(), Query{Text: "q"}); err == nil {
		t.Error("a search followed the redirect")
	}
}

func TestFourRedirectsAreFollowed(t *testing.T) {
	c, address := site(t, func(w http.ResponseWriter, r *http.Request) {
		if n, _ := strconv.Atoi(r.URL.Path[1:]); n > 0 {
			http.Redirect(w, r, fmt.Sprint("/", n-1), http.StatusFound)
		}
	})
	if page, err := c.Fetch(t.Context(), address+"/4", 0); err != nil || page.URL != address+"/0" {
		t.Errorf("got %+v, %v", page, err)
	}
	if _, err := c.Fetch(t.Context(), address+"/5", 0); !errors.Is(err, ErrRefused) {
		t.Errorf("err = %v", err)
	}
}

func TestFetchReturnsReadableTextWithinItsLimits(t *testing.T) {
	const page = "<title>A &amp; B</title><style>p{}</style><nav><a>Menu</a></nav><h1>Head</h1><p>One\n  <b>two</b></p>" +
		"<script>if (a<b) x()</script><pre>if x {\n\ty()\n}</pre><table><tr><td>a<td>b</table>"
	late := strings.Repeat("a", 2000) + "é."
	for name, c := range map[string]struct {
		contentType, body string
		limit             int
		want              Page
	}{
		"HTML":             {"text/html", page, 0, Page{Title: "A & B", Text: "Head\nOne two\nif x {\n\ty()\n}\na b"}},
		"JSON":             {"application/ld+json", `{"a":"<b>"}`, 0, Page{Text: `{"a":"<b>"}`}},
		"declared Latin-1": {"text/plain; charset=iso-8859-1", "caf\xe9", 0, Page{Text: "café"}},
		"undeclared UTF-8": {"text/plain", late, 0, Page{Text: late}},
		"character limit":  {"text/plain", "世界你好", 2, Page{Text: "世界", Truncated: true}},
		"default limit":    {"text/plain", strings.Repeat("a", 12_001), 0, Page{Text: strings.Repeat("a", 12_000), Truncated: true}},
		"byte limit":       {"text/html", "start" + strings.Repeat(" ", maxBody) + "end", 0, Page{Text: "start", Truncated: true}},
	} {
		client, address := site(t, serving(c.contentType, c.body))
		c.want.URL = address
		if got, err := client.Fetch(t.Context(), address, c.limit); err != nil || got != c.want {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(c.want, got))
		}
	}
}

func TestFetchRefusesBinaryBodiesFailuresAndBadLimits(t *testing.T) {
	for want, c := range map[string]struct {
		handler http.HandlerFunc
		limit   int
	}{
		"binary (image/png)":  {serving("image/png", "x"), 0},
		"binary (text/plain)": {serving("text/plain", "ELF\x00\x00"), 0},
		"HTTP 404":            {http.NotFound, 0},
		"between 1 and 50000": {http.NotFound, 50_001},
	} {
		client, address := site(t, c.handler)
		if _, err := client.Fetch(t.Context(), address, c.limit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}

func TestEachEngineIsAskedInItsOwnTerms(t *testing.T) {
	want := []Result{{"Go (language)", "https://en.wikipedia.org/wiki/Go_%28language%29", "Go & more"}}
	link := url.QueryEscape(want[0].URL)
	for _, c := range []struct {
		query             Query
		params, key, body string
	}{
		{
			Query{Text: "go", MaxResults: 1, Freshness: "Week"}, "count=1&freshness=pw&q=go", "brave-key",
			`{"type":"search","web":{"results":[{"title":"Go (language)","url":"` + want[0].URL + `","description":"<b>Go</b> &amp; more"},{"url":"https://b"}]}}`,
		},
		{
			Query{Text: "go", Engine: "duckduckgo", Freshness: "day"}, "df=d&q=go", "",
			`<a class="result__a" href="https://duckduckgo.com/y.js?ad">Ad</a><a class="x result__a" href="//duckduckgo.com/l/?uddg=` + link +
				`">Go (language)</a><a class="result__snippet"><b>Go</b> &amp; more</a>`,
		},
		{
			Query{Text: "go", Engine: "wikipedia"}, "action=query&format=json&list=search&srlimit=5&srsearch=go", "",
			`{"query":{"search":[{"title":"Go (language)","snippet":"<span>Go</span> &amp; more"}]}}`,
		},
	} {
		client, _ := site(t, func(w http.ResponseWriter, r *http.Request) {
			if key := r.Header.Get("X-Subscription-Token"); r.URL.RawQuery != c.params || key != c.key {
				t.Errorf("asked %s with key %q", r.URL.RawQuery, key)
			}
			fmt.Fprint(w, c.body)
		})
		if got, err := client.Search(t.Context(), c.query); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%+v: %v, %v", c.query, got, err)
		}
	}
}

func TestAChallengePageIsNotAnEmptyAnswer(t *testing.T) {
	c, _ := site(t, serving("text/html", "<p>Are you a robot?"))
	for engine := range c.engines {
		if _, err := c.Search(t.Context(), Query{Text: "q", Engine: engine}); !errors.Is(err, errUnreadable) {
			t.Errorf("%s: %v", engine, err)
		}
	}
}

func TestBadSearchesAreRefusedUnsent(t *testing.T) {
	c, _ := site(t, func(http.ResponseWriter, *http.Request) { t.Error("the search was sent") })
	c.braveKey = ""
	for want, q := range map[string]Query{
		"query must":           {Text: strings.Repeat("q", 401)},
		"max_results must":     {Text: "q", MaxResults: 11},
		"freshness must":       {Text: "q", Freshness: "hour"},
		"engine must":          {Text: "q", Engine: "other"},
		"only freshness any":   {Text: "q", Engine: "wikipedia", Freshness: "day"},
		"BRAVE_SEARCH_API_KEY": {Text: "q"},
	} {
		if _, err := c.Search(t.Context(), q); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
}
