package state

import (
	"encoding/json"
	"reflect"
	"time"

	"free4chat-agent/room"
)

// app is a Generated App, or a Room App from the catalog.
type app struct {
	room.Publication                  // of a Room App: its id, title and StateRevision
	bundle           *room.Bundle     // nil for a Room App
	listing          *room.CatalogApp // nil for a Generated App

	state  json.RawMessage
	writer string // who wrote it
	links  []*AppLink
}

// catalogApps returns the Room Apps of a new Room.
func catalogApps(roomID string, catalog []room.CatalogApp) []*app {
	apps := make([]*app, len(catalog))
	for i := range catalog {
		c := &catalog[i]
		apps[i] = &app{Publication: room.Publication{AppInstanceID: c.InstanceID(roomID), Title: c.Label}, listing: c, state: json.RawMessage("{}")}
	}
	return apps
}

var errNoApp = room.Refuse("app_unavailable", "This Room has no such App.")

func (r *Room) app(instanceID string) *app {
	return find(r.apps, func(a *app) bool { return a.AppInstanceID == instanceID })
}

// outputTask returns a Task whose outputs are the Agent's to publish.
func (a Agent) outputTask(id string, outsider room.Code) (*task, error) {
	t := a.r.task(id)
	switch {
	case t == nil:
		return nil, errUnknownTask
	case t.target != a.seat && (!a.r.rules.Offers(room.ExtTasks) || t.holder != a.seat):
		return nil, outsider.Because("Only the Agent that was given this Task can publish for it.")
	}
	return t, nil
}

// PublishLiveView replaces a Task's Live View with one that has been checked.
func (a Agent) PublishLiveView(taskID string, view room.LiveView) (*room.LiveView, error) {
	t, err := a.outputTask(taskID, "live_view_not_authorized")
	switch {
	case err != nil:
		return nil, err
	case t.view == nil && len(a.r.liveViews()) >= room.MaxViews:
		return nil, room.Refuse("live_view_capacity", "This Room has %d Live Views, which is the limit. Use a Task that has one, or a new Room.", room.MaxViews)
	case t.view == nil:
	case view.SurfaceID != t.view.SurfaceID:
		return nil, room.Refuse("live_view_surface_mismatch", "This Task's Live View has the surfaceId %q. Keep it.", t.view.SurfaceID)
	case view.Revision <= t.view.Revision:
		return nil, room.Refuse("live_view_revision_conflict", "This Task's Live View is at revision %d. Publish a higher one.", t.view.Revision)
	}
	view.TaskRequestID, view.AuthorityAgentID = t.id, a.ID
	t.view = &view
	a.renew()
	a.r.rosterChanged()
	return t.view, nil
}

func (r *Room) liveViews() map[string]*room.LiveView {
	views := map[string]*room.LiveView{}
	for _, t := range r.tasks {
		if t.view != nil && !t.dead {
			views[t.id] = t.view
		}
	}
	return views
}

// PublishApp gives a Task a Generated App from a bundle that has been checked.
// A later bundle keeps the App's id and its shared state.
func (a Agent) PublishApp(taskID string, bundle room.Bundle) (room.Published, error) {
	r := a.r
	t, err := a.outputTask(taskID, "agent_only")
	if err != nil {
		return room.Published{}, err
	}
	p := find(r.apps, func(p *app) bool { return p.TaskRequestID == t.id })
	if p == nil {
		if len(r.GeneratedApps()) >= room.MaxGeneratedApps {
			return room.Published{}, room.Refuse("generated_app_capacity",
				"This Room has %d Generated Apps, which is the limit. Use a Task that has one, or a new Room.", room.MaxGeneratedApps)
		}
		p = &app{state: bundle.InitialState}
		p.AppInstanceID, p.TaskRequestID, p.CreatedAt = "generated:"+r.newID(), t.id, r.now
		r.apps = append(r.apps, p)
	}
	result := room.Published{Duplicate: p.AgentID == a.ID && reflect.DeepEqual(p.bundle, &bundle)}
	if !result.Duplicate {
		result.Updated = p.bundle != nil
		p.bundle, p.Title, p.BundleBytes, p.AgentID, p.UpdatedAt = &bundle, bundle.Manifest.Title, bundle.Size(), a.ID, r.now
		p.BundleRevision++
		r.rosterChanged()
	}
	a.renew()
	result.Publication = p.Publication
	result.Publication.AgentID = ""
	return result, nil
}

