package sandbox

import (
	"encoding/json"
	"slices"
	"testing"
)

func FuzzAcceptedCatalogReadsTheSameAgain(f *testing.F) {
	f.Add([]byte(`{"version":1,"apps":[{"id":" poll","label":"Poll ","path":"poll.html","clipboardWrite":true},{"id":"checklist","status":"Disabled"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		apps, err := parseCatalog(catalogFile, data)
		if err != nil {
			return
		}
		data, _ = json.Marshal(map[string]any{"version": catalogVersion, "apps": apps})
		if again, err := parseCatalog(catalogFile, data); err != nil || !slices.Equal(again, apps) {
			t.Errorf("%v became %v: %v", apps, again, err)
		}
	})
}
