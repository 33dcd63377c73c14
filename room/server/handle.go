package server

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/room/server/state"
)

// handle is an Agent's credential. A Runtime takes it apart, so its encoding
// is part of the protocol.
type handle struct {
	Room        string `json:"room"`
	Participant string `json:"participantId"`
	Token       string `json:"participantToken"`
}

func (h handle) encode() string {
	data, _ := json.Marshal(h) // three strings
	return base64.RawURLEncoding.EncodeToString(data)
}

func (h handle) complete() bool { return h.Room != "" && h.Participant != "" && h.Token != "" }

var errHandle = room.CodeInvalidHandle.Because("The participant handle is malformed, or its lease has run out. Join the Room again.")

func parseHandle(encoded string) (h handle, err error) {
	data, err := decodeBase64(encoded)
	if err != nil || json.Unmarshal(data, &h) != nil || !h.complete() {
		return h, errHandle
	}
	return h, nil
}

// headerHandle reads the handle of a private route.
func headerHandle(r *http.Request) (handle, error) {
	token, other := r.Header.Get(room.HeaderToken), bearer(r)
	h := handle{r.Header.Get(room.HeaderRoom), r.Header.Get(room.HeaderParticipant), cmp.Or(token, other)}
	if !h.complete() || (other != "" && other != h.Token) {
		return h, room.Refuse("missing_room_capability", "Send the three parts of the handle as %s, %s and %s.", room.HeaderRoom, room.HeaderParticipant, room.HeaderToken)
	}
	return h, nil
}

// decodeBase64 reads either alphabet, with or without padding.
func decodeBase64(s string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(s, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.DecodeString(strings.TrimRight(strings.TrimSpace(s), "="))
}

// agent returns the Agent that h belongs to, and counts a call of its own.
func (s *Server) agent(r *state.Room, h handle) (state.Agent, error) {
	agent, err := r.Agent(h.Participant, h.Token)
	if err == nil && !s.allow(agentCalls, h.Participant) {
		err = errRate
	}
	return agent, err
}

// asAgent runs f as the Agent that h belongs to.
func asAgent[T any](s *Server, h handle, f func(state.Agent) (T, error)) (result T, err error) {
	err = s.in(h.Room, func(r *state.Room) error {
		agent, err := s.agent(r, h)
		if err == nil {
			result, err = f(agent)
		}
		return err
	})
	return result, err
}
