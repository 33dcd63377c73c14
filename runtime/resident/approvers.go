package resident

import (
	"errors"
	"fmt"
	"slices"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/reply"
	"free4chat-agent/runtime/store"
)

const maxApprovers = 64

// approvers says whose decisions count in a Room that has no owner and whose id
// can be guessed. Anyone else is a collaborator there, whatever the Room says.
type approvers struct{ *core }

func (a approvers) limited() bool {
	return !a.welcome.Owned && !a.config.AnyApprover && !room.IsGeneratedID(a.welcome.RoomID)
}

// meet takes in a roster. The first people to be seen are those who were present
// at the join, or else the first to enter.
func (a approvers) meet(roster []room.RosterEntry, atJoin bool) {
	if !a.limited() {
		return
	}
	first := len(a.Approvers) == 0
	for i := range roster {
		p := &roster[i].Author
		if p.Kind == room.Human && first && len(a.Approvers) < maxApprovers {
			a.Approvers, a.changed, first = append(a.Approvers, p.ID), true, atJoin
		}
		a.rank(p)
	}
}

// rank gives a Human the role that they have for this machine.
func (a approvers) rank(p *room.Author) {
	if a.limited() && p.Kind == room.Human {
		if p.Role = ""; !slices.Contains(a.Approvers, p.ID) {
			p.Role = room.Collaborator
		}
	}
}

// vet ranks an event's author, and tells the Room if that makes a decision void.
func (a approvers) vet(name string, e *room.Event) {
	if a.limited() && len(a.Approvers) == 0 && e.Participant.Kind == room.Human { // who has come and gone between rosters
		a.Approvers, a.changed = []string{e.Participant.ID}, true
	}
	could := e.Participant.CanApprove()
	a.rank(&e.Participant)
	decides := e.Decision != nil || e.Mode != nil || e.Permission != nil && e.Permission.Kind == room.CardResolved
	if could && !e.Participant.CanApprove() && decides && e.Addressed {
		a.mail.gather(room.TaskID(name), fmt.Sprintf(
			"The choice of %s did nothing. This Room's id can be guessed, so I take decisions only from the people who were here first. My operator can add someone with: %s",
			reply.Name(a.secrets.String(e.Participant.Name)), reply.Code("free4chat-agent approvers add "+e.Participant.ID)), "")
		a.changed = true
	}
}

// Approvers lists whose decisions the resident takes.
type Approvers struct {
	Limited bool     `json:"limited"` // otherwise the Room's own roles hold
	IDs     []string `json:"participantIds"`
}

// AddApprover adds the Human with that id, unless it is empty, and returns them all.
func (r *Resident) AddApprover(add string) (all Approvers, err error) {
	a := approvers{r.core}
	err = errors.New("the Agent has left its Room")
	r.do(func() {
		if err = nil; add != "" {
			err = a.add(add)
		}
		all = Approvers{a.limited(), append([]string{}, a.Approvers...)}
	})
	return all, err
}

func (a approvers) add(id string) error {
	p := a.present(id)
	switch {
	case !a.limited():
		return errors.New("this Room's own roles say who decides, so there is no list to add to")
	case slices.Contains(a.Approvers, id):
		return nil
	case p == nil || p.Kind != room.Human:
		return fmt.Errorf("no person in the Room has the id %.64q; see the ids with: free4chat-agent peers --room ROOM", id)
	case len(a.Approvers) >= maxApprovers:
		return fmt.Errorf("there are already %d approvers; join again with --approvers anyone, or use an owned Room", maxApprovers)
	}
	if err := a.config.Store.Record(store.Decision{
		InstanceID: a.config.InstanceID, RoomID: a.welcome.RoomID, Kind: "approver", What: "Make " + a.secrets.String(p.Name) + " (" + id + ") an approver",
		Outcome: store.Allowed, Standing: true, Who: "the operator",
	}); err != nil {
		return err
	}
	a.Approvers, a.changed = append(a.Approvers, id), true
	a.rank(&p.Author)
	a.mail.notify(&a.Chat, "My operator has made "+reply.Name(a.secrets.String(p.Name))+" an approver.")
	return nil
}
