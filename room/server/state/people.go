package state

import (
	"slices"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

var (
	errOwnerOnly   = room.CodeForbidden.Because("Only the Room's owner can do this.")
	errInvalidRole = room.Refuse("invalid_role", "The role must be approver, collaborator or viewer.")
	errNoTarget    = room.Refuse("target_not_in_room", "That participant is not in the Room.")
)

func (h Human) ownerKey() string { return string(seal(h.sealed, h.secret)) }

type newInvite room.Terms

func (f newInvite) apply(h Human) (room.FrameResult, error) {
	if f.Role == "" {
		f.Role = room.Collaborator
	}
	link, err := h.r.Invite(h.ownerKey(), room.Terms(f))
	return room.FrameResult{Invite: &link}, err
}

// revocation stops new entries. Those who came in by the key stay.
type revocation struct{ InviteID string }

func (f revocation) apply(h Human) error {
	i := seq.Find(h.r.invites, func(i *invite) bool { return i.id == f.InviteID })
	if i == nil {
		return room.Refuse("unknown_invite", "That invite link is already used up or revoked.")
	}
	h.r.invites = seq.Without(h.r.invites, i)
	h.r.version++
	return nil
}

// subject returns the participant whom an owner wants to change.
func (h Human) subject(id string) (*seat, error) {
	s := h.r.seats.byID(id)
	switch {
	case s == nil || s.standing == removed:
		return nil, errNoTarget
	case s.Role == room.Owner:
		return nil, room.CodeForbidden.Because("An owner holds the Room's key, and cannot be removed or given another role.")
	}
	return s, nil
}

type setRole struct {
	TargetParticipantID string
	Role                room.Role
}

func (f setRole) apply(h Human) (room.FrameResult, error) {
	s, err := h.subject(f.TargetParticipantID)
	switch {
	case err != nil:
		return room.FrameResult{}, err
	case !grantable(f.Role):
		return room.FrameResult{}, errInvalidRole
	case s.Kind != room.Human:
		return room.FrameResult{}, room.Refuse("target_not_human", "Only a person has a role.")
	}
	s.vouched = s.vouched || rank(f.Role) > rank(s.Role)
	s.Role = f.Role
	h.r.rosterChanged()
	return h.distrust(s, f.Role), nil
}

type removal struct{ TargetParticipantID string }

func (f removal) apply(h Human) (room.FrameResult, error) {
	s, err := h.subject(f.TargetParticipantID)
	if err != nil {
		return room.FrameResult{}, err
	}
	s.unseat(removed)
	return h.distrust(s, ""), nil
}

// distrust closes each way by which s could come back with more than role. A
// key of theirs that gives more is replaced, and since nobody can tell who
// used a shared key, whatever else came in by it unseen is lowered too.
func (h Human) distrust(s *seat, role room.Role) (result room.FrameResult) {
	r := h.r
	var said []string
	for _, key := range s.keys {
		if rank(key.Role) > rank(role) && slices.Contains(r.invites, key) {
			r.invites = seq.Without(r.invites, key)
			r.addInvite(h.ownerKey(), key.Terms)
			result.Notice = room.NoticeInviteReplaced
			said = []string{"The invite link they came in by no longer works, and there is a new one."}
		}
	}
	swept := r.seats.sweeps(s, role)
	for _, other := range swept {
		if other.Kind == room.Agent || role == "" {
			other.unseat(removed)
		} else {
			other.Role = role
		}
	}
	if len(swept) > 0 {
		said = append(said, "This also affected "+strings.Join(each(swept, func(s *seat) string { return s.Name }), ", ")+".")
	}
	result.Message = strings.Join(said, " ")
	return result
}

// sweeps returns the others who are lowered or removed if s is limited to role.
func (all seats) sweeps(s *seat, role room.Role) (swept []*seat) {
	for _, other := range all {
		shared := func(key *invite) bool { return rank(key.Role) > rank(role) && slices.Contains(other.keys, key) }
		if other != s && other.standing != removed && other.doubtful(role, s.Kind) && slices.ContainsFunc(s.keys, shared) {
			swept = append(swept, other)
		}
	}
	return swept
}

// doubtful reports whether s must be limited to role if it shares a key with a
// distrusted participant of the given kind. People who are present, or whom the
// owner promoted, keep their place: the owner can see and judge them. An Agent
// may be the distrusted person's own, so it needs a role that could seat it.
func (s *seat) doubtful(role room.Role, distrusted room.Kind) bool {
	if s.Kind == room.Agent {
		return rank(role) < rank(room.Collaborator) && (distrusted == room.Human || s.standing == away)
	}
	return s.standing != seated && !s.vouched && s.Role != room.Owner && rank(s.Role) > rank(role)
}

// Demotion is a participant's removal, or with a Role their lowering to it.
type Demotion struct {
	ParticipantID string
	Role          room.Role
}

// Ownership is what a page shows to an owner alone.
type Ownership struct {
	Key string
	// Swept has the ids of whoever else each Demotion would affect.
	Swept map[Demotion][]string
}

// Ownership is empty for anyone but an owner.
func (h Human) Ownership() Ownership {
	if h.Role != room.Owner {
		return Ownership{}
	}
	o := Ownership{h.ownerKey(), map[Demotion][]string{}}
	for _, s := range h.r.seats {
		for _, role := range []room.Role{"", room.Viewer, room.Collaborator} {
			o.Swept[Demotion{s.ID, role}] = each(h.r.seats.sweeps(s, role), func(s *seat) string { return s.ID })
		}
	}
	return o
}
