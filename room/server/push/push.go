// Package push sends Web Push messages: RFC 8030, encrypted as in RFC 8291 and
// signed as in RFC 8292. A browser names the address to post to, so nothing is
// posted but to a service on the operator's list.
package push

import (
	"crypto/ecdh"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

const maxEndpoint = 2048

// Bytes are spelled in base64url, as all keys of Web Push are.
type Bytes []byte

func (b Bytes) String() string { return base64.RawURLEncoding.EncodeToString(b) }

// MarshalText leaves out the padding.
func (b Bytes) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText accepts padding.
func (b *Bytes) UnmarshalText(text []byte) (err error) {
	*b, err = base64.RawURLEncoding.DecodeString(strings.TrimRight(string(text), "="))
	return err
}

// Subscription is a browser's PushSubscription, as its toJSON spells it.
type Subscription struct {
	Endpoint string `json:"endpoint"`
	Keys     Keys   `json:"keys"`
}

// Keys are what a message to one browser is encrypted with.
type Keys struct {
	P256dh Bytes `json:"p256dh"`
	Auth   Bytes `json:"auth"`
}

// Device is all that it takes to reach a browser.
type Device struct {
	Subscription
	Signer Signer `json:"signer"` // whose public key it subscribed with
	Origin string `json:"origin"` // of the Room's pages
}

// Services are the origins that may be posted to. A host may start with "*.".
type Services []url.URL

var known = []string{
	"*.push.apple.com", "fcm.googleapis.com", "android.googleapis.com", "jmt17.google.com",
	"updates.push.services.mozilla.com", "*.notify.windows.com",
}

// ParseServices returns the services of the common browsers, and those named.
func ParseServices(more []string) (services Services, err error) {
	for _, host := range known {
		services = append(services, url.URL{Scheme: "https", Host: host})
	}
	for _, origin := range more {
		u, err := url.Parse(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(origin)), "/"))
		if err != nil || u.String() != u.Scheme+"://"+u.Host || strings.Contains(strings.TrimPrefix(u.Host, "*."), "*") || u.Hostname() == "" ||
			u.Scheme != "https" && (u.Scheme != "http" || !net.ParseIP(u.Hostname()).IsLoopback()) {
			return nil, fmt.Errorf("%q must be https:// and a host with no path, such as https://push.example.com", origin)
		}
		services = append(services, *u)
	}
	return services, nil
}

// Check says, in a sentence, why a Subscription cannot be sent to.
func (all Services) Check(s Subscription) error {
	u, err := url.Parse(s.Endpoint)
	if err != nil || len(s.Endpoint) > maxEndpoint || u.Host == "" || u.User != nil {
		return fmt.Errorf("its endpoint must be a URL of at most %d bytes", maxEndpoint)
	}
	if _, err := ecdh.P256().NewPublicKey(s.Keys.P256dh); err != nil || len(s.Keys.Auth) != authBytes {
		return errors.New("its keys must be a P-256 public key and a secret of 16 bytes")
	}
	if !slices.ContainsFunc(all, func(service url.URL) bool { return covers(service, u) }) {
		return fmt.Errorf("this server does not post to %[1]s://%[2]s. Whoever runs it can add --push-service %[1]s://%[2]s", u.Scheme, u.Host)
	}
	return nil
}

func covers(service url.URL, endpoint *url.URL) bool {
	host := strings.ToLower(endpoint.Host)
	suffix, wild := strings.CutPrefix(service.Host, "*")
	return endpoint.Scheme == service.Scheme && (host == service.Host || wild && strings.HasSuffix(host, suffix))
}
