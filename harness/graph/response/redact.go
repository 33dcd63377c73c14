package response

import "reflect"

// Redact passes every string of the response through hide. It walks the value,
// so that no field added later can be forgotten.
func (r *Response) Redact(hide func(string) string) { redact(reflect.ValueOf(r), hide) }

func redact(v reflect.Value, hide func(string) string) {
	switch v.Kind() {
	case reflect.String:
		// A named string is one of our constants.
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(hide(v.String()))
		}
	case reflect.Pointer:
		redact(v.Elem(), hide)
	case reflect.Struct:
		for _, field := range v.Fields() {
			redact(field, hide)
		}
	case reflect.Slice:
		// A copy leaves the original to whoever shares it, and is never null in JSON.
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			redact(v.Index(i), hide)
		}
	}
}
