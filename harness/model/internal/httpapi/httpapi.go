// Package httpapi is the HTTP that all providers share, so that they fail in
// the same words and guard their keys in the same way.
package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"free4chat-agent/harness/model"
)

const (
	maxReply = 64 << 20 // streamed, with the framing of each token
	maxError = 64 << 10
)

// A redirect is never followed: it would carry the key to another server.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Object is JSON on its way out.
type Object = map[string]any

// Endpoint is the server of a model.
type Endpoint struct{ model.Spec }

// Infer posts fields with one more, key, whose value is the array of the pieces
// of a [model.Attempt.Transcript]. Those are neither parsed nor joined.
func (e Endpoint) Infer(ctx context.Context, route string, fields Object, key string, pieces [][]byte) (io.ReadCloser, error) {
	fields["model"], fields["stream"] = e.Name, true
	head, err := json.Marshal(fields)
	if err != nil {
		return nil, model.Errorf(model.Misconfigured, "Cannot encode the request to %s: %v", e.Label(), err)
	}
	body := append([][]byte{append(head[:len(head)-1], `,"`+key+`":[`...)}, pieces...)
	body[len(body)-1] = bytes.TrimSuffix(body[len(body)-1], []byte(","))
	return e.open(ctx, e.BaseURL+route, append(body, []byte("]}")))
}

// Ask puts a question that needs no inference, and decodes the reply into out.
// It is a GET if in is nil.
func (e Endpoint) Ask(ctx context.Context, address string, in map[string]string, out any) error {
	var question [][]byte
	if in != nil {
		data, _ := json.Marshal(in) // strings always encode
		question = append(question, data)
	}
	body, err := e.open(ctx, address, question)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return e.ConnectionError(err)
	}
	if err := json.Unmarshal(data, out); err != nil {
		return e.NonsenseError(err)
	}
	return nil
}

// open sends a request with the endpoint's key, and returns the reply's body.
// Any outcome but a 2xx reply is a [*model.Error].
func (e Endpoint) open(ctx context.Context, address string, body [][]byte) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watched{ctx: ctx, cancel: cancel, limit: cmp.Or(e.Silence, time.Hour)}
	w.timer = time.AfterFunc(w.limit, func() { cancel(e.SilenceError(w.limit)) })
	res, err := e.do(ctx, address, body) //nolint:bodyclose // w closes it
	if err != nil {
		defer w.stop()
		if silent, ok := errors.AsType[*model.Error](context.Cause(ctx)); ok {
			return nil, silent
		}
		return nil, e.ConnectionError(err)
	}
	w.body = http.MaxBytesReader(nil, res.Body, maxReply)
	if res.StatusCode/100 != 2 {
		defer w.Close()
		said, _ := io.ReadAll(io.LimitReader(w, maxError))
		return nil, e.StatusError(res.StatusCode, res.Header, said)
	}
	return w, nil
}

func (e Endpoint) do(ctx context.Context, address string, body [][]byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Method = http.MethodPost
		for _, piece := range body {
			req.ContentLength += int64(len(piece))
		}
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(body)))), nil }
		req.Body, _ = req.GetBody()
	}
	req.Header.Set("Content-Type", "application/json")
	if e.Provider == "anthropic" {
		req.Header.Set("X-Api-Key", e.APIKey)
		req.Header.Set("Anthropic-Version", "2023-06-01")
	} else if e.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+e.APIKey)
	}
	return client.Do(req)
}

// watched is the body of a reply that is given up once it has long been silent.
type watched struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

func (w *watched) Read(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	n, err := w.body.Read(p)
	w.timer.Stop() // a slow reader is not the server's silence
	if err != nil {
		err = cmp.Or(context.Cause(w.ctx), err)
	}
	return n, err
}

// Close first waits a moment for the body's end, without which the next request
// would need a new connection.
func (w *watched) Close() error {
	defer w.stop()
	w.timer.Reset(100 * time.Millisecond)
	_, _ = io.CopyN(io.Discard, w.body, maxError)
	return w.body.Close()
}

func (w *watched) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// Unfinished explains a stream that ended with err, which may be nil, before
// the server said that it was over. began is whether any of it made sense.
func (e Endpoint) Unfinished(err error, began bool) error {
	if known, ok := errors.AsType[*model.Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return model.Errorf(model.Nonsense, "%s sent more than 64 MiB in one reply. Set an output limit in its model_params.", e.Label())
	}
	if _, network := errors.AsType[net.Error](err); !began && !network && !errors.Is(err, io.ErrUnexpectedEOF) {
		return e.NonsenseError(err)
	}
	return e.InterruptedError(err)
}

// Functions returns tools as Chat Completions and Ollama take them. A schema is
// sent as it is, since a model writes arguments in its order.
func Functions(tools []model.Tool) (list []Object) {
	for _, t := range tools {
		list = append(list, Object{"type": "function", "function": Object{"name": t.Name, "description": t.Description, "parameters": t.Parameters()}})
	}
	return list
}

// WithSystem puts the system prompt before the pieces of a transcript.
func WithSystem(prompt string, pieces [][]byte) [][]byte {
	if prompt == "" {
		return pieces
	}
	message, _ := json.Marshal(Object{"role": "system", "content": prompt}) // strings always encode
	return append([][]byte{append(message, ',')}, pieces...)
}
