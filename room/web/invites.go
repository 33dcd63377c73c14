package web

import (
	"html/template"
	"slices"
	"strings"

	"free4chat-agent/internal/qr"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
	"free4chat-agent/room/server/state"
)

// people is the dialog in which an owner manages who is in the Room.
type people struct {
	*screen
	state.Ownership
}

func (s *screen) people() people {
	p := people{screen: s}
	if s.You.Role == room.Owner {
		p.Ownership, _ = s.human.Ownership() // if the Room has ended, the next look says so
	}
	return p
}

// Sweeps names whoever else is affected if a participant is given a role, or
// with none is removed.
func (p people) Sweeps(id string, role room.Role) string {
	var names []string
	swept := p.Swept[state.Demotion{ParticipantID: id, Role: role}]
	for _, other := range p.Everyone() {
		if slices.Contains(swept, other.ID) {
			names = append(names, other.Name)
		}
	}
	return strings.Join(names, ", ")
}

// invite is a link that admits people or Agents.
type invite struct {
	room.InviteLink
	Open bool
}

func (s *screen) link(key string) string {
	return room.Link{Origin: s.origin, RoomID: s.RoomID, Key: key}.String()
}

func (s *screen) links() []room.InviteLink {
	if s.Owned {
		return s.Invites
	}
	return []room.InviteLink{{URL: s.link("")}}
}

func (p people) invites() []block {
	links := p.links()
	if p.Key != "" {
		links = append(slices.Clip(links), room.InviteLink{Terms: room.Terms{Role: room.Owner}, URL: p.link(p.Key)})
	}
	var blocks []block
	for i, link := range links {
		data := invite{link, link.Role != room.Owner && (i == 0 || link.ForAgents)}
		blocks = append(blocks, block{key: "invite:" + link.ID, template: "invite", data: data, stamp: data})
	}
	return append(blocks, block{key: "more", template: "invite-more", data: p.screen})
}

// JoinCommand returns a command that seats an Agent, if this person has a link
// for that.
func (s *screen) JoinCommand() string {
	for _, link := range s.links() {
		if command := (invite{InviteLink: link}).Command(); command != "" {
			return command
		}
	}
	return ""
}

// Command returns the command that seats an Agent, if the link is meant for one.
func (i invite) Command() string {
	if i.Role != "" && !i.ForAgents {
		return ""
	}
	// A Room's id may hold a quote, which would end the shell's.
	return "free4chat-agent room join '" + strings.ReplaceAll(i.URL, "'", "%27") + "' --project ."
}

// QR draws the link.
func (i invite) QR() (template.HTML, error) {
	code, err := qr.Encode(i.URL)
	if err != nil {
		return "", err
	}
	return template.HTML(code.SVG()), nil
}

// Local reports whether the link works on the server's machine only.
func (i invite) Local() bool { return server.IsLoopback(i.URL) }
