//go:build interop

package interop

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/media/mediatest"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

const (
	// marker brackets each passage, which the microphone plays over and over.
	marker     = "And now for the weather."
	markerWord = "weather"
	// Beyond this word error rate, something on the way is broken.
	maxErrorRate = 0.35
	// Debian's pocketsphinx-testdata has these, with their words.
	recordings = "/usr/share/pocketsphinx/test/data/librivox"
)

var meeting = []string{
	"Please run the tests again before you change anything else.",
	"The login page fails when the password contains a space.",
	"I think we should move the parser into its own package.",
	"Can you explain why the build is so slow on this branch?",
	"We agreed to keep the old format for another release.",
	"Do not delete the database until the backup has finished.",
	"The review found a race between the timer and the queue.",
	"Let us ship the fix today and write the documentation tomorrow.",
}

// TestSpeech is the table of word error rates in docs/dev/voice.md.
func TestSpeech(t *testing.T) {
	tools := filepath.Join(toolsDir(t), "speech")
	if _, err := os.Stat(filepath.Join(tools, ".pins")); err != nil {
		testenv.Missing(t, "whisper.cpp or Piper", "make interop, with micromamba on PATH")
	}
	m := rig.New(t)
	m.Setenv("PATH", filepath.Join(tools, "piper", "bin")+":"+os.Getenv("PATH"))
	m.OK("speech", "setup", "--provider", "whisper.cpp", "--url", startWhisper(t, tools), "--language", "en")
	m.OK("speech", "setup", "--provider", "piper", "--voice", filepath.Join(tools, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
	providers := speech.Settings{Dir: m.State, Env: m.Env()}.Load()
	say := func(sentence string) []int16 {
		return must(speech.Record(t.Context(), providers.Synthesizer, sentence))
	}
	direct := func(clips [][]int16) (heard string) {
		for _, clip := range clips {
			heard += " " + must(providers.Recognizer.Recognize(t.Context(), mediatest.Paused(clip)))
		}
		return heard
	}

	listen := func(t *testing.T, said string, clips [][]int16) {
		score(t, "straight to Whisper", said, direct(clips))
		bracket := mediatest.Paused(say(marker))
		passage := slices.Concat(mediatest.Silence(8*time.Second), bracket)
		for _, clip := range clips {
			passage = append(passage, mediatest.Paused(clip)...)
		}
		score(t, "through the Room", said, transcribe(t, m, append(passage, bracket...)))
	}
	t.Run("recorded", func(t *testing.T) {
		said, clips := readRecordings(t)
		listen(t, said, clips)
	})
	t.Run("synthetic", func(t *testing.T) {
		var clips [][]int16
		for _, sentence := range meeting {
			clips = append(clips, say(sentence))
		}
		listen(t, strings.Join(meeting, " "), clips)
	})
	t.Run("reply", func(t *testing.T) {
		score(t, "from the Agent", strings.Join(meeting, " "), direct(hearReplies(t, m, meeting)))
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startWhisper(t *testing.T, tools string) (url string) {
	const port = "8178" // the network namespace is ours alone
	// This build uses no vector instructions. A context of ten seconds, which
	// is enough for these sentences, lets it keep up.
	tree := must(proc.Start(proc.Spec{Env: os.Environ(), Argv: []string{filepath.Join(tools, "whisper", "bin", "whisper-server"),
		"--model", filepath.Join(tools, "base-q8_0.bin"), "--host", "127.0.0.1", "--port", port,
		"--inference-path", "/v1/audio/transcriptions", "--threads", "1", "--audio-ctx", "512", "--no-flash-attn", "--no-timestamps"}}))
	t.Cleanup(tree.End)
	testenv.Eventually(t, "whisper-server", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return "http://127.0.0.1:" + port
}

func readRecordings(t *testing.T) (said string, clips [][]int16) {
	labels, err := os.ReadFile(filepath.Join(recordings, "transcription"))
	if err != nil {
		testenv.Missing(t, "recorded speech", "apt-get install pocketsphinx-testdata")
	}
	for _, label := range regexp.MustCompile(`<s>(.*)</s> \((.*)\)`).FindAllStringSubmatch(string(labels), -1) {
		file := must(os.Open(filepath.Join(recordings, label[2]+".wav")))
		var clip []int16
		must(0, audio.Stream(file, audio.HeardRate, func(pcm []int16) error { clip = append(clip, pcm...); return nil }))
		file.Close()
		said, clips = said+label[1], append(clips, clip)
	}
	return said, clips
}

// enterCall opens a Room, and joins its call with a browser.
func enterCall(t *testing.T, m *rig.Machine, microphone []int16) (*rig.Served, *browsertest.Page, *roomtest.Human) {
	up := m.Up("--agent-command", acptest.Agent(t), "--name", "Wren")
	t.Cleanup(func() { up.Interrupt() })
	page := browsertest.Start(t, browsertest.Microphone(mediatest.File(t, microphone))...).Join(up.OwnerURL, "Ada")
	page.JoinCall()
	return up, page, roomtest.Join(t, up.OwnerURL, "Grace")
}

// transcribe returns what the Live Transcript has between two markers.
func transcribe(t *testing.T, m *rig.Machine, microphone []int16) string {
	_, page, grace := enterCall(t, m, microphone)
	page.StartTranscript()
	var heard []string
	for n, begun := 0, false; n < 100; n++ {
		text := grace.Wait("another segment", func(s room.State) bool { return len(s.Segments) > n }).Segments[n].Text
		switch isMarker := strings.Contains(strings.ToLower(text), markerWord); {
		case isMarker && len(heard) > 0:
			page.ReadTranscript(heard[0])
			return strings.Join(heard, " ")
		case isMarker:
			begun = true
		case begun:
			heard = append(heard, text)
		}
	}
	t.Fatal("the markers were not recognised")
	return ""
}

// hearReplies has the Agent say each sentence to a browser, and returns the
// audio that a second listener got.
func hearReplies(t *testing.T, m *rig.Machine, sentences []string) (clips [][]int16) {
	up, page, grace := enterCall(t, m, mediatest.Silence(time.Second))
	page.GrantVoice()
	heard := grace.JoinCall().Hear(up.ParticipantID)
	for seen := 0; len(clips) < len(sentences); {
		grace.Say("say "+sentences[len(clips)], up.ParticipantID)
		page.Hear("Wren")
		testenv.Eventually(t, "the end of the reply", func() bool {
			var payloads [][]byte
			for _, p := range heard()[seen:] {
				payloads = append(payloads, p.Payload)
			}
			said := new(audio.Cutter).Push(mediatest.Decode(payloads))
			if len(said) > 0 {
				clips, seen = append(clips, said[0]), seen+len(payloads)
			}
			return len(said) > 0
		})
	}
	return clips
}

// score logs the word error rate: the fewest words to replace, add or remove,
// over the words said. Case and punctuation are ignored, and nothing else.
func score(t *testing.T, path, said, heard string) {
	t.Helper()
	word := regexp.MustCompile(`[\pL\pN']+`)
	want, got := word.FindAllString(strings.ToLower(said), -1), word.FindAllString(strings.ToLower(heard), -1)
	row := make([]int, len(got)+1)
	for j := range row {
		row[j] = j
	}
	for i, w := range want {
		diagonal := row[0]
		row[0] = i + 1
		for j, g := range got {
			if w != g {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	errors := row[len(got)]
	rate := float64(errors) / float64(len(want))
	if t.Logf("%s: %d errors in %d words, %.1f%%\n%s", path, errors, len(want), 100*rate, heard); rate > maxErrorRate {
		t.Errorf("%s: the word error rate is over %.0f%%", path, 100*maxErrorRate)
	}
}
