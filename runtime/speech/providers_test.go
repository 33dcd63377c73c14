package speech_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"free4chat-agent/internal/testenv"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

const key = "dummy-speech-key"

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSettings(t *testing.T, env ...string) speech.Settings {
	return speech.Settings{Dir: t.TempDir(), Env: append(env, "FREE4CHAT_KEYRING=off", "PATH="+os.Getenv("PATH"))}
}

func load(t *testing.T, stt, tts speech.Slot) speech.Providers {
	t.Helper()
	s := newSettings(t, speech.KeyVariable(stt.Provider)+"="+key)
	ok(t, s.Choose(speech.STT, stt))
	ok(t, s.Choose(speech.TTS, tts))
	p := s.Load()
	if !p.STT.Ready || !p.TTS.Ready {
		t.Fatalf("not ready: %+v, %+v", p.STT, p.TTS)
	}
	return p
}

func served(t *testing.T, provider string, handler http.HandlerFunc) speech.Providers {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	slot := speech.Slot{Provider: provider, URL: server.URL}
	return load(t, slot, slot)
}

func command(line string) speech.Slot {
	return speech.Slot{Provider: speech.Command, Command: strings.Split(line, "|")}
}

func say(t *testing.T, p speech.Providers, sentence string) (pcm []int16, err error) {
	err = p.Synthesizer.Synthesize(t.Context(), sentence, func(more []int16) error {
		pcm = append(pcm, more...)
		return nil
	})
	return pcm, err
}

func TestLocalCommandsSpeakAndUnderstand(t *testing.T) {
	testenv.Program(t, "flite", "apt-get install flite")
	testenv.Program(t, "pocketsphinx_continuous", "apt-get install pocketsphinx pocketsphinx-en-us")
	p := load(t, command("pocketsphinx_continuous|-infile|{wav}|-logfn|/dev/null"), command("flite|-voice|slt|-o|{wav}"))
	spoken, err := say(t, p, "Please open the window in the morning.")
	ok(t, err)
	var heard []int16
	ok(t, audio.StreamRaw(bytes.NewReader(audio.Bytes(spoken)), audio.SpokenRate, audio.HeardRate, func(pcm []int16) error {
		heard = append(heard, pcm...)
		return nil
	}))
	if text, err := p.Recognizer.Recognize(t.Context(), heard); !strings.Contains(text, "window") {
		t.Errorf("heard %q, %v", text, err)
	}
}

func TestCommandsUsePipesAndSeeNoKey(t *testing.T) {
	testenv.Program(t, "espeak-ng", "apt-get install espeak-ng")
	p := load(t, command(`sh|-c|wc -c; echo "$FREE4CHAT_SPEECH_API_KEY" [BLANK_AUDIO]`), command("espeak-ng|--stdout"))
	if text, err := p.Recognizer.Recognize(t.Context(), make([]int16, 100)); text != "244" {
		t.Errorf("got %q, %v, want the size of the WAV file alone", text, err)
	}
	if pcm, err := say(t, p, "--version $(exit 1)"); err != nil || len(pcm) < audio.SpokenRate/2 || slices.Max(pcm) < 1000 {
		t.Errorf("got %d samples, %v", len(pcm), err)
	}
}

func TestFailingCommandSaysWhy(t *testing.T) {
	for line, want := range map[string]string{
		"sh|-c|echo no such voice >&2; exit 3": "no such voice",
		"yes":                                  "not a WAV file",
		"true|{wav}":                           "wrote nothing",
	} {
		_, err := say(t, load(t, command(line), command(line)), "Hello")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", line, err, want)
		}
	}
}

func TestOpenAICompatibleEndpoint(t *testing.T) {
	utterance := []int16{1, 2, 3}
	p := served(t, speech.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.URL.Path == "/v1/audio/transcriptions" {
			file, header, _ := r.FormFile("file")
			data, _ := io.ReadAll(file)
			fmt.Fprintf(w, `{"text":" %s %s %v\n"}`, header.Filename, r.FormValue("model"), bytes.Equal(data, audio.WAV(utterance, 16000)))
			return
		}
		var request struct{ Input string }
		if _ = json.NewDecoder(r.Body).Decode(&request); request.Input != "Hello" {
			http.Error(w, `{"error":{"message":"quota of `+key+` used up"}}`, http.StatusTooManyRequests)
			return
		}
		_, _ = w.Write(audio.WAV(make([]int16, 2400), 24000))
	})
	if text, err := p.Recognizer.Recognize(t.Context(), utterance); text != "utterance.wav whisper-1 true" {
		t.Errorf("got %q, %v", text, err)
	}
	if pcm, err := say(t, p, "Hello"); err != nil || len(pcm) != 4800 {
		t.Errorf("got %d samples, %v", len(pcm), err)
	}
	if _, err := say(t, p, "More"); err == nil || !strings.Contains(err.Error(), "429 quota of [REDACTED] used up") {
		t.Errorf("error = %v", err)
	}
}

