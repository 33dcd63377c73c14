package state

import (
	"strings"
	"time"

	"free4chat-agent/room"
)

// socketGrace is how long a Human stays present after their last socket drops.
const socketGrace = 30 * time.Second

// Human is an authenticated person, good until the next Advance.
type Human struct {
	*seat
	secret    string // their token, which unseals an owner's key
	clientKey string // of the frame that is being applied
}

// Human returns the person that a token belongs to, and keeps them present.
func (r *Room) Human(token string) (Human, error) {
	id, _, _ := strings.Cut(token, ".")
	s, err := r.seats.authenticate(room.Human, id, token)
	if err != nil {
		return Human{}, err
	}
	if s.standing == away {
		if err := r.seats.checkSpace(s.Role); err != nil {
			return Human{}, err
		}
		s.sit()
	}
	s.renew()
	return Human{seat: s, secret: token}, nil
}

// Enter seats a person. With the token of an earlier entry they stay who they
// were, and the key can only raise their role.
func (r *Room) Enter(entry room.Entry, token string) (room.Seat, error) {
	h, err := r.Human(token)
	known := err == nil
	if known && strings.TrimSpace(entry.Name) == "" {
		entry.Name = h.Name
	}
	if err := room.CleanName(&entry.Name); err != nil {
		return room.Seat{}, err
	}
	p, err := r.check(entry.Key)
	if p.invite != nil && p.invite.ForAgents {
		p, err = pass{}, room.CodeInvalidKey.Because("This link admits only Agents. Ask the Room's owner for a person's.")
	}
	if !known {
		if err == nil {
			err = r.seats.checkSpace(p.role)
		}
		if err != nil {
			return room.Seat{}, err
		}
		h.seat = r.addSeat(room.Human)
		h.secret = h.ID + "." + r.newSecret()
		h.token = *digestOf(h.secret)
	}
	h.show(p)
	if rank(p.role) > rank(h.Role) {
		h.Role = p.role
		h.redeem(p)
		if p.role == room.Owner {
			h.sealed = seal([]byte(strings.TrimSpace(entry.Key)), h.secret)
		}
	}
	h.Name = entry.Name
	h.sit()
	return room.Seat{ParticipantID: h.ID, Token: h.secret, Role: h.role()}, nil
}

// role is the Human's role, also where a hosted Room would name none.
func (h Human) role() room.Role {
	if h.Role == "" {
		return room.Approver
	}
	return h.Role
}

func (h Human) may(least room.Role) error {
	switch {
	case rank(h.role()) >= rank(least):
		return nil
	case least == room.Owner:
		return errOwnerOnly
	case least == room.Approver:
		return room.CodeForbidden.Because("Only an approver can do this. Ask the Room's owner for that role.")
	}
	return room.CodeForbidden.Because("A viewer can only watch. Ask the Room's owner for another role.")
}

// Socket is an open connection that keeps a Human present.
type Socket struct {
	seat *seat
	page bool
}

const maxSockets = 16

// Open records a new connection of the Human: a page, or a script's long poll.
func (h Human) Open(page bool) (Socket, error) {
	if h.sockets >= maxSockets {
		return Socket{}, room.Refuse("too_many_sockets", "You have this Room open %d times, which is the limit. Close a tab.", maxSockets)
	}
	h.sockets++
	if page {
		h.r.seats.resync()
	}
	return Socket{h.seat, page}, nil
}

// Close records the end of the connection. A page's Human is soon gone after
// it; a script's has a whole lease.
func (c Socket) Close() {
	s := c.seat
	s.sockets--
	s.renew()
	if c.page {
		s.deadline = min(s.deadline, s.r.now+socketGrace.Milliseconds())
	}
}

type resync struct{}

func (resync) apply(h Human) error { h.r.seats.resync(); return nil }

type leave struct{}

func (leave) apply(h Human) error { h.unseat(gone); return nil }
