package speech

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
)

// The providers.
const (
	Doubao  = "doubao"
	OpenAI  = "openai" // any compatible endpoint
	Command = "command"
	Off     = "off"
)

// The directions, as config.json names them.
const (
	STT = "stt"
	TTS = "tts"
)

const (
	settingsFile  = "config.json"
	voiceVariable = "DOUBAO_TTS_VOICE"
)

// Slot is the operator's choice for one direction.
type Slot struct {
	Provider string   `json:"provider,omitempty"`
	URL      string   `json:"url,omitempty"`
	Model    string   `json:"model,omitempty"`
	Voice    string   `json:"voice,omitempty"`
	Language string   `json:"language,omitempty"`
	Command  []string `json:"command,omitempty"`
}

// Readiness says whether a direction can be served. No provider is contacted
// to find out.
type Readiness struct {
	Provider   string `json:"provider"`
	Configured bool   `json:"configured"`
	Ready      bool   `json:"ready"`
	Note       string `json:"note,omitempty"` // why not, and what to do
}

// Providers are the speech providers of a host.
type Providers struct {
	Recognizer  Recognizer  // nil unless STT is ready
	Synthesizer Synthesizer // nil unless TTS is ready
	STT, TTS    Readiness
	Keys        []string // to be redacted
}

// Settings are the files of a state directory, and the environment that can
// override them.
type Settings struct {
	Dir    string
	Env    []string
	Ledger proc.Ledger // records local commands
}

func (s Settings) getenv(name string) string { return strings.TrimSpace(env.Get(s.Env, name)) }

// Overlay returns base with those variables of over that choose a provider, its
// key or its program.
func Overlay(base, over []string) []string {
	env := slices.Clone(base)
	for _, name := range []string{providerVariable(STT), providerVariable(TTS), KeyVariable(Doubao), KeyVariable(OpenAI), voiceVariable, "PATH"} {
		if value := (Settings{Env: over}).getenv(name); value != "" {
			env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			env = append(env, name+"="+value)
		}
	}
	return env
}

func providerVariable(direction string) string {
	return "FREE4CHAT_" + strings.ToUpper(direction) + "_PROVIDER"
}

// Load builds the providers. A fault is a Note on the direction concerned,
// never an error, since speech must not keep an Agent from joining.
func (s Settings) Load() Providers {
	var p Providers
	p.Recognizer, p.STT = s.open(STT, &p.Keys)
	p.Synthesizer, p.TTS = s.open(TTS, &p.Keys)
	return p
}

type provider interface {
	Recognizer
	Synthesizer
}

func (s Settings) open(direction string, keys *[]string) (provider, Readiness) {
	slot, err := s.slot(direction)
	state := Readiness{Provider: slot.Provider}
	if err == nil {
		err = slot.Validate()
	}
	if err != nil {
		state.Note = err.Error()
		return nil, state
	}
	var p provider
	var key string
	switch slot.Provider {
	case Off:
		err = errors.New("it is switched off; see: free4chat-agent speech setup --help")
	case Command:
		state.Configured = true
		p, err = s.command(slot.Command)
	case OpenAI:
		key, _, err = s.Key(OpenAI)
		p, state.Configured, *keys = openAI{slot, key}, true, append(*keys, key)
	case Doubao:
		key, _, err = s.Key(Doubao)
		p, state.Configured, *keys = doubao{slot, key}, key != "" || err != nil, append(*keys, key)
		if !state.Configured {
			err = errors.New("no speech provider is set up; see: free4chat-agent speech setup --help")
		}
	}
	if err != nil {
		state.Note = err.Error()
		return nil, state
	}
	state.Ready = true
	return p, state
}

func (s Settings) slot(direction string) (Slot, error) {
	var file struct {
		Speech    struct{ STT, TTS Slot }
		Providers struct{ Doubao struct{ Voice string } }
	}
	err := readJSON(filepath.Join(s.Dir, settingsFile), &file)
	slot := file.Speech.STT
	if direction == TTS {
		slot = file.Speech.TTS
	}
	if err != nil {
		return Slot{}, err
	}
	// The default would send audio, or its key, where the operator did not mean to.
	if strings.TrimSpace(slot.Provider) == "" && (slot.URL != "" || len(slot.Command) > 0) {
		return Slot{}, fmt.Errorf("speech.%s in %s names no provider; add one, or run: free4chat-agent speech setup", direction, settingsFile)
	}
	saved := strings.ToLower(cmp.Or(strings.TrimSpace(slot.Provider), Doubao))
	chosen := strings.ToLower(cmp.Or(s.getenv(providerVariable(direction)), saved))
	if chosen != saved {
		slot = Slot{} // one provider's URL must not get another's key
	}
	if slot.Provider = chosen; chosen == Doubao {
		slot.Voice = cmp.Or(s.getenv(voiceVariable), slot.Voice, file.Providers.Doubao.Voice)
	}
	return slot, nil
}

// Validate says what a slot lacks, if anything.
func (slot Slot) Validate() error {
	switch {
	case !slices.Contains([]string{Doubao, OpenAI, Command, Off}, slot.Provider):
		return fmt.Errorf("there is no speech provider %q; choose %s, %s, %s or %s", slot.Provider, Doubao, OpenAI, Command, Off)
	case slot.Provider == Command && len(slot.Command) == 0:
		return errors.New("the command provider needs a command; see: free4chat-agent speech setup --help")
	case (slot.Provider == OpenAI || slot.URL != "") && !room.IsLink(slot.URL):
		return fmt.Errorf("the %s provider needs an http or https URL; see: free4chat-agent speech setup --help", slot.Provider)
	}
	return nil
}

// command finds a program on the PATH of s.Env, and gives it no credentials.
func (s Settings) command(argv []string) (provider, error) {
	c := command{ledger: s.Ledger, env: env.Keep(s.Env, "PATH", "HOME", "USER", "TMPDIR", "LANG", "LC_ALL", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
	path, found := proc.LookPath(argv[0], s.Dir, c.env)
	if !found {
		return nil, fmt.Errorf("the speech command %q was not found; install it, or run: free4chat-agent speech setup", argv[0])
	}
	c.argv = append([]string{path}, argv[1:]...)
	return c, nil
}

// Choose saves the provider of a direction.
func (s Settings) Choose(direction string, slot Slot) error {
	if err := slot.Validate(); err != nil {
		return err
	}
	return editJSON(filepath.Join(s.Dir, settingsFile), []string{"speech"}, func(slots map[string]any) {
		remove(slots, direction)
		slots[direction] = slot
	})
}
