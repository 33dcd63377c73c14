package server

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/changes"
)

// workplaceBytes holds three full lists, on which JSON may spend six bytes for one.
const workplaceBytes = 6*3*room.MaxListed*room.MaxSentence + smallBytes

func (s *Server) addChangeRoutes() {
	s.mux.Handle(room.PathRooms+"/{room}/changes/{id}/patch", route(http.MethodGet, s.human(serveChangePatch)))
	if !s.rules.Offers(room.ExtChanges) {
		return
	}
	private(s, room.PathChange, room.MaxChangeBytes, decodeAs, func(a state.Agent, report room.ChangeReport) (any, error) {
		reporter, err := a.Reporter()
		if err == nil && !reporter.Ends(&report) {
			err = s.checkBytes()
		}
		if err != nil {
			return nil, err
		}
		return reporter.Report(report)
	})
	private(s, room.PathChangeWithdraw, smallBytes, decodeAs, reporting(state.Reporter.Withdraw))
	private(s, room.PathChangeComment, extendedBytes, decodeAs, growing(s, reporting(state.Reporter.Comment)))
	private(s, room.PathWorkplace, workplaceBytes, decodeAs, reporting(state.Reporter.SetWorkplace))
	s.mux.Handle("PUT "+room.PathPatches+"{digest}", route(http.MethodPut, s.takePatch))
	s.mux.Handle("GET "+room.PathPatches+"{digest}", route(http.MethodGet, s.givePatch))
}

func reporting[T any](do func(state.Reporter, T) error) func(state.Agent, T) (any, error) {
	return acknowledged(func(a state.Agent, v T) error {
		reporter, err := a.Reporter()
		if err != nil {
			return err
		}
		return do(reporter, v)
	})
}

// asReporter runs f as the Agent behind a request.
func (s *Server) asReporter(r *http.Request, f func(state.Reporter) error) error {
	h, err := headerHandle(r)
	if err = cmp.Or(s.checkOrigin(r, true), err); err == nil {
		_, err = asAgent(s, h, func(a state.Agent) (any, error) {
			return reporting(func(reporter state.Reporter, _ any) error { return f(reporter) })(a, nil)
		})
	}
	return err
}

func (s *Server) takePatch(w http.ResponseWriter, r *http.Request) (any, error) {
	// Read nothing large for a stranger.
	if err := s.asReporter(r, func(state.Reporter) error { return s.checkBytes() }); err != nil {
		return nil, err
	}
	body, err := readWithin(w, r, room.PatchTimeout, room.MaxPatchBytes, "request_too_large")
	if err != nil {
		return nil, err
	}
	patch := changes.ReadPatch(body)
	if patch.Digest != r.PathValue("digest") {
		return nil, room.CodeInvalidRequest.Because("The patch does not have the SHA-256 in its address.")
	}
	return done{OK: true}, s.asReporter(r, func(a state.Reporter) error { return a.AddPatch(patch) })
}

func (s *Server) givePatch(w http.ResponseWriter, r *http.Request) (any, error) {
	var patch *changes.Patch
	err := s.asReporter(r, func(a state.Reporter) (err error) {
		patch, err = a.ReadPatch(r.PathValue("digest"))
		return err
	})
	if err == nil {
		writePatch(w, patch.Digest, patch)
	}
	return nil, err
}

func serveChangePatch(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	c, err := h.Change(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if c.Patch == nil {
		return nil, room.CodeAttachmentUnavailable.Because("%s", c.Report.NoPatch)
	}
	writePatch(w, c.Report.ChangeID+"-"+strconv.Itoa(c.Report.Revision), c.Patch)
	return nil, nil
}

func writePatch(w http.ResponseWriter, name string, patch *changes.Patch) {
	describeFile(w, "text/plain", len(patch.Text))
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + ".patch"}))
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(room.PatchTimeout)) // not every writer has one
	_, _ = io.WriteString(w, patch.Text)                                                  // the client has gone
}

// Change returns a Change with its patches. Nothing of it may be written to.
func (h *Human) Change(id string) (c changes.Change, err error) {
	err = h.do(func(human state.Human) error {
		c, err = human.Change(id)
		return err
	})
	return c, err
}

// Read shows others that the person has a Change open, until stop is called.
func (h *Human) Read(changeID string) (stop func(), err error) {
	var done func()
	err = h.do(func(human state.Human) error {
		done = human.Read(changeID)
		return nil
	})
	return func() {
		_ = h.hub.do(func(*state.Room) error { // an ended Room has no readers
			done()
			return nil
		})
	}, err
}
