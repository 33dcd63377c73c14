package roomtest

import (
	"net/http"

	"free4chat-agent/room/server/push/pushtest"
)

// PushKey returns the key with which the server signs this person's pushes.
func (h *Human) PushKey() string {
	h.tb.Helper()
	var reply struct{ Key string }
	h.must("read the push key", h.call("/push/key", nil, &reply))
	return reply.Key
}

// TrySubscribe has the person told in a browser.
func (h *Human) TrySubscribe(browser *pushtest.Browser) error {
	return h.callWith(http.MethodPut, "/push", browser, new(struct{}))
}
