package web

import (
	"encoding/json"
	"net/http"

	"free4chat-agent/room"
)

// serveManifest describes one Room as an app. Its address holds no key: an
// installed page has the browser's seat, or asks for a link.
func serveManifest(w http.ResponseWriter, r *http.Request) {
	type object = map[string]any
	start := room.Link{RoomID: r.URL.Query().Get("id")}.String()
	var icons []object
	for _, size := range []string{"192", "512"} {
		icons = append(icons, object{"src": assets().URL("icon-" + size + ".png"), "sizes": size + "x" + size, "type": "image/png", "purpose": "any maskable"})
	}
	w.Header().Set("Content-Type", "application/manifest+json")
	_ = json.NewEncoder(w).Encode(object{ // fails only if the reader has gone
		"id": start, "start_url": start, "scope": "/", "name": "free4chat", "display": "standalone",
		"background_color": "#ffffff", "theme_color": "#ffffff", "icons": icons,
	})
}

// serveWorker gives the service worker an address that outlasts an upgrade.
func serveWorker(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, embedded, "worker/worker.js")
}
