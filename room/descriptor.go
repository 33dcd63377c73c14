package room

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Limits of a capability.
const (
	MaxHostCapabilities = 16 // with ExtAdapters; otherwise one
	MaxDescriptorBytes  = 1024
	MaxActions          = 4
	MaxActionInputs     = 16
	MaxActionArgsBytes  = 1024
)

// Descriptor says what a local capability can do.
type Descriptor struct {
	CapabilityID string   `json:"capabilityId"`
	Title        string   `json:"title"`
	Version      string   `json:"version"`
	Observe      bool     `json:"observe"`
	Actions      []Action `json:"actions"`
}

// Action is one thing that a capability can be told to do.
type Action struct {
	Name  string      `json:"name"`
	Title string      `json:"title"`
	Input ActionInput `json:"input"`
}

// ActionInput declares the arguments of an Action. It is not a JSON Schema:
// each property is the bare name of its type.
type ActionInput struct {
	Type       string            `json:"type"`
	Properties map[string]string `json:"properties"`
	Required   []string          `json:"required,omitempty"`
}

// The ways in which a call can disagree with a Descriptor.
var (
	ErrUnsupportedAction = errors.New("unsupported action")
	ErrInvalidArguments  = errors.New("invalid capability arguments")
	ErrPayloadTooLarge   = errors.New("local capability payload exceeds limit")
)

var descriptorNames = sync.OnceValue(func() (p struct{ capability, action, property *regexp.Regexp }) {
	p.capability = regexp.MustCompile(`^[a-z0-9][a-z0-9._:-]{0,63}$`)
	p.action = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	p.property = regexp.MustCompile(`^[a-z][a-zA-Z0-9_]{0,31}$`)
	return p
})

// SensitiveWord returns the word that keeps name out of a Room, or "". The
// protocol tests for substrings, so "hourly" is refused for its "url".
func SensitiveWord(name string) string {
	name = strings.ToLower(name)
	for word := range strings.FieldsSeq("endpoint url credential password secret token adapter protocol hostname authorization cookie method path accesskey") {
		if strings.Contains(name, word) {
			return word
		}
	}
	return ""
}

// HasWebAddress reports whether s holds an http or https URL.
func HasWebAddress(s string) bool {
	s = strings.ToLower(s)
	return strings.Contains(s, "http://") || strings.Contains(s, "https://")
}

// ParseDescriptor reads and validates an Adapter's descriptor, and fills in
// the empty lists that a Room insists on.
func ParseDescriptor(data []byte) (Descriptor, error) {
	var d Descriptor
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			want := cmp.Or(map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array"}[wrong.Type.Kind()], "an object")
			return Descriptor{}, fmt.Errorf("%s has a JSON %s where %s belongs", cmp.Or(wrong.Field, "the descriptor"), wrong.Value, want)
		}
		return Descriptor{}, fmt.Errorf("descriptor: %w", err)
	}
	d.Actions = append([]Action{}, d.Actions...)
	for i := range d.Actions {
		if input := &d.Actions[i].Input; input.Properties == nil {
			input.Properties = map[string]string{}
		}
		d.Actions[i].Input.Required = append([]string(nil), d.Actions[i].Input.Required...)
	}
	return d, d.Validate()
}

// Validate reports every fault of d, one to a line.
func (d Descriptor) Validate() error {
	faults := []error{
		matches("capabilityId", d.CapabilityID, descriptorNames().capability),
		descriptorText("title", d.Title, 64),
		descriptorText("version", d.Version, 32),
	}
	if len(d.Actions) > MaxActions {
		faults = append(faults, fmt.Errorf("there are %d actions, and at most %d are allowed", len(d.Actions), MaxActions))
	}
	for i, a := range d.Actions {
		if slices.ContainsFunc(d.Actions[:i], func(b Action) bool { return b.Name == a.Name }) {
			faults = append(faults, fmt.Errorf("action %q is declared twice", a.Name))
		}
		faults = append(faults, a.faults()...)
	}
	if n := CompactSize(d); n > MaxDescriptorBytes {
		faults = append(faults, fmt.Errorf("the descriptor has %d bytes, and at most %d are allowed", n, MaxDescriptorBytes))
	}
	return errors.Join(faults...)
}

