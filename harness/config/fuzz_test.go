package config_test

import (
	"os"
	"reflect"
	"testing"

	"free4chat-agent/harness/config"
)

func FuzzSavingKeepsWhatWasRead(f *testing.F) {
	f.Add("\ufeff{\r\n\"Version\": 1, \"unknown\": [1e400]}")
	f.Add(`{"mcp_servers":{"a":{"command":"x","args":["y"]}},"providers":{"openai":{"model":"m"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		if err := os.WriteFile(config.Path(dir), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		before, err := config.Load(dir)
		if err != nil {
			return
		}
		if err := config.Update(dir, func(*config.Config) error { return nil }); err != nil {
			t.Fatal(err)
		}
		if after, err := config.Load(dir); err != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("%+v became %+v: %v", before, after, err)
		}
	})
}
