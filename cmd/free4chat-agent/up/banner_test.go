package up

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"free4chat-agent/internal/qr"
	"free4chat-agent/room"
)

func sample(origin string) banner {
	link := func(key string) string { return room.Link{Origin: origin, RoomID: "r", Key: key}.String() }
	return banner{url: origin, keys: room.Keys{OwnerURL: link("owner"), RoomURL: link("invite")}}
}

func showsCode(t *testing.T, lines []string, link string) bool {
	t.Helper()
	code, err := qr.Encode(link)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(strings.Join(lines, "\n"), strings.TrimSpace(strings.ReplaceAll(code.Terminal(), "\n", "\n  ")))
}

func TestTheOneCodeShownIsOneThatAPhoneCanUse(t *testing.T) {
	local, shared, lan := sample("http://127.0.0.1:1"), sample("https://rooms.example"), sample("http://192.0.2.7:1")
	lan.phoneURL = "http://192.0.2.7:1/room?id=r#key=once"
	for name, c := range map[string]struct {
		banner   banner
		terminal bool
		want     string
	}{
		"loopback":   {local, true, ""},
		"public URL": {shared, true, shared.keys.RoomURL},
		"LAN":        {lan, true, lan.phoneURL},
		"piped":      {lan, false, ""},
	} {
		lines := c.banner.lines(screen{terminal: c.terminal}, false)
		for _, link := range []string{c.banner.keys.OwnerURL, c.banner.keys.RoomURL, lan.phoneURL} {
			if got := showsCode(t, lines, link); got != (link == c.want) {
				t.Errorf("%s: shows the code of %s: %v", name, link, got)
			}
		}
	}
}

func TestAHarnessNoticeStaysTextAndFitsTheScreen(t *testing.T) {
	b := sample("http://127.0.0.1:1")
	b.joined.Welcome.Notice = "\x1b]0;title\a" + strings.Repeat("word ", 40) + "\nsecond line"
	for _, line := range b.notices(screen{width: 40}) {
		if strings.ContainsAny(line, "\x1b\a\n") || ansi.StringWidth(line) > 40 {
			t.Errorf("line %q", line)
		}
	}
}
