package acp

import (
	"encoding/json"
	"testing"
)

func FuzzMessageIsTheEndOfItsLine(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{}}`)
	f.Add(`loading {1/2}{"jsonrpc":"2.0","method":"session/update"}`)
	f.Fuzz(func(t *testing.T, line string) {
		m, start := parse([]byte(line))
		if found := m.Version != ""; found != json.Valid([]byte(line[start:])) {
			t.Errorf("%+v starts at %d", m, start)
		}
	})
}

func FuzzQuestionCanBeAnswered(f *testing.F) {
	f.Add(`{"message":"Which?","requestedSchema":{"properties":{"a":{"type":"string","enum":["x"]},"a_custom":{"type":"string"}}}}`, "x")
	f.Add(`{"requestedSchema":{"required":["n"],"properties":{"n":{"type":"integer"},"m":{"type":"array","items":{"enum":[1]}}}}}`, "1e3")
	f.Add(`{"requestedSchema":{"properties":{"n":{"type":"number"}}}}`, "NaN")
	f.Fuzz(func(t *testing.T, params, value string) {
		q, ok := parseQuestion(json.RawMessage(params))
		if !ok {
			return
		}
		answer := Answer{q.Fields[0].ID: {value}} // there is always a field
		if content, err := q.content(answer); err == nil {
			if _, err := json.Marshal(content); err != nil {
				t.Errorf("the answer was taken, but cannot be sent: %v", err)
			}
		}
	})
}
