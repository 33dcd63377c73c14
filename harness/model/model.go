// Package model is how a Harness talks to a language model, whoever serves it.
//
// A [Client] gives every provider the same behaviour: streamed text with tool
// requests and thoughts kept out of it, native and JSON tool modes, retries
// and fallbacks, and errors that a person can act on. The package links no
// provider SDK: package catalog chooses a [Spec], and package provider opens it.
package model

import (
	"context"
	"encoding/json"
	"time"

	"free4chat-agent/internal/proc"
)

// Model answers requests. Implementations are safe for concurrent use.
type Model interface {
	// Complete makes one inference. It fails with an [*Error], or with the
	// context's error once that has ended.
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Role says who a message is from.
type Role string

// The roles of a conversation. The system prompt is a field of [Request].
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// Message is one entry of a conversation. Its JSON form is stored in history.
type Message struct {
	Role   Role       `json:"role"`
	Text   string     `json:"text,omitempty"`
	Images []Image    `json:"images,omitempty"` // User only
	Calls  []ToolCall `json:"calls,omitempty"`  // Assistant only; each needs a result next

	// A ToolResult names the call that it answers.
	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Failed bool   `json:"failed,omitempty"`

	// Label is the Harness's own mark on a message. No provider sees it.
	Label string `json:"label,omitempty"`

	// Thoughts is the reasoning behind a reply, which some providers require to
	// be sent back unchanged. It is never shown. Without it the message is still
	// whole, so a Harness drops it whenever it rewrites anything earlier.
	Thoughts *Thoughts `json:"thoughts,omitempty"`
}

// Thoughts is opaque state that only the model that made it may be given. It is
// replaced or dropped, never changed in place.
type Thoughts struct {
	Provider string          `json:"provider"`
	Model    string          `json:"model,omitempty"`
	Data     json.RawMessage `json:"data"`
}

// Remember returns v as the thoughts of the attempt's reply.
func (a Attempt) Remember(v any) *Thoughts {
	data, err := json.Marshal(v)
	if err != nil {
		return nil // the message is whole without them
	}
	return &Thoughts{Provider: a.Provider, Model: a.Name, Data: data}
}

// Recall decodes the message's thoughts into v, and reports whether it has any.
func (m Message) Recall(v any) bool {
	return m.Thoughts != nil && json.Unmarshal(m.Thoughts.Data, v) == nil
}

// Image is a picture attached to a message.
type Image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data"`
}

// Tool describes a function that the model may ask for.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // JSON Schema of the arguments; nil for none
}

// Parameters returns the tool's schema, or that of an empty object.
func (t Tool) Parameters() json.RawMessage {
	if len(t.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Schema
}

// ToolCall is a request to run a tool. In a [Client]'s reply, ID is set and
// Args is a JSON object, but the name and arguments are the model's own and
// need checking.
type ToolCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Result returns the message that answers the call.
func (c ToolCall) Result(text string, failed bool) Message {
	return Message{Role: ToolResult, CallID: c.ID, Tool: c.Name, Text: text, Failed: failed}
}

// Sampling tunes generation. Unset fields leave the configured parameters, or
// else the provider's defaults, in force.
type Sampling struct {
	MaxTokens        int
	Temperature      *float64
	TopP             *float64
	TopK             *int
	FrequencyPenalty *float64
	PresencePenalty  *float64
}

// Request is the input of one inference.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	Sampling Sampling

	// Schema, if set, asks for an answer that is JSON of this shape. Not every
	// server enforces it, so validate the result.
	Schema json.RawMessage

	// OnText, if set, receives the answer as it is written, on the caller's
	// goroutine. That text is provisional: the reply's own Text is what counts.
	OnText func(delta string)

	// OnRetry, if set, is told before each further try, on the caller's
	// goroutine. The text passed to OnText so far is then void.
	OnRetry func(Retry)

	// NoCalls asks for a reply in words. Tools are still sent, so that the
	// request starts as the one before it did.
	NoCalls bool

	// Thread, if set, is the same in every request of one conversation.
	Thread *Thread
}

// Retry is a further try at a request.
type Retry struct {
	Wait time.Duration // before it is made
	Why  string        // one line, fit to show to a person
}

// Reply is the outcome of one inference. Append its Message to the
// conversation as it is.
type Reply struct {
	Message
	Usage Usage
	Model string // the model that answered, which may be a fallback

	// Truncated is set if the output limit cut the reply short.
	Truncated bool

	// Malformed is set if the reply was empty, or held a tool request that was
	// broken or cut short. There are then no Calls and Text is not an answer.
	// It is worded as a correction to send as the next User message.
	Malformed string
}

// Usage counts the tokens of an inference.
type Usage struct {
	Input     int  `json:"input"`               // cached tokens included
	Cached    int  `json:"cached,omitempty"`    // read from the provider's prompt cache
	Written   int  `json:"written,omitempty"`   // written to it, where that costs more
	Output    int  `json:"output"`              // reasoning included
	Estimated bool `json:"estimated,omitempty"` // the server reported no counts

	Cost   float64 `json:"cost,omitempty"`   // in US dollars
	Priced bool    `json:"priced,omitempty"` // the model's price is known
}

// ToolMode is how tools are put to a model.
type ToolMode string

// The tool modes.
const (
	AutoTools   ToolMode = "auto"   // native, unless the server says that the model has none
	NativeTools ToolMode = "native" // the provider's function calling
	JSONTools   ToolMode = "json"   // described in the prompt; one JSON object per reply
)

// Spec says which model to use and how to reach it.
type Spec struct {
	Provider string // such as "ollama"
	Name     string // the provider's name for it; for llama.cpp-local, a GGUF file
	BaseURL  string
	APIKey   string
	KeyName  string // the variable that sets APIKey, for error messages
	Local    bool   // served by this machine or its network, not by a hosted API

	Ledger proc.Ledger // records a server that is started for the model

	Window    int // context window in tokens; 0 if unknown
	MaxOutput int // the most that one reply can have, which may be much of Window; 0 if unknown
	Price     Price
	Patience  time.Duration // how long to keep retrying a failure that may pass
	Silence   time.Duration // how long a reply may send nothing; 0 for an hour

	Params         map[string]any // further fields of each request
	ToolMode       ToolMode
	Fallbacks      []string // other models of the same provider
	MaxCorrections int      // malformed or rejected calls allowed in one inference
	Profile        Profile  // never Auto
}

// String returns "provider/name", and keeps the key out of formatted output.
func (s Spec) String() string { return s.Provider + "/" + s.Name }
