// Package scripted is a model server whose replies come from a Go function. It
// drives the demo, and stands in for a model in tests.
//
// One handler speaks Chat Completions, Anthropic Messages, the Responses API,
// and Gemini's and Ollama's own, streamed or not, under any path prefix. Real agents
// send requests beside a turn, such as for a title, so a script should choose its
// reply by the request's content and not by its order.
//
// This server takes any request. Package strict adds each provider's rules.
package scripted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"free4chat-agent/harness/model"
)

// Name is the one model that the server lists. It answers to any name.
const Name = "scripted"

const maxRequest = 64 << 20

// Request is an inference request, the same whichever API it came by.
type Request struct {
	Model    string
	System   string
	Messages []model.Message // a tool's result has role ToolResult, and names its Tool
	Tools    []model.Tool

	Path   string
	Header http.Header
	Body   []byte

	// Context ends when the client hangs up. A script that blocks must watch it.
	Context context.Context
}

// Last returns the latest message.
func (r Request) Last() model.Message {
	if len(r.Messages) == 0 {
		return model.Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Current returns the coding graph's latest request, and r without the messages
// that came before it.
func (r Request) Current() (request string, since Request) {
	for i, m := range slices.Backward(r.Messages) {
		if _, text, ok := strings.Cut(m.Text, "<request>"); ok && m.Role == model.User {
			request, _, _ = strings.Cut(text, "</request>")
			r.Messages = r.Messages[i:]
			break
		}
	}
	return strings.TrimSpace(request), r
}

// Offers reports whether the request offers a tool of that name.
func (r Request) Offers(tool string) bool {
	return slices.ContainsFunc(r.Tools, func(t model.Tool) bool { return t.Name == tool })
}

// Mentions reports whether the system prompt or any message holds text.
func (r Request) Mentions(text string) bool {
	return strings.Contains(r.System, text) ||
		slices.ContainsFunc(r.Messages, func(m model.Message) bool { return strings.Contains(m.Text, text) })
}

// Results returns the texts of a tool's results so far, oldest first.
func (r Request) Results(tool string) []string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role == model.ToolResult && m.Tool == tool {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// Reply is what the model does.
type Reply struct {
	Text   string           // streamed a word at a time
	Chunks []string         // in place of Text: the exact pieces
	Calls  []model.ToolCall // an ID is made up if empty

	Truncated  bool // end as if at the output limit
	Break      bool // drop the connection after the content, before the ending
	Unfinished bool // end the stream cleanly at that point

	// Reasoning is sent in the API's own form: content blocks, output items, or
	// fields of the message. The first piece precedes the text, the rest follow it.
	Reasoning []map[string]any
	Signature string // Gemini's, on the first call
	Usage     Usage  // estimated if it has no Input

	// Hold, if not nil, pauses after the content until it is closed or the
	// client hangs up.
	Hold <-chan struct{}

	// Status, if set, makes the reply an HTTP error whose message is Text.
	Status int

	// Raw, if not nil, is sent as the whole body, with Status or 200.
	Raw    []byte
	Header http.Header
}

// Usage is the count of a request's tokens.
type Usage struct {
	Input   int // the two below included
	Cached  int // read from the prompt cache
	Written int // written to it
}

// Text is a reply that answers in words.
func Text(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool. args is anything that encodes as a JSON
// object, or a string that holds the JSON itself, valid or not.
func Call(tool string, args any) Reply { return Reply{}.And(tool, args) }

// And adds a tool call to the reply.
func (r Reply) And(tool string, args any) Reply {
	call := model.ToolCall{Name: tool}
	switch args := args.(type) {
	case nil:
		call.Args = json.RawMessage("{}")
	case string:
		call.Args = json.RawMessage(args)
	default:
		call.Args = mustJSON(args)
	}
	r.Calls = append(slices.Clip(r.Calls), call)
	return r
}

// Fail is a reply that is an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Hang is a reply that streams text, then waits until the client hangs up.
func Hang(text string) Reply { return Reply{Text: text, Hold: make(chan struct{})} }

// Handler returns a server that answers each inference with script, which may
// be called concurrently.
func Handler(script func(Request) Reply) http.Handler { return &server{script: script} }

type server struct {
	script func(Request) Reply
	ids    atomic.Int64
}

// object is JSON on its way out.
type object = map[string]any

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch at := func(end string) bool { return strings.HasSuffix(r.URL.Path, end) }; {
	case at("/chat/completions"):
		s.infer(w, r, chatCompletions)
	case at("/messages"):
		s.infer(w, r, messages)
	case at("/responses"):
		s.infer(w, r, responses)
	case at(":generateContent"), at(":streamGenerateContent"):
		s.infer(w, r, generateContent)
	case at("/api/chat"):
		s.infer(w, r, ollamaChat)
	case at("/messages/count_tokens"):
		writeJSON(w, http.StatusOK, object{"input_tokens": max(1, r.ContentLength/4)})
	case at("/models"):
		writeJSON(w, http.StatusOK, object{"object": "list", "models": []object{}, "data": []object{{"id": Name, "object": "model"}}})
	case at("/api/tags"):
		writeJSON(w, http.StatusOK, object{"models": []object{{"name": Name}}})
	case at("/api/show"):
		writeJSON(w, http.StatusOK, object{"capabilities": []string{"completion", "tools"}})
	default:
		writeError(w, http.StatusNotFound, "no such route")
	}
}

func (s *server) infer(w http.ResponseWriter, r *http.Request, api func(*exchange)) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	var wire wireRequest
	if err == nil {
		err = json.Unmarshal(body, &wire)
	}
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	req := wire.request()
	req.Path, req.Header, req.Body, req.Context = r.URL.Path, r.Header, body, r.Context()

	reply := s.script(req)
	maps.Copy(w.Header(), reply.Header)
	switch {
	case reply.Raw != nil:
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		_, _ = w.Write(reply.Raw)
		return
	case reply.Status != 0:
		writeError(w, reply.Status, reply.Text)
		return
	}

	if reply.Chunks == nil && reply.Text != "" {
		reply.Chunks = strings.SplitAfter(reply.Text, " ")
	}
	reply.Text = strings.Join(reply.Chunks, "")
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(reply.Calls[i].ID, fmt.Sprintf("call_%d", s.ids.Add(1)))
	}
	// Only Ollama streams unless told not to, and Gemini goes by the path.
	stream := strings.HasSuffix(r.URL.Path, "/api/chat") || strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	if wire.Stream != nil {
		stream = *wire.Stream
	}
	if reply.Usage.Input == 0 {
		reply.Usage.Input = model.Request{System: req.System, Messages: req.Messages, Tools: req.Tools}.Tokens()
	}
	api(&exchange{
		Reply: reply, w: w, ctx: r.Context(), stream: stream,
		id: fmt.Sprint(s.ids.Add(1)), model: req.Model,
		output: model.Message{Text: reply.Text, Calls: reply.Calls}.Tokens(),
	})
}

// writeError uses a shape that the clients of every API can read.
func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"type": "error", "error": object{"type": "api_error", "message": message}})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(mustJSON(v))
}

func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("scripted: " + err.Error()) // a mistake in the script
	}
	return data
}
