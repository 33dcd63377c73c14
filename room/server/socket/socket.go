// Package socket makes a WebSocket cheap to keep open. A server has thousands,
// all but a few of them idle, and their buffers and stacks are most of its
// memory and of its garbage collector's work.
//
// So a handler accepts with [Accept], starts one goroutine to read, leaves the
// writing to an [Errand], and returns, which frees its stack and its request.
package socket

import (
	"bufio"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// Peers say little, and are mostly told one message at a time. Anything longer
// passes the buffers by.
const (
	readBuffer  = 256
	writeBuffer = 2 << 10
)

// Accept is [websocket.Accept] with small buffers. The caller must have checked
// the Origin, by a rule that knows the server's public URL.
func Accept(w http.ResponseWriter, r *http.Request, options websocket.AcceptOptions) (*websocket.Conn, error) {
	options.InsecureSkipVerify = true
	return websocket.Accept(thrifty{w}, r, &options)
}

type thrifty struct{ http.ResponseWriter }

func (t thrifty) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(t.ResponseWriter).Hijack()
	if err == nil && buffers.Reader.Buffered() == 0 {
		buffers = bufio.NewReadWriter(bufio.NewReaderSize(conn, readBuffer), bufio.NewWriterSize(conn, writeBuffer))
	}
	return conn, buffers, err
}
