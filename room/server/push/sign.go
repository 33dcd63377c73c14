package push

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/json"
	"math/big"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Signer is a secret seed, from which the server's VAPID key for one browser follows.
type Signer [sha256.Size]byte

// MarshalText spells it as Bytes are.
func (s Signer) MarshalText() ([]byte, error) { return Bytes(s[:]).MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (s *Signer) UnmarshalText(text []byte) error {
	var seed Bytes
	err := seed.UnmarshalText(text)
	copy(s[:], seed)
	return err
}

func (s Signer) key() *ecdsa.PrivateKey {
	for ; ; s = sha256.Sum256(s[:]) { // one seed in four billion is past the curve's order
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), s[:]); err == nil {
			return key
		}
	}
}

// Public returns the applicationServerKey to subscribe with.
func (s Signer) Public() Bytes {
	public, _ := s.key().PublicKey.Bytes() // the key is valid
	return public
}

// authorization returns the header of RFC 8292. It is the same for a whole
// hour, since Apple refuses tokens that are renewed more often.
func (d *Device) authorization(endpoint *url.URL, now time.Time) (string, error) {
	claims, _ := json.Marshal(map[string]any{ // plain data
		"aud": endpoint.Scheme + "://" + endpoint.Host, "exp": now.Truncate(time.Hour).Add(12 * time.Hour).Unix(), "sub": contact(d.Origin),
	})
	token := Bytes(`{"typ":"JWT","alg":"ES256"}`).String() + "." + Bytes(claims).String()
	digest := sha256.Sum256([]byte(token))
	der, err := d.Signer.key().Sign(nil, digest[:], crypto.SHA256) // with no randomness, as in RFC 6979
	if err != nil {
		return "", err
	}
	var pair struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &pair); err != nil {
		return "", err
	}
	signature := Bytes(slices.Concat(pair.R.FillBytes(make([]byte, 32)), pair.S.FillBytes(make([]byte, 32))))
	return "vapid t=" + token + "." + signature.String() + ", k=" + d.Signer.Public().String(), nil
}

// contact is whom a service can ask about the messages. Apple refuses an address
// that is not public, and then there is nobody to name.
func contact(origin string) string {
	u, err := url.Parse(origin)
	if err == nil && u.Scheme == "https" && net.ParseIP(u.Hostname()) == nil {
		labels := strings.Split(u.Hostname(), ".")
		if len(labels) > 1 && !slices.Contains([]string{"local", "localhost", "invalid", "test", "internal", "lan"}, labels[len(labels)-1]) {
			return origin
		}
	}
	return "mailto:nobody@example.com"
}
