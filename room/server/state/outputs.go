package state

import "free4chat-agent/room"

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
		return nil, room.Refuse("live_view_capacity", "This Room has %d Live Views, which is the limit. Use a Task that has one, or ask an approver to remove one in its panel.", room.MaxViews)
	case t.view == nil && view.Revision != 1 && !a.r.rules.FreeViews:
		return nil, room.Refuse("live_view_revision_conflict", "This Task has no Live View yet. Start at revision 1.")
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
func (a Agent) PublishApp(taskID string, bundle room.Bundle) (room.Published, error) {
	if _, err := a.outputTask(taskID, "agent_only"); err != nil {
		return room.Published{}, err
	}
	a.renew()
	return a.User.Publish(taskID, bundle)
}

type appWrite struct{ room.AppWrite }

func (f appWrite) apply(h Human) error { return h.User.Write(f.AppWrite) }

var errNoRemoval = room.Refuse("unknown_frame", "A hosted Room cannot remove a Task's outputs.")

type appRemoval struct{ AppInstanceID string }

func (f appRemoval) apply(h Human) error {
	if !h.r.rules.Offers(room.ExtTasks) {
		return errNoRemoval
	}
	return h.r.apps.Remove(f.AppInstanceID)
}

type viewRemoval struct{ TaskRequestID string }

func (f viewRemoval) apply(h Human) error {
	switch t := h.r.task(f.TaskRequestID); {
	case !h.r.rules.Offers(room.ExtTasks):
		return errNoRemoval
	case t == nil:
		return errUnknownTask
	default:
		t.view = nil
		h.r.rosterChanged()
		return nil
	}
}
