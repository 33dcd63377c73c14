package server

import "net/http"

// pathHealth answers under any Host, since probes seldom use the public name,
// and so says nothing about the Rooms.
const pathHealth = "/healthz"

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if s.closing.Err() != nil {
		writeError(w, errClosing)
		return
	}
	writeJSON(w, http.StatusOK, done{OK: true})
}
