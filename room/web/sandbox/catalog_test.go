package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/room/web/sandbox"
)

// load returns the catalog's Apps as "id=label:page", or its error.
func load(t *testing.T, catalog string) string {
	dir := t.TempDir()
	for name, content := range map[string]string{"catalog.json": catalog, "poll.html": "\ufeffP", "board/index.html": "B"} {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	apps, err := sandbox.Catalog(dir)
	if err != nil {
		return err.Error()
	}
	var list []string
	for _, app := range apps {
		list = append(list, app.ID+"="+app.Label+":"+app.Page[:1])
	}
	return "[" + strings.Join(list, " ") + "]"
}

func TestACatalogAddsToTheBuiltInAppsOrSaysWhatIsWrong(t *testing.T) {
	apps := func(list string) string { return `{"version":1,"apps":[` + list + `]}` }
	const poll = `{"id":"poll","label":"Poll","path":"poll.html"}`
	for catalog, want := range map[string]string{
		"\ufeff" + apps("\r\n"+poll+`,{"id":"b-2","label":"Board","path":"/board/","status":"Active"}`): "[checklist=Checklist:< poll=Poll:P b-2=Board:B]",
		apps(`{"id":"checklist","status":"disabled"},` + poll):                                          "[poll=Poll:P]",
		apps(`{"id":"checklist","label":"Mine","path":"poll.html"}`):                                    "[checklist=Mine:P]",

		"":                                    "is empty",
		"[]":                                  "catalog.json:1: expected an object; it must look like",
		apps("\n" + `{"id":7}`):               "catalog.json:2: apps.id must be a string",
		apps("\n\n" + poll + ","):             "catalog.json:3: invalid character ']' looking for beginning of value (JSON allows no comments or trailing commas)",
		`{"apps":[]}`:                         "it must look like",
		apps("") + "}":                        "it must look like",
		`{"version":2,"new":1}`:               "upgrade the program",
		apps(poll + "," + poll):               "entry 2: an earlier App has the id poll",
		apps(`{"id":"Poll"}`):                 "id must be",
		apps(`{"id":"generated"}`):            "kept for Generated Apps",
		apps(`{"id":"a","lable":"A"}`):        `catalog.json: unknown field "lable"`,
		apps(`{"id":"a","status":"on"}`):      "status must be",
		apps(`{"id":"a","path":"poll.html"}`): "label must be",
		apps(`{"id":"a","label":"A"}`):        "path must name",
		apps(`{"id":"a","label":"A","path":"../a"}`):   "must stay within",
		apps(`{"id":"a","label":"A","path":"a.html"}`): "no such file",
	} {
		if got := load(t, catalog); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", catalog, got, want)
		}
	}
}
