package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"free4chat-agent/harness/model"
)

// Order says when a call runs, among the calls of one reply.
type Order int

// The orders.
const (
	Serial Order = iota // alone, and only if no call before it was rejected
	Read                // has no effect: side by side with other reads
	Staged              // takes effect with the others of its kind, in Role.Commit
	Inline              // touches only the run's own state: in its turn, with no commit
)

// Tool is something that a model can call.
type Tool struct {
	model.Tool
	Order    Order
	Unlisted bool // it can be called, but is not offered
	// Run's error is the call's result and the run goes on, unless it is from [Stop].
	Run func(ctx context.Context, args json.RawMessage) (string, error)
}

// Define makes a tool whose arguments are the fields of A. A field's json tag
// names it, omitempty makes it optional, an enum tag lists its values, and a
// help tag describes it or, as "-", keeps it out of the schema.
func Define[A any](order Order, name, description string, run func(context.Context, A) (string, error)) Tool {
	params := paramsOf(reflect.TypeFor[A]())
	return Tool{
		Tool:  model.Tool{Name: name, Description: description, Schema: params.schema()},
		Order: order,
		Run: func(ctx context.Context, raw json.RawMessage) (string, error) {
			var args A
			if err := params.decode(raw, &args); err != nil {
				return "", &Rejection{"invalid_arguments", fmt.Sprintf("%v. Call %s(%s).", err, name, params.signature()), true}
			}
			return run(ctx, args)
		},
	}
}

// Absent stands for a tool that a role lacks, and says what to do instead.
func Absent(name, advice string) Tool {
	return Tool{Tool: model.Tool{Name: name}, Order: Inline, Unlisted: true, Run: func(context.Context, json.RawMessage) (string, error) {
		return "", &Rejection{"unknown_tool", fmt.Sprintf("You have no tool %q. %s", name, advice), true}
	}}
}

// Rejection is the error of a call that was turned down and had no effect. The
// serial calls after it in the same reply do not run.
type Rejection struct {
	Code, Advice string
	unusable     bool // it was no call to a tool as offered
}

func (r *Rejection) Error() string { return r.Code + ": " + r.Advice }

// Reject returns a *Rejection.
func Reject(code, format string, args ...any) error {
	return &Rejection{Code: code, Advice: fmt.Sprintf(format, args...)}
}

type stop struct{ error }

func (s stop) Unwrap() error { return s.error }

// Stop marks a tool's error as one that ends the run, which returns err.
func Stop(err error) error { return stop{err} }
