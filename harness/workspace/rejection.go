package workspace

import (
	"errors"
	"fmt"
)

// Code says why a request was rejected.
type Code string

// The reasons for a rejection. A syntax error has the code
// "introduced_LANGUAGE_syntax".
const (
	InvalidPath    Code = "invalid_path"
	InvalidRequest Code = "invalid_request"
	Outside        Code = "outside_project"
	Protected      Code = "protected_path"
	SymbolicLink   Code = "symbolic_link"
	SecretFile     Code = "secret_file" // see [Project.Revealing]
	NotFound       Code = "not_found"
	AlreadyExists  Code = "already_exists"
	NotAFile       Code = "not_a_file"
	NotText        Code = "not_text"
	TooLarge       Code = "too_large"
	Unencodable    Code = "unencodable_text"
	StaleRevision  Code = "stale_source_revision"
	Unchanged      Code = "unchanged_source"
	AmbiguousMatch Code = "ambiguous_source_match"
	Conflict       Code = "conflict"
	NothingToUndo  Code = "nothing_to_undo"
)

// Rejection is a request that was refused and had no effect. Its message says
// what to try next, and is fit for a model or a person.
type Rejection struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Path    string `json:"path,omitempty"`
}

func (r *Rejection) Error() string { return r.Message }

func reject(code Code, path, format string, args ...any) error {
	return &Rejection{Code: code, Path: path, Message: fmt.Sprintf(format, args...)}
}

// Rejected reports whether err is a Rejection with the given code.
func Rejected(err error, code Code) bool {
	r, ok := errors.AsType[*Rejection](err)
	return ok && r.Code == code
}
