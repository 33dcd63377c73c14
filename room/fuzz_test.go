package room_test

import (
	"encoding/json"
	"testing"

	"free4chat-agent/room"
)

func FuzzLinkSurvivesBeingPassedOn(f *testing.F) {
	f.Add("https://example.org/room?id=calm-wren#key=a%20b+c")
	f.Add(" HTTP://[::1]:80/?id=%26&id=2#other&key=")
	f.Fuzz(func(t *testing.T, text string) {
		link, err := room.ParseLink(text)
		if err != nil {
			return
		}
		again, err := room.ParseLink(link.String())
		if err == nil && again != link {
			t.Errorf("%+v became %+v", link, again)
		}
	})
}

func FuzzServerFrameKeepsItsType(f *testing.F) {
	f.Add(`{"type":"events","cursor":2,"events":[{"sequence":2,"actionPayload":[1],"collab":{}},null]}`)
	f.Add(`{"type":"task-control","control":"steer","turnSequence":1}`)
	f.Add(`{"type":"new"}`)
	f.Fuzz(func(t *testing.T, text string) {
		frame, err := room.ParseServerFrame([]byte(text))
		if err != nil {
			return
		}
		var sent, kept room.Signal
		data, err := json.Marshal(frame)
		if err != nil || json.Unmarshal(data, &kept) != nil || json.Unmarshal([]byte(text), &sent) != nil || kept.Type != sent.Type {
			t.Errorf("it became %s: %v", data, err)
		}
	})
}
