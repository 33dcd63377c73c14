package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"free4chat-agent/room"
)

const head = `{"protocolVersion":1,"id":"7",`

var responses = map[string]error{
	head + `"result":null}`:                        nil,
	head + `"result":{"tokens":3}}` + "\r\n":       nil,
	head + `"result":{"iconUrl" : 1}}`:             ErrResultWithheld,
	head + `"result":"PASSWORD=x"}`:                ErrResultWithheld,
	head + `"result":"http:\/\/printer"}`:          ErrResultWithheld,
	head + `"result":[1e999,"http:\/\/printer"]}`:  ErrResultWithheld,
	head + `"result":{"t\u006fken":1}}`:            ErrResultWithheld,
	head + `"error":{"code":"too_large"}}`:         room.ErrPayloadTooLarge,
	head + `"error":{"code":"internal"}}`:          ErrUnavailable,
	head + `"error":{"code":"oops"}}`:              ErrMalformed,
	head + `"error":{"code":"internal","why":""}}`: ErrMalformed,
	head + `"result":1,"error":null}`:              ErrMalformed,
	head + `"result":1,"Result":1}`:                ErrMalformed,
	head + "\"result\":\"caf\xe9\"}":               ErrMalformed,
	`{"protocolVersion":1,"id":7,"result":1}`:      ErrMalformed,
	`{"protocolVersion":"1","id":"7","result":1}`:  ErrMalformed,
	"\n":   ErrMalformed,
	"null": ErrMalformed,
}

func TestResponses(t *testing.T) {
	for line, want := range responses {
		if _, err := parseResponse([]byte(line), "7"); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", line, err, want)
		}
	}
}

func FuzzResponse(f *testing.F) {
	for line := range responses {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		result, err := parseResponse(line, "7")
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("the error %q is not one plain line", err)
			}
			return
		}
		var value any
		_ = json.Unmarshal(result, &value) // it fills in what it can
		if !json.Valid(result) || len(result) > maxResultBytes || room.HasWebAddress(fmt.Sprint(value)) {
			t.Errorf("%q got out", result)
		}
	})
}

func TestCheckNamesEachFault(t *testing.T) {
	lamp := "../docs/examples/lamp.py"
	for _, c := range []struct{ old, new, step, fault string }{
		{`"on": "boolean"`, `"on": {"type": "boolean"}`, "list and describe", "where a string belongs"},
		{`"switch"`, `"hourly"`, "list and describe", `may not contain "url"`},
		{`"version": "1"`, `"version": "1", "icon": 1`, "list and describe", `unknown field "icon"`},
		{`"describe": LAMP`, `"describe": {**LAMP, "title": "Other"}`, "list and describe", "same descriptor as list"},
		{`{"on": False}`, `{"on": False, "secret": True}`, "observe", "could be an address or a credential"},
		{`{"on": False}`, `{"on": False, "path": True}`, "give a state that an App may have", `the key "path"`},
		{"flush=True)\n", "flush=True)\nsys.exit(3)\n", "exit at the end of input", "status 0"},
		{"flush=True)\n", "flush=True)\nimport time; time.sleep(3600)\n", "exit at the end of input", "had to be killed"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			g := newRig(t)
			g.write("lamp.py", strings.Replace(g.read(lamp), c.old, c.new, 1))
			report := Check(t.Context(), g.command("python3", "lamp.py"))
			for _, step := range report.Steps {
				if step.Name == c.step && strings.Contains(step.Fault, c.fault) && !report.OK {
					return
				}
			}
			t.Errorf("the report is %+v", report)
		})
	}
}
