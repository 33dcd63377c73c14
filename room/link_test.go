package room_test

import (
	"strings"
	"testing"

	"free4chat-agent/room"
)

func TestLinkSurvivesPrintingAndParsing(t *testing.T) {
	link := room.Link{Origin: "https://rooms.example", RoomID: "a b&(c)", Key: "k+1"}
	const printed = "https://rooms.example/room?id=a%20b%26(c)#key=k%2B1"
	if got := link.String(); got != printed {
		t.Errorf("printed as %q, want %q", got, printed)
	}
	if got, err := room.ParseLink(" " + printed + "\r\n"); err != nil || got != link {
		t.Errorf("parsed as %+v, %v", got, err)
	}
}

func TestBadLinkIsRefusedWithoutRepeatingItsKey(t *testing.T) {
	_, err := room.ParseLink("https://rooms.example/room#key=hush")
	if err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("error = %v", err)
	}
}

func TestCutCountsUTF16AndKeepsCharactersWhole(t *testing.T) {
	for limit, want := range map[int]string{2: "a…", 3: "a…", 4: "a😀…", 5: "a😀😀"} {
		if got := room.Cut("a😀😀", limit); got != want {
			t.Errorf("Cut to %d = %q, want %q", limit, got, want)
		}
	}
}
