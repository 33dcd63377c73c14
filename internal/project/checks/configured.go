package checks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"free4chat-agent/internal/plain"
)

// File lists a project's checks, in place of those that would be found.
const File = ".protoagent/project.json"

const (
	maxChecksFileBytes = 32768
	maxChecks          = 16
	maxIDChars         = 64
	checksFileVersion  = 1
	checksFileExample  = `{"checks":[{"id":"tests","argv":["go","test","./..."]}]}`
)

// checksFile is .protoagent/project.json.
type checksFile struct {
	Version int           `json:"version"`
	Checks  []checkConfig `json:"checks"`
}

type checkConfig struct {
	ID             string            `json:"id"`
	Argv           []string          `json:"argv"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	Paths          []string          `json:"paths"`
	TimeoutSeconds int               `json:"timeout_seconds"`
}

// configured returns the project's own list of checks, if it has one.
func (s Shell) configured() (checks []Check, found bool, err error) {
	name := filepath.Join(s.Root, File)
	info, err := os.Lstat(name)
	if err != nil && !errors.Is(err, os.ErrPermission) {
		return nil, false, nil
	}
	switch target, _ := filepath.EvalSymlinks(name); {
	case err != nil:
		err = os.ErrPermission
	case target != name || !info.Mode().IsRegular():
		err = errors.New("it must be a regular file, not reached through a symbolic link")
	case info.Size() > maxChecksFileBytes:
		err = fmt.Errorf("it is over %d bytes", maxChecksFileBytes)
	default:
		checks, err = s.parseChecks(manifest(s.Root, File))
	}
	if err != nil {
		reason := strings.TrimSuffix(plain.Line(err.Error()), ".")
		return nil, true, fmt.Errorf("%s: %s; correct the file, or remove it to have checks discovered", File, reason)
	}
	return checks, true, nil
}

func (s Shell) parseChecks(text string) ([]Check, error) {
	var file checksFile
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // a misspelt "env" must not silently change what runs
	err := decoder.Decode(&file)
	switch {
	case file.Version > checksFileVersion:
		return nil, fmt.Errorf("version %d needs a newer free4chat-agent", file.Version)
	case err != nil:
		return nil, explainJSON(text, err)
	case strings.TrimSpace(text[decoder.InputOffset():]) != "":
		return nil, errors.New("there is text after the closing brace")
	case file.Checks == nil:
		return nil, errors.New("it has no list of checks, as in " + checksFileExample)
	case len(file.Checks) > maxChecks:
		return nil, fmt.Errorf("it has over %d checks", maxChecks)
	}
	var checks []Check
	for i, config := range file.Checks {
		check, err := config.check(s)
		if slices.ContainsFunc(checks, func(c Check) bool { return c.ID == check.ID }) {
			err = fmt.Errorf("the id %q is used twice", check.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("check %d: %w", i+1, err)
		}
		checks = append(checks, check)
	}
	return checks, nil
}

func explainJSON(text string, err error) error {
	line := func(offset int64) int { return 1 + strings.Count(text[:min(int(offset), len(text))], "\n") }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s; write it as in %s", cmp.Or(wrong.Field, "the file"), wrong.Value, checksFileExample)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is empty or cut short; write it as in " + checksFileExample)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

func (config checkConfig) check(s Shell) (Check, error) {
	c := Check{
		ID:      strings.TrimSpace(config.ID),
		Command: Command{Argv: config.Argv, Cwd: config.Cwd, Env: config.Env, TimeoutSeconds: config.TimeoutSeconds},
	}
	if c.ID == "" || utf8.RuneCountInString(c.ID) > maxIDChars || plain.Line(c.ID) != c.ID {
		return Check{}, fmt.Errorf("its id must be 1 to %d printable characters", maxIDChars)
	}
	for _, name := range config.Paths {
		rel, inside := s.rel(name)
		if !inside {
			return Check{}, fmt.Errorf("the path %q is outside the project", name)
		}
		c.Paths = append(c.Paths, rel)
	}
	if _, whole := config.Env["PATH"]; whole {
		c.ownEnv = config.Env
	}
	return s.prepare(c)
}
