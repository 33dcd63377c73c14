package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"free4chat-agent/internal/plain"
	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
	"free4chat-agent/room/server"
)

const (
	notifyTimeout = 30 * time.Second
	notifyQueue   = 32
)

// parseCommand returns the argv of --notify-command: a program, or else a
// line for the shell. Room text is never part of it.
func parseCommand(command string) ([]string, error) {
	if command = strings.TrimSpace(command); command == "" {
		return nil, nil
	}
	path, err := exec.LookPath(command)
	switch {
	case err == nil:
		return []string{path}, nil
	case strings.ContainsAny(command, " ~$<>|;"):
		return []string{"/bin/sh", "-c", command}, nil
	}
	return nil, fmt.Errorf("--notify-command: %w; name an executable program, or a shell command in quotes", err)
}

// notifier runs the operator's command for each alert, one at a time.
type notifier struct {
	argv   []string
	origin string
	stderr io.Writer
	// A burst that overflows this is dropped: those before it have rung already.
	alerts chan server.Alert
	stop   context.CancelFunc
	done   chan struct{} // closed once the last command has ended
}

func startNotifier(argv []string, origin string, stderr io.Writer) *notifier {
	ctx, stop := context.WithCancel(context.Background())
	n := &notifier{argv, origin, stderr, make(chan server.Alert, notifyQueue), stop, make(chan struct{})}
	go func() {
		defer close(n.done)
		for {
			select {
			case <-ctx.Done():
				return
			case alert := <-n.alerts:
				if err := n.run(ctx, alert); err != nil && ctx.Err() == nil {
					fmt.Fprintf(stderr, "Warning: --notify-command failed: %v\n", err)
				}
			}
		}
	}()
	return n
}

func (n *notifier) post(alert server.Alert) {
	select {
	case n.alerts <- alert:
	default:
	}
}

func (n *notifier) run(ctx context.Context, alert server.Alert) error {
	link := room.Link{Origin: n.origin, RoomID: alert.RoomID}.String() // with no key
	input, err := json.Marshal(struct {
		server.Alert
		URL string `json:"url"`
	}{alert, link})
	if err != nil {
		return err
	}
	// MESSAGE starts with our own words, so that a program cannot take it for
	// an option or, as curl would after an @, for a file to send.
	environ := append(os.Environ(),
		"FREE4CHAT_NOTIFY_KIND="+string(alert.Kind),
		"FREE4CHAT_NOTIFY_URL="+link,
		"FREE4CHAT_NOTIFY_MESSAGE="+plain.Line(fmt.Sprintf("Waiting: %s from %s: %s", alert.Kind, alert.Agent, alert.Title)))
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	return proc.Run(ctx, proc.Spec{Argv: n.argv, Env: environ, Stdin: bytes.NewReader(append(input, '\n')), Stderr: n.stderr, Grace: time.Second})
}

func (n *notifier) close() {
	n.stop()
	<-n.done
}