// doubaoRecognizer checks a client's frames, then sends the replies. It reports
// the number of audio bytes that it got.
func doubaoRecognizer(t *testing.T, audioBytes chan<- int, replies ...[]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v3/sauc/bigmodel_async" || r.Header.Get("X-Api-Key") != key || r.Header.Get("X-Api-Resource-Id") != "volc.seedasr.sauc.duration" {
			t.Errorf("request for %s with %v", r.URL, r.Header)
		}
		conn, _ := websocket.Accept(w, r, nil)
		defer conn.Close(websocket.StatusNormalClosure, "")
		total := 0
		for want, last := int32(1), false; !last; want++ {
			_, frame, err := conn.Read(r.Context())
			if err != nil {
				t.Error(err)
				return
			}
			unzipper, _ := gzip.NewReader(bytes.NewReader(frame[12:]))
			payload, _ := io.ReadAll(unzipper)
			switch header, sequence := fmt.Sprintf("%x", frame[:4]), int32(binary.BigEndian.Uint32(frame[4:])); {
			case header == "11111100" && sequence == 1 && json.Valid(payload):
			case header == "11211100" && sequence == want && len(payload) > 0:
				total += len(payload)
			case header == "11231100" && sequence == -want && len(payload) == 0:
				last = true
			default:
				t.Errorf("frame %d has header %s and sequence %d", want, header, sequence)
			}
		}
		audioBytes <- total
		for _, reply := range replies {
			_ = conn.Write(r.Context(), websocket.MessageBinary, reply)
		}
	}
}

func doubaoReply(header, payload string) []byte {
	if header[2]&1 != 0 {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, _ = io.WriteString(zipper, payload)
		zipper.Close()
		payload = zipped.String()
	}
	return append(binary.BigEndian.AppendUint32([]byte(header), uint32(len(payload))), payload...)
}

func TestDoubaoRecognitionKeepsEachFinalUtteranceOnce(t *testing.T) {
	const first = `{"text":"Ship it.","definite":true,"start_time":0,"end_time":9}`
	audioBytes := make(chan int, 1)
	p := served(t, speech.Doubao, doubaoRecognizer(t, audioBytes,
		doubaoReply("\x11\x90\x10\x00", `{"result":{"text":"Shi"}}`),
		doubaoReply("\x11\x91\x11\x00\x00\x00\x00\x02", `{"result":{"utterances":[`+first+`,{"text":"No"}]}}`),
		doubaoReply("\x11\x97\x10\x00\xff\xff\xff\xfd\x00\x00\x00\x01", `{"result":[`+first+`,{"utterances":[{"text":"Now.","definite":true}]}]}`),
	))
	if text, err := p.Recognizer.Recognize(t.Context(), make([]int16, 10_000)); text != "Ship it. Now." || <-audioBytes != 20_000 {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestDoubaoRecognitionReportsErrorsAndBrokenFrames(t *testing.T) {
	for want, reply := range map[string][]byte{
		"code 45000000": doubaoReply("\x11\xf0\x10\x00\x02\xae\xa5\x40", `{"message":"no audio"}`),
		"malformed":     []byte("\x11\x90\x10\x00\xff\xff\xff\xff{}"),
	} {
		p := served(t, speech.Doubao, doubaoRecognizer(t, make(chan int, 1), reply))
		if _, err := p.Recognizer.Recognize(t.Context(), []int16{1}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestDoubaoSynthesisNeedsItsEndCode(t *testing.T) {
	// Three samples, split in the middle of one.
	chunk := `{"code":0,"data":"` + base64.StdEncoding.EncodeToString([]byte{1, 1, 1}) + `"}`
	endings := map[string]string{"whole": `{"code":20000000}`, "broke off": "", "code 55": `{"code":55,"message":"bad voice"}`}
	p := served(t, speech.Doubao, func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Params struct{ Text string } `json:"req_params"`
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		fmt.Fprint(w, chunk, `{"code":0}`, "\n", chunk, endings[request.Params.Text])
	})
	if pcm, err := say(t, p, "whole"); err != nil || len(pcm) != 6 {
		t.Errorf("got %v, %v", pcm, err)
	}
	for _, want := range []string{"broke off", "code 55"} {
		if _, err := say(t, p, want); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
