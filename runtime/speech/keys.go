package speech

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/zalando/go-keyring"
)

const (
	keyringService = "com.free4chat.agent"
	keysFile       = "credentials.json"
	maxKeyBytes    = 512

	// A locked keyring waits for a person, whom a daemon may not have.
	keyringPatience = 5 * time.Second
)

// Source says where a key is kept.
type Source string

// The sources of a key, strongest first.
const (
	FromEnvironment Source = "environment"
	FromKeyring     Source = "keyring"
	FromFile        Source = "file"
)

// KeyVariable names the variable that overrides a provider's stored key. That
// of OpenAI is not OPENAI_API_KEY, which a local server has no business seeing.
func KeyVariable(provider string) string {
	if provider == Doubao {
		return "DOUBAO_API_KEY"
	}
	return "FREE4CHAT_SPEECH_API_KEY"
}

// storedKey is a provider's entry in keysFile.
type storedKey struct {
	APIKey  string `json:"apiKey,omitempty"`
	Keyring bool   `json:"keyring,omitempty"` // the key is there
}

// Key returns a provider's key, or "". An error says why the keyring would not
// give up the one that was put there.
func (s Settings) Key(provider string) (string, Source, error) {
	if key := s.getenv(KeyVariable(provider)); key != "" {
		return key, FromEnvironment, nil
	}
	stored := s.stored(provider)
	if stored.mayBeInKeyring() {
		key, err := s.inKeyring(func() (string, error) { return keyring.Get(keyringService, account(provider)) })
		if err == nil {
			return key, FromKeyring, nil
		}
		if stored.Keyring && !errors.Is(err, keyring.ErrNotFound) {
			return "", "", fmt.Errorf("the %s key is in the system keyring, which cannot be read (%w); unlock it, or set %s", provider, err, KeyVariable(provider))
		}
	}
	if key := strings.TrimSpace(stored.APIKey); key != "" {
		return key, FromFile, nil
	}
	return "", "", nil
}

// mayBeInKeyring spares those who never stored a key the password prompt of a
// locked Secret Service. On macOS, Free4Chat's own Runtime may have left one.
func (k storedKey) mayBeInKeyring() bool {
	return k.Keyring || runtime.GOOS == "darwin" && k.APIKey == ""
}

// StoreKey keeps a key in the system keyring or, without one, in a file that
// only its owner can read.
func (s Settings) StoreKey(provider, key string) (Source, error) {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if key = strings.TrimSpace(key); key == "" || len(key) > maxKeyBytes || strings.ContainsFunc(key, unfit) {
		return "", fmt.Errorf("a key has 1 to %d bytes and no spaces or control characters; copy it again", maxKeyBytes)
	}
	_, err := s.inKeyring(func() (string, error) { return "", keyring.Set(keyringService, account(provider), key) })
	if err != nil {
		return FromFile, s.store(provider, storedKey{APIKey: key})
	}
	return FromKeyring, s.store(provider, storedKey{Keyring: true})
}

// DeleteKey removes a stored key from wherever it is. Having none is no error.
func (s Settings) DeleteKey(provider string) error {
	stored := s.stored(provider)
	_, err := s.inKeyring(func() (string, error) { return "", keyring.Delete(keyringService, account(provider)) })
	if stored.Keyring && err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return fmt.Errorf("the %s key is still in the system keyring (%w); unlock it and try again", provider, err)
	}
	if stored == (storedKey{}) {
		return nil
	}
	return s.store(provider, storedKey{})
}

func account(provider string) string { return provider + "/apiKey" }

// KeysPath returns the file that holds keys where there is no keyring.
func (s Settings) KeysPath() string { return filepath.Join(s.Dir, keysFile) }

func (s Settings) stored(provider string) storedKey {
	var file struct{ Providers map[string]storedKey }
	_ = readJSON(s.KeysPath(), &file) // StoreKey reports a broken file, and leaves it be
	return file.Providers[provider]
}

func (s Settings) store(provider string, key storedKey) error {
	return editJSON(s.KeysPath(), []string{"providers", provider}, func(entry map[string]any) {
		remove(entry, "apiKey")
		remove(entry, "keyring")
		if key.Keyring {
			entry["keyring"] = true
		} else if key.APIKey != "" {
			entry["apiKey"] = key.APIKey
		}
	})
}

func (s Settings) inKeyring(use func() (string, error)) (string, error) {
	// With no session bus, the library would try to launch one.
	present := runtime.GOOS == "darwin" || s.getenv("DBUS_SESSION_BUS_ADDRESS") != ""
	if !present || s.getenv("FREE4CHAT_KEYRING") == "off" {
		return "", errors.New("there is none in this session")
	}
	type answer struct {
		value string
		err   error
	}
	answered := make(chan answer, 1)
	go func() { // the library cannot be cancelled; this ends when the keyring answers
		value, err := use()
		answered <- answer{value, err}
	}()
	select {
	case a := <-answered:
		return a.value, a.err
	case <-time.After(keyringPatience):
		return "", errors.New("it did not answer")
	}
}
