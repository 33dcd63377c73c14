// Package apps is a Room's Generated Apps and Room Apps: their shared state, the
// pages that have them open, and the calls between them and Agents. Like the
// Room, it is a plain value.
package apps

import (
	"encoding/json"
	"reflect"

	"free4chat-agent/room"
	"free4chat-agent/room/server/rules"
	"free4chat-agent/room/server/state/seq"
)

// Room is what Apps needs of the Room around it.
type Room interface {
	Now() int64
	NewID() string
	User(id string) *User // or nil
	Present() []room.Participant
	Changed()       // tells people
	RosterChanged() // tells everyone
}

// Seat is what a User needs of its participant.
type Seat interface {
	Seated() bool
	May(room.Role) error
	Hold() (release func(), err error) // keeps a Human present

	Streaming() bool
	Offers() (capabilities []room.Descriptor, relayed bool)
	LaneTo(humanID string) (sessionID string)
	Relay(call *room.RelayedCall, backlog int) bool // unless that many frames wait
}

// App is a Generated App, or a Room App from the catalog.
type App struct {
	room.Publication                 // of a Room App: its id, title and StateRevision
	State            json.RawMessage `json:"state"` // changes only with StateRevision
	Writer           string          `json:"writer,omitempty"`
	Bundle           *room.Bundle    `json:"-"` // nil for a Room App

	listing *room.CatalogApp // nil for a Generated App
	links   []*Link
}

// Apps are those of one Room.
type Apps struct {
	All []*App // the catalog's, then the generated ones, oldest first

	room  Room
	rules *rules.Rules
	calls []*Call // in flight
}

// New returns the Apps of a new Room, which are those of the catalog.
func New(roomID string, r Room, rules *rules.Rules) *Apps {
	a := &Apps{room: r, rules: rules}
	for i := range rules.Apps {
		c := &rules.Apps[i]
		a.All = append(a.All, &App{Publication: room.Publication{AppInstanceID: c.InstanceID(roomID), Title: c.Label}, listing: c, State: json.RawMessage("{}")})
	}
	return a
}

// User is a Human or an Agent, as far as Apps go.
type User struct {
	*room.Participant
	apps *Apps
	seat Seat

	use    appUse    // a Human's
	relays []relayed // an Agent's
}

// User makes one of a participant, whom it goes on reading through who.
func (a *Apps) User(who *room.Participant, seat Seat) *User {
	return &User{Participant: who, apps: a, seat: seat}
}

var errNoApp = room.Refuse("app_unavailable", "This Room has no such App.")

func (a *Apps) app(instanceID string) *App {
	return seq.Find(a.All, func(p *App) bool { return p.AppInstanceID == instanceID })
}

// Of returns a Task's Generated App, or nil.
func (a *Apps) Of(taskID string) *App {
	return seq.Find(a.All, func(p *App) bool { return p.TaskRequestID == taskID })
}

// Publish gives a Task its App. A later bundle keeps the id and the shared state.
func (u *User) Publish(taskID string, bundle room.Bundle) (room.Published, error) {
	a := u.apps
	p := a.Of(taskID)
	if p == nil {
		if len(a.Generated()) >= room.MaxGeneratedApps {
			return room.Published{}, room.Refuse("generated_app_capacity",
				"This Room has %d Generated Apps, which is the limit. Use a Task that has one, or ask an approver to remove one in its panel.", room.MaxGeneratedApps)
		}
		p = &App{State: bundle.InitialState}
		p.AppInstanceID, p.TaskRequestID, p.CreatedAt = "generated:"+a.room.NewID(), taskID, a.room.Now()
		a.All = append(a.All, p)
	}
	result := room.Published{Duplicate: p.AgentID == u.ID && reflect.DeepEqual(p.Bundle, &bundle)}
	if !result.Duplicate {
		result.Updated = p.Bundle != nil
		p.Bundle, p.Title, p.BundleBytes, p.AgentID, p.UpdatedAt = &bundle, bundle.Manifest.Title, bundle.Size(), u.ID, a.room.Now()
		p.BundleRevision++
		a.room.RosterChanged()
	}
	result.Publication = p.Publication
	result.Publication.AgentID = ""
	return result, nil
}

// Remove deletes a Generated App with its shared state, and cuts off the pages
// that have it open.
func (a *Apps) Remove(instanceID string) error {
	p := a.app(instanceID)
	if p == nil || p.Bundle == nil {
		return errNoApp
	}
	a.All = seq.Without(a.All, p)
	a.room.RosterChanged()
	return nil
}

// Generated returns the Room's Generated Apps, oldest first.
func (a *Apps) Generated() (list []room.Publication) {
	for _, p := range a.All {
		if p.Bundle != nil {
			list = append(list, p.Publication)
		}
	}
	return list
}

// GeneratedApp returns one, with its source and state.
func (u *User) GeneratedApp(instanceID string) (room.GeneratedApp, error) {
	p := u.apps.app(instanceID)
	if p == nil || p.Bundle == nil {
		return room.GeneratedApp{}, errNoApp
	}
	return room.GeneratedApp{Publication: p.Publication, Bundle: p.Bundle, State: p.State}, nil
}

// Outputs lists the Apps beside the Room's Live Views.
func (a *Apps) Outputs(views map[string]*room.LiveView) room.Outputs {
	o := room.Outputs{LiveViews: views, GeneratedApps: map[string]room.Publication{}, Catalog: []room.App{}}
	for _, p := range a.All {
		if p.listing != nil {
			o.Catalog = append(o.Catalog, a.describeApp(p))
		} else {
			o.GeneratedApps[p.AppInstanceID] = p.Publication
		}
	}
	return o
}
