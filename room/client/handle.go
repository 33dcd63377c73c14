package client

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"free4chat-agent/room"
)

// handle is a participant's credential. The tools take it whole; the stream
// and the private routes take its parts as headers.
type handle struct {
	Room        string `json:"room"`
	Participant string `json:"participantId"`
	Token       string `json:"participantToken"`
	encoded     string
}

func parseHandle(encoded string) (handle, error) {
	h := handle{encoded: encoded}
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || json.Unmarshal(data, &h) != nil || h.Room == "" || h.Participant == "" || h.Token == "" {
		return handle{}, errors.New("the participant handle is malformed") // the causes could quote it
	}
	return h, nil
}

func (h handle) header() http.Header {
	return http.Header{
		room.HeaderRoom:        {h.Room},
		room.HeaderParticipant: {h.Participant},
		room.HeaderToken:       {h.Token},
	}
}

// sign returns a tool's arguments with the handle among them. args is a struct,
// a map or nil.
func (h handle) sign(args any) (map[string]json.RawMessage, error) {
	signed := map[string]json.RawMessage{}
	if args != nil {
		data, err := json.Marshal(args)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &signed); err != nil {
			return nil, err
		}
	}
	var err error
	signed["participantHandle"], err = json.Marshal(h.encoded)
	return signed, err
}
