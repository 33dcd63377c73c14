package strict

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
)

type object = map[string]any

// at follows keys into JSON, and returns nil where there is nothing.
func at(v any, keys ...string) any {
	for _, key := range keys {
		o, _ := v.(object)
		v = o[key]
	}
	return v
}

func list(v any, keys ...string) []any { l, _ := at(v, keys...).([]any); return l }

func text(v any, keys ...string) string { s, _ := at(v, keys...).(string); return s }

func encode(v any) []byte {
	data, _ := json.Marshal(v) // only ever what was JSON
	return data
}

func digest(parts ...any) string { return fmt.Sprintf("%.12x", sha256.Sum256(encode(parts))) }

// request is an inference request as one provider reads it.
type request struct {
	scripted.Request
	provider string
	body     object
	blocks   []block
}

// block is a unit of the prompt, as caches and signatures count them.
type block struct {
	role   string
	value  any // without its cache mark
	marked bool
	tokens int
}

// api is "messages", "responses", "completions" or Ollama's "chat".
func (r request) api() string { return path.Base(r.Path) }

func (r request) is(family string) bool { return strings.Contains(r.Model, family) }

func (r request) messages() []any { return append(list(r.body, "messages"), list(r.body, "input")...) }

// split lists the prompt in the order in which a model reads it.
func (r request) split() []block {
	var blocks []block
	add := func(role string, v any) {
		b := block{role: role, value: v}
		for _, part := range append([]any{v}, list(v, "content")...) {
			if at(part, "cache_control") != nil {
				b.marked = true
				delete(part.(object), "cache_control")
			}
		}
		b.tokens = model.Tokens(string(encode(v)))
		blocks = append(blocks, b)
	}
	content := func(role string, v any) {
		if s, ok := v.(string); ok {
			add(role, object{"type": "text", "text": s})
		}
		for _, part := range list(v) {
			add(role, part)
		}
	}
	for _, tool := range list(r.body, "tools") {
		add("tools", tool)
	}
	content("system", r.body["system"])
	content("system", r.body["instructions"])
	for _, m := range r.messages() {
		if r.api() == "messages" {
			content(text(m, "role"), at(m, "content"))
		} else {
			add(text(m, "role"), m)
		}
	}
	if r.body["cache_control"] != nil && len(blocks) > 0 {
		blocks[len(blocks)-1].marked = true
	}
	return blocks
}

func (r request) tokens() (n int) {
	for _, b := range r.blocks {
		n += b.tokens
	}
	return n
}
