// Package ipc carries calls between a command and the daemon.
//
// A connection holds one call. The request is one line of JSON, {"op": NAME}
// plus the arguments. The answer is one line too: {"ok":true,"result":...} or
// {"ok":false,"error":TEXT}. A long call may send {"note":...} lines first.
//
// A call lasts no longer than its caller wants it: closing the connection, or
// only its writing half, cancels the handler.
package ipc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// A request holds at most an attachment in base64, or an environment.
	maxRequestBytes = 4 << 20
	maxReplyBytes   = 16 << 20
	// cancelPatience is how long a cancelled call may take to undo its work.
	cancelPatience = 20 * time.Second
)

// ErrHungUp means that the daemon closed the connection without answering.
var ErrHungUp = errors.New("the daemon went away before it answered; see why with: free4chat-agent logs")

// Refusal is a failure that the daemon reported.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Op names an operation, and ties its arguments to its result. A is a struct.
type Op[A, R any] string

type reply struct {
	Note   json.RawMessage `json:"note,omitempty"`
	OK     *bool           `json:"ok,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// Call runs the operation over conn, and closes conn. Notes go to onNote,
// which may be nil.
//
// When ctx ends, Call cancels the handler and still waits for its answer, so
// that the caller knows how things were left.
func (op Op[A, R]) Call(ctx context.Context, conn *net.UnixConn, args A, onNote func(json.RawMessage)) (result R, err error) {
	defer conn.Close()
	request, err := encodeRequest(string(op), args)
	if err != nil {
		return result, err
	}
	stop := context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite()
		patience := cancelPatience
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			patience = 0 // the caller has already waited as long as it can
		}
		_ = conn.SetDeadline(time.Now().Add(patience))
	})
	defer stop()

	if _, err = conn.Write(request); err != nil {
		err = ErrHungUp
	} else {
		err = await(conn, &result, onNote)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func encodeRequest(op string, args any) ([]byte, error) {
	object, err := json.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", op, err)
	}
	request := fmt.Appendf(nil, `{"op":%q`, op)
	if !bytes.Equal(object, []byte("{}")) {
		request = append(request, ',')
	}
	request = append(append(request, object[1:]...), '\n')
	if len(request) > maxRequestBytes {
		return nil, errTooLarge
	}
	return request, nil
}

var errTooLarge = fmt.Errorf("the request is larger than %d MiB; send less", maxRequestBytes>>20)

func await(conn io.Reader, result any, onNote func(json.RawMessage)) error {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxReplyBytes)
	for lines.Scan() {
		var r reply
		switch err := json.Unmarshal(lines.Bytes(), &r); {
		case err != nil, r.OK == nil && r.Note == nil:
			return errGarbled
		case r.OK == nil:
			if onNote != nil {
				onNote(r.Note)
			}
		case !*r.OK:
			return Refusal(r.Error)
		case json.Unmarshal(r.Result, result) != nil:
			return errGarbled
		default:
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errGarbled
	}
	return ErrHungUp
}

var errGarbled = errors.New("whatever listens on the daemon's socket gave an answer that this program cannot read; end it, or set FREE4CHAT_AGENT_DIR to another folder")
