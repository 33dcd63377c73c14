package room_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"free4chat-agent/room"
)

const (
	tea = `{"surfaceId":"tea","revision":1,"data":{"cups":0,"blend":"green"},"root":{"type":"Row","children":[
		{"type":"Input","path":"blend"},{"type":"Value","path":"later"},{"type":"Text","text":"Hot"},
		{"type":"Button","label":"Pour","action":{"type":"increment","path":"cups","amount":1}}]}}`
	poll = `{"version":1,"manifest":{"title":"Poll","networkOrigins":[]},"html":"<p>H</p>","css":"C","js":"J","initialState":{}}`
)

// variant is a valid document with one replacement, and the code that refuses it.
type variant struct {
	old, new string
	code     room.Code
}

func checkVariants[T any](t *testing.T, valid string, parse func([]byte) (T, error), variants []variant) {
	t.Helper()
	for _, v := range variants {
		if !strings.Contains(valid, v.old) {
			t.Fatalf("the document has no %s", v.old)
		}
		_, err := parse([]byte(strings.Replace(valid, v.old, v.new, 1)))
		if (v.code == "" && err != nil) || (v.code != "" && !errors.Is(err, v.code)) {
			t.Errorf("%.40s as %.80s: got %v, want %q", v.old, v.new, err, v.code)
		}
	}
}

func TestEachFaultOfALiveViewHasItsCode(t *testing.T) {
	const view, data, component = "invalid_live_view", "invalid_live_view_data", "invalid_live_view_component"
	const text = `{"type":"Text","text":"Hot"}`
	nested := func(n int) string {
		return strings.Repeat(`{"type":"Card","children":[`, n) + text + strings.Repeat("]}", n)
	}
	keys := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprintf(`"k%d":true,`, i)
		}
		return list + `"cups":0`
	}
	checkVariants(t, tea, room.ViewRules{Hosted: true}.Parse, []variant{
		{`"Hot"`, `"` + strings.Repeat("<", room.MaxViewBytes) + `"`, "live_view_too_large"},
		{tea, "[]", view}, {tea, "null", view}, {tea, tea + "{}", view}, {"Hot", "\xff", view},
		{`"surfaceId"`, `"SurfaceId"`, view}, {`"tea"`, `"-tea"`, view}, {`"tea"`, `"tea","taskRequestId":null`, view},
		{`"tea"`, `"tea","taskRequestId":"t","authorityAgentId":"a"`, ""},
		{`"revision":1`, `"revision":0`, view}, {`"revision":1`, `"revision":1.5`, view}, {`"revision":1`, `"revision":9007199254740992`, view},
		{`"revision":1`, `"revision":1.0e1`, ""},
		{`"cups":0`, keys(30), ""}, {`"cups":0`, keys(31), view},
		{`"cups":0`, `"1cup":0`, data}, {`"cups":0`, `"a.b":0`, data}, {`"cups":0`, `"cups":null`, data}, {`"cups":0`, `"cups":[]`, data},
		{`"green"`, `""`, data}, {`"green"`, `"see HTTPS://a"`, data},
		{"Hot", strings.Repeat("🍵", 200), ""}, {"Hot", strings.Repeat("🍵", 200) + "!", component}, {"Hot", "a > b", component},
		{`"Row"`, `"row"`, component}, {`"Hot"`, `"Hot","bold":true`, component}, {text, `{"type":"Card","children":[]}`, component},
		{text, nested(6), ""}, {text, nested(7), component},
		{text, strings.Repeat(text+",", 59) + text, ""}, {text, strings.Repeat(text+",", 60) + text, component},
		{`"path":"blend"`, `"path":"cups"`, component}, {`"path":"blend"`, `"path":"blend","placeholder":""`, component},
		{`"amount":1`, `"amount":0`, component}, {`"amount":1`, `"amount":-1000`, ""}, {`"amount":1`, `"amount":1001`, component},
		{`"path":"cups"`, `"path":"blend"`, ""},
		{`"increment","path":"cups","amount":1`, `"set","path":"new","value":false`, ""},
		{`"increment","path":"cups","amount":1`, `"set","path":"new"`, component},
	})
	checkVariants(t, tea, room.ViewRules{Author: true}.Parse, []variant{{"", "", ""}, {`"path":"cups"`, `"path":"blend"`, component}})
}

