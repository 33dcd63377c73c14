package host_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestARoomWorksWithoutItsMediaPort(t *testing.T) {
	taken, err := net.ListenPacket("udp", anyPort)
	check(t, err)
	defer taken.Close()
	for warning, media := range map[string]host.MediaOptions{"calls and speech are off": {Port: taken.LocalAddr().String()}, "": {Off: true}} {
		var stderr strings.Builder
		_, keys := start(t, host.Options{Listen: anyPort, Media: media}, &stderr)
		ada := roomtest.Join(t, keys.OwnerURL, "Ada")
		ada.Say("Hello")
		if ada.State().MediaAvailable || !strings.Contains(stderr.String(), warning) || (warning == "") != (stderr.Len() == 0) {
			t.Errorf("%+v: media is on, or the warning is %q", media, &stderr)
		}
	}
}

func TestTwoServersEachFindAMediaPort(t *testing.T) {
	for range 2 {
		_, keys := start(t, host.Options{Listen: anyPort}, io.Discard)
		roomtest.Join(t, keys.OwnerURL, "Ada").JoinCall()
	}
}

// The servers are only named in a reply. Nothing calls them.
func TestPeersAreToldOfTheICEServersAndOfNoOthers(t *testing.T) {
	t.Setenv("FREE4CHAT_TURN_LOGIN", "ada:pass:word\n")
	for media, want := range map[*host.MediaOptions][]room.ICEServer{
		{}: {},
		{STUN: []string{" 127.0.0.1:1", "STUN://127.0.0.1:2"}, TURN: []string{"turns:127.0.0.1:3?transport=tcp"}}: {
			{URLs: []string{"stun:127.0.0.1:1", "stun:127.0.0.1:2"}},
			{URLs: []string{"turns:127.0.0.1:3?transport=tcp"}, Username: "ada", Credential: "pass:word"},
		},
	} {
		_, keys := start(t, host.Options{Listen: anyPort, Media: *media}, io.Discard)
		reply, err := roomtest.Join(t, keys.OwnerURL, "Ada").Signal(room.SFUHumanSession, room.SFURequest{})
		check(t, err)
		if diff := cmp.Diff(want, reply.ICEServers); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadMediaFlagsNameTheirCause(t *testing.T) {
	t.Setenv("FREE4CHAT_TURN_LOGIN", "")
	for media, want := range map[*host.MediaOptions]string{
		{Port: "70000"}:                               "--media-port",
		{PublicIPs: []string{"example.com"}}:          "--public-ip",
		{STUN: []string{"turn:127.0.0.1:1"}}:          "--stun",
		{STUN: []string{""}}:                          "--stun",
		{TURN: []string{"turn:ada:secret@127.0.0.1"}}: "with no login",
		{TURN: []string{"127.0.0.1"}}:                 "FREE4CHAT_TURN_LOGIN",
	} {
		h, err := host.Start(host.Options{Listen: anyPort, Media: *media}, io.Discard)
		if err == nil {
			h.Close()
			t.Errorf("%+v was accepted", media)
		} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: %v", media, err)
		}
	}
}
