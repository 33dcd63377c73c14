package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"free4chat-agent/acp"
	"free4chat-agent/room"
)

const (
	// askAgainAfter keeps an App that was refused from posting card after card.
	askAgainAfter = time.Minute
	maxGrants     = 256 // the oldest make way, and are asked for again

	awaitingCard = "An approver must first allow this App, on the card in its Task. Nothing was done: try again once they have."
	cardRefused  = "No approver has allowed this App, so nothing was done. It can ask again in a minute."
)

// grant is what an approver allows: one revision of an App to invoke the actions
// that one capability had at the time.
type grant struct {
	app        string
	revision   int64
	capability string
	actions    string
}

func grantFor(c room.Call, d room.Descriptor) grant {
	return grant{c.AppInstanceID, c.BundleRevision, d.CapabilityID, fmt.Sprint(d.Actions)}
}

// grants holds what approvers have said of Apps. An App has at most one open
// card. It is a plain value.
type grants struct {
	allowed []grant
	asked   []*question // open, or lately refused
}

// question is a card that asks for a grant.
type question struct {
	grant
	withdraw context.CancelFunc
	refused  time.Time // zero while it is open
}

// judge says why an invoke may not run yet, if that is so, and whether to ask.
func (g *grants) judge(now time.Time, want grant) (reason string, ask bool) {
	if slices.Contains(g.allowed, want) {
		return "", false
	}
	g.asked = slices.DeleteFunc(g.asked, func(q *question) bool { return !q.refused.IsZero() && now.Sub(q.refused) >= askAgainAfter })
	for _, q := range g.asked {
		switch {
		case q.app != want.app || q.revision != want.revision:
		case q.refused.IsZero():
			return awaitingCard, false
		case q.grant == want:
			return cardRefused, false
		}
	}
	return awaitingCard, true
}

// open records a new card, and withdraws any for another revision of its App.
func (g *grants) open(q *question) {
	for _, earlier := range g.asked {
		if earlier.app == q.app {
			earlier.withdraw()
		}
	}
	g.asked = append(g.asked, q)
}

// settle records how a card ended.
func (g *grants) settle(now time.Time, q *question, allowed bool) {
	if !allowed {
		q.refused = now
		return
	}
	g.asked = slices.DeleteFunc(g.asked, func(other *question) bool { return other == q })
	g.allowed = append(g.allowed[max(0, len(g.allowed)+1-maxGrants):], q.grant)
}

const allowOption = "allow"

// card asks approvers for a grant, after a call by someone that needed it.
func card(g grant, d room.Descriptor, by room.Author) acp.PermissionRequest {
	var actions []string
	for _, a := range d.Actions {
		actions = append(actions, fmt.Sprintf("%s (%s)", a.Title, a.Name))
	}
	return acp.PermissionRequest{
		Call:  acp.ToolCall{Kind: "capability"},
		Title: fmt.Sprintf("Let revision %d of this Task's App control %s (%s)", g.revision, d.Title, d.CapabilityID),
		Summary: fmt.Sprintf("%s used the App, and it asked for this. If you allow it, anyone here but a viewer can run these actions "+
			"on my machine, with any arguments and no further card: %s.", by.Name, strings.Join(actions, ", ")),
		Options: []acp.PermissionOption{
			{ID: allowOption, Name: "Allow this revision", Kind: acp.AllowAlways},
			{ID: "reject", Name: "Reject", Kind: acp.RejectOnce},
		},
	}
}
