// Package pushtest stands in, on loopback, for a push service and the browsers
// that subscribe to it. It shares no code with the sender.
package pushtest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"free4chat-agent/internal/testenv"
)

var base64url = base64.RawURLEncoding

// Service is a push service, which ends with its test.
type Service struct {
	URL string
	tb  testing.TB
	mux *http.ServeMux
}

// Start starts a Service.
func Start(tb testing.TB) *Service {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	return &Service{server.URL, tb, mux}
}

// Browser is one subscription. A push to it that a real service would refuse, or
// that it cannot decrypt, fails the test.
type Browser struct {
	Endpoint string            `json:"endpoint"`
	Keys     map[string]string `json:"keys"`
	// Refusal, if set, is the status that the next push gets.
	Refusal atomic.Int64 `json:"-"`

	service   *Service
	serverKey string
	key       *ecdh.PrivateKey
	auth      []byte
	messages  chan string
}

// Subscribe makes a subscription that takes pushes signed with serverKey.
func (s *Service) Subscribe(serverKey string) *Browser {
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		s.tb.Fatal(err)
	}
	path := "/" + rand.Text()
	b := &Browser{Endpoint: s.URL + path, service: s, serverKey: serverKey, key: key, auth: []byte(rand.Text()[:16]), messages: make(chan string, 64)}
	b.Keys = map[string]string{"p256dh": base64url.EncodeToString(key.PublicKey().Bytes()), "auth": base64url.EncodeToString(b.auth)}
	s.mux.HandleFunc("POST "+path, b.receive)
	return b
}

// Next waits for a push, and returns it decrypted.
func (b *Browser) Next() string {
	b.service.tb.Helper()
	select {
	case message := <-b.messages:
		return message
	case <-time.After(testenv.Patience):
		b.service.tb.Fatal("gave up waiting for a push")
		return ""
	}
}

func (b *Browser) receive(w http.ResponseWriter, r *http.Request) {
	if status := b.Refusal.Swap(0); status != 0 {
		w.Header().Set("Location", b.Endpoint)
		w.WriteHeader(int(status))
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender is closing
	}
	message, err := b.decrypt(body)
	if err = errors.Join(err, b.checkHeaders(r.Header)); err != nil {
		b.service.tb.Errorf("a bad push: %v", err)
	}
	b.messages <- message
	w.WriteHeader(http.StatusCreated)
}

var vapid = regexp.MustCompile(`^vapid t=([\w-]+\.([\w-]+))\.([\w-]{86}), k=([\w-]+)$`)

func (b *Browser) checkHeaders(h http.Header) error {
	parts := vapid.FindStringSubmatch(h.Get("Authorization"))
	if ttl, _ := strconv.Atoi(h.Get("TTL")); ttl <= 0 || h.Get("Content-Encoding") != "aes128gcm" || parts == nil || parts[4] != b.serverKey {
		return fmt.Errorf("the headers are %v", h)
	}
	decode := func(part int) []byte {
		data, _ := base64url.DecodeString(parts[part]) // a bad one fails below
		return data
	}
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), decode(4))
	digest, signature := sha256.Sum256([]byte(parts[1])), decode(3)
	if err != nil || !ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])) {
		return errors.New("the signature is wrong")
	}
	var claims struct {
		Aud, Sub string
		Exp      int64
	}
	err = json.Unmarshal(decode(2), &claims)
	if left := time.Until(time.Unix(claims.Exp, 0)); err != nil || claims.Aud != b.service.URL || claims.Sub == "" || left <= 0 || left > 24*time.Hour {
		return fmt.Errorf("the claims are %s", decode(2))
	}
	return nil
}

func (b *Browser) decrypt(body []byte) (string, error) {
	const header = 16 + 4 + 1 + 65
	if len(body) < header || len(body) > 4096 {
		return "", fmt.Errorf("the body has %d bytes", len(body))
	}
	salt, sender := body[:16], body[21:header]
	theirs, err := ecdh.P256().NewPublicKey(sender)
	if err != nil {
		return "", err
	}
	expand := func(secret, salt []byte, info string, length int) []byte {
		key, _ := hkdf.Key(sha256.New, secret, salt, info, length) // any fault fails the decryption
		return key
	}
	shared, _ := b.key.ECDH(theirs)
	secret := expand(shared, b.auth, fmt.Sprintf("WebPush: info\x00%s%s", b.key.PublicKey().Bytes(), sender), 32)
	block, _ := aes.NewCipher(expand(secret, salt, "Content-Encoding: aes128gcm\x00", 16))
	gcm, _ := cipher.NewGCM(block)
	padded, err := gcm.Open(nil, expand(secret, salt, "Content-Encoding: nonce\x00", 12), body[header:], nil)
	message, last := bytes.CutSuffix(bytes.TrimRight(padded, "\x00"), []byte{2})
	if err == nil && !last {
		err = errors.New("the record is not marked as the last")
	}
	return string(message), err
}
