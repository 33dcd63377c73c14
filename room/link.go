package room

import (
	"errors"
	"net/url"
	"strings"
)

// Link is a Room as people pass it on. The key travels in the fragment, which
// a browser sends to no server.
type Link struct {
	Origin string // scheme and host
	RoomID string
	Key    string // empty for a Room with no owner
}

func (l Link) String() string {
	link := l.Origin + "/room?id=" + escapeComponent(l.RoomID)
	if l.Key != "" {
		link += "#key=" + escapeComponent(l.Key)
	}
	return link
}

// Endpoint returns the MCP endpoint of the link's server.
func (l Link) Endpoint() string { return l.Origin + PathMCP }

// IsLink tells a link from a Room id.
func IsLink(s string) bool {
	s = strings.ToLower(strings.TrimSpace(s))
	return strings.HasPrefix(s, "http://") || strings.HasPrefix(s, "https://")
}

// ParseLink reads a Room link. Its error never repeats s, which may hold a key.
func ParseLink(s string) (Link, error) {
	u, err := url.Parse(strings.TrimSpace(s))
	if err != nil || !IsLink(s) || u.Host == "" || strings.TrimSpace(u.Query().Get("id")) == "" {
		return Link{}, errors.New("that is not a Room link; copy the whole link, which looks like https://HOST/room?id=ID, and put it in quotes")
	}
	fragment, _ := url.ParseQuery(u.EscapedFragment()) // keeps the pairs that it can read
	return Link{
		Origin: u.Scheme + "://" + u.Host,
		RoomID: strings.TrimSpace(u.Query().Get("id")),
		Key:    fragment.Get("key"),
	}, nil
}

// escapeComponent escapes as JavaScript's encodeURIComponent does.
func escapeComponent(s string) string {
	return strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").
		Replace(url.QueryEscape(s))
}

// IDAlphabet is what the random end of a generated Room id is drawn from.
const IDAlphabet = "23456789abcdefghjkmnpqrstuvwxyz"

// IsGeneratedID reports whether a Room id ends in 12 random characters, as those
// that a server makes do. Only such an id can serve as the Room's key.
func IsGeneratedID(id string) bool {
	at := strings.LastIndexByte(id, '-')
	return at >= 0 && len(id[at+1:]) == 12 && strings.Trim(id[at+1:], IDAlphabet) == ""
}
