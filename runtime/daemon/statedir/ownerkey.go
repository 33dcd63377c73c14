package statedir

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// OwnerKey returns the owner's key of a Room that this host opens again and
// again. Public host ids come from the seed and a Room's id alone, so the
// message here is longer than any Room's id can be.
func (s Seed) OwnerKey(roomID string) string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte("free4chat-agent key of the owner of the Room that this host keeps under the id " + roomID))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
