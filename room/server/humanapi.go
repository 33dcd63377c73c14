package server

import (
	"cmp"
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

const (
	maxEntryBytes = 4 << 10
	maxFrameBytes = 2 << 20
	maxStateWait  = 50 * time.Second // under the usual timeout of a proxy
	cookieLife    = 30 * 24 * time.Hour
)

func (s *Server) addHumanRoutes() {
	const prefix = room.PathRooms + "/{room}"
	s.mux.Handle(room.PathRooms, route(http.MethodPost, s.serveCreate))
	s.mux.Handle(prefix+"/humans", route(http.MethodPost, s.serveEntry))
	s.mux.Handle(prefix+"/state", route(http.MethodGet, s.human(serveState)))
	s.mux.Handle(prefix+"/frames", route(http.MethodPost, s.human(serveFrame)))
	s.mux.Handle(prefix+"/push/key", route(http.MethodGet, s.human(servePushKey)))
	s.mux.Handle(prefix+"/push", route(http.MethodPut, s.human(serveSubscription)))
	s.mux.Handle(prefix+"/attachments", route(http.MethodPost, s.human(serveUpload)))
	s.mux.Handle(prefix+"/attachments/{id}", route(http.MethodGet, s.human(serveAttachment)))
	s.mux.Handle(prefix+"/surfaces/{participant}/{snapshot}", route(http.MethodGet, s.human(serveSurface)))
}

func (s *Server) human(serve func(*Human, http.ResponseWriter, *http.Request) (any, error)) func(http.ResponseWriter, *http.Request) (any, error) {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		h, err := s.Authenticate(r, r.PathValue("room"))
		if err != nil {
			return nil, err
		}
		return serve(h, w, r)
	}
}

func (s *Server) serveCreate(w http.ResponseWriter, r *http.Request) (any, error) {
	var entry room.Entry
	if err := cmp.Or(s.checkOrigin(r, false), readJSON(w, r, maxEntryBytes, &entry)); err != nil {
		return nil, err
	}
	var keys room.Keys
	err := s.admit(r, entries, func() (err error) {
		if err = s.mayCreate(cmp.Or(entry.Key, bearer(r))); err == nil {
			keys, err = s.CreateRoom(s.Origin(r))
		}
		return err
	})
	return keys, err
}

func (s *Server) serveEntry(w http.ResponseWriter, r *http.Request) (any, error) {
	var entry room.Entry
	if err := cmp.Or(s.checkOrigin(r, false), readJSON(w, r, maxEntryBytes, &entry)); err != nil {
		return nil, err
	}
	token, err := s.credential(r)
	if err != nil {
		token = "" // a cookie that cannot be trusted makes a newcomer
	}
	roomID := r.PathValue("room")
	var seat room.Seat
	if err := s.admit(r, entries, func() error {
		return s.in(roomID, func(r *state.Room) error {
			seat, err = r.Enter(entry, token)
			return err
		})
	}); err != nil {
		return nil, err
	}
	setCookie(w, r, seat.Token)
	if seat.Token == token && bearer(r) == "" {
		seat.Token = "" // a script on the page must not read the cookie this way
	}
	return seat, nil
}

// setCookie has a browser keep a token for the Room of r. Cookies ignore ports,
// so the path is what keeps this one from every other server on the same host.
func setCookie(w http.ResponseWriter, r *http.Request, token string) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: token, Path: room.APIPath(r.PathValue("room")) + "/", MaxAge: int(cookieLife.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

// numbers reads whole, non-negative query parameters into their places.
func numbers(query url.Values, into map[string]*int64) error {
	for name, place := range into {
		if !query.Has(name) {
			continue
		}
		n, err := strconv.ParseInt(query.Get(name), 10, 64)
		if err != nil || n < 0 {
			return room.CodeInvalidRequest.Because("%s must be a whole number, at least 0.", name)
		}
		*place = n
	}
	return nil
}

func serveState(h *Human, _ http.ResponseWriter, r *http.Request) (any, error) {
	query := r.URL.Query()
	q := room.Query{Scope: query.Get("scope")}
	var limit, bytes, wait, version int64
	if err := numbers(query, map[string]*int64{"after": &q.After, "before": &q.Before, "limit": &limit, "bytes": &bytes, "wait": &wait, "version": &version}); err != nil {
		return nil, err
	}
	q.Limit, q.Bytes = int(limit), int(bytes)

	var view room.State
	ready := func() (_ bool, err error) {
		view, err = h.State(q)
		return len(view.Events) > 0 || (query.Has("version") && view.Version != version), err
	}
	if ok, err := ready(); ok || err != nil || wait == 0 {
		return view, err
	}
	changed := newBell()
	unwatch, err := h.watch(false, changed.ring)
	if err != nil {
		return nil, err
	}
	defer unwatch()
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(min(wait, int64(maxStateWait.Seconds())))*time.Second)
	defer cancel()
	err = changed.until(ctx, ready)
	return view, err
}

func serveFrame(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	var frame state.Frame
	if err := readJSON(w, r, maxFrameBytes, &frame); err != nil {
		return nil, err
	}
	return h.Apply(r.Context(), frame)
}

func serveUpload(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	data, err := readBody(w, r, room.MaxAttachmentBytes, "attachment_too_large")
	if err != nil {
		return nil, err
	}
	mimeType, _, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if err != nil && !errors.Is(err, mime.ErrInvalidMediaParameter) {
		return nil, room.CodeInvalidRequest.Because("Content-Type must name the type of the file.")
	}
	query := r.URL.Query()
	wake, _ := strconv.ParseBool(query.Get("wake")) // anything else is false
	ahead, _ := strconv.ParseBool(query.Get("ahead"))
	attachment, err := h.Upload(room.Upload{
		FileName: query.Get("fileName"), MimeType: mimeType, Data: data,
		TaskRequestID: query.Get("taskRequestId"), Wake: wake, Ahead: ahead, ClientKey: query.Get("clientKey"),
	})
	return object{"ok": true, "attachment": attachment}, err
}

func serveAttachment(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	attachment, data, err := h.Attachment(r.PathValue("id"))
	if err == nil {
		writeFile(w, attachment.FileName, attachment.MimeType, data)
	}
	return nil, err
}

func serveSurface(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	var surface *room.Surface
	var image []byte
	err := h.do(func(human state.Human) (err error) {
		surface, image, err = human.ReadSurface(r.PathValue("participant"), r.PathValue("snapshot"))
		return err
	})
	if err == nil {
		writeFile(w, "snapshot", surface.MimeType, image)
	}
	return nil, err
}

func writeFile(w http.ResponseWriter, name, mimeType string, data []byte) {
	describeFile(w, mimeType, len(data))
	w.Header().Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": name}))
	w.Header().Set("Cache-Control", "private, max-age=3600")
	limitWrite(w)
	_, _ = w.Write(data) // the client has gone
}

// describeFile labels a participant's file so that it cannot run as a page,
// whatever its bytes are.
func describeFile(w http.ResponseWriter, mimeType string, size int) {
	if !room.IsImage(mimeType) {
		mimeType = "text/plain; charset=utf-8"
	}
	header := w.Header()
	header.Set("Content-Type", mimeType)
	header.Set("Content-Length", strconv.Itoa(size))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
}
