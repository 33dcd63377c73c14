package adapter

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"time"

	"free4chat-agent/internal/proc"
	"free4chat-agent/room"
)

const (
	minStartTimeout = 10 * time.Second // an interpreter on a busy laptop is slow to start
	exitGrace       = 300 * time.Millisecond
	stderrTailBytes = 8 << 10
)

// process is one run of an Adapter. One goroutine at a time may use it.
type process struct {
	descriptor room.Descriptor

	tree          *proc.Tree
	stdin, stdout *os.File
	lines         *bufio.Reader
	lastID        int
	broken        bool // out of step with the Adapter; only stop is of use
}

// launch starts an Adapter and learns its descriptor. Closing quit cuts that short.
func launch(r Registration, ledger proc.Ledger, stderr io.Writer, quit <-chan struct{}) (*process, error) {
	peer, err := proc.StartPeer(proc.Spec{
		Argv: append([]string{r.Executable}, r.Args...), Dir: r.Dir, Env: Environment(r.Env), Stderr: stderr, Ledger: ledger, Grace: exitGrace,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: start %s: %w", ErrUnavailable, r.Executable, err)
	}
	p := &process{tree: peer.Tree, stdin: peer.Stdin, stdout: peer.Stdout, lines: bufio.NewReaderSize(peer.Stdout, maxLineBytes)}
	introduced := make(chan struct{})
	defer close(introduced)
	go func() {
		select {
		case <-quit:
			p.stdout.Close()
		case <-introduced:
		}
	}()
	if err := p.introduce(max(r.Timeout, minStartTimeout)); err != nil {
		p.stop(exitGrace)
		return nil, err
	}
	return p, nil
}

func (p *process) introduce(timeout time.Duration) error {
	result, err := p.call(request{Method: "list"}, timeout)
	if err != nil {
		return fmt.Errorf("list: %w", err)
	}
	var listed []json.RawMessage
	if json.Unmarshal(result, &listed) != nil || len(listed) != 1 {
		return errors.New("list: adapter must expose exactly one capability, as an array of one descriptor")
	}
	if p.descriptor, err = room.ParseDescriptor(listed[0]); err != nil {
		return fmt.Errorf("list: %w", err)
	}
	result, err = p.call(request{Method: "describe", CapabilityID: p.descriptor.CapabilityID}, timeout)
	if err != nil {
		return fmt.Errorf("describe: %w", err)
	}
	described, err := room.ParseDescriptor(result)
	if err != nil {
		return fmt.Errorf("describe: %w", err)
	}
	if !reflect.DeepEqual(described, p.descriptor) {
		return errors.New("describe: it must give the same descriptor as list")
	}
	return nil
}

func (p *process) call(req request, timeout time.Duration) (json.RawMessage, error) {
	p.lastID++
	req.ProtocolVersion, req.ID = protocolVersion, strconv.Itoa(p.lastID)
	line, err := p.exchange(req, time.Now().Add(timeout))
	p.broken = err != nil
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("%w: no response within %s; the Adapter must end each one with a newline and flush, or be given a longer --timeout", ErrTimeout, timeout)
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, malformed("a line may have %d bytes", maxLineBytes)
	case err != nil:
		return nil, p.exit()
	}
	result, err := parseResponse(line, req.ID)
	if err != nil {
		p.broken = errors.Is(err, ErrMalformed)
		return nil, err
	}
	return result, nil
}

func (p *process) exchange(req request, deadline time.Time) ([]byte, error) {
	if err := errors.Join(p.stdin.SetWriteDeadline(deadline), p.stdout.SetReadDeadline(deadline)); err != nil {
		return nil, err
	}
	if err := json.NewEncoder(p.stdin).Encode(req); err != nil {
		return nil, err
	}
	return p.lines.ReadSlice('\n')
}

// surplus reports output that came with a response and answers no request.
// Noticing it now spares the next call, which might act and then seem to fail.
func (p *process) surplus() error {
	extra, _ := p.lines.Peek(p.lines.Buffered())
	if len(extra) == 0 {
		return nil
	}
	return malformed("each request gets one response, but %s followed it", quote(extra))
}

// exit explains a pipe that has closed.
func (p *process) exit() error {
	p.stop(exitGrace)
	if err := p.tree.Wait(); err != nil {
		return fmt.Errorf("%w: the Adapter ended (%w)", ErrUnavailable, err)
	}
	return fmt.Errorf("%w: the Adapter exited, and should keep reading stdin until its end", ErrUnavailable)
}

// stop ends the Adapter and all that it started, and reports whether the end
// of its input was enough, within patience. It is safe to call twice.
func (p *process) stop(patience time.Duration) (willingly bool) {
	p.stdin.Close()
	select {
	case <-p.tree.Done():
		willingly = true
	case <-time.After(patience):
	}
	p.tree.End()
	p.stdout.Close()
	return willingly
}
