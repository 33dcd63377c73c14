package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/internal/bounds"
)

// Question is a form that a Harness wants filled in. Each agent's own way of
// writing "pick one, or type your own" has become one FieldText.
type Question struct {
	Text   string
	Fields []Field // at least one, in the Harness's order
}

// FieldType is the type of a form field.
type FieldType string

// The field types.
const (
	FieldText    FieldType = "text"    // any text; Choices are suggestions
	FieldChoice  FieldType = "choice"  // one of Choices
	FieldChoices FieldType = "choices" // any number of Choices
	FieldBoolean FieldType = "boolean"
	FieldNumber  FieldType = "number"
	FieldInteger FieldType = "integer"
)

// Field is one input of a Question.
type Field struct {
	ID          string
	Type        FieldType
	Label       string
	Description string
	Required    bool
	Secret      bool // the Harness says that the answer is a credential
	Choices     []Choice
	bounds.Range

	pattern  *regexp.Regexp // that a text must match
	freeText string         // the form's field for an answer that is not a choice
	other    string         // the choice that sends the Harness to freeText, if it needs one
}

// Answer is the reply to a Question: values by field id, of which only
// FieldChoices has several. One that is empty or fails Check skips it.
type Answer map[string][]string

// Check says what is wrong with an answer, in words for whoever gave it.
func (q Question) Check(answer Answer) error {
	_, err := q.content(answer)
	return err
}

func (q Question) content(answer Answer) (object, error) {
	content := object{}
	for _, f := range q.Fields {
		values := slices.DeleteFunc(slices.Clone(answer[f.ID]), func(v string) bool { return strings.TrimSpace(v) == "" })
		name := cmp.Or(f.Label, "The answer")
		if len(values) == 0 {
			if f.Required {
				return nil, fmt.Errorf("%s is required", name)
			}
		} else if want := f.put(content, values); want != "" {
			return nil, fmt.Errorf("%s must be %s", name, want)
		}
	}
	return content, nil
}

// put stores the field's values in content, or says what they should be.
func (f Field) put(content object, values []string) (want string) {
	text := strings.TrimSpace(values[0])
	switch f.Type {
	case FieldText:
		if choice, ok := f.choose(text); ok && f.freeText != "" {
			content[f.ID] = choice
		} else if content[cmp.Or(f.freeText, f.ID)] = values[0]; f.other != "" {
			content[f.ID] = f.other
		}
	case FieldChoice, FieldChoices:
		chosen := make([]string, len(values))
		for i, value := range values {
			var ok bool
			if chosen[i], ok = f.choose(strings.TrimSpace(value)); !ok {
				return "among the choices"
			}
		}
		if content[f.ID] = chosen; f.Type == FieldChoice {
			content[f.ID] = chosen[0]
		}
	case FieldBoolean:
		yes, ok := map[string]bool{"true": true, "yes": true, "y": true, "false": false, "no": false, "n": false}[strings.ToLower(text)]
		if content[f.ID] = yes; !ok {
			return "yes or no"
		}
	case FieldInteger:
		n, err := strconv.ParseInt(text, 10, 64)
		if content[f.ID] = n; err != nil {
			return "a whole number"
		}
	case FieldNumber:
		n, err := strconv.ParseFloat(text, 64)
		if content[f.ID] = n; err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return "a number"
		}
	}
	switch {
	case !f.Admits(string(f.Type), values):
		return f.Words(string(f.Type))
	case f.pattern != nil && !f.pattern.MatchString(values[0]):
		return fmt.Sprintf("a text that matches %#q", f.pattern)
	}
	return ""
}

// choose finds the choice that text means: by value, else by value or name in
// any letter case.
func (f Field) choose(text string) (string, bool) {
	if offered(f.Choices, text) {
		return text, true
	}
	for _, c := range f.Choices {
		if strings.EqualFold(c.Value, text) || strings.EqualFold(c.Name, text) {
			return c.Value, true
		}
	}
	return "", false
}

// question answers elicitation/create. t is nil outside a turn.
func (t *turn) question(ctx context.Context, params json.RawMessage) object {
	response := object{"action": "decline"}
	stands := t.ask(ctx, func(ctx context.Context) {
		q, ok := parseQuestion(params)
		if !ok || t.handler.Question == nil {
			return
		}
		if content, err := q.content(t.handler.Question(ctx, q)); err == nil && len(content) > 0 {
			if content[confirmField] != false {
				delete(content, confirmField)
				response = object{"action": "accept", "content": content}
			}
		}
	})
	if !stands {
		return object{"action": "cancel"}
	}
	return response
}

