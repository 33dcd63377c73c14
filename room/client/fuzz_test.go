package client

import (
	"encoding/base64"
	"testing"
)

func FuzzHandleIsWholeOrRefusedUnquoted(f *testing.F) {
	f.Add([]byte(`{"room":"r","participantId":"p","participantToken":"t"}`))
	f.Add([]byte(`{"room":1,"participantToken":"secret"`))
	_, refusal := parseHandle("")
	f.Fuzz(func(t *testing.T, data []byte) {
		encoded := base64.URLEncoding.EncodeToString(data)
		switch h, err := parseHandle(encoded); {
		case err != nil && err.Error() != refusal.Error():
			t.Errorf("the error depends on the handle: %v", err)
		case err == nil && (h.encoded != encoded || h.Room == "" || h.Participant == "" || h.Token == ""):
			t.Errorf("accepted %#v", h)
		}
	})
}
