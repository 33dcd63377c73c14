package room

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Limits of a Generated App. A Room counts its three sources as Length does.
const (
	MaxBundleBytes   = 48 << 10
	MaxAppHTML       = 20 << 10
	MaxAppCSS        = 12 << 10
	MaxAppJS         = 32 << 10
	MaxAppTitle      = 80
	MaxAppStateBytes = 16 << 10
	MaxGeneratedApps = 4 // in a Room
)

// Bundle is the source of a Generated App.
type Bundle struct {
	Version      int             `json:"version"`
	Manifest     Manifest        `json:"manifest"`
	HTML         string          `json:"html"`
	CSS          string          `json:"css"`
	JS           string          `json:"js"`
	InitialState json.RawMessage `json:"initialState"`
}

// Manifest describes a Bundle. NetworkOrigins is always an empty list.
type Manifest struct {
	Title          string   `json:"title"`
	NetworkOrigins []string `json:"networkOrigins"`
}

// Publication is a Generated App in a Room.
type Publication struct {
	AppInstanceID  string `json:"appInstanceId"`
	TaskRequestID  string `json:"taskRequestId"`
	Title          string `json:"title"`
	BundleBytes    int    `json:"bundleBytes"`
	BundleRevision int64  `json:"bundleRevision"`
	StateRevision  int64  `json:"stateRevision"`
	CreatedAt      int64  `json:"createdAt"`
	UpdatedAt      int64  `json:"updatedAt"`
	// AgentID is its latest publisher. Only the Human API gives it.
	AgentID string `json:"agentParticipantId,omitempty"`
}

// Published is the result of publish_generated_app.
type Published struct {
	Publication Publication `json:"publication"`
	Duplicate   bool        `json:"duplicate"`
	Updated     bool        `json:"updated,omitempty"`
}

// ParseBundle checks a bundle as a Room does.
func ParseBundle(data []byte) (Bundle, error) { return parseBundle(data, Length, "characters") }

// PreflightBundle is ParseBundle for an author, whose contract counts the
// sources in bytes.
func PreflightBundle(data []byte) (Bundle, error) {
	return parseBundle(data, func(s string) int { return len(s) }, "bytes")
}

func parseBundle(data []byte, length func(string) int, unit string) (Bundle, error) {
	fields, err := readObject(data, MaxBundleBytes)
	tooLarge := errors.Is(err, errTooLarge)
	if err != nil && !tooLarge {
		return Bundle{}, Refuse("generated_app_bundle_object", "The bundle cannot be used: %v.", err)
	}
	if fields != nil {
		source := func(key string, most int) error { return checkSource(fields[key], key, most, length, unit) }
		if err := cmp.Or(
			checkKeys(fields, "it", []string{"version", "manifest", "html", "css", "js", "initialState"}),
			checkHead(fields), source("html", MaxAppHTML), source("css", MaxAppCSS), source("js", MaxAppJS),
		); err != nil {
			return Bundle{}, Refuse("generated_app_bundle_invalid", "The bundle is not valid: %v.", err)
		}
	}
	if tooLarge {
		return Bundle{}, Refuse("generated_app_bundle_too_large", "A bundle may have at most %d bytes of JSON.", MaxBundleBytes)
	}
	var bundle Bundle
	err = json.Unmarshal(compact(fields), &bundle) // from the checked values, so that equal bundles decode alike
	return bundle, err
}

func checkHead(fields object) error {
	manifest, _ := fields["manifest"].(object)
	if err := checkKeys(manifest, "manifest", []string{"title", "networkOrigins"}); err != nil {
		return err
	}
	_, first := whole(fields["version"], 1, 1)
	title, _ := manifest["title"].(string)
	origins, listed := manifest["networkOrigins"].([]any)
	state, stated := fields["initialState"].(object)
	switch {
	case !first:
		return errors.New("version must be 1")
	case title == "" || Length(title) > MaxAppTitle:
		return fmt.Errorf("the title must have 1 to %d characters", MaxAppTitle)
	case strings.ContainsFunc(title, func(r rune) bool { return r < ' ' || r == 0x7f || r == '<' || r == '>' }):
		return errors.New("the title may not contain <, > or a control character")
	case !listed || len(origins) > 0:
		return errors.New("manifest.networkOrigins must be [], since an App has no network")
	case !stated || jsonSize(state) > MaxAppStateBytes:
		return fmt.Errorf("initialState must be an object of at most %d bytes", MaxAppStateBytes)
	}
	return nil
}

func checkSource(v any, key string, most int, length func(string) int, unit string) error {
	source, _ := v.(string)
	switch n := length(source); {
	case n == 0:
		return fmt.Errorf("%s must be a string that is not empty; a comment will do", key)
	case n > most:
		return fmt.Errorf("%s has %d %s, and the limit is %d", key, n, unit, most)
	}
	source = lowerASCII(source)
	for _, banned := range []string{"\x00", "</script", "javascript:"} {
		if strings.Contains(source, banned) {
			return fmt.Errorf("%s may not contain %q", key, banned)
		}
	}
	for _, tag := range []string{"<iframe", "<object", "<embed"} {
		for _, rest := range strings.Split(source, tag)[1:] {
			if rest == "" || (rest[0] != '_' && !isAlnum(rune(rest[0]))) {
				return fmt.Errorf("%s may not contain %q", key, tag)
			}
		}
	}
	return nil
}

// Size returns the bytes of b, as a Room counts them.
func (b *Bundle) Size() int { return jsonSize(b) }
