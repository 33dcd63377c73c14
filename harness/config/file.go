package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"free4chat-agent/internal/safefile"
	"free4chat-agent/internal/textfile"
)

const (
	version     = 1
	maxFileSize = 1 << 20
)

// Path returns the path of config.json in dir.
func Path(dir string) string { return filepath.Join(dir, "config.json") }

// Load reads config.json in dir. Without one it returns the defaults.
func Load(dir string) (*Config, error) {
	c, _, err := load(Path(dir))
	return c, err
}

// Update applies edit to the current settings and saves the result. If edit
// fails or leaves them invalid, the file stays as it was.
func Update(dir string, edit func(*Config) error) error {
	path := Path(dir)
	unlock, err := safefile.Lock(path)
	if err != nil {
		return err
	}
	defer unlock()

	c, doc, err := load(path)
	if err != nil {
		return err
	}
	before, err := tree(c)
	if err != nil {
		return err
	}
	if err := edit(c); err != nil {
		return err
	}
	if err := c.normalize(); err != nil {
		return err
	}
	after, err := tree(c)
	if err != nil {
		return err
	}
	patch(doc, before, after)
	doc["version"] = version
	data, err := json.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	if len(data) >= maxFileSize {
		return fmt.Errorf("%s would be larger than 1 MiB; use a shorter value", path)
	}
	return safefile.Write(path, append(data, '\n'))
}

// load returns the settings, and the whole document that they came from.
func load(path string) (*Config, map[string]any, error) {
	c, doc := new(Config), make(map[string]any)
	data, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
		return c, doc, nil
	}
	if err != nil {
		return nil, nil, err
	}
	var head struct {
		Version int `json:"version"`
	}
	if err := decode(path, data, &head); err != nil {
		return nil, nil, err
	}
	if head.Version > version {
		return nil, nil, fmt.Errorf("%s has format %d, and this version reads up to %d; upgrade free4chat-agent", path, head.Version, version)
	}
	if err := decode(path, data, c); err != nil {
		return nil, nil, err
	}
	if err := c.normalize(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	doc, err = parseTree(data)
	return c, doc, err
}

// readText reads a small file as UTF-8, whatever its byte order mark says.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err == nil && len(data) > maxFileSize {
		err = fmt.Errorf("%s is larger than 1 MiB; check that it is the right file", path)
	}
	return data, err
}

// decode is json.Unmarshal with errors that point at the line to correct.
func decode(path string, data []byte, v any) error {
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%w; correct the file and try again", textfile.ExplainJSON(path, data, err))
	}
	return nil
}

func tree(c *Config) (map[string]any, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return parseTree(data)
}

func parseTree(data []byte) (map[string]any, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber() // a large number under an unknown key keeps its digits
	var doc map[string]any
	err := dec.Decode(&doc)
	if doc == nil {
		doc = make(map[string]any)
	}
	return doc, err
}

// patch makes in doc the changes that lead from before to after, and no
// others, so whatever Config has no field for survives.
func patch(doc, before, after map[string]any) {
	// spelling finds the key as the file has it.
	spelling := func(key string) string {
		if _, exact := doc[key]; !exact {
			for k := range doc {
				if _, other := before[k]; !other && fold(k) == key {
					return k
				}
			}
		}
		return key
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(doc, spelling(key))
		}
	}
	for key, value := range after {
		if reflect.DeepEqual(before[key], value) {
			continue
		}
		old, _ := before[key].(map[string]any)
		changed, isObject := value.(map[string]any)
		if target, ok := doc[spelling(key)].(map[string]any); ok && isObject {
			patch(target, old, changed)
		} else {
			doc[spelling(key)] = value
		}
	}
}
