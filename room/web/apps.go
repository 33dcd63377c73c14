package web

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/socket"
	"free4chat-agent/room/web/sandbox"
)

const (
	maxAppMessageBytes = 64 << 10 // assets/lazy/app-host.js refuses a longer one
	// appMessageRate is more than an App within its limits sends in a second.
	appMessageRate = 200
)

// outputs is what a page may show in its panel.
type outputs struct {
	View    *room.LiveView    `json:"view,omitempty"` // of the Task at this place
	App     *room.Publication `json:"app,omitempty"`  // likewise
	Catalog []catalogEntry    `json:"catalog"`
	// Removable says that this person may remove the View or the App.
	Removable bool `json:"removable,omitempty"`
}

type catalogEntry struct {
	AppInstanceID string `json:"appInstanceId"`
	Title         string `json:"title"`
}

func (s *screen) outputs() outputs {
	o := outputs{View: s.LiveViews[s.Place.Task], Catalog: []catalogEntry{}, Removable: s.You.CanApprove() && !s.Strict}
	for _, app := range s.GeneratedApps {
		if app.TaskRequestID == s.Place.Task {
			app.StateRevision, app.UpdatedAt = 0, 0 // or each write would send all the facts again
			o.App = &app
		}
	}
	for _, app := range s.Catalog {
		o.Catalog = append(o.Catalog, catalogEntry{app.AppInstanceID, app.Title})
	}
	return o
}

// tasksOnTrial returns the Tasks, with those that a Runtime leaves open for
// their App to be tried shown as waiting, since nobody is working on them.
func (s *screen) tasksOnTrial() []room.Task {
	tasks := slices.Clone(s.Tasks)
	for _, app := range s.GeneratedApps {
		for i, t := range tasks {
			if t.RequestID == app.TaskRequestID && t.State == room.TaskWorking && t.TurnSequence == 0 && t.QueuedCount == 0 {
				tasks[i].State = room.TaskWaiting
			}
		}
	}
	return tasks
}

// onTrial reports whether the Task waits, but for no card.
func (t task) onTrial() bool {
	return t.State == room.TaskWaiting && !slices.ContainsFunc(t.screen.Waiting, func(w waiting) bool { return w.task == t.RequestID })
}

// appLink is the socket of one open App. It first says how to frame the App,
// and then carries room.AppMessage both ways. Its last word is why it ends.
func (s *site) appLink(w http.ResponseWriter, r *http.Request, human *server.Human) error {
	conn, err := socket.Accept(w, r, websocket.AcceptOptions{}) // member has checked the origin
	if err != nil {
		return nil // Accept has replied
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxAppMessageBytes)

	revision, _ := strconv.ParseInt(r.URL.Query().Get("revision"), 10, 64) // a Room App has none
	link, err := human.OpenApp(r.PathValue("app"), revision)
	if err == nil {
		defer link.Close() // after the last word, since the process may then exit
		err = s.runApp(s.server.SocketContext(), conn, link)
	}
	ctx, cancel := context.WithTimeout(s.server.SocketContext(), lastWordTime)
	defer cancel()
	_, refusal := server.Explain(err)
	_ = send(ctx, conn, room.AppMessage{Type: "closed", Message: refusal.Message}) // the page may be what went
	return nil
}

func (s *site) runApp(ctx context.Context, conn *websocket.Conn, link *server.AppLink) error {
	var frame sandbox.Frame
	var remove func()
	if bundle := link.Source.Bundle; bundle != nil {
		frame, remove = s.sandboxes.AddGenerated(bundle)
	} else {
		frame, remove = s.sandboxes.AddListed(link.Source.Listing)
	}
	defer remove()
	if err := send(ctx, conn, map[string]any{"type": "open", "frame": frame}); err != nil {
		return err
	}

	// Cancelling a read closes the socket, so the listener outlasts the others,
	// and ends when the handler has had its last word.
	deaf := make(chan error, 1)
	go func() { deaf <- listenToApp(ctx, conn, link) }()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	keepAlive(running, conn, stop)
	for {
		select {
		case <-running.Done():
			return context.Cause(running)
		case err := <-deaf:
			return err
		case <-link.Changed():
		}
		if err := flushApp(running, conn, link); err != nil {
			return err
		}
	}
}

func flushApp(ctx context.Context, conn *websocket.Conn, link *server.AppLink) error {
	messages, err := link.Next()
	for _, m := range messages {
		if err := send(ctx, conn, m); err != nil {
			return err
		}
	}
	return err
}

func listenToApp(ctx context.Context, conn *websocket.Conn, link *server.AppLink) error {
	pace := rate.NewLimiter(appMessageRate, appMessageRate)
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		var m room.AppMessage
		_ = json.Unmarshal(data, &m) // a field of the wrong type stays empty, for the Room to refuse
		if err := link.Send(m); err != nil {
			return err
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}
