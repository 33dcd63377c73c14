// Package speech turns utterances into text and text into audio, through the
// provider that the operator chose for each direction: Doubao, an
// OpenAI-compatible endpoint or a local command.
//
// Every call stands alone, so one that fails costs one utterance or sentence.
package speech

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/redact"
)

// Recognizer transcribes one utterance at audio.HeardRate. It returns "" if
// there were no words.
type Recognizer interface {
	Recognize(ctx context.Context, pcm []int16) (string, error)
}

// Synthesizer speaks one sentence. It passes audio at audio.SpokenRate to emit
// as it arrives; emit may keep it, and may block.
type Synthesizer interface {
	Synthesize(ctx context.Context, sentence string, emit func(pcm []int16) error) error
}

const (
	// callTimeout allows for a large local model on a laptop, and for emit
	// holding a sentence back until the one before has been played.
	callTimeout   = 2 * time.Minute
	maxTextBytes  = 64 << 10
	maxAudioBytes = 32 << 20
)

// httpClient follows no redirect, which would carry a key to another address.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends a request and returns the body of a successful reply.
func post(ctx context.Context, url string, header http.Header, body io.Reader, key string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	req.Header = header
	resp, err := httpClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w; check that the speech server is running", err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	var refusal struct{ Error struct{ Message string } }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxTextBytes)).Decode(&refusal) // the status alone will do
	return nil, refused(resp.StatusCode, refusal.Error.Message, key)
}

func refused(status int, message, key string) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("the speech provider refused the key (HTTP %d); set it again with: free4chat-agent speech setup", status)
	}
	return fmt.Errorf("the speech provider answered HTTP %d %s", status, quoted(message, key))
}

// quoted makes a provider's words fit for an error.
func quoted(message, key string) string {
	return plain.Cut(plain.Line(redact.New(key).String(message)), 200)
}
