package speech_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"free4chat-agent/runtime/speech"
)

func TestKeyIsStoredPrivatelyAndTheEnvironmentOverridesIt(t *testing.T) {
	s := newSettings(t)
	if p := s.Load(); p.Recognizer != nil || p.STT.Ready || !strings.Contains(p.STT.Note, "speech setup") {
		t.Errorf("with no key: %+v", p)
	}
	if _, err := s.StoreKey(speech.Doubao, "two words"); err == nil {
		t.Error("a key with a space was stored")
	}
	_, err := s.StoreKey(speech.Doubao, key+"\r\n")
	ok(t, err)
	info, err := os.Stat(filepath.Join(s.Dir, "credentials.json"))
	ok(t, err)
	if got, source, _ := s.Key(speech.Doubao); got != key || source != speech.FromFile || info.Mode().Perm() != 0o600 || !s.Load().TTS.Ready {
		t.Errorf("got %q from %s, with mode %v", got, source, info.Mode())
	}

	overridden := s
	overridden.Env = append([]string{"DOUBAO_API_KEY=other"}, s.Env...)
	if got, _, _ := overridden.Key(speech.Doubao); got != "other" {
		t.Errorf("with the variable set: %q", got)
	}
	ok(t, s.DeleteKey(speech.Doubao))
	if got, _, _ := s.Key(speech.Doubao); got != "" {
		t.Errorf("after deleting: %q", got)
	}
}

func TestSettingsFileAsPeopleSaveIt(t *testing.T) {
	for content, note := range map[string]string{
		"\ufeff{\"Speech\":\r\n{\"stt\":{\"Provider\":\" Command\",\"command\":[\"cat\"]}}}\r\n\r\n": "",
		`{"speech":{"stt":{"provider":"azure"}}}`:                                                    `no speech provider "azure"`,
		`{"speech":{"stt":{"provider":"command","command":["no-such"]}}}`:                            "was not found",
		`{"speech":{"stt":{"command":["cat"]}}}`:                                                     "names no provider",
		`{"speech":`:                                                                                 "config.json:1: unexpected end of JSON",
		`{"version":2}`:                                                                              "newer release",
	} {
		s := newSettings(t)
		ok(t, os.WriteFile(filepath.Join(s.Dir, "config.json"), []byte(content), 0o600))
		if got := s.Load().STT; got.Ready != (note == "") || !strings.Contains(got.Note, note) {
			t.Errorf("%q gave %+v, want the note %q", content, got, note)
		}
	}
}

func TestChoosingAProviderKeepsOtherSettings(t *testing.T) {
	s := newSettings(t)
	path := filepath.Join(s.Dir, "config.json")
	ok(t, os.WriteFile(path, []byte(`{"theirs":"kept"}`), 0o600))
	ok(t, s.Choose(speech.TTS, command("cat")))
	if data, _ := os.ReadFile(path); !strings.Contains(string(data), "kept") || !s.Load().TTS.Ready {
		t.Errorf("the file holds %s", data)
	}
}
