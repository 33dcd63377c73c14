package room

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Limits of a Live View.
const (
	MaxViewBytes      = 32 << 10
	MaxViewComponents = 64
	MaxViewDepth      = 8
	MaxViewKeys       = 32
	MaxViewText       = 400
	MaxViewLabel      = 80
	MaxViewIncrement  = 1000
	MaxViews          = 16 // in a Room

	maxViewKey     = 32
	maxSafeInteger = 1<<53 - 1
)

const (
	codeView          Code = "invalid_live_view"
	codeViewData      Code = "invalid_live_view_data"
	codeViewComponent Code = "invalid_live_view_component"
)

// LiveView is a Task's small, declarative interface.
type LiveView struct {
	SurfaceID string         `json:"surfaceId"`
	Revision  int64          `json:"revision"`
	Root      map[string]any `json:"root"`
	Data      map[string]any `json:"data"`
	// The Room sets these two, whatever a draft says.
	TaskRequestID    string `json:"taskRequestId,omitempty"`
	AuthorityAgentID string `json:"authorityAgentId,omitempty"`
}

// ViewRules says how a Live View is checked. The zero value is our Room's way.
type ViewRules struct {
	// Hosted also refuses what a hosted Room does: an empty string, and text that
	// looks like markup or an address. Our pages show any text as text.
	Hosted bool
	// Author also refuses a button that a Room would accept but that could do nothing.
	Author bool
}

// Parse checks a draft.
func (r ViewRules) Parse(data []byte) (LiveView, error) {
	fields, err := readObject(data, MaxViewBytes)
	if errors.Is(err, errTooLarge) {
		return LiveView{}, Refuse("live_view_too_large", "A Live View may have at most %d bytes of JSON.", MaxViewBytes)
	}
	refuse := func(code Code, err error) (LiveView, error) {
		return LiveView{}, code.Because("The Live View is not valid: %v.", err)
	}
	var view LiveView
	if err == nil {
		view, err = readView(fields)
	}
	if err != nil {
		return refuse(codeView, err)
	}
	for _, key := range slices.Sorted(maps.Keys(view.Data)) {
		if err := cmp.Or(checkViewKey(key, fmt.Sprintf("the data key %q", Cut(key, 40))), r.checkScalar(view.Data[key], "data."+key)); err != nil {
			return refuse(codeViewData, err)
		}
	}
	tree := viewTree{ViewRules: r, data: view.Data}
	if err := tree.check(fields["root"], "root", 1); err != nil {
		return refuse(codeViewComponent, err)
	}
	return view, nil
}

func readView(fields object) (view LiveView, err error) {
	if err := checkKeys(fields, "it", []string{"surfaceId", "revision", "data"}, "root", "taskRequestId", "authorityAgentId"); err != nil {
		return view, err
	}
	for _, key := range []string{"surfaceId", "taskRequestId", "authorityAgentId"} {
		value, given := fields[key]
		if id, _ := value.(string); given && (id == "" || len(id) > maxID || !isAlnum(rune(id[0])) || !isIDText(id)) {
			return view, fmt.Errorf("%s must be 1 to %d letters, digits or ._:- signs, starting with a letter or digit", key, maxID)
		}
	}
	var ok bool
	if view.Revision, ok = whole(fields["revision"], 1, maxSafeInteger); !ok {
		return view, errors.New("revision must be a whole number, at least 1")
	}
	if view.Data, ok = fields["data"].(object); !ok || len(view.Data) > MaxViewKeys {
		return view, fmt.Errorf("data must be an object with at most %d keys", MaxViewKeys)
	}
	view.SurfaceID, _ = fields["surfaceId"].(string)
	view.Root, _ = fields["root"].(object)
	return view, nil
}

func checkViewKey(v any, where string) error {
	key, _ := v.(string)
	foreign := func(r rune) bool { return !isAlnum(r) && r != '_' }
	if key == "" || len(key) > maxViewKey || strings.ContainsFunc(key, foreign) || !unicode.IsLetter(rune(key[0])) {
		return fmt.Errorf("%s must be a letter, then up to %d letters, digits or underscores", where, maxViewKey-1)
	}
	return nil
}

