package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"free4chat-agent/harness/graph/task"
	"free4chat-agent/harness/model"
)

// tool is something that a model can call. It runs under its owner's policy,
// whichever role calls it.
//
// An error from call decides what happens next. A *task.Rejection goes back to
// the model and counts as a correction; a miss goes back and does not; any
// other error stops the run.
type tool struct {
	model.Tool
	owner task.Role
	needs task.Capability
	// kind is the ACP tool kind under which a call is shown. It is empty for a
	// tool that is not worth showing, or that the broker shows.
	kind string
	// paged says that the tool limits its own result, and says how to go on.
	paged  bool
	params params
	call   func(ctx context.Context, args json.RawMessage) (string, error)
}

// miss is a look-up that found nothing, such as a read of an absent file.
type miss struct{ error }

// define makes a tool whose arguments are the fields of A. A field's json tag
// names it, omitempty makes it optional, an enum tag lists its values and a
// help tag describes it.
func define[A any](owner task.Role, needs task.Capability, name, description string, call func(context.Context, A) (string, error)) tool {
	params := paramsOf(reflect.TypeFor[A]())
	return tool{
		Tool:  model.Tool{Name: name, Description: description, Schema: params.schema()},
		owner: owner, needs: needs, params: params,
		call: func(ctx context.Context, raw json.RawMessage) (string, error) {
			var args A
			if err := params.decode(raw, &args); err != nil {
				return "", task.Reject("invalid_arguments", "%v. Call %s(%s).", err, name, params.signature())
			}
			return call(ctx, args)
		},
	}
}

func (t tool) shownAs(kind string) tool { t.kind = kind; return t }
func (t tool) selfPaged() tool          { t.paged = true; return t }

// without leaves optional parameters out of the schema. They still work.
func (t tool) without(names ...string) tool {
	t.Schema = slices.DeleteFunc(slices.Clone(t.params), func(p param) bool { return slices.Contains(names, p.name) }).schema()
	return t
}

type param struct {
	name, help string
	kind       reflect.Kind
	enum       []string
	optional   bool
}

type params []param

func paramsOf(t reflect.Type) params {
	var ps params
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		ps = append(ps, param{name, f.Tag.Get("help"), f.Type.Kind(), strings.Fields(f.Tag.Get("enum")), option != ""})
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
	for i, p := range ps {
		value := given[p.name]
		if value == nil || string(value) == "null" {
			if !p.optional {
				return fmt.Errorf("%s is missing", p.name)
			}
			continue
		}
		field := reflect.ValueOf(args).Elem().Field(i)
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
