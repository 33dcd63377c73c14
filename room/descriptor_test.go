package room

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const fan = `{"capabilityId":"desk_fan","title":"Desk fan","version":"1","observe":true,"actions":[` +
	`{"name":"set_speed","title":"Set speed","input":{"type":"object","properties":{"level":"number"},"required":["level"]}}]}`

func TestDescriptorFaultsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{`"desk_fan"`, `"Desk"`, "capabilityId"},
		{`"Desk fan"`, `"See HTTP://fan"`, "title must be"},
		{`"version":"1"`, `"version":1`, "version has a JSON number where a string belongs"},
		{`"set_speed"`, `"pathway"`, `may not contain "path"`},
		{`"number"`, `"integer"`, `property "level" must be`},
		{`["level"]`, `["level","level"]`, "undeclared or repeated"},
		{`"object"`, `"array"`, "input.type"},
	} {
		if _, err := ParseDescriptor([]byte(strings.Replace(fan, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gave %v, want %q", c[1], err, c[2])
		}
	}
}

func TestAHostOffersOneCapabilityUnlessGrantedMore(t *testing.T) {
	first, _ := ParseDescriptor([]byte(fan))
	second, bare := first, first
	second.CapabilityID, bare.Actions = "other", nil
	for _, c := range []struct {
		offer   []Descriptor
		granted Extensions
		ok      bool
	}{
		{[]Descriptor{first}, nil, true},
		{[]Descriptor{first, second}, nil, false},
		{[]Descriptor{first, second}, AllExtensions(), true},
		{[]Descriptor{first, first}, AllExtensions(), false},
		{[]Descriptor{bare}, nil, false},
	} {
		if err := (&RuntimeHost{ID: "host-0001", Capabilities: c.offer}).Clean(c.granted); (err == nil) != c.ok {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestResultsForAnApp(t *testing.T) {
	for _, c := range [][3]string{
		{Invoke, `{"a":[[[1]]]}`, `{"a":[[[1]]]}`},
		{Invoke, `null`, `{"value":null}`},
		{Observe, `[1]`, `{"capabilityId":"fan","state":[1]}`},
		{Invoke, `{"a":[[[[1]]]]}`, ""},
		{Invoke, `{"a":{"filePath":1}}`, ""},
		{Invoke, `{"` + strings.Repeat("k", 65) + `":1}`, ""},
		{Invoke, `[` + strings.Repeat("1,", 32) + `1]`, ""},
		{Invoke, `"https://x"`, ""},
		{Invoke, `1e999`, ""},
	} {
		if got, err := ResultForApp("fan", c[0], json.RawMessage(c[1])); (err != nil) != (c[2] == "") || (err == nil && string(got) != c[2]) {
			t.Errorf("%s gave %s, %v", c[1], got, err)
		}
	}
}

// Whatever a Runtime accepts from an Adapter, a Room must accept from it.
func FuzzDescriptor(f *testing.F) {
	f.Add([]byte(fan), []byte(`{"level":2}`))
	f.Add([]byte(`{"capabilityId":"a","title":"A","version":"1","actions":[{"name":"b","title":"B","input":{"type":"object","required":[]}}]}`), []byte(`{}`))
	f.Fuzz(func(t *testing.T, data, args []byte) {
		d, err := ParseDescriptor(data)
		if err != nil {
			return
		}
		sent, _ := json.Marshal(RuntimeHost{ID: "host-0001", Capabilities: []Descriptor{d}})
		var host RuntimeHost
		if json.Unmarshal(sent, &host) != nil || host.Clean(nil) != nil || !reflect.DeepEqual(host.Capabilities[0], d) {
			t.Fatalf("a Room would not take %s", sent)
		}
		for _, a := range d.Actions {
			var values map[string]any
			if d.CheckCall(a.Name, args) == nil && (json.Unmarshal(args, &values) != nil || len(values) < len(a.Input.Required) || len(values) > len(a.Input.Properties)) {
				t.Errorf("%s passed for %+v", args, a)
			}
		}
	})
}
