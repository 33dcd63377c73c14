package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
)

// codeEnded marks the replies that a link makes up once its Harness is gone.
const codeEnded = -32099

// link stands between a Harness's stdio and the SDK, which left to itself
// closes the connection on a burst of updates or a long line, takes a log line
// with an id for a reply, and can lose a reply that comes just before EOF.
//
// Updates never reach the SDK: the link hands each to onUpdate before it reads
// on, which keeps their order and slows down a Harness that floods. The SDK
// gets only requests and the replies that it is waiting for.
type link struct {
	stdin io.Writer
	toSDK io.WriteCloser
	log   *stderrLog
	trace trace

	onUpdate   func(params json.RawMessage)
	onOversize func(params json.RawMessage, size int) // params is only an outline

	calls sync.WaitGroup // requests that have not returned from the SDK
	// next holds the written channel of the one request that is on its way
	// through the SDK to Write.
	next chan chan struct{}

	mu      sync.Mutex
	waiting map[string]bool // ids of unanswered requests
	ended   bool
}

type message struct {
	Version string            `json:"jsonrpc"`
	ID      json.RawMessage   `json:"id,omitempty"`
	Method  string            `json:"method,omitempty"`
	Params  json.RawMessage   `json:"params,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *sdk.RequestError `json:"error,omitempty"`
}

func failure(id json.RawMessage, code int, text string) []byte {
	line, _ := json.Marshal(message{Version: "2.0", ID: id, Error: &sdk.RequestError{Code: code, Message: text}})
	return append(line, '\n')
}

// Write takes one message from the SDK. A failed write is not reported: the
// Harness is exiting, and end will answer for it with the reason.
func (l *link) Write(line []byte) (int, error) {
	var m struct {
		ID     json.RawMessage
		Method string
	}
	_ = json.Unmarshal(line, &m) // the SDK writes only valid JSON
	isRequest := m.ID != nil && m.Method != ""
	if isRequest {
		close(<-l.next) // the SDK writes one message at a time
	}
	l.mu.Lock()
	ended := l.ended
	if !ended && isRequest {
		l.waiting[string(m.ID)] = true
	}
	l.mu.Unlock()
	if ended {
		return 0, io.ErrClosedPipe
	}
	l.trace.record("client", line)
	_, _ = l.stdin.Write(line)
	return len(line), nil
}

// announce has written closed when the caller's request, which must follow at
// once, reaches Write.
func (l *link) announce(written chan struct{}) { l.next <- written }

// goCall runs a request in the background, unless the link has ended.
func (l *link) goCall(call func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.calls.Go(call)
	}
	return !l.ended
}

// read routes the Harness's output until it ends.
func (l *link) read(stdout io.Reader) {
	r := bufio.NewReaderSize(stdout, 64<<10)
	for {
		line, oversize, err := readLine(r)
		if line = bytes.TrimSpace(line); len(line) > 0 {
			l.trace.record("harness", line)
			l.route(line, oversize)
		}
		if err != nil {
			return
		}
	}
}

func (l *link) route(line []byte, oversize int) {
	m, start := parse(line)
	if start > 0 {
		l.log.note("not ACP, on stdout: " + string(line[:min(start, 2*maxLogLine)]))
	}
	isRequest := m.ID != nil && m.Method != ""
	tooLong := func() string {
		return fmt.Sprintf("a message of %d bytes is over the limit of %d", oversize, maxLine)
	}
	switch {
	case oversize > 0 && isRequest:
		l.onOversize(m.Params, oversize)
		// Not from this goroutine: a Harness that is busy writing is not reading.
		l.goCall(func() { _, _ = l.Write(failure(m.ID, -32600, tooLong())) })
	case oversize > 0 && m.Method != "":
		l.onOversize(m.Params, oversize)
	case m.Method == "session/update":
		l.onUpdate(m.Params)
	case isRequest || m.Method == "$/cancel_request":
		_, _ = l.toSDK.Write(append(line[start:], '\n'))
	case m.Method != "" || start == len(line) || !l.settle(m.ID):
	case oversize > 0:
		_, _ = l.toSDK.Write(failure(m.ID, -32603, tooLong()))
	default:
		_, _ = l.toSDK.Write(append(line[start:], '\n'))
	}
}

// parse finds the message in a line and where it starts, which is the line's
// end if there is none. Stray text without a newline may come before it.
func parse(line []byte) (message, int) {
	for _, opening := range []string{`{`, `{"jsonrpc"`} {
		var m message
		start := bytes.Index(line, []byte(opening))
		if start >= 0 && json.Unmarshal(line[start:], &m) == nil && m.Version == "2.0" &&
			(m.Method != "" || m.Result != nil || m.Error != nil) {
			return m, start
		}
	}
	return message{}, len(line)
}

// settle reports whether a request with this id was waiting.
func (l *link) settle(id json.RawMessage) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.waiting, string(id))
	return l.waiting[string(id)]
}

// end fails the unanswered requests, and shows the SDK an EOF only once every
// request has returned. The Harness's stdin must be closed by then.
func (l *link) end() {
	l.mu.Lock()
	unanswered := l.waiting
	l.waiting, l.ended = nil, true
	l.mu.Unlock()
	for id := range unanswered {
		_, _ = l.toSDK.Write(failure(json.RawMessage(id), codeEnded, "the Harness has exited"))
	}
	l.calls.Wait()
	_ = l.toSDK.Close()
}

// hasEnded reports whether err is the link's own and not the Harness's answer.
func (l *link) hasEnded(err *sdk.RequestError) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended && (err.Code == codeEnded || bytes.Contains(err.Data, []byte(io.ErrClosedPipe.Error())))
}
