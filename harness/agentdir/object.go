package agentdir

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"free4chat-agent/harness/model"
	"free4chat-agent/internal/plain"
)

const maxSchemaBytes = 64 << 10

// ObjectRequest asks for an answer of a given shape.
type ObjectRequest struct {
	Prompt            string
	Schema            []byte // JSON Schema, with a top-level type
	Name, Description string // of the schema; both optional
}

// Object returns an answer that is valid under the schema, and the model's own
// text. It uses no session, tools or system prompt.
func (a *Agent) Object(ctx context.Context, req ObjectRequest) (object []byte, text string, err error) {
	if strings.TrimSpace(req.Prompt) == "" || len(req.Prompt) > maxPromptBytes {
		return nil, "", fmt.Errorf("%w: the prompt must have 1 byte to 1 MiB", ErrInvalid)
	}
	schema, err := compileSchema(req.Schema)
	if err != nil {
		return nil, "", fmt.Errorf("%w: schema_json: %w", ErrInvalid, err)
	}
	// Not every server enforces a schema, or shows it to the model.
	ask := fmt.Sprintf("%s\n\nReply with JSON alone, valid under this schema. %s\n%s",
		req.Prompt, strings.TrimSpace(req.Name+" "+req.Description), req.Schema)
	messages := []model.Message{{Role: model.User, Text: ask}}
	for range 1 + a.model.Spec().MaxCorrections {
		var reply model.Reply
		reply, err = a.model.Complete(ctx, model.Request{Messages: messages, Schema: req.Schema, Sampling: a.Manifest.Sampling})
		if err != nil {
			return nil, "", err
		}
		if object, err = validate(reply.Text, schema); err == nil {
			return object, reply.Text, nil
		}
		if reply.Text != "" {
			messages = append(messages, model.Message{Role: model.Assistant, Text: reply.Text})
		}
		messages = append(messages, model.Message{Role: model.User, Text: "That is not valid: " + err.Error() + "\nReply with the corrected JSON alone."})
	}
	return nil, "", model.Errorf(model.Nonsense, "The model's answer does not fit the schema: %s", plain.Cut(strings.Join(strings.Fields(err.Error()), " "), 300))
}

func compileSchema(data []byte) (*jsonschema.Schema, error) {
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("it may have %d bytes", maxSchemaBytes)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if top, _ := document.(map[string]any); err != nil || top["type"] == nil {
		return nil, errors.New(`it must be a JSON object with a "type"`)
	}
	const location = "urn:schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref may read no file and no address
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// validate returns the JSON of a reply, which may be in a code fence.
func validate(text string, schema *jsonschema.Schema) ([]byte, error) {
	if _, fenced, ok := strings.Cut(text, "```"); ok && !json.Valid([]byte(text)) {
		text, _, _ = strings.Cut(strings.TrimPrefix(fenced, "json"), "```")
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, errors.New("it is not JSON")
	}
	if err := schema.Validate(value); err != nil {
		return nil, err
	}
	return json.Marshal(value) // what was checked, without any key that a later one hid
}
