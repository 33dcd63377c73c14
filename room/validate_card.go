package room

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultCardLifetime = 2 * time.Minute

// Clean checks a permission card and gives it the default lifetime if it has none.
func (p *PermissionRequest) Clean(x Extensions) error {
	options, lifetime := MaxReviewOptions, MaxLongCardLifetime
	if !x.Has(ExtReview) {
		options, lifetime, p.Review = MaxCardOptions, MaxCardLifetime, nil
		for i := range p.Options {
			p.Options[i].Standing = false
		}
	}
	call := &p.ToolCall
	err := cmp.Or(
		cleanCardID(&p.RequestID, "permission"),
		trimRequired(&call.Title, MaxCardTitle, "tool_call_title", "The title"),
		Trim(&call.Kind, 0, MaxCardKind, "invalid_tool_call_kind", "The kind"),
		Trim(&call.Summary, 0, MaxCardSummary, "invalid_tool_call_summary", "The summary"),
		cleanDetails(call.Details, MaxCardDetails, "too_many_tool_call_details", "invalid_tool_call_detail"),
		cleanOptions(p.Options, options),
		cleanLifetime(&p.ExpiresInMs, lifetime, "invalid_permission_lifetime"),
	)
	if err != nil || p.Review == nil {
		return err
	}
	return cmp.Or(
		atMost(len(p.Review.Files), MaxReviewFiles, "permission_request_too_large", "files in the review"),
		atMost(p.Review.Size(), MaxReviewBytes, "permission_request_too_large", "bytes in the review"),
	)
}

func cleanCardID(id *string, card Code) error {
	switch *id = strings.TrimSpace(*id); {
	case *id == "":
		return Refuse(card+"_request_id_required", "requestId is missing.")
	case !IsRequestID(*id):
		return Refuse("invalid_"+card+"_request_id", "requestId must be 4 to 64 letters, digits or ._:- signs.")
	}
	return nil
}

// trimRequired is Trim for a field that has one code for blank and one for long.
func trimRequired(s *string, most int, field Code, what string) error {
	if strings.TrimSpace(*s) == "" {
		return Refuse(field+"_required", "%s is missing.", what)
	}
	return Trim(s, 1, most, field+"_too_long", what)
}

func cleanLifetime(ms *int64, most time.Duration, code Code) error {
	if *ms == 0 {
		*ms = defaultCardLifetime.Milliseconds()
	}
	if *ms < MinCardLifetime.Milliseconds() || *ms > most.Milliseconds() {
		return code.Because("A card lasts between %v and %v.", MinCardLifetime, most)
	}
	return nil
}

func cleanOptions(options []Option, most int) error {
	if len(options) == 0 {
		return Refuse("permission_options_required", "A card needs at least one option.")
	}
	if err := atMost(len(options), most, "too_many_permission_options", "options"); err != nil {
		return err
	}
	for i := range options {
		o := &options[i]
		if err := cmp.Or(
			trimRequired(&o.OptionID, MaxOptionID, "permission_option_id", "An option's id"),
			trimRequired(&o.Name, MaxOptionName, "permission_option_name", "An option's name"),
			Trim(&o.Kind, 0, MaxCardKind, "invalid_permission_option_kind", "An option's kind"),
		); err != nil {
			return err
		}
		if slices.ContainsFunc(options[:i], func(other Option) bool { return other.OptionID == o.OptionID }) {
			return Refuse("duplicate_permission_option", "Two options have the same id.")
		}
	}
	return nil
}

// Size returns the bytes in the strings of r, which may be nil.
func (r *Review) Size() int {
	if r == nil {
		return 0
	}
	n := len(r.Input) + len(r.Fingerprint) + len(r.ChangeID)
	for _, f := range r.Files {
		n += len(f.Path) + len(f.OldPath) + len(f.Diff)
	}
	lines := r.Caveats
	if c := r.Command; c != nil {
		n += len(c.Line) + len(c.Cwd) + len(c.Purpose)
		lines = slices.Concat(lines, c.Argv, c.Inherited)
		for name, value := range c.Env {
			n += len(name) + len(value)
		}
	}
	for _, line := range lines {
		n += max(1, len(line))
	}
	return n
}

