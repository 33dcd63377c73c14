package up

import (
	"context"
	"encoding/json"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"free4chat-agent/acp"
	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/qr"
	"free4chat-agent/room"
	"free4chat-agent/runtime/daemon"
)

// banner is what the operator is told once the Room is ready.
type banner struct {
	url, endpoint string
	keys          room.Keys
	phoneURL      string   // admits one approver
	notice        string   // our own, beside the Harness's
	offer         string   // of other agents, if the built-in one has no model
	data          string   // the file that keeps the Room, if any
	carriedOn     bool     // the Room was in that file
	differences   []string // from the last run, or from what is usual
	joined        daemon.Joined
}

func (b banner) json() string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // of strings, so it cannot fail
		URL    string `json:"url"`
		MCPURL string `json:"mcpUrl"`
		room.Keys
		InstanceID    string `json:"instanceId"`
		ParticipantID string `json:"participantId"`
		ApproverURL   string `json:"approverUrl,omitempty"`
	}{b.url, b.endpoint, b.keys, b.joined.Status.InstanceID, b.joined.Status.ParticipantID, b.phoneURL})
	return strings.TrimSpace(line.String())
}

func (b banner) lines(s screen, opened bool) []string {
	head := s.bold(plain.Line(b.joined.Status.Name) + " is in your Room")
	if b.carriedOn {
		head += s.dim(", which carries on from last time")
	}
	lines := []string{
		"", s.tick() + " " + head,
		"  " + s.dim("Project") + "  " + plain.Line(tilde(b.joined.Dir)),
	}
	if model := b.joined.Welcome.Model; model != "" {
		lines = append(lines, "  "+s.dim("Model")+"    "+plain.Line(model))
	}
	lines = append(lines, "  "+s.dim("Works")+"    "+b.joined.Welcome.Where())
	if b.data != "" {
		lines = append(lines, "  "+s.dim("Kept in")+"  "+plain.Line(tilde(b.data)))
	}
	link := func(title, about, url string, scan bool) {
		lines = append(lines, "", "  "+s.bold(title)+"  "+s.dim(about), "  "+s.link(url))
		if code, err := qr.Encode(url); scan && s.terminal && err == nil {
			for row := range strings.Lines(code.Terminal()) {
				lines = append(lines, "  "+strings.TrimSuffix(row, "\n"))
			}
		}
	}
	link("Your link", "makes you the owner; keep it to yourself", b.keys.OwnerURL, false)
	// No phone can open a loopback link, and of two codes the wrong one gets scanned.
	local := isLoopback(b.url)
	link("Invite link", "lets others talk, start Tasks and answer questions", b.keys.RoomURL, !local && b.phoneURL == "")
	approvers := "Only you, and people you make approvers, can approve edits and commands."
	if b.joined.Welcome.Copies {
		approvers = "Nothing reaches the project until you, or people you make approvers, apply it."
	}
	if b.phoneURL != "" {
		link("Phone link", "makes one person an approver, once", b.phoneURL, true)
		approvers += " So can whoever uses the phone link first."
	}

	lines = append(append(lines, ""), s.wrap("  ", approvers)...)
	lines = append(lines, b.notices(s)...)

	next := "Open your link to start."
	if opened {
		next = "Opening your link in the browser."
	}
	if b.data != "" {
		next += " Ctrl-C stops; the Room is kept."
	} else {
		next += " Ctrl-C closes the Room."
	}
	lines = append(lines, "", "  "+next)
	if local {
		lines = append(lines, "  "+s.dim("The links work on this machine only; --lan reaches your phone and your team."))
	}
	return lines
}

// notices returns what the operator must know about the Harness and the Room.
func (b banner) notices(s screen) []string {
	var lines []string
	for _, caveat := range b.joined.Welcome.Caveats {
		lines = append(lines, s.wrap("  ", caveat)...)
	}
	for _, notice := range slices.DeleteFunc(slices.Concat(b.differences, []string{b.notice, b.joined.Welcome.Notice, b.offer}), func(n string) bool { return n == "" }) {
		lines = append(lines, "")
		mark := s.warn("!") + " "
		for line := range strings.SplitSeq(strings.TrimSpace(notice), "\n") {
			lines, mark = append(lines, s.wrap(mark, line)...), "  "
		}
	}
	return lines
}

func isLoopback(link string) bool {
	u, err := url.Parse(link)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// tilde shortens a path under the home directory.
func tilde(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, home+"/") {
		return "~" + strings.TrimPrefix(path, home)
	}
	return path
}

// offer names the agents that are installed here, or is "" if none is.
func offer(ctx context.Context, environ []string) string {
	lines := []string{"Or use an agent that you have installed. Press Ctrl-C, and run:"}
	for _, l := range acp.Launchers() {
		if l.Installed(ctx, environ) {
			lines = append(lines, "free4chat-agent up --agent "+l.ID)
		}
	}
	if len(lines) == 1 {
		return ""
	}
	return strings.Join(lines, "\n")
}
