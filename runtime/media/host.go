package media

import (
	"maps"
	"slices"
	"sync"

	"free4chat-agent/room"
	"free4chat-agent/runtime/speech"
)

// Host is what the residents of one machine share: the speech providers and,
// in each Room, the job of transcribing and the right to speak. The zero value
// has no providers. It is safe for concurrent use.
type Host struct {
	mu        sync.Mutex // guards the fields below, and those of each stage
	providers speech.Providers
	stages    map[string]*stage
}

// stage is the host's presence in one Room.
type stage struct {
	floor    chan struct{} // held by the one who speaks
	sessions map[*Session]bool
	producer *Session // of the Live Transcript
}

// Use replaces the providers. Sessions carry on with the new ones.
func (h *Host) Use(providers speech.Providers) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.providers = providers
	for _, stage := range h.stages {
		for s := range stage.sessions {
			s.config.Secrets.Add(providers.Keys...)
			s.stir()
		}
	}
}

// Speech says which directions the host can serve.
func (h *Host) Speech() room.Speech {
	p := h.current()
	return room.Speech{STT: p.Recognizer != nil, TTS: p.Synthesizer != nil}
}

func (h *Host) current() speech.Providers {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.providers
}

func (h *Host) enter(s *Session) *stage {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stages == nil {
		h.stages = map[string]*stage{}
	}
	name := s.config.Room
	if h.stages[name] == nil {
		h.stages[name] = &stage{floor: make(chan struct{}, 1), sessions: map[*Session]bool{}}
	}
	h.stages[name].sessions[s] = true
	s.config.Secrets.Add(h.providers.Keys...)
	return h.stages[name]
}

func (h *Host) exit(s *Session) {
	h.produce(s, false)
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(s.stage.sessions, s); len(s.stage.sessions) == 0 {
		delete(h.stages, s.config.Room)
	}
}

// produce takes or gives up the job of transcribing, and reports whether s has
// it. When it is given up, the others may take it.
func (h *Host) produce(s *Session, want bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch stage := s.stage; {
	case want && stage.producer == nil:
		stage.producer = s
	case !want && stage.producer == s:
		stage.producer = nil
		for other := range stage.sessions {
			other.stir()
		}
	}
	return s.stage.producer == s
}

// hushAll silences every Agent of the host in one Room.
func (h *Host) hushAll(stage *stage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range stage.sessions {
		s.Hush()
	}
}

// beside returns the host's Sessions in the Room of s, which is one of them.
func (h *Host) beside(s *Session) []*Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(s.stage.sessions))
}
