package peer

import (
	"slices"
	"testing"

	"free4chat-agent/room"
)

func TestOnlyTheHostedEndpointGetsTheHostedSTUNServer(t *testing.T) {
	own := []room.ICEServer{{URLs: []string{"turn:relay.example:3478"}, Username: "u", Credential: "c"}}
	for _, c := range []struct {
		origin  string
		offered []room.ICEServer
		want    []string
	}{
		{"https://www.free4.chat", nil, []string{hostedSTUN}},
		{"https://www.free4.chat.example", nil, nil},
		{"https://rooms.example", nil, nil},
		{"https://rooms.example", own, own[0].URLs},
	} {
		var got []string
		for _, server := range iceServers(c.origin, c.offered) {
			got = append(got, server.URLs...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: servers = %v, want %v", c.origin, got, c.want)
		}
	}
}

func TestLoopbackServersAreRecognised(t *testing.T) {
	for origin, want := range map[string]bool{
		"http://127.0.0.1:80": true, "http://[::1]:80": true, "http://LocalHost": true,
		"http://192.0.2.1": false, "https://localhost.example": false,
	} {
		if got := isLoopback(origin); got != want {
			t.Errorf("isLoopback(%s) = %v", origin, got)
		}
	}
}
