package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// param is one argument of a tool, read from a field of a Go type.
type param struct {
	name, help string
	index      []int // of its field
	kind       reflect.Kind
	enum       []string
	optional   bool
}

type params []param

func paramsOf(t reflect.Type) params {
	var ps params
	for _, f := range reflect.VisibleFields(t) {
		if f.Type.Kind() == reflect.Pointer {
			f.Type = f.Type.Elem()
		}
		if name, option, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous {
			ps = append(ps, param{name, f.Tag.Get("help"), f.Index, f.Type.Kind(), strings.Fields(f.Tag.Get("enum")), option != ""})
		}
	}
	return ps
}

// schema writes the properties in the order of the fields, which a map would
// lose: a model fills them in that order, and "old" must come before "new".
func (ps params) schema() json.RawMessage {
	if len(ps) == 0 {
		return nil
	}
	var properties, required []string
	for _, p := range ps {
		if p.help == "-" {
			continue
		}
		text := fmt.Sprintf(`%q:{"type":%q`, p.name, p.jsonType())
		if p.kind == reflect.Slice {
			text += `,"items":{"type":"string"}`
		}
		if len(p.enum) > 0 {
			text += `,"enum":["` + strings.Join(p.enum, `","`) + `"]`
		}
		if p.help != "" {
			text += fmt.Sprintf(`,"description":%q`, p.help)
		}
		properties = append(properties, text+"}")
		if !p.optional {
			required = append(required, strconv.Quote(p.name))
		}
	}
	text := `{"type":"object","properties":{` + strings.Join(properties, ",") + "}"
	if len(required) > 0 {
		text += `,"required":[` + strings.Join(required, ",") + "]"
	}
	return json.RawMessage(text + "}")
}

func (p param) jsonType() string {
	switch p.kind {
	case reflect.Int:
		return "integer"
	case reflect.Bool:
		return "boolean"
	case reflect.Slice:
		return "array"
	case reflect.Map:
		return "object"
	default:
		return "string"
	}
}

func (ps params) signature() string {
	var parts []string
	for _, p := range ps {
		part := p.name + ": " + p.jsonType()
		if p.optional {
			part = "optional " + part
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// decode fills args from a model's JSON, and ignores fields that it does not know.
func (ps params) decode(raw json.RawMessage, args any) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(raw, &given); err != nil {
		return errors.New("the arguments are not a JSON object")
	}
	for _, p := range ps {
		value := given[p.name]
		if value == nil || string(value) == "null" {
			if !p.optional {
				return fmt.Errorf("%s is missing", p.name)
			}
			continue
		}
		field := reflect.ValueOf(args).Elem().FieldByIndex(p.index)
		if err := json.Unmarshal(p.mend(value), field.Addr().Interface()); err != nil {
			return fmt.Errorf("%s must be a JSON %s", p.name, p.jsonType())
		}
		if len(p.enum) > 0 && !p.optional && !slices.Contains(p.enum, field.String()) {
			return fmt.Errorf("%s must be one of %s", p.name, strings.Join(p.enum, ", "))
		}
	}
	return nil
}

// mend forgives what small models often send and cannot be misread: a number,
// list or object inside a string, and a lone string in place of a list.
func (p param) mend(value json.RawMessage) json.RawMessage {
	var text string
	if p.kind == reflect.String || json.Unmarshal(value, &text) != nil {
		return value
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return json.RawMessage("null")
	case p.kind == reflect.Slice && !strings.HasPrefix(text, "["):
		return json.RawMessage("[" + string(value) + "]")
	}
	return json.RawMessage(text)
}
