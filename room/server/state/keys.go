package state

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state/seq"
)

// A Room keeps no key or token, only their digests. An owner can still be
// shown the invite links, because each invite key is derived from the owner's
// key, and an owner's seat holds that key sealed under the seat's own token.

const maxInvites = 32

type digest [sha256.Size]byte

func digestOf(secret string) *digest { return new(digest(sha256.Sum256([]byte(secret)))) }

// matches takes the same time whatever the secret shares with the real one.
func (d *digest) matches(secret string) bool {
	return d != nil && subtle.ConstantTimeCompare(d[:], digestOf(secret)[:]) == 1
}

func derive(secret, purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// deriveKey returns 128 bits as 32 characters that survive a double click, a
// shell and a chat program's link detection.
func deriveKey(secret, purpose string) string {
	return hex.EncodeToString(derive(secret, purpose)[:16])
}

func (r *Room) newSecret() string {
	return base64.RawURLEncoding.EncodeToString(derive(r.newID(), r.newID()))
}

// seal hides a key under a token, and also reveals it again.
func seal(key []byte, token string) []byte {
	out := make([]byte, len(key))
	subtle.XORBytes(out, key, derive(token, "seal"))
	return out
}

type invite struct {
	id  string
	key *digest
	room.Terms
	createdAt int64
}

func (i *invite) link(ownerKey string) room.InviteLink {
	return room.InviteLink{ID: i.id, Terms: i.Terms, CreatedAt: i.createdAt, Key: deriveKey(ownerKey, i.id)}
}

// Own gives a new Room an owner, and an invite each for collaborators and Agents.
func (r *Room) Own() (ownerKey, inviteKey string) {
	ownerKey = deriveKey(r.newSecret(), "owner")
	return ownerKey, r.OwnWith(ownerKey)
}

// OwnWith is Own with a key of the caller's, of at most 32 bytes.
func (r *Room) OwnWith(ownerKey string) (inviteKey string) {
	r.owner = digestOf(ownerKey)
	people := r.addInvite(ownerKey, room.Terms{Role: room.Collaborator})
	r.addInvite(ownerKey, room.Terms{Role: room.Collaborator, ForAgents: true})
	return people.Key
}

// OwnedBy reports whether key is the owner's.
func (r *Room) OwnedBy(key string) bool { return r.owner.matches(key) }

// Owned reports whether the Room admits only by key.
func (r *Room) Owned() bool { return r.owner != nil }

// Invite makes an invite for the holder of the owner's key.
func (r *Room) Invite(ownerKey string, terms room.Terms) (room.InviteLink, error) {
	switch {
	case !r.owner.matches(ownerKey):
		return room.InviteLink{}, errOwnerOnly
	case !grantable(terms.Role):
		return room.InviteLink{}, errInvalidRole
	case terms.ForAgents && terms.Role != room.Collaborator:
		return room.InviteLink{}, room.Refuse("invalid_role", "An Agent has no role. Leave it out.")
	case len(r.invites) >= maxInvites:
		return room.InviteLink{}, room.Refuse("too_many_invites", "A Room has at most %d invite links. Revoke one first.", maxInvites)
	}
	return r.addInvite(ownerKey, terms), nil
}

// FindInvite is Invite, but gives the oldest such invite if there is one.
func (r *Room) FindInvite(ownerKey string, terms room.Terms) (room.InviteLink, error) {
	if i := seq.Find(r.invites, func(i *invite) bool { return i.Terms == terms }); i != nil && r.OwnedBy(ownerKey) {
		return i.link(ownerKey), nil
	}
	return r.Invite(ownerKey, terms)
}

func (r *Room) addInvite(ownerKey string, terms room.Terms) room.InviteLink {
	i := &invite{id: r.newID(), Terms: terms, createdAt: r.now}
	link := i.link(ownerKey)
	i.key = digestOf(link.Key)
	r.invites = append(r.invites, i)
	r.version++
	return link
}

// pass is what a key entitles its holder to.
type pass struct {
	role   room.Role
	invite *invite // nil for the owner's key, and in a Room with no owner
}

func (r *Room) check(key string) (pass, error) {
	key = strings.TrimSpace(key)
	switch {
	case !r.rules.Offers(room.ExtRoles):
		return pass{}, nil
	case !r.Owned():
		return pass{role: room.Approver}, nil
	case key == "":
		return pass{}, room.CodeKeyRequired.Because("This Room needs a key. Use its whole invite link, with the part after the # sign.")
	case r.owner.matches(key):
		return pass{role: room.Owner}, nil
	}
	if i := seq.Find(r.invites, func(i *invite) bool { return i.key.matches(key) }); i != nil {
		return pass{i.Role, i}, nil
	}
	return pass{}, room.CodeInvalidKey.Because("This link is wrong, used up or revoked. Ask the Room's owner for a new one.")
}

// show records that s knows the key of p.
func (s *seat) show(p pass) {
	if p.invite != nil && !slices.Contains(s.keys, p.invite) {
		s.keys = append(s.keys, p.invite)
	}
}

// redeem is show for a key that s has gained by, which uses up a one-use key.
func (s *seat) redeem(p pass) {
	s.show(p)
	if p.invite != nil && p.invite.OneUse {
		s.r.invites = seq.Without(s.r.invites, p.invite)
	}
}

// rank orders the roles. No role, as of someone removed, is the lowest.
func rank(role room.Role) int {
	return slices.Index([]room.Role{room.Viewer, room.Collaborator, room.Approver, room.Owner}, role)
}

func grantable(role room.Role) bool { return rank(role) >= 0 && role != room.Owner }
