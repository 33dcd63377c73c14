package speech

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/google/uuid"

	"free4chat-agent/runtime/speech/audio"
)

const (
	doubaoURL     = "https://openspeech.bytedance.com"
	doubaoVoice   = "zh_female_shuangkuaisisi_uranus_bigtts"
	doubaoRate    = 24000
	doubaoEndCode = 20000000

	doubaoOpening = `{"user":{"uid":"free4chat-agent"},` +
		`"audio":{"format":"pcm","codec":"raw","rate":16000,"bits":16,"channel":1},` +
		`"request":{"model_name":"bigmodel","result_type":"full","enable_ddc":false,` +
		`"enable_nonstream":true,"enable_itn":true,"enable_punc":true,"show_utterances":true}}`
)

// doubao is ByteDance's speech service.
type doubao struct {
	Slot
	key string
}

func (p doubao) route(path string) string {
	return strings.TrimRight(cmp.Or(p.URL, doubaoURL), "/") + "/api/v3/" + path
}

func (p doubao) header(resource string) http.Header {
	return http.Header{"X-Api-Key": {p.key}, "X-Api-Resource-Id": {resource}, "X-Api-Request-Id": {uuid.NewString()}}
}

func (p doubao) Recognize(ctx context.Context, pcm []int16) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	header := p.header("volc.seedasr.sauc.duration")
	header.Set("X-Api-Sequence", "-1")
	options := &websocket.DialOptions{HTTPClient: httpClient, HTTPHeader: header}
	conn, resp, err := websocket.Dial(ctx, p.route("sauc/bigmodel_async"), options) //nolint:bodyclose // Dial owns the body
	if err != nil && resp != nil {
		return "", refused(resp.StatusCode, "", p.key)
	} else if err != nil {
		return "", fmt.Errorf("reach Doubao: %w", err)
	}
	conn.SetReadLimit(maxDoubaoPayload)

	// Replies come while the audio is still going out. A failed write breaks
	// the connection, so the reader reports it, with Doubao's reason if any.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for _, frame := range doubaoFrames(pcm) {
			if conn.Write(ctx, websocket.MessageBinary, frame) != nil {
				return
			}
		}
	}()
	defer func() {
		_ = conn.CloseNow()
		<-sent
	}()
	return p.readTranscript(ctx, conn)
}

func (p doubao) readTranscript(ctx context.Context, conn *websocket.Conn) (string, error) {
	var heard []utterance
	for last := false; !last; {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return "", fmt.Errorf("read from Doubao: %w", err)
		}
		reply, err := parseDoubaoReply(data)
		if err != nil {
			return "", err
		}
		if reply.code != 0 {
			return "", fmt.Errorf("recognition failed with Doubao's code %d %s", reply.code, quoted(string(reply.payload), p.key))
		}
		for _, u := range definite(reply.payload) {
			if !slices.Contains(heard, u) { // each is sent again in later frames
				heard = append(heard, u)
			}
		}
		last = reply.last
	}
	var text strings.Builder
	for _, u := range heard {
		text.WriteString(u.Text + " ")
	}
	return words(text.String()), nil
}

func (p doubao) Synthesize(ctx context.Context, sentence string, emit func([]int16) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	type object = map[string]any
	body, _ := json.Marshal(object{ // strings and numbers always encode
		"user": object{"uid": "free4chat-agent"},
		"req_params": object{
			"text":         sentence,
			"speaker":      cmp.Or(p.Voice, doubaoVoice),
			"audio_params": object{"format": "pcm", "sample_rate": doubaoRate},
		},
	})
	header := p.header("seed-tts-2.0")
	header.Set("Content-Type", "application/json")
	reply, err := post(ctx, p.route("tts/unidirectional"), header, bytes.NewReader(body), p.key)
	if err != nil {
		return err
	}
	defer reply.Close()
	samples := &doubaoAudio{objects: json.NewDecoder(io.LimitReader(reply, maxAudioBytes)), key: p.key}
	return audio.StreamRaw(samples, doubaoRate, audio.SpokenRate, emit)
}

// doubaoAudio reads the samples out of a stream of JSON objects.
type doubaoAudio struct {
	objects *json.Decoder
	key     string
	unread  []byte
}

func (a *doubaoAudio) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		var object struct {
			Code    int
			Message string
			Data    []byte
		}
		switch err := a.objects.Decode(&object); {
		case errors.Is(err, io.EOF):
			return 0, errors.New("the audio from Doubao broke off")
		case err != nil:
			return 0, fmt.Errorf("read from Doubao: %w", err)
		case object.Code == doubaoEndCode:
			return 0, io.EOF
		case object.Code != 0:
			return 0, fmt.Errorf("synthesis failed with Doubao's code %d %s", object.Code, quoted(object.Message, a.key))
		}
		a.unread = object.Data
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}
