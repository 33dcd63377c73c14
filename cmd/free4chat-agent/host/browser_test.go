package host_test

import (
	"fmt"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/host"
	"free4chat-agent/internal/browsertest"
)

func TestAPhoneDecidesThroughNginxOverHTTPS(t *testing.T) {
	address := freeAddress(t)
	cert, key, _ := certificate(t)
	h, keys := start(t, host.Options{Listen: anyPort, PublicURL: "https://" + address}, t.Output())
	proxy(t, address, fmt.Sprintf("ssl; ssl_certificate %s; ssl_certificate_key %s", cert, key), h.LocalURL)
	seat := joinAgent(t, h.LocalURL, keys, "Bot")
	stream, err := seat.Open(t.Context(), seat.Cursor)
	check(t, err)
	defer stream.Close()

	phone := browsertest.Start(t, "ignore-certificate-errors").NewPage() // the test made the certificate
	phone.Phone()
	phone.Join(keys.OwnerURL, "Olga")
	phone.Visit("Room chat")
	_, err = seat.RequestPermission(t.Context(), card("Edit a.go"))
	check(t, err)
	phone.Allow()
	phone.See(".verdict", "Allowed by Olga")
	phone.OpenPeople()
	phone.See(".invite code", "https://"+address+"/room?id=")
}