// Clean checks a question card and gives it the default lifetime if it has none.
func (q *QuestionRequest) Clean() error {
	const invalid Code = "invalid_question"
	if len(q.Fields) == 0 {
		return invalid.Because("A question needs at least one field.")
	}
	if err := cmp.Or(
		cleanCardID(&q.RequestID, "question"),
		Trim(&q.Text, 1, MaxQuestionText, invalid, "The question"),
		atMost(len(q.Fields), MaxQuestionFields, invalid, "fields"),
		cleanLifetime(&q.ExpiresInMs, MaxLongCardLifetime, invalid),
	); err != nil {
		return err
	}
	for i, f := range q.Fields {
		switch {
		case f.ID == "" || slices.ContainsFunc(q.Fields[:i], func(other Field) bool { return other.ID == f.ID }):
			return invalid.Because("Each field needs an id of its own.")
		case !slices.Contains([]FieldType{FieldText, FieldChoice, FieldChoices, FieldBoolean, FieldNumber, FieldInteger}, f.Type):
			return invalid.Because("A field has an unknown type.")
		case len(f.Choices) > MaxChoices, len(f.Choices) == 0 && (f.Type == FieldChoice || f.Type == FieldChoices):
			return invalid.Because("A field offers 1 to %d choices.", MaxChoices)
		}
	}
	return nil
}

const codeInvalidAnswer Code = "invalid_answer"

// CleanAnswers returns the answers to a question's fields, less blank ones.
func CleanAnswers(fields []Field, answers map[string][]string) (map[string][]string, error) {
	for id := range answers {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.ID == id }) {
			return nil, codeInvalidAnswer.Because("The answer names a field that the question does not have.")
		}
	}
	clean := map[string][]string{}
	for _, f := range fields {
		for _, value := range answers[f.ID] {
			if strings.TrimSpace(value) == "" || slices.Contains(clean[f.ID], value) {
				continue
			}
			value, err := f.accept(value)
			if err != nil {
				return nil, err
			}
			if clean[f.ID] = append(clean[f.ID], value); len(clean[f.ID]) > 1 && f.Type != FieldChoices {
				return nil, codeInvalidAnswer.Because("%s takes one value.", f.name())
			}
		}
		if len(clean[f.ID]) > 0 && !f.Admits(string(f.Type), clean[f.ID]) {
			return nil, codeInvalidAnswer.Because("%s must be %s.", f.name(), f.Limit())
		}
		if f.Required && len(clean[f.ID]) == 0 {
			return nil, codeInvalidAnswer.Because("%s needs an answer. Give one, or skip the question.", f.name())
		}
	}
	if len(clean) == 0 {
		return nil, codeInvalidAnswer.Because("The answer is empty. Give one, or skip the question.")
	}
	return clean, nil
}

func (f Field) name() string {
	if f.Label != "" {
		return strconv.Quote(Cut(f.Label, 60))
	}
	return strconv.Quote(Cut(f.ID, 60))
}

// accept returns a value as the field's type spells it.
func (f Field) accept(value string) (string, error) {
	if slices.ContainsFunc(f.Choices, func(c Choice) bool { return c.Value == value }) {
		return value, nil
	}
	if err := Trim(&value, 1, MaxAnswer, codeInvalidAnswer, "The answer"); err != nil {
		return "", err
	}
	var want string
	switch f.Type {
	case FieldText:
		return value, nil
	case FieldChoice, FieldChoices:
		for _, c := range f.Choices {
			if strings.EqualFold(c.Value, value) || strings.EqualFold(c.Label, value) {
				return c.Value, nil
			}
		}
		want = "one of the offered choices"
	case FieldBoolean:
		if value = strings.ToLower(value); value == "true" || value == "false" {
			return value, nil
		}
		want = "true or false"
	case FieldInteger:
		if _, err := strconv.ParseInt(value, 10, 64); err == nil {
			return value, nil
		}
		want = "a whole number"
	case FieldNumber:
		if n, err := strconv.ParseFloat(value, 64); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
			return value, nil
		}
		want = "a number"
	}
	return "", codeInvalidAnswer.Because("%s must be %s.", f.name(), want)
}
