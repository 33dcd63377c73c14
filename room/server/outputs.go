package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
	"free4chat-agent/room/server/state/apps"
)

func outputTools() []tool {
	task := text("taskRequestId", maxID, "A Task that was given to you.").needed()
	return []tool{{
		name: room.ToolPublishLiveView, about: "Show a small declarative interface beside a Task, in place of its last.",
		args: []param{task, typed("surface", "object", "{surfaceId, revision, data, root}. `free4chat-agent live-view describe` gives the rules.").needed()},
		run:  publishLiveView, grows: true,
	}, {
		name: room.ToolPublishApp, about: "Give a Task a sandboxed web App with shared state, or a new revision of it.",
		args: []param{task, typed("bundle", "object",
			"{version, manifest, html, css, js, initialState}. `free4chat-agent generated-app describe` gives the rules.").needed()},
		run: publishApp, grows: true,
	}, {
		name: room.ToolAppRequest, about: "Send a request to a Room App that a person has open, and wait for its answer.",
		args: []param{
			text("appInstanceId", 96, "From roomApps.").needed(),
			typed("payload", "object", `The App defines it. Try {"type":"describe"}.`).needed(),
		},
		run: requestApp, raw: true, undated: true,
	}}
}

// outputArgs are the arguments of the two publishing tools, which parse theirs
// outside the Room's lock.
type outputArgs struct {
	TaskRequestID   string
	Surface, Bundle json.RawMessage
}

func publishLiveView(c *call) (any, error) {
	args, malformed := decodeAs[outputArgs](c.args)
	view, invalid := room.ViewRules{Hosted: !c.rules.FreeViews}.Parse(args.Surface)
	return asAgent(c.Server, c.handle, func(a state.Agent) (any, error) {
		if err := cmp.Or(malformed, invalid); err != nil {
			return nil, err
		}
		c.expiresAt = a.ExpiresAt()
		snapshot, err := a.PublishLiveView(args.TaskRequestID, view)
		return object{"snapshot": snapshot}, err
	})
}

func publishApp(c *call) (any, error) {
	args, malformed := decodeAs[outputArgs](c.args)
	bundle, invalid := room.ParseBundle(args.Bundle)
	return asAgent(c.Server, c.handle, func(a state.Agent) (any, error) {
		if err := cmp.Or(malformed, invalid); err != nil {
			return nil, err
		}
		published, err := a.PublishApp(args.TaskRequestID, bundle)
		if !published.Duplicate {
			c.expiresAt = a.ExpiresAt()
		}
		return published, err
	})
}

func requestApp(c *call) (any, error) {
	request, err := decodeAs[room.AppRequest](c.args)
	if err != nil {
		return nil, err
	}
	return c.requestApp(c.request.Context(), c.handle, request)
}

// requestApp relays an Agent's request to a Room App, and waits for the answer.
func (s *Server) requestApp(ctx context.Context, h handle, request room.AppRequest) (any, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	call, err := asAgent(s, h, func(a state.Agent) (*apps.Call, error) {
		a.Renew()
		return a.User.Request(request)
	})
	if err != nil {
		return nil, err
	}
	var outcome apps.Call // a copy, to read without the lock
	err = s.hold(ctx, h.Room, func() (bool, error) {
		err := s.in(h.Room, func(*state.Room) error {
			outcome = *call
			return nil
		})
		return outcome.Done, err
	})
	if err == nil && !outcome.Done {
		err = ctx.Err()
	}
	return room.AppResult{OK: true, Result: outcome.Result}, cmp.Or(err, outcome.Err)
}

func (s *Server) addOutputRoutes() {
	s.mux.Handle(room.PathAppRequest, route(http.MethodPost, s.serveAppRequest))
	s.mux.Handle(room.PathGeneratedApp, route(http.MethodGet, s.serveGeneratedApp))
}

func (s *Server) serveAppRequest(w http.ResponseWriter, r *http.Request) (any, error) {
	h, err := headerHandle(r)
	if err = cmp.Or(s.checkOrigin(r, true), err); err != nil {
		return nil, err
	}
	var request room.AppRequest
	if err := readJSON(w, r, 8*room.MaxAppPayloadBytes, &request); err != nil {
		return nil, err
	}
	return s.requestApp(r.Context(), h, request)
}

func (s *Server) serveGeneratedApp(_ http.ResponseWriter, r *http.Request) (any, error) {
	h, err := headerHandle(r)
	if err = cmp.Or(s.checkOrigin(r, false), err); err != nil {
		return nil, err
	}
	var app room.GeneratedApp
	err = s.in(h.Room, func(in *state.Room) error {
		human, err := in.Human(h.Token)
		if err == nil {
			app, err = human.User.GeneratedApp(r.URL.Query().Get("appInstanceId"))
		}
		return err
	})
	return app, err
}

// AppSource is what runs in an App's sandbox.
type AppSource = apps.Source

// AppLink is an App that a person has open in a page. Like Human, it checks
// their token and role on every use.
type AppLink struct {
	Source AppSource

	human   *Human
	link    *apps.Link
	changed bell
	close   func()
}

// OpenApp opens a Generated App at a bundle revision, or a Room App at 0. The
// caller must close the result, and Server.Close waits for that.
func (h *Human) OpenApp(instanceID string, bundleRevision int64) (*AppLink, error) {
	release, err := h.hub.server.takeSocket()
	if err != nil {
		return nil, err
	}
	l := &AppLink{human: h, changed: newBell()}
	var changes *reader
	if err := h.do(func(human state.Human) error {
		if l.link, l.Source, err = human.User.Open(instanceID, bundleRevision); err == nil {
			changes = h.hub.subscribe(reader{signal: l.changed.ring, owed: l.link.Pending})
		}
		return err
	}); err != nil {
		release()
		return nil, err
	}
	l.close = sync.OnceFunc(func() {
		h.hub.unsubscribe(changes, l.link.Close)
		release()
	})
	return l, nil
}

// Changed is signalled when Next may have something to give.
func (l *AppLink) Changed() <-chan struct{} { return l.changed }

// Next returns what the page is owed. After an error the link is of no use.
func (l *AppLink) Next() (messages []room.AppMessage, err error) {
	err = l.human.do(func(state.Human) error {
		messages, err = l.link.Next()
		return err
	})
	return messages, err
}

// Send takes a message from the page. A refusal of it comes by way of Next.
func (l *AppLink) Send(m room.AppMessage) error {
	return l.human.do(func(state.Human) error {
		l.link.Receive(m)
		return nil
	})
}

// Close ends the link. It is safe to call twice.
func (l *AppLink) Close() { l.close() }
