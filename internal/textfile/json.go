package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// ExplainJSON words an error from decoding a file's data for whoever wrote it:
// with the line to correct, and without Go's names for things.
func ExplainJSON(path string, data []byte, err error) error {
	var offset int64
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = e.Offset
	} else if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = e.Offset
	} else {
		return fmt.Errorf("%s: %s", path, JSONFault(err))
	}
	line := 1 + bytes.Count(data[:max(0, min(int(offset), len(data))-1)], []byte("\n"))
	return fmt.Errorf("%s:%d: %s", path, line, JSONFault(err))
}

// JSONFault is what ExplainJSON says is wrong, without where.
func JSONFault(err error) string {
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return err.Error() + " (JSON allows no comments or trailing commas)"
	}
	e, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	want := cmp.Or(map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.Slice: "a list",
	}[e.Type.Kind()], "an object")
	if e.Field == "" {
		return "expected " + want
	}
	return e.Field + " must be " + want
}