// GeneratedApps returns the Room's Generated Apps, oldest first.
func (r *Room) GeneratedApps() (list []room.Publication) {
	for _, p := range r.apps {
		if p.bundle != nil {
			list = append(list, p.Publication)
		}
	}
	return list
}

// GeneratedApp returns one, with its source and state.
func (h Human) GeneratedApp(instanceID string) (room.GeneratedApp, error) {
	p := h.r.app(instanceID)
	if p == nil || p.bundle == nil {
		return room.GeneratedApp{}, errNoApp
	}
	return room.GeneratedApp{Publication: p.Publication, Bundle: p.bundle, State: p.state}, nil
}

func (r *Room) outputs() room.Outputs {
	o := room.Outputs{LiveViews: r.liveViews(), GeneratedApps: map[string]room.Publication{}, Catalog: []room.App{}}
	for _, p := range r.apps {
		if p.listing != nil {
			o.Catalog = append(o.Catalog, r.describeApp(p))
		} else {
			o.GeneratedApps[p.AppInstanceID] = p.Publication
		}
	}
	return o
}

// outputBytes takes each Live View at its limit, which spares measuring it.
func (r *Room) outputBytes() (n int) {
	for _, p := range r.apps {
		n += p.BundleBytes + len(p.state)
	}
	for _, t := range r.tasks {
		if t.view != nil {
			n += room.MaxViewBytes
		}
	}
	return n
}

type appWrite struct{ room.AppWrite }

func (f appWrite) apply(h Human) (room.FrameResult, error) {
	p := h.r.app(f.AppInstanceID)
	if p == nil {
		return room.FrameResult{}, errNoApp
	}
	return room.FrameResult{}, h.writeState(p, f.ExpectedRevision, f.State)
}

// writeState replaces an App's shared state, unless someone else did so first.
func (h Human) writeState(p *app, expected *int64, state json.RawMessage) error {
	if err := room.CheckObject(state, h.r.rules.AppStateBytes, "generated_app_state_invalid", "The App's state"); err != nil {
		return err
	}
	switch {
	case expected == nil:
		return room.Refuse("generated_app_state_invalid", "expectedRevision is required.")
	case *expected != p.StateRevision:
		return room.Refuse("generated_app_state_conflict", "Someone changed the App first, so this change was not saved.")
	case !h.appUse.state.spend(h.r.now, allowance{room.AppStateWindow, room.MaxAppStateWrites, room.MaxAppStateWindowUse}, len(state)):
		return room.Refuse("generated_app_state_rate_limited", "The App is saving too often, so this change was not saved. Wait a few seconds.")
	}
	p.state, p.writer, p.UpdatedAt = state, h.ID, h.r.now
	p.StateRevision++
	h.r.version++
	return nil
}

// appUse is what one person's Apps have sent lately.
type appUse struct{ state, reliable, realtime, broadcast, unicast meter }

// allowance is how much may be sent in a period.
type allowance struct {
	period          time.Duration
	messages, bytes int
}

// meter counts against an allowance, in fixed windows.
type meter struct {
	ends            int64
	messages, bytes int
}

// spend counts a message, if it fits.
func (m *meter) spend(now int64, a allowance, bytes int) bool {
	if now >= m.ends {
		*m = meter{ends: now + a.period.Milliseconds()}
	}
	if m.messages >= a.messages || m.bytes+bytes > a.bytes {
		return false
	}
	m.messages, m.bytes = m.messages+1, m.bytes+bytes
	return true
}
