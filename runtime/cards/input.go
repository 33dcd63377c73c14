package cards

import (
	"bytes"
	"encoding/json"
	"maps"
)

// input is a tool call's rawInput. Each entry is removed as it finds a place on
// the card, and what remains is shown as it is.
type input map[string]json.RawMessage

func parseInput(raw json.RawMessage) input {
	in := input{}
	if len(raw) > 0 && json.Unmarshal(raw, &in) != nil {
		return input{"input": raw}
	}
	maps.DeleteFunc(in, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return in
}

// text returns the first of the named entries that is a string.
func (in input) text(keys ...string) string {
	for _, key := range keys {
		var s string
		if json.Unmarshal(in[key], &s) == nil {
			return s
		}
	}
	return ""
}

// take decodes an entry into v and removes it, unless it has another type.
func (in input) take(key string, v any) bool {
	ok := json.Unmarshal(in[key], v) == nil
	if ok {
		delete(in, key)
	}
	return ok
}

func (in input) takeText(key string) (s string) {
	in.take(key, &s)
	return s
}

func (in input) drop(keys ...string) {
	for _, key := range keys {
		delete(in, key)
	}
}

func (in input) values() map[string]any {
	values := make(map[string]any, len(in))
	for key, raw := range in {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber() // keeps every digit
		var value any
		_ = decoder.Decode(&value) // it is valid JSON
		values[key] = value
	}
	return values
}
