package server

import "testing"

func FuzzAcceptedHandleSurvivesEncoding(f *testing.F) {
	f.Add(handle{"room", "agent", "token"}.encode())
	f.Add(" " + handle{"??>", "~~~", "é"}.encode() + "==\n")
	f.Fuzz(func(t *testing.T, encoded string) {
		if h, err := parseHandle(encoded); err == nil {
			if again, err := parseHandle(h.encode()); err != nil || again != h {
				t.Errorf("%v became %v: %v", h, again, err)
			}
		}
	})
}
