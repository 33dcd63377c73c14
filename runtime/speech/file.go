package speech

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"free4chat-agent/internal/safefile"
	"free4chat-agent/internal/textfile"
)

const (
	fileVersion  = 1
	maxFileBytes = 1 << 20
)

// readJSON decodes a file into v. A missing or blank file changes nothing.
func readJSON(path string, v any) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.Size() > maxFileBytes {
		return fmt.Errorf("%s is over %d bytes; mend or remove it", path, maxFileBytes)
	}
	data, err := os.ReadFile(path)
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); err != nil || len(data) == 0 {
		return err
	}
	var format struct{ Version int }
	if json.Unmarshal(data, &format) == nil && format.Version > fileVersion {
		return fmt.Errorf("%s has format %d, from a newer release; upgrade free4chat-agent", path, format.Version)
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%w; the file is not valid, so mend or remove it", textfile.ExplainJSON(path, data, err))
	}
	return nil
}

// editJSON changes the object at a path of names in a file, and keeps all else.
func editJSON(path string, names []string, change func(object map[string]any)) error {
	var root map[string]any
	if err := readJSON(path, &root); err != nil {
		return err
	}
	if root == nil {
		root = map[string]any{}
	}
	root["version"] = fileVersion
	object := root
	for _, name := range names {
		child, ok := remove(object, name).(map[string]any)
		if !ok {
			child = map[string]any{}
		}
		object[name], object = child, child
	}
	change(object)
	data, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		return err
	}
	return safefile.Write(path, append(data, '\n'))
}

// remove takes a name out of an object in any letter case, as it is read in
// any, and returns its value.
func remove(object map[string]any, name string) (value any) {
	maps.DeleteFunc(object, func(other string, v any) bool {
		if strings.EqualFold(other, name) {
			value = v
		}
		return strings.EqualFold(other, name)
	})
	return value
}
