package speech

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"free4chat-agent/runtime/speech/audio"
)

// openAI is any endpoint with OpenAI's audio routes.
type openAI struct {
	Slot
	key string
}

func (p openAI) post(ctx context.Context, route, contentType string, body io.Reader) (io.ReadCloser, error) {
	header := http.Header{"Content-Type": {contentType}}
	if p.key != "" {
		header.Set("Authorization", "Bearer "+p.key)
	}
	base := strings.TrimSuffix(strings.TrimRight(p.URL, "/"), "/v1")
	return post(ctx, base+"/v1/audio/"+route, header, body, p.key)
}

func (p openAI) Recognize(ctx context.Context, pcm []int16) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	// Writes to a buffer cannot fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "utterance.wav")
	_, _ = file.Write(audio.WAV(pcm, audio.HeardRate))
	_ = form.WriteField("model", cmp.Or(p.Model, "whisper-1"))
	_ = form.WriteField("response_format", "json")
	if p.Language != "" {
		_ = form.WriteField("language", p.Language)
	}
	form.Close()

	reply, err := p.post(ctx, "transcriptions", form.FormDataContentType(), &body)
	if err != nil {
		return "", err
	}
	defer reply.Close()
	var result struct{ Text *string }
	if json.NewDecoder(io.LimitReader(reply, maxTextBytes)).Decode(&result) != nil || result.Text == nil {
		return "", fmt.Errorf("%s did not answer with a transcription; check the URL", p.URL)
	}
	return words(*result.Text), nil
}

func (p openAI) Synthesize(ctx context.Context, sentence string, emit func([]int16) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, _ := json.Marshal(map[string]string{ // strings always encode
		"model": cmp.Or(p.Model, "tts-1"),
		"voice": cmp.Or(p.Voice, "alloy"),
		"input": sentence,
		// Raw PCM would be smaller, but local engines differ in its rate.
		"response_format": "wav",
	})
	reply, err := p.post(ctx, "speech", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer reply.Close()
	return audio.Stream(io.LimitReader(reply, maxAudioBytes), audio.SpokenRate, emit)
}
