package daemon

import (
	"context"
	"os"
	"sync"

	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/daemon/ipc"
	"free4chat-agent/runtime/media"
	"free4chat-agent/runtime/speech"
)

// OpReloadSpeech has the daemon read the speech settings again.
const OpReloadSpeech ipc.Op[Caller, Reloaded] = "reload-speech"

// Caller holds the environment of a command.
type Caller struct {
	Environ []string `json:"environ"`
}

// Reloaded says how many residents got the new settings.
type Reloaded struct {
	Residents int `json:"reloaded"`
}

// speechHost is the speech of this machine. A Room takes it to be the same for
// all Agents of a host, so each command's variables apply to every resident.
type speechHost struct {
	media.Host

	loading sync.Mutex // guards environ, and keeps loads in order
	environ []string
}

// loadSpeech reads the settings, with a command's variables over those known.
func (d *daemon) loadSpeech(environ []string) (reloaded Reloaded) {
	h := &d.speech
	h.loading.Lock()
	defer h.loading.Unlock()
	if h.environ == nil {
		h.environ = os.Environ()
	}
	h.environ = speech.Overlay(h.environ, environ)
	h.Use(speech.Settings{Dir: string(d.dir), Env: h.environ, Ledger: proc.Ledger(d.dir.Processes())}.Load())
	reloaded.Residents = d.hostChanged()
	return reloaded
}

func (d *daemon) reloadSpeech(_ context.Context, caller Caller) (Reloaded, error) {
	return d.loadSpeech(caller.Environ), nil
}
