package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/speech"
	"free4chat-agent/runtime/speech/audio"
)

func speechSettings(dir statedir.Dir) speech.Settings {
	return speech.Settings{Dir: string(dir), Env: os.Environ(), Ledger: proc.Ledger(dir.Processes())}
}

// reloadSpeech passes a change on to the daemon, if one is running.
func reloadSpeech(cmd *cobra.Command, dir statedir.Dir) error {
	_, err := daemon.Call(cmd.Context(), dir, daemon.OpReloadSpeech, daemon.Caller{Environ: os.Environ()})
	if err != nil && !errors.Is(err, statedir.ErrNoDaemon) {
		return fmt.Errorf("the change is saved, but the running daemon has not taken it: %w", err)
	}
	return nil
}

// directionsOf reads the value of --purpose.
func directionsOf(purpose string) ([]string, error) {
	switch purpose {
	case "":
		return []string{speech.STT, speech.TTS}, nil
	case speech.STT, "speech.stt":
		return []string{speech.STT}, nil
	case speech.TTS, "speech.tts":
		return []string{speech.TTS}, nil
	}
	return nil, fmt.Errorf("there is no purpose %q; use speech.stt to listen or speech.tts to speak", purpose)
}

func newSpeechCommand() *cobra.Command {
	return parent("speech", "Choose how this machine's Agents listen and speak", newSpeechSetupCommand(), newSpeechCheckCommand())
}

func newSpeechSetupCommand() *cobra.Command {
	var slot speech.Slot
	var purpose string
	cmd := &cobra.Command{
		Use:   "setup --provider NAME [-- PROGRAM ARGS...]",
		Short: "Choose a speech provider",
		Long: `Choose a speech provider. Running Agents take it up at once.

  whisper.cpp, pocketsphinx      listen, on this machine
  piper, flite, espeak-ng, say   speak, on this machine
  openai                         any OpenAI-compatible endpoint; for a key, see: credential provision
  doubao                         ByteDance's service; asks for its key
  command                        any program; {wav} in its arguments stands for the audio file
  off                            none`,
		Example: `  free4chat-agent speech setup --provider whisper.cpp --url http://127.0.0.1:8080
  free4chat-agent speech setup --provider piper --voice en_US-ljspeech-medium.onnx
  free4chat-agent speech setup --provider openai --purpose tts --url https://api.openai.com --model tts-1
  free4chat-agent speech setup --provider command --purpose stt -- whisper-cli -nt -m /models/base.bin {wav}`,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, program []string) error {
			if slot.Command = program; slot.Provider == "" {
				fmt.Fprint(cmd.ErrOrStderr(), cmd.Long, "\n\n")
				return usagef("name one of these with --provider")
			}
			slot, directions, err := resolveSlot(slot, purpose)
			if err == nil && slot.Provider == speech.Doubao {
				err = provisionKey(cmd, dir, slot.Provider, askAtTerminal)
			}
			if err != nil {
				return err
			}
			settings := speechSettings(dir)
			for _, direction := range directions {
				if err := settings.Choose(direction, slot); err != nil {
					return err
				}
			}
			p := settings.Load()
			remark(cmd, "Listening: "+describeSpeech(p.STT))
			remark(cmd, "Speaking: "+describeSpeech(p.TTS))
			if p.STT.Ready || p.TTS.Ready {
				remark(cmd, "To try it, run: free4chat-agent speech check")
			}
			return reloadSpeech(cmd, dir)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&slot.Provider, "provider", "", "the provider's `NAME`, from the list above")
	flags.StringVar(&purpose, "purpose", "", "`stt|tts`: only to listen, or only to speak")
	flags.StringVar(&slot.URL, "url", "", "the server's base `URL`")
	flags.StringVar(&slot.Model, "model", "", "the `NAME` of the endpoint's model")
	flags.StringVar(&slot.Voice, "voice", "", "the voice's `NAME`, or piper's .onnx file")
	flags.StringVar(&slot.Language, "language", "", "the `CODE` of the language that people speak, such as en")
	complete(cmd, "provider", cobra.FixedCompletions(
		append(speech.Engines(), speech.OpenAI, speech.Doubao, speech.Command, speech.Off), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// resolveSlot returns what to save for the flags given, and for which directions.
func resolveSlot(given speech.Slot, purpose string) (slot speech.Slot, directions []string, err error) {
	if directions, err = directionsOf(purpose); err != nil {
		return slot, nil, err
	}
	slot, only, err := speech.Preset(given)
	switch {
	case err != nil:
		return slot, nil, err
	case len(given.Command) > 0 && given.Provider != speech.Command:
		return slot, nil, usagef("only --provider command takes arguments; a key is never one")
	case only != "" && !slices.Contains(directions, only):
		return slot, nil, fmt.Errorf("%s serves only %s; leave out --purpose", given.Provider, only)
	case only != "":
		directions = []string{only}
	case len(directions) > 1 && (slot.Provider == speech.Command || slot.Model != ""):
		return slot, nil, usagef("a program or model serves one direction; add --purpose stt or --purpose tts")
	}
	if len(slot.Command) > 0 { // the daemon has another folder, and may have another PATH
		path, err := exec.LookPath(slot.Command[0])
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil {
			return slot, nil, fmt.Errorf("the program %q was not found; install it, and run this again", slot.Command[0])
		}
		slot.Command[0] = path
	}
	return slot, directions, slot.Validate()
}

func describeSpeech(r speech.Readiness) string {
	if r.Ready {
		return "set up"
	}
	return r.Note
}

func newSpeechCheckCommand() *cobra.Command {
	const sentence = "The tests have passed and the change is ready."
	return &cobra.Command{
		Use:   "check",
		Short: "Have the voice say a sentence, and the recogniser listen to it",
		Args:  cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) (err error) {
			p := speechSettings(dir).Load()
			if !p.STT.Ready && !p.TTS.Ready {
				return errors.New(p.STT.Note)
			}
			speaking, listening := p.TTS.Note, p.STT.Note
			pcm := make([]int16, audio.HeardRate) // with no voice, silence will show that the recogniser answers
			if began := time.Now(); p.TTS.Ready {
				if pcm, err = speech.Record(cmd.Context(), p.Synthesizer, sentence); err != nil {
					return fmt.Errorf("speaking failed: %w", err)
				}
				speaking = fmt.Sprintf("said %q in %.1f s", sentence, time.Since(began).Seconds())
			}
			if began := time.Now(); p.STT.Ready {
				text, err := p.Recognizer.Recognize(cmd.Context(), pcm)
				if err != nil {
					return fmt.Errorf("listening failed: %w", err)
				}
				if listening = fmt.Sprintf("heard %q in %.1f s", text, time.Since(began).Seconds()); !p.TTS.Ready {
					listening += ", from a second of silence"
				}
			}
			return printLines(cmd, "Speaking: "+speaking, "Listening: "+listening)
		}),
	}
}
