package acp

import (
	"fmt"
	"testing"
)

func TestAnAnswerIsHeldToItsFieldsLimits(t *testing.T) {
	const number, choices = `{"type":"integer","minimum":1,"maximum":5}`, `{"type":"array","items":{"enum":["a","b"]},"maxItems":1}`
	for _, c := range []struct {
		schema string
		values []string
		want   string
	}{
		{number, []string{"5"}, "<nil>"},
		{number, []string{"9"}, "The answer must be 1 to 5"},
		{`{"type":"number","minimum":0}`, []string{"-0.5"}, "The answer must be at least 0"},
		{`{"type":"string","maxLength":2}`, []string{"日本"}, "<nil>"},
		{`{"type":"string","minLength":3}`, []string{"日本"}, "The answer must be at least 3 characters"},
		{`{"type":"string","pattern":"^v[0-9]+$"}`, []string{"one"}, "The answer must be a text that matches `^v[0-9]+$`"},
		{choices, []string{"a", "b"}, "The answer must be at most 1 of the choices"},
	} {
		q, _ := parseQuestion([]byte(`{"message":"Which?","requestedSchema":{"properties":{"f":` + c.schema + `}}}`))
		if got := fmt.Sprint(q.Check(Answer{"f": c.values})); got != c.want {
			t.Errorf("%q for %s: %s, want %s", c.values, c.schema, got, c.want)
		}
	}
}
