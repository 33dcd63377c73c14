// Package web is the browser Room: its pages, their assets, and the socket
// that keeps a page current.
//
// A page is a fixed shell with a few regions, each a list of keyed blocks of
// HTML. The socket sends the blocks that changed and takes no orders: whatever
// a person does goes through the server's Human API, as a script's would. So
// the rules of a Room live in package server alone, and hiding a button here
// is a courtesy, never a guard.
package web

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/web/sandbox"
)

type site struct {
	server *server.Server
	// colouring admits one slow colouring of a diff at a time, so that readers
	// cannot take every core from the Room.
	colouring chan struct{}
	sandboxes sandbox.Pages
}

// New returns the pages of a server, to be passed to its Mount.
func New(srv *server.Server) http.Handler {
	s := &site{server: srv, colouring: make(chan struct{}, 1)}
	// The cookie is sent only under a Room's API path.
	const api = "GET " + room.PathRooms + "/{room}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.page("start", http.StatusOK))
	mux.HandleFunc("GET /room", s.page("room", http.StatusOK))
	mux.HandleFunc("GET /assets/{build}/{name...}", serveAsset)
	mux.HandleFunc("GET /manifest.json", serveManifest)
	mux.HandleFunc("GET /worker.js", serveWorker)
	mux.HandleFunc(api+"/live", s.live)
	mux.HandleFunc(api+"/reviews/{sequence}", s.member(s.review))
	mux.HandleFunc(api+"/reviews/{sequence}/{file}/{part}", s.member(s.review))
	mux.HandleFunc(api+"/changes/{change}/rows/{digest}/{part}", s.member(s.rows))
	mux.HandleFunc(api+"/messages/{sequence}", s.member(serveMessage))
	mux.HandleFunc(api+"/patches/{sequence}", s.member(servePatch))
	mux.HandleFunc(api+"/previews/{attachment}", s.member(s.preview))
	mux.HandleFunc(api+"/previews/{attachment}/{file}/{part}", s.member(s.preview))
	mux.HandleFunc(api+"/apps/{app}", s.member(s.appLink))
	mux.Handle("GET "+sandbox.Prefix, &s.sandboxes)
	mux.HandleFunc("/api/", serveNoCall)
	mux.HandleFunc("/", s.page("missing", http.StatusNotFound))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// policy allows our own files and nothing inline. No other page may frame a
// Room, where it could lay a decoy over Allow. frame-src also keeps an App from
// taking its own frame to another site.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; " +
	"frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types room"

func (s *site) page(name string, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		writeHTML(w, r, status, name, struct {
			Assets               *bundle
			NeedsKey, OffersPush bool
			RoomID               string
		}{assets(), s.server.NeedsCreateKey(), s.server.OffersPush(), r.URL.Query().Get("id")})
	}
}

// member admits only the people of the Room in the path.
func (s *site) member(serve func(http.ResponseWriter, *http.Request, *server.Human) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		human, err := s.server.Authenticate(r, r.PathValue("room"))
		if err == nil {
			err = serve(w, r, human)
		}
		if err != nil {
			status, refusal := server.Explain(err)
			http.Error(w, refusal.Message, status)
		}
	}
}

// serveNoCall answers a script's mistyped path in the form of the API's errors.
func serveNoCall(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	_, _ = io.WriteString(w, `{"error":"not_found","message":"The API has no such call. Check the path."}`+"\n") // fails only if the reader has gone
}

func writeHTML(w http.ResponseWriter, r *http.Request, status int, template string, data any) {
	html, err := render(template, data)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	var body io.Writer = w
	if negotiateGzip(w, r) {
		zw := gzip.NewWriter(w)
		defer zw.Close()
		body = zw
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(body, html) // fails only if the reader has gone
}

// negotiateGzip reports whether to compress the reply, and labels it if so.
func negotiateGzip(w http.ResponseWriter, r *http.Request) bool {
	w.Header().Add("Vary", "Accept-Encoding")
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		return false
	}
	w.Header().Set("Content-Encoding", "gzip")
	return true
}