func (h *RuntimeHost) checkOffer(granted Extensions) error {
	limit := 1
	if granted.Has(ExtAdapters) {
		limit = MaxHostCapabilities
	}
	if len(h.Capabilities) > limit {
		return CodeInvalidRequest.Because("runtimeHost.capabilities may have at most %d.", limit)
	}
	for i, d := range h.Capabilities {
		err := d.Validate()
		switch {
		case d.Actions == nil || slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Input.Properties == nil }):
			err = errors.New("actions and each input.properties must be there, even if empty")
		case slices.ContainsFunc(h.Capabilities[:i], func(other Descriptor) bool { return other.CapabilityID == d.CapabilityID }):
			err = errors.New("its id is repeated")
		}
		if err != nil {
			return CodeInvalidRequest.Because("runtimeHost.capabilities[%d]: %s.", i, Cut(err.Error(), 400))
		}
	}
	return nil
}

func (a Action) faults() []error {
	where := fmt.Sprintf("action %q: ", a.Name)
	faults := []error{
		publicName("action name", a.Name, descriptorNames().action),
		descriptorText(where+"title", a.Title, 64),
	}
	fault := func(format string, args ...any) {
		faults = append(faults, errors.New(where+fmt.Sprintf(format, args...)))
	}
	if a.Input.Type != "object" {
		fault(`input.type must be "object"`)
	}
	if n := len(a.Input.Properties); n > MaxActionInputs {
		fault("there are %d properties, and at most %d are allowed", n, MaxActionInputs)
	}
	for _, key := range slices.Sorted(maps.Keys(a.Input.Properties)) {
		faults = append(faults, publicName(where+"property", key, descriptorNames().property))
		if t := a.Input.Properties[key]; t != "string" && t != "number" && t != "boolean" {
			fault(`property %q must be "string", "number" or "boolean"`, key)
		}
	}
	for i, key := range a.Input.Required {
		if a.Input.Properties[key] == "" || slices.Contains(a.Input.Required[:i], key) {
			fault("required key %q is undeclared or repeated", key)
		}
	}
	return faults
}

func matches(field, value string, pattern *regexp.Regexp) error {
	if !pattern.MatchString(value) {
		return fmt.Errorf("%s %q must match %s", field, value, pattern)
	}
	return nil
}

func publicName(field, value string, pattern *regexp.Regexp) error {
	if word := SensitiveWord(value); word != "" {
		return fmt.Errorf("%s %q may not contain %q; rename it", field, value, word)
	}
	return matches(field, value, pattern)
}

func descriptorText(field, s string, limit int) error {
	control := func(r rune) bool { return r < ' ' || r == 0x7f }
	if s == "" || s != strings.TrimSpace(s) || Length(s) > limit || strings.ContainsFunc(s, control) || HasWebAddress(s) {
		return fmt.Errorf("%s must be 1 to %d characters, with no URL, control character or space at either end", field, limit)
	}
	return nil
}

// CheckCall tests an invocation against the declared actions.
func (d Descriptor) CheckCall(action string, args json.RawMessage) error {
	i := slices.IndexFunc(d.Actions, func(a Action) bool { return a.Name == action })
	if i < 0 {
		return fmt.Errorf("%w: %s has no action %q", ErrUnsupportedAction, d.CapabilityID, Cut(action, 40))
	}
	if CompactSize(args) > MaxActionArgsBytes {
		return fmt.Errorf("%w: the arguments may have %d bytes", ErrPayloadTooLarge, MaxActionArgsBytes)
	}
	var values map[string]any
	if json.Unmarshal(args, &values) != nil || values == nil {
		return fmt.Errorf("%w: they must be a JSON object", ErrInvalidArguments)
	}
	// Of two values for one key, the Adapter might read the one not checked.
	if countKeys(args) != len(values) {
		return fmt.Errorf("%w: a key is repeated", ErrInvalidArguments)
	}
	input := d.Actions[i].Input
	for _, key := range input.Required {
		if _, ok := values[key]; !ok {
			return fmt.Errorf("%w: %q is required", ErrInvalidArguments, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch want := input.Properties[key]; {
		case want == "":
			return fmt.Errorf("%w: %s takes no %q", ErrInvalidArguments, action, Cut(key, 40))
		case want != scalarType(values[key]):
			return fmt.Errorf("%w: %q must be a %s", ErrInvalidArguments, key, want)
		}
	}
	return nil
}

func scalarType(v any) string {
	switch v.(type) {
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return ""
}

// countKeys counts the members of a valid JSON object, repeats included.
func countKeys(object []byte) int {
	decoder := json.NewDecoder(bytes.NewReader(object))
	n := 0
	for _, err := decoder.Token(); err == nil && decoder.More(); n++ {
		if _, err = decoder.Token(); err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	return n
}

// CompactSize returns the bytes of v as a Room counts them: compact JSON with
// "<", ">" and "&" unescaped. It is 0 for a value that is not JSON.
func CompactSize(v any) int {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(v) != nil {
		return 0
	}
	return b.Len() - len("\n")
}
