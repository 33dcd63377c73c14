package output_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/runtime/output"
)

func page(head, body string) string {
	return "<!doctype html><html><head><title> Tea </title>" + head + "</head><body class=lost>" + body + "</body></html>"
}

func TestADocumentIsTakenApartIntoABundle(t *testing.T) {
	b, err := output.FromHTML(page(`<meta charset=utf-8><style>a{}</style><STYLE type="text/css">b>c{}</STYLE>`,
		`<a href="#top" onclick="go()">1 &lt; 2</a><img src="data:image/png;base64,AA"><script type="">if (a < b) go("<body>")</script> <!-- end -->`))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join([]string{b.Manifest.Title, b.CSS, b.HTML, b.JS, string(b.InitialState)}, "|")
	const want = "Tea|a{}\nb>c{}|" + `<a href="#top" onclick="go()">1 &lt; 2</a><img src="data:image/png;base64,AA"/> <!-- end -->|if (a < b) go("<body>")|{}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if b, err := output.FromHTML(page("", "Hi")); err != nil || b.CSS == "" || b.JS == "" {
		t.Errorf("with no style or script, got %+v, %v", b, err)
	}
}

// refused maps a document to part of the reason why it is no App.
var refused = map[string]string{
	"<p>Hi</p>":                                                  "one <html>",
	page("", "a") + page("", "b"):                                "has 2",
	"<html><head></head><body>a</body></html>":                   "needs a <title>",
	page("", "<svg><title>a</title></svg>"):                      "only one <title>",
	page("", "<style></style>"):                                  "must be in <head>",
	page("<style media=print></style>", "a"):                     "no attributes",
	page("<script></script>", "a"):                               "end of <body>",
	page("", "<script></script>a"):                               "end of <body>",
	page("", "a<script></script><script></script>"):              "only one <script>",
	page("", "a<script type=module></script>"):                   "no attributes",
	page("", "a<script src=a.js></script>"):                      "src is allowed only",
	page("", "<template><script></script></template>"):           "only one <script>",
	page("", " <script>a()</script> "):                           "needs an element",
	page("<link rel=icon>", "a"):                                 "<link>",
	page("<base>", "a"):                                          "<base>",
	page("<meta http-equiv=' Refresh'>", "a"):                    "refresh",
	page("", "<img src=//example.invalid/a.png>"):                "src is allowed only",
	page("", "<img srcset=a>"):                                   "srcset",
	page("", "<form action=a></form>"):                           "action",
	page("", "<a href=/a>a</a>"):                                 "href is allowed only",
	page("", "<svg><use xlink:href=#a /></svg>"):                 "xlink:href",
	page("", "<IFRAME></IFRAME>"):                                "<iframe",
	page("", "<p onclick='java&#115;cript:a'>a</p>"):             "javascript:",
	page("", "a\x00"):                                            "NUL",
	page("", strings.Repeat("é", room.MaxAppHTML/2+1)):           "html has 20482 bytes",
	page("", strings.Repeat("a", room.MaxBundleBytes)):           "the limit is 49152",
	strings.Replace(page("", "a"), " Tea ", "a &lt; b", 1):       "title may not contain",
	"<html><head><title>a</title></head><frameset><body></html>": "and a <body>",
}

func TestWhatWouldNotWorkInTheSandboxIsRefusedWithItsReason(t *testing.T) {
	for document, reason := range refused {
		if _, err := output.FromHTML(document); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.120s: got %v, want %q", document, err, reason)
		}
	}
}

func FuzzFromHTML(f *testing.F) {
	f.Add(page("<style>a{}</style>", "<p>a</p><script>b()</script>"))
	for document := range refused {
		if len(document) < 1000 {
			f.Add(document)
		}
	}
	f.Fuzz(func(t *testing.T, document string) {
		bundle, err := output.FromHTML(document)
		if err != nil {
			return
		}
		data, _ := json.Marshal(bundle)
		if _, err := room.ParseBundle(data); err != nil {
			t.Errorf("a Room would refuse the bundle: %v", err)
		}
	})
}

func TestTheContractsAgreeWithTheRules(t *testing.T) {
	var view, app struct {
		Limits, StateBudget map[string]int
		Examples            []json.RawMessage
	}
	if json.Unmarshal(output.LiveViewContract, &view) != nil || json.Unmarshal(output.AppContract, &app) != nil {
		t.Fatal("a contract is not JSON")
	}
	for _, pair := range [][2]map[string]int{
		{view.Limits, {
			"maxJsonBytes": room.MaxViewBytes, "maxComponents": room.MaxViewComponents, "maxDepth": room.MaxViewDepth, "maxDataKeys": room.MaxViewKeys,
			"maxTextLength": room.MaxViewText, "maxLabelLength": room.MaxViewLabel, "maxChildrenPerContainer": room.MaxViewComponents,
			"incrementAmountMin": -room.MaxViewIncrement, "incrementAmountMax": room.MaxViewIncrement,
		}},
		{app.Limits, {
			"maxBundleBytes": room.MaxBundleBytes, "maxHtmlBytes": room.MaxAppHTML, "maxCssBytes": room.MaxAppCSS, "maxJsBytes": room.MaxAppJS,
			"maxStateBytes": room.MaxAppStateBytes, "maxTitleLength": room.MaxAppTitle, "maxAppsPerRoom": room.MaxGeneratedApps,
		}},
		{app.StateBudget, {
			"windowMs": int(room.AppStateWindow.Milliseconds()), "maxMutations": room.MaxAppStateWrites, "maxPayloadBytes": room.MaxAppStateWindowUse,
		}},
	} {
		if !maps.Equal(pair[0], pair[1]) {
			t.Errorf("a contract says %v, and the rules %v", pair[0], pair[1])
		}
	}
	if _, err := (room.ViewRules{Hosted: true, Author: true}).Parse(view.Examples[0]); err != nil {
		t.Error(err)
	}
	var example struct{ Bundle json.RawMessage }
	if err := json.Unmarshal(app.Examples[0], &example); err != nil {
		t.Fatal(err)
	}
	if _, err := room.PreflightBundle(example.Bundle); err != nil {
		t.Error(err)
	}
}
