package server

import (
	_ "embed" // for the guide
	"io"
	"net/http"
	"strings"
)

//go:embed agent.md
var guide string

// serveGuide tells an Agent how to join a Room on this server.
func (s *Server) serveGuide(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/markdown; charset=utf-8")
	_, _ = io.WriteString(w, strings.ReplaceAll(guide, "ORIGIN", s.Origin(r))) // the client has gone
}
