// Package httpapi is the HTTP that all providers share, so that they fail in
// the same words and guard their keys in the same way.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"free4chat-agent/harness/model"
)

const (
	maxReply = 64 << 20 // streamed, with the framing of each token
	maxError = 64 << 10
)

// SmallOutputLimit is the default output limit, in tokens, of a small local
// model, which can otherwise repeat itself without end.
const SmallOutputLimit = 4096

// A redirect is never followed: it would carry the key to another server.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Endpoint is the server of a model.
type Endpoint struct{ model.Spec }

// Do sends req. Any outcome but a 2xx reply is a [*model.Error].
func (e Endpoint) Do(req *http.Request) (*http.Response, error) {
	res, err := client.Do(req)
	if err != nil {
		return nil, e.ConnectionError(err)
	}
	if res.StatusCode/100 != 2 {
		defer res.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(res.Body, maxError))
		return nil, e.StatusError(res.StatusCode, res.Header, body)
	}
	res.Body = http.MaxBytesReader(nil, res.Body, maxReply)
	return res, nil
}

// Open sends a request with the endpoint's key, and returns the reply's body.
// It is a GET if in is nil, and otherwise posts in as JSON.
func (e Endpoint) Open(ctx context.Context, address string, in any) (io.ReadCloser, error) {
	method, body := http.MethodGet, []byte(nil)
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, model.Errorf(model.Misconfigured, "Cannot encode the request to %s: %v", e.Label(), err)
		}
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, e.ConnectionError(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if e.Provider == "anthropic" {
		req.Header.Set("X-Api-Key", e.APIKey)
		req.Header.Set("Anthropic-Version", "2023-06-01")
	} else if e.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+e.APIKey)
	}
	res, err := e.Do(req)
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}

// Ask is Open for a question that needs no inference. It waits up to 10 s, and
// decodes the reply into out.
func (e Endpoint) Ask(ctx context.Context, address string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	body, err := e.Open(ctx, address, in)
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

// Unfinished explains a stream that ended with err, which may be nil, before
// the server said that it was over. began is whether any of it made sense.
func (e Endpoint) Unfinished(err error, began bool) error {
	if known, ok := errors.AsType[*model.Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return model.Errorf(model.Nonsense, "%s sent more than 64 MiB in one reply. Set an output limit in its model_params.", e.Label())
	}
	_, garbled := errors.AsType[*json.SyntaxError](err)
	_, network := errors.AsType[net.Error](err)
	if garbled || !began && !network && !errors.Is(err, io.ErrUnexpectedEOF) {
		return e.NonsenseError(err)
	}
	return e.InterruptedError(err)
}

// Params returns the configured parameters, overlaid with those of a request.
// limitKey is the provider's name for the output limit. Nothing configured can
// replace the conversation itself.
func (e Endpoint) Params(s model.Sampling, limitKey string) map[string]any {
	params := make(map[string]any)
	maps.Copy(params, e.Spec.Params)
	for _, own := range []string{"model", "messages", "system", "tools", "stream"} {
		delete(params, own)
	}
	if limit, ok := params["max_tokens"]; ok {
		delete(params, "max_tokens")
		params[limitKey] = limit
	}
	if s.MaxTokens > 0 {
		params[limitKey] = s.MaxTokens
	}
	if s.TopK != nil {
		params["top_k"] = *s.TopK
	}
	for key, value := range map[string]*float64{
		"temperature": s.Temperature, "top_p": s.TopP,
		"frequency_penalty": s.FrequencyPenalty, "presence_penalty": s.PresencePenalty,
	} {
		if value != nil {
			params[key] = *value
		}
	}
	return params
}
