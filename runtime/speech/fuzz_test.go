package speech

import "testing"

func FuzzDoubaoReplyIsBounded(f *testing.F) {
	f.Add([]byte("\x11\x90\x10\x00\x00\x00\x00\x1c" + `{"result":{"definite":true}}`))
	f.Add([]byte("\x11\xf1\x11\x00\x00\x00\x00\x01\x00\x00\x00\x02\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		reply, err := parseDoubaoReply(frame)
		if err == nil && len(reply.payload) > max(len(frame), maxDoubaoPayload) {
			t.Errorf("the payload has %d bytes", len(reply.payload))
		}
		for _, u := range definite(reply.payload) {
			if !u.Definite {
				t.Errorf("%+v is provisional", u)
			}
		}
	})
}