func (r ViewRules) checkText(v any, least, most int, where string) error {
	if r.Hosted {
		least = 1
	}
	text, ok := v.(string)
	if !ok || Length(text) < least || Length(text) > most {
		return fmt.Errorf("%s must be a string of %d to %d characters", where, least, most)
	}
	text = lowerASCII(text)
	for _, banned := range []string{"<", ">", "javascript:", "http://", "https://", "data:"} {
		if r.Hosted && strings.Contains(text, banned) {
			return fmt.Errorf("%s may not contain %q in a hosted Room", where, banned)
		}
	}
	return nil
}

func (r ViewRules) checkScalar(v any, where string) error {
	switch v.(type) {
	case bool, float64:
		return nil
	case string:
		return r.checkText(v, 0, MaxViewText, where)
	}
	return fmt.Errorf("%s must be a string, a number or a boolean", where)
}

// viewTree checks the components of one view.
type viewTree struct {
	ViewRules
	data       object
	components int
}

func (t *viewTree) check(v any, where string, depth int) error {
	c, ok := v.(object)
	switch t.components++; {
	case !ok:
		return fmt.Errorf("%s must be a component", where)
	case depth > MaxViewDepth:
		return fmt.Errorf("%s is nested more than %d deep", where, MaxViewDepth)
	case t.components > MaxViewComponents:
		return fmt.Errorf("it has more than %d components", MaxViewComponents)
	}
	switch kind, _ := c["type"].(string); kind {
	case "Text":
		return cmp.Or(checkKeys(c, where, []string{"type", "text"}), t.checkText(c["text"], 1, MaxViewText, where+".text"))
	case "Value":
		return cmp.Or(checkKeys(c, where, []string{"type", "path"}), checkViewKey(c["path"], where+".path"))
	case "Button":
		return cmp.Or(checkKeys(c, where, []string{"type", "label", "action"}),
			t.checkText(c["label"], 1, MaxViewLabel, where+".label"), t.checkAction(c["action"], where+".action"))
	case "Input":
		return cmp.Or(checkKeys(c, where, []string{"type", "path"}, "placeholder"), t.checkInput(c, where))
	case "Row", "Column", "Card":
		return cmp.Or(checkKeys(c, where, []string{"type", "children"}), t.checkChildren(c["children"], where+".children", depth))
	}
	return fmt.Errorf("%s.type must be Text, Value, Button, Input, Row, Column or Card", where)
}

func (t *viewTree) checkChildren(v any, where string, depth int) error {
	children, _ := v.([]any)
	if len(children) == 0 {
		return fmt.Errorf("%s must be a list of at least one component", where)
	}
	for i, child := range children {
		if err := t.check(child, fmt.Sprintf("%s[%d]", where, i), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (t *viewTree) checkInput(c object, where string) error {
	path, _ := c["path"].(string)
	if _, ok := t.data[path].(string); !ok {
		return fmt.Errorf("%s.path must name a string in data", where)
	}
	if placeholder, given := c["placeholder"]; given {
		return t.checkText(placeholder, 0, MaxViewLabel, where+".placeholder")
	}
	return nil
}

func (t *viewTree) checkAction(v any, where string) error {
	action, _ := v.(object)
	badPath := checkViewKey(action["path"], where+".path")
	switch kind, _ := action["type"].(string); kind {
	case "set":
		return cmp.Or(checkKeys(action, where, []string{"type", "path", "value"}), badPath, t.checkScalar(action["value"], where+".value"))
	case "increment":
		if err := cmp.Or(checkKeys(action, where, []string{"type", "path", "amount"}), badPath); err != nil {
			return err
		}
		if amount, ok := whole(action["amount"], -MaxViewIncrement, MaxViewIncrement); !ok || amount == 0 {
			return fmt.Errorf("%s.amount must be a whole number from -%d to %[2]d, and not 0", where, MaxViewIncrement)
		}
		path, _ := action["path"].(string)
		if _, ok := t.data[path].(float64); !ok && t.Author {
			return fmt.Errorf("%s.path must name a number in data", where)
		}
		return nil
	}
	return fmt.Errorf("%s.type must be increment or set", where)
}
