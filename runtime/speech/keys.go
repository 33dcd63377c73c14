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

// Key returns a provider's key, or "".
func (s Settings) Key(provider string) (string, Source) {
	if key := s.getenv(KeyVariable(provider)); key != "" {
		return key, FromEnvironment
	}
	key, err := s.inKeyring(func() (string, error) { return keyring.Get(keyringService, account(provider)) })
	if err == nil {
		return key, FromKeyring
	}
	if key := s.keyInFile(provider); key != "" {
		return key, FromFile
	}
	return "", ""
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
		return FromFile, editJSON(s.keysPath(), key, "providers", provider, "apiKey")
	}
	return FromKeyring, s.deleteFromFile(provider)
}

// DeleteKey removes a stored key from wherever it is. Having none is no error.
func (s Settings) DeleteKey(provider string) error {
	_, err := s.inKeyring(func() (string, error) { return "", keyring.Delete(keyringService, account(provider)) })
	if _, source := s.Key(provider); err != nil && source == FromKeyring {
		return fmt.Errorf("delete the key from the system keyring: %w", err)
	}
	return s.deleteFromFile(provider)
}

func account(provider string) string { return provider + "/apiKey" }

func (s Settings) keysPath() string { return filepath.Join(s.Dir, keysFile) }

func (s Settings) keyInFile(provider string) string {
	var file struct {
		Providers map[string]struct{ APIKey string }
	}
	_ = readJSON(s.keysPath(), &file) // StoreKey reports a broken file, and leaves it be
	return strings.TrimSpace(file.Providers[provider].APIKey)
}

func (s Settings) deleteFromFile(provider string) error {
	if s.keyInFile(provider) == "" {
		return nil
	}
	return editJSON(s.keysPath(), nil, "providers", provider, "apiKey")
}

func (s Settings) inKeyring(use func() (string, error)) (string, error) {
	// With no session bus, the library would try to launch one.
	present := runtime.GOOS == "darwin" || s.getenv("DBUS_SESSION_BUS_ADDRESS") != ""
	if !present || s.getenv("FREE4CHAT_KEYRING") == "off" {
		return "", errors.New("there is no system keyring")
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
		return "", errors.New("the system keyring did not answer; unlock it")
	}
}
