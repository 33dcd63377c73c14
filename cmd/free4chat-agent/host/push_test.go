package host_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/room/server/push/pushtest"
	"free4chat-agent/room/server/roomtest"
)

func TestAPushReachesAListedServiceAfterARestartAndHoldsNothingOfTheRoom(t *testing.T) {
	t.Parallel()
	listed, unlisted := pushtest.Start(t), pushtest.Start(t)
	o := host.Options{Listen: anyPort, Data: filepath.Join(t.TempDir(), "rooms.db"), PushServices: []string{listed.URL}, AnyPort: true}
	first, keys := start(t, o, io.Discard)
	ada := roomtest.Join(t, keys.OwnerURL, "Ada")
	phone := listed.Subscribe(ada.PushKey())
	check(t, ada.TrySubscribe(phone))
	if err := ada.TrySubscribe(unlisted.Subscribe(ada.PushKey())); err == nil || !strings.Contains(err.Error(), "--push-service "+unlisted.URL) {
		t.Errorf("a service that is not listed got %v", err)
	}
	first.Close()

	second, _ := start(t, o, io.Discard)
	_, err := joinAgent(t, second.LocalURL, keys, "Bot").RequestPermission(t.Context(), card("Run deploy --token=hunter2"))
	check(t, err)
	if got, want := phone.Next(), `{"title":"Bot asks for an approval","sequence":1}`; got != want {
		t.Errorf("the phone got %s, want %s", got, want)
	}
}
