package speech

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/speech/audio"
)

// WAVPlaceholder in a command's argument stands for a temporary WAV file:
// the utterance to recognise, or the place to write speech. Without it the
// audio goes through stdin or stdout. Text always does, so that what people
// and models say can never become an argument.
const WAVPlaceholder = "{wav}"

// command is a local program, run once for each utterance or sentence.
type command struct {
	argv   []string
	env    []string
	ledger proc.Ledger
}

func (c command) usesFile() bool {
	return slices.ContainsFunc(c.argv, func(arg string) bool { return strings.Contains(arg, WAVPlaceholder) })
}

func (c command) Recognize(ctx context.Context, pcm []int16) (string, error) {
	wav := audio.WAV(pcm, audio.HeardRate)
	text := proc.Output{Head: maxTextBytes}
	err := withTempFile(func(path string) error {
		if !c.usesFile() {
			return c.run(ctx, path, string(wav), &text)
		}
		if err := os.WriteFile(path, wav, 0o600); err != nil {
			return err
		}
		return c.run(ctx, path, "", &text)
	})
	return words(text.String()), err
}

func (c command) Synthesize(ctx context.Context, sentence string, emit func([]int16) error) error {
	play := func(wav io.Reader) error {
		err := audio.Stream(io.LimitReader(wav, maxAudioBytes), audio.SpokenRate, emit)
		if errors.Is(err, audio.ErrNotWAV) {
			return fmt.Errorf("the output of %s is %w; it must write one to stdout or to %s", c.argv[0], err, WAVPlaceholder)
		}
		return err
	}
	if !c.usesFile() {
		return c.pipe(ctx, sentence+"\n", play)
	}
	return withTempFile(func(path string) error {
		if err := c.run(ctx, path, sentence+"\n", io.Discard); err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%s wrote nothing to %s", c.argv[0], WAVPlaceholder)
		}
		defer file.Close()
		return play(file)
	})
}

// pipe runs the command while read consumes its output.
func (c command) pipe(ctx context.Context, input string, read func(io.Reader) error) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ran := make(chan error, 1)
	go func() {
		ran <- c.run(ctx, "", input, w)
		w.Close()
	}()
	if err = read(r); err != nil {
		cancel()
	}
	_, _ = io.Copy(io.Discard, r) // whatever follows the audio
	if exit := <-ran; err == nil || (exit != nil && !errors.Is(exit, context.Canceled)) {
		return exit // a failed command explains its unreadable output
	}
	return err
}

func (c command) run(ctx context.Context, wavPath, input string, output io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	argv := []string{c.argv[0]}
	for _, arg := range c.argv[1:] {
		argv = append(argv, strings.ReplaceAll(arg, WAVPlaceholder, wavPath))
	}
	stderr := proc.Output{Tail: maxTextBytes}
	err := proc.Run(ctx, proc.Spec{
		Argv: argv, Env: c.env, Stdin: strings.NewReader(input), Stdout: output, Stderr: &stderr, Ledger: c.ledger, Grace: 100 * time.Millisecond,
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", argv[0], ctx.Err())
	}
	return fmt.Errorf("%s failed (%w) %s", argv[0], err, quoted(stderr.LastLine(), ""))
}

func withTempFile(use func(path string) error) error {
	dir, err := os.MkdirTemp("", "free4chat-speech-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(filepath.Join(dir, "speech.wav"))
}
