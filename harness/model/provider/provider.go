// Package provider opens a model on its provider's own client. It links the
// OpenAI and Anthropic SDKs, which are slow to build, so only wiring code should
// import it.
//
// The SDKs supply the types of messages and events. Their clients are not used:
// they encode a whole conversation again for each request, and read keys from
// the environment that they would send to any compatible server.
package provider

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/model/internal/httpapi"
	"free4chat-agent/harness/model/ollama"
)

type object = httpapi.Object

// Open returns a client for spec, which the caller must close. A provider that
// it does not know is taken to be OpenAI-compatible. It makes no inference, and
// a server that is down is reported by the first request.
func Open(ctx context.Context, spec model.Spec) (*model.Client, error) {
	var backend model.Backend = model.BackendFunc(sendChat)
	switch spec.Provider {
	case "ollama":
		return ollama.Open(ctx, spec)
	case "anthropic":
		backend = model.BackendFunc(sendMessages)
	case "openai":
		backend = new(openAI)
	case "llama.cpp-local":
		backend = &llamaFile{spec: spec}
	case "llama.cpp-server":
		backend = new(llama)
	}
	return model.NewClient(catalog.Learn(ctx, spec), backend), nil
}

// events passes each server-sent event of body to handle, and closes it. It
// returns why the stream ended, which is nil at its proper end.
func events[T any](spec model.Spec, body io.ReadCloser, handle func(*T) error) error {
	stream := ssestream.NewDecoder(&http.Response{Body: body})
	defer stream.Close()
	for stream.Next() {
		data := stream.Event().Data
		if bytes.HasPrefix(data, []byte("[DONE]")) {
			return nil
		}
		var failure struct {
			Type  string
			Error any
		}
		if bytes.Contains(data, []byte(`"error"`)) && json.Unmarshal(data, &failure) == nil && (failure.Error != nil || failure.Type == "error") {
			return spec.StatusError(http.StatusOK, nil, data)
		}
		if len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		var event T
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if err := handle(&event); err != nil {
			return err
		}
	}
	return stream.Err()
}

// whole is a reply as it came, for an API that checks its order and its ids.
type whole struct {
	Parts []json.RawMessage `json:"parts"`
	Calls []string          `json:"calls,omitempty"` // their IDs
}

// keep makes w the reply's thoughts, unless it is only reasoning, which neither
// API takes alone.
func (w whole) keep(a model.Attempt, reply *model.Reply) {
	if !blank(reply.Text) || reply.Calls != nil {
		reply.Thoughts = a.Remember(w)
	}
}

// recallWhole returns the parts of m as they came, unless its calls are no
// longer those: they were broken, or read from its text, or are now put as text.
func recallWhole(m model.Message) (parts []any) {
	var w whole
	if m.Recall(&w) && slices.EqualFunc(w.Calls, m.Calls, func(id string, c model.ToolCall) bool { return id == c.ID }) {
		for _, part := range w.Parts {
			parts = append(parts, part)
		}
	}
	return parts
}

// markCache puts Claude's cache marks on the last turn of a transcript, and on
// the one that ended the request before. Without that second mark a reply with
// many calls misses the cache, which is searched only 20 blocks back. Both turns
// must end in a message whose last field is its list of blocks.
func markCache(pieces [][]byte) [][]byte {
	const end = "}]},"
	for i, marks := len(pieces)-1, 0; i >= 0 && marks < 2; i, marks = i-2, marks+1 {
		if open, ok := bytes.CutSuffix(pieces[i], []byte(end)); ok {
			pieces = slices.Replace(pieces, i, i+1, open, []byte(`,"cache_control":{"type":"ephemeral"}`+end))
		}
	}
	return pieces
}

// blockMessage is a message that markCache can mark.
type blockMessage struct {
	Role    model.Role `json:"role"`
	CallID  string     `json:"tool_call_id,omitempty"`
	Content any        `json:"content"`
}

// set puts a value in the object under key, beside any that are configured there.
func set(fields object, key, name string, value any) {
	inner := object{}
	configured, _ := fields[key].(object)
	maps.Copy(inner, configured)
	inner[name], fields[key] = value, inner
}

func dataURL(image model.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
