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
	secret string // their token, which unseals an owner's key
}

// Human returns the person that a token belongs to, and keeps them present.
func (r *Room) Human(token string) (Human, error) {
	id, _, _ := strings.Cut(token, ".")
	s, err := r.authenticate(room.Human, id, token)
	if err != nil {
		return Human{}, err
	}
	if s.standing == away {
		if err := r.checkSpace(s.Role); err != nil {
			return Human{}, err
		}
		s.sit()
	}
	s.renew()
	return Human{s, token}, nil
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
	if !known {
		if err == nil {
			err = r.checkSpace(p.role)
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
		h.r.resync()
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

// frameRule returns the least role that may send a frame, and what it does.
func frameRule(frameType string) (room.Role, func(Human, room.HumanFrame) (room.FrameResult, error)) {
	switch frameType {
	case room.FrameHumanResync:
		return room.Viewer, func(h Human, _ room.HumanFrame) (_ room.FrameResult, _ error) { h.r.resync(); return }
	case room.FrameLeave:
		return room.Viewer, func(h Human, _ room.HumanFrame) (_ room.FrameResult, _ error) { h.unseat(gone); return }
	case room.FrameChat:
		return room.Collaborator, Human.chat
	case room.FrameAction:
		return room.Collaborator, Human.act
	case room.FrameAppState:
		return room.Collaborator, Human.writeAppState
	case room.FrameCollabRequest:
		return room.Collaborator, Human.startTask
	case room.FrameCollabResponse, room.FrameCollabResult:
		return room.Collaborator, Human.respond
	case room.FrameHandOver:
		return room.Collaborator, Human.handOver
	case room.FrameInterrupt:
		return room.Collaborator, Human.interrupt
	case room.FrameInterruptAndSend:
		return room.Collaborator, Human.steer
	case room.FrameQuestionResponse:
		return room.Collaborator, Human.answer
	case room.FramePermissionResponse:
		return room.Approver, Human.decide
	case room.FrameRequestChanges:
		return room.Approver, Human.requestChanges
	case room.FrameSetMode:
		return room.Approver, Human.setMode
	case room.FrameSetRole:
		return room.Owner, Human.setRole
	case room.FrameRemove:
		return room.Owner, Human.remove
	case room.FrameInviteCreate:
		return room.Owner, Human.createInvite
	case room.FrameInviteRevoke:
		return room.Owner, Human.revokeInvite
	}
	return room.Viewer, func(Human, room.HumanFrame) (room.FrameResult, error) {
		return room.FrameResult{}, room.Refuse("unknown_frame", "There is no frame of type %q.", room.Cut(frameType, 40))
	}
}

// Apply does what a frame asks. The Call is done at once, unless it needs an
// answer from an Agent.
func (h Human) Apply(f room.HumanFrame) *Call {
	if err := room.Trim(&f.ClientKey, 0, room.MaxClientKey, room.CodeInvalidRequest, "clientKey"); err != nil {
		return refused(err)
	}
	if first, ok := h.sent.get(f.ClientKey); ok {
		return &Call{Done: true, Result: h.replay(first.FrameResult)}
	}
	if f.Type == room.FrameSessionList || f.Type == room.FrameSessionStart {
		return h.askAgent(f)
	}
	least, do := frameRule(f.Type)
	if role, apply := mediaRule(f); apply != nil {
		least, do = role, apply
	}
	if err := h.may(least); err != nil {
		return refused(err)
	}
	result, err := do(h, f)
	if err != nil {
		return refused(err)
	}
	return &Call{Done: true, Result: h.remember(f.ClientKey, result)}
}

// remember keeps a result under a client key, less any secret in it.
func (s *seat) remember(key string, result room.FrameResult) room.FrameResult {
	result.OK = true
	kept := result
	if result.Invite != nil {
		kept.Invite = new(*result.Invite)
		kept.Invite.Key = ""
	}
	s.sent.put(key, receipt{FrameResult: kept})
	return result
}

func (h Human) replay(result room.FrameResult) room.FrameResult {
	result.Duplicate = true
	if result.Invite != nil {
		result.Invite = new(*result.Invite)
		result.Invite.Key = deriveKey(h.ownerKey(), result.Invite.ID)
	}
	return result
}
