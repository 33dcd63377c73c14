package speech

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"free4chat-agent/runtime/speech/audio"
)

// Engines lists the local programs that Preset knows how to run.
func Engines() []string {
	return []string{"whisper.cpp", "pocketsphinx", "piper", "flite", "espeak-ng", "say"}
}

// Preset turns a slot that names one of Engines into the provider that runs it,
// and says which direction that serves. Any other slot comes back as it is.
func Preset(slot Slot) (_ Slot, direction string, err error) {
	run := func(argv ...string) Slot { return Slot{Provider: Command, Command: argv} }
	switch slot.Provider {
	case "whisper.cpp":
		return Slot{Provider: OpenAI, URL: cmp.Or(slot.URL, "http://127.0.0.1:8080"), Language: slot.Language}, STT, nil
	case "pocketsphinx":
		return run("pocketsphinx_continuous", "-infile", WAVPlaceholder, "-logfn", os.DevNull), STT, nil
	case "piper":
		voice, _ := filepath.Abs(slot.Voice)
		if info, missing := os.Stat(voice); missing != nil || info.IsDir() {
			err = errors.New("piper needs the .onnx file of a voice; give its path with --voice")
		}
		return run("piper", "--model", voice, "--output-file", WAVPlaceholder), TTS, err
	case "flite":
		return run("flite", "-voice", cmp.Or(slot.Voice, "slt"), "-o", WAVPlaceholder), TTS, nil
	case "espeak-ng":
		return run("espeak-ng", "-v", cmp.Or(slot.Voice, "en"), "--stdout"), TTS, nil
	case "say":
		slot, voice := run("say", "--data-format=LEI16@22050", "-o", WAVPlaceholder), slot.Voice
		if voice != "" {
			slot.Command = append(slot.Command, "-v", voice)
		}
		return slot, TTS, nil
	}
	return slot, "", nil
}

// Record returns a sentence as the synthesiser says it, at audio.HeardRate.
func Record(ctx context.Context, s Synthesizer, sentence string) (pcm []int16, err error) {
	var spoken []int16
	if err := s.Synthesize(ctx, sentence, func(more []int16) error { spoken = append(spoken, more...); return nil }); err != nil {
		return nil, err
	}
	// Averaging is filter enough for a recogniser.
	const step = audio.SpokenRate / audio.HeardRate
	for ; len(spoken) >= step; spoken = spoken[step:] {
		sum := 0
		for _, sample := range spoken[:step] {
			sum += int(sample)
		}
		pcm = append(pcm, int16(sum/step))
	}
	if len(pcm) == 0 {
		return nil, fmt.Errorf("the voice gave no audio for %q", sentence)
	}
	return pcm, nil
}
