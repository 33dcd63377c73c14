package push

import (
	"crypto/ecdh"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"free4chat-agent/room/server/push/pushtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode(text string) Bytes { return must(base64.RawURLEncoding.DecodeString(text)) }

// The example of RFC 8291, section 5.
var example = Keys{
	P256dh: decode("BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"),
	Auth:   decode("BTBZMqHH6r4Tts7J_aSIgg"),
}

func TestEncryptionGivesTheExampleOfRFC8291(t *testing.T) {
	const want = "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_" +
		"yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
	own := must(ecdh.P256().NewPrivateKey(decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw")))
	got := must(encrypt(example, own, decode("DGv6ra1nlYgDCS1FRnbzlw"), []byte("When I grow up, I want to be a watermelon"), 0))
	if Bytes(got).String() != want {
		t.Errorf("got %s", Bytes(got))
	}
}

// Check only reads an address, so none of these is looked up.
func TestOnlyListedServicesAreAccepted(t *testing.T) {
	services := must(ParseServices([]string{" HTTPS://Push.Example:8443/ ", "https://*.push.example"}))
	for endpoint, want := range map[string]bool{
		"https://web.push.apple.com/a":       true,
		"https://FCM.googleapis.com/a":       true,
		"https://push.example:8443/a":        true,
		"https://eu.push.example/a":          true,
		"https://push.example/a":             false,
		"http://eu.push.example/a":           false,
		"https://eu.push.example:8443/a":     false,
		"https://notpush.example/a":          false,
		"https://eu.push.example.test/a":     false,
		"https://eu.push.example@other.test": false,
		"https://other.test/.push.example":   false,
		"http://127.0.0.1/a":                 false,
		"":                                   false,
		"https://eu.push.example/" + strings.Repeat("a", maxEndpoint): false,
	} {
		if err := services.Check(Subscription{endpoint, example}); (err == nil) != want {
			t.Errorf("%.60s: %v", endpoint, err)
		}
	}
	if services.Check(Subscription{"https://eu.push.example/a", Keys{example.Auth, example.Auth}}) == nil {
		t.Error("a key that is no point of the curve was accepted")
	}
	for _, origin := range []string{"push.example", "http://push.example", "https://push.example/a", "https://*", "https://", "https://a@push.example"} {
		if _, err := ParseServices([]string{origin}); err == nil {
			t.Errorf("%q was taken as a service", origin)
		}
	}
}

func TestATokenIsRenewedHourlyAndNamesOnlyAPublicContact(t *testing.T) {
	d, endpoint, hour := &Device{}, &url.URL{Scheme: "https", Host: "push.example"}, time.Unix(1_800_000_000, 0).Truncate(time.Hour)
	at := func(later time.Duration) string { return must(d.authorization(endpoint, hour.Add(later))) }
	if at(0) != at(59*time.Minute) || at(0) == at(time.Hour) {
		t.Error("a token does not last for its hour")
	}
	for origin, public := range map[string]bool{"https://rooms.example.com": true, "https://mac.local": false, "https://localhost:8443": false, "http://127.0.0.1:4747": false} {
		if got := contact(origin); (got == origin) != public {
			t.Errorf("the contact for %s is %s", origin, got)
		}
	}
}

func TestWhatAServiceAnswersDecidesWhatFollows(t *testing.T) {
	service, outcomes := pushtest.Start(t), make(chan string, 1)
	sender := Start(must(ParseServices([]string{service.URL})), func(err error) { outcomes <- err.Error() })
	defer sender.Close()
	device := &Device{Signer: Signer{1}}
	browser := service.Subscribe(device.Signer.Public().String())
	if err := json.Unmarshal(must(json.Marshal(browser)), device); err != nil {
		t.Fatal(err)
	}
	send := func(status int64, text string) {
		browser.Refusal.Store(status)
		sender.Send(Message{device, []byte(text), func() { outcomes <- "gone" }})
	}

	for status, want := range map[int64]string{http.StatusGone: "gone", http.StatusTemporaryRedirect: "answered 307", http.StatusForbidden: "answered 403"} {
		send(status, "refused")
		if got := <-outcomes; !strings.HasSuffix(got, want) || strings.Contains(got, strings.TrimPrefix(device.Endpoint, service.URL)) {
			t.Errorf("status %d led to %q", status, got)
		}
	}
	send(http.StatusServiceUnavailable, "tried again")
	if got := browser.Next(); got != "tried again" {
		t.Errorf("the browser got %q", got)
	}
}

func TestAFullQueueDropsRatherThanWaits(t *testing.T) {
	dropped := 0
	sender := Start(nil, func(error) { dropped++ })
	sender.Close()
	for range queueLength + 3 {
		sender.Send(Message{})
	}
	if dropped != 3 {
		t.Errorf("%d were dropped", dropped)
	}
}

func BenchmarkRequest(b *testing.B) {
	sender := &Sender{Services: must(ParseServices([]string{"https://push.example"}))}
	m := Message{To: &Device{Subscription: Subscription{"https://push.example/a", example}, Signer: Signer{1}}, Payload: make([]byte, 200)}
	for b.Loop() {
		must(sender.request(b.Context(), m))
	}
}