func TestEachFaultOfABundleHasItsCode(t *testing.T) {
	const invalid = "generated_app_bundle_invalid"
	quoted := func(s string, n int) string { return `"` + strings.Repeat(s, n) + `"` }
	// A size is that of JavaScript's encoding, however the sender escaped it.
	const separator = "\u2028"
	padding := room.MaxBundleBytes - len(poll) + 2 - room.MaxAppJS
	padded := func(extra int) string {
		return `"` + strings.Repeat(separator, 3000) + strings.Repeat("&", padding-9000+extra) + `","js":` + quoted(`\u003e`, room.MaxAppJS)
	}
	checkVariants(t, poll, room.ParseBundle, []variant{
		{poll, "[]", "generated_app_bundle_object"}, {poll, "", "generated_app_bundle_object"},
		{`"version":1`, `"version":2`, invalid}, {`"version":1`, `"version":1,"more":1`, invalid}, {`,"initialState":{}`, "", invalid},
		{`"initialState":{}`, `"initialState":[]`, invalid}, {`{}`, `{"a":` + quoted("a", room.MaxAppStateBytes) + `}`, invalid},
		{"[]", "null", invalid}, {"[]", `["https://example.invalid"]`, invalid},
		{`"Poll"`, quoted("a", 81), invalid}, {"Poll", `a\nb`, invalid}, {"Poll", "<b>", invalid},
		{`"C"`, `""`, invalid}, {`"C"`, quoted("é", room.MaxAppCSS), ""}, {`"C"`, quoted("a", room.MaxAppCSS+1), invalid},
		{`"J"`, `"</ScRiPt>"`, invalid}, {`"J"`, `"JavaScript:a"`, invalid}, {`"J"`, `"\u0000"`, invalid},
		{`"J"`, `"a<objects.length"`, ""}, {`"J"`, `"<objects<Object "`, invalid}, {`"J"`, `"<embed"`, invalid},
		{`"C","js":"J"`, padded(0), ""}, {`"C","js":"J"`, padded(1), "generated_app_bundle_too_large"},
	})
	checkVariants(t, poll, room.PreflightBundle, []variant{{"", "", ""}, {`"C"`, quoted("é", room.MaxAppCSS), invalid}})
}

func TestARefusalSaysWhereTheFaultIs(t *testing.T) {
	for draft, want := range map[string]string{
		strings.Replace(tea, `"amount":1`, `"amount":0`, 1): "root.children[3].action.amount must be",
		strings.Replace(tea, `"Hot"}`, `"Hot",}`, 1):        "line 2 is not JSON",
	} {
		if _, err := (room.ViewRules{Hosted: true}).Parse([]byte(draft)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARoomAppsInstanceIsNamedByAHashOfUTF16Units(t *testing.T) {
	// From JavaScript, with charCodeAt and Math.imul.
	if got := (room.CatalogApp{ID: "board"}).InstanceID("café🍵"); got != "board:2fca512d" {
		t.Errorf("got %s", got)
	}
}

// fuzzParser wants every refusal to have a code, and whatever is accepted to be
// accepted again, unchanged, once it has been encoded and sent on.
func fuzzParser[T any](f *testing.F, seed string, parse func([]byte) (T, error)) {
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := parse(data)
		if _, coded := errors.AsType[*room.Refusal](err); coded {
			return
		} else if err != nil {
			t.Fatalf("an error with no code: %v", err)
		}
		sent, _ := json.Marshal(first)
		if second, err := parse(sent); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}

func FuzzLiveView(f *testing.F) { fuzzParser(f, tea, room.ViewRules{}.Parse) }
func FuzzBundle(f *testing.F)   { fuzzParser(f, poll, room.ParseBundle) }