// confirmField stands in for a form that has no field: it asks only to go on.
const confirmField = "_confirm"

type wireChoices struct {
	Enum, EnumNames []string
	OneOf, AnyOf    []struct{ Const, Title, Description string }
}

func (w wireChoices) choices() []Choice {
	var choices []Choice
	for _, c := range slices.Concat(w.OneOf, w.AnyOf) {
		choices = append(choices, Choice{c.Const, cmp.Or(c.Title, c.Const), c.Description})
	}
	for i, value := range w.Enum {
		name := value
		if i < len(w.EnumNames) {
			name = w.EnumNames[i]
		}
		if !offered(choices, value) {
			choices = append(choices, Choice{Value: value, Name: name})
		}
	}
	return choices
}

type wireField struct {
	Type, Title, Description, Pattern string
	Minimum, MinLength, MinItems      *float64
	Maximum, MaxLength, MaxItems      *float64
	wireChoices
	Items wireChoices
	Meta  struct {
		Suggestions []string
		Codex       struct{ IsSecret bool }
	} `json:"_meta"`
}

func (w wireField) field(id string) Field {
	f := Field{ID: id, Type: FieldText, Label: w.Title, Description: w.Description, Secret: w.Meta.Codex.IsSecret, Choices: w.choices()}
	switch {
	case w.Type == "array":
		f.Type, f.Choices = FieldChoices, w.Items.choices()
	case w.Type == "boolean" || w.Type == "number" || w.Type == "integer":
		f.Type, f.Choices = FieldType(w.Type), nil
	case len(f.Choices) > 0:
		f.Type = FieldChoice
	case len(w.Meta.Suggestions) > 0:
		// The description repeats them for clients that do not read _meta.
		f.Choices, f.Description = wireChoices{Enum: w.Meta.Suggestions}.choices(), ""
	}
	f.Min, f.Max = cmp.Or(w.Minimum, w.MinLength, w.MinItems), cmp.Or(w.Maximum, w.MaxLength, w.MaxItems)
	if w.Pattern != "" && f.Type == FieldText {
		f.pattern, _ = regexp.Compile(w.Pattern) // one beyond Go's syntax is left to the Harness
	}
	return f
}

// parseQuestion reads a form. It reports false for the URL mode, which is not
// offered: a link from a Harness has no place among people who cannot vet it.
func parseQuestion(params json.RawMessage) (Question, bool) {
	var wire struct {
		Mode, Message   string
		RequestedSchema struct {
			Properties json.RawMessage
			Required   []string
		}
	}
	if !decode(params, &wire) || cmp.Or(wire.Mode, "form") != "form" {
		return Question{}, false
	}
	q := Question{Text: wire.Message}
	// The properties are read token by token, to keep their order.
	properties := json.NewDecoder(bytes.NewReader(wire.RequestedSchema.Properties))
	for opening, _ := properties.Token(); opening == json.Delim('{') && properties.More(); {
		key, _ := properties.Token()
		var w wireField
		_ = properties.Decode(&w) // valid JSON; a mistyped part stays empty
		f := w.field(fmt.Sprint(key))
		f.Required = slices.Contains(wire.RequestedSchema.Required, f.ID)
		if len(q.Fields) == 0 || !q.Fields[len(q.Fields)-1].absorb(f) {
			q.Fields = append(q.Fields, f)
		}
	}
	if len(q.Fields) == 0 {
		q.Fields = []Field{{ID: confirmField, Type: FieldBoolean, Label: "Go ahead?", Required: true}}
	}
	// Codex puts the question in the title and a fixed phrase in the message.
	if only := &q.Fields[0]; len(q.Fields) == 1 && (q.Text == "" || strings.HasPrefix(q.Text, "Codex needs your input")) {
		q.Text, only.Label, only.Description = cmp.Or(only.Label, q.Text), only.Description, ""
	}
	return q, true
}

// absorb merges next into f if it is the free-text companion that Claude and
// Codex put after a list of choices.
func (f *Field) absorb(next Field) bool {
	if f.Type != FieldChoice || next.Type != FieldText || next.Required || next.ID != f.ID+"_custom" && next.ID != f.ID+"_note" {
		return false
	}
	const codexOther = "None of the above"
	if offered(f.Choices, codexOther) {
		f.Choices = slices.DeleteFunc(f.Choices, func(c Choice) bool { return c.Value == codexOther })
		f.other = codexOther
	} else if f.Required {
		return false // a choice has to be made, and the note only adds to it
	}
	f.Type, f.freeText, f.Range = FieldText, next.ID, bounds.Range{}
	return true
}
