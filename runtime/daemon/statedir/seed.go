package statedir

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"

	"free4chat-agent/internal/safefile"
)

// Seed is the secret from which this host's public ids are derived. It is
// never shown.
type Seed string

// RootIdentity tells one state directory from another without naming either.
func (s Seed) RootIdentity() string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte("free4chat-runtime-root-identity-v1"))
	return "root-v1:" + hex.EncodeToString(mac.Sum(nil)[:12])
}

// ReadSeed returns the host seed. A missing or malformed one is fs.ErrNotExist.
func (d Dir) ReadSeed() (Seed, error) {
	data, err := os.ReadFile(d.path("host-seed"))
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if uuid.Validate(text) != nil {
		return "", fs.ErrNotExist
	}
	return Seed(text), nil
}

// Seed returns the host seed, and makes it if need be. Callers that race all
// get the same one.
func (d Dir) Seed(ctx context.Context) (Seed, error) {
	unlock, err := d.lock(ctx, "host-seed.lock", 10*time.Second, nil)
	if err != nil {
		return "", err
	}
	defer unlock()
	seed, err := d.ReadSeed()
	if errors.Is(err, fs.ErrNotExist) {
		seed = Seed(uuid.NewString())
		err = safefile.Write(d.path("host-seed"), []byte(seed+"\n"))
	}
	if err != nil {
		return "", unusable(fmt.Errorf("host seed: %w", err))
	}
	return seed, nil
}
