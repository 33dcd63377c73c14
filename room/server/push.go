package server

import (
	"cmp"
	"encoding/json"
	"net/http"

	"free4chat-agent/room"
	"free4chat-agent/room/server/push"
	"free4chat-agent/room/server/state"
)

// OffersPush reports whether people can subscribe. That takes a seat which
// outlasts its page.
func (g *guard) OffersPush() bool { return g.config.Push != nil && !g.config.Strict }

func (h *Human) signer() (signer push.Signer, err error) {
	if !h.hub.server.OffersPush() {
		return signer, room.Refuse("push_unavailable", "This server sends no notifications.")
	}
	err = h.do(func(human state.Human) error {
		signer = human.Signer()
		return nil
	})
	return signer, err
}

func servePushKey(h *Human, _ http.ResponseWriter, _ *http.Request) (any, error) {
	signer, err := h.signer()
	return object{"key": signer.Public()}, err
}

// serveSubscription replaces a person's subscription. An empty one ends it.
func serveSubscription(h *Human, w http.ResponseWriter, r *http.Request) (any, error) {
	var subscription push.Subscription
	signer, err := h.signer()
	if err = cmp.Or(err, readJSON(w, r, maxEntryBytes, &subscription)); err != nil {
		return nil, err
	}
	var device *push.Device
	if subscription.Endpoint != "" {
		if err := h.hub.server.config.Push.Check(subscription); err != nil {
			return nil, room.Refuse("invalid_subscription", "The subscription was refused: %v.", err)
		}
		device = &push.Device{Subscription: subscription, Signer: signer, Origin: h.origin}
	}
	if err := h.send(func(human state.Human) error {
		human.Subscribe(device)
		return nil
	}); err != nil {
		return nil, err
	}
	setCookie(w, r, h.token) // anew, so that a tap finds its person signed in
	return object{"ok": true}, nil
}

// push sends a notification, unless its person has just had a flood of them.
func (h *hub) push(p state.Push) {
	s := h.server
	if !s.OffersPush() || !s.allow(pushes, p.ParticipantID) {
		return
	}
	payload, _ := json.Marshal(p.Notification) // plain data
	s.config.Push.Send(push.Message{To: p.Device, Payload: payload, Gone: func() {
		_ = h.do(func(r *state.Room) error { // an ended Room has no subscriptions
			r.Unsubscribe(p.Device)
			return nil
		})
	}})
}
