package agentdir

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/model"
)

// Gate runs effect if the action may go ahead. tool is the name under which
// the operator could have allowed it.
type Gate func(ctx context.Context, tool string, action approval.Action, effect func() error) error

// tool is something that the model can call.
type tool struct {
	model.Tool
	// prepare checks the arguments, and has no effect.
	prepare func(args json.RawMessage) (plan, error)
}

// plan is a call that is ready to be approved and run.
type plan struct {
	tool   string
	action approval.Action
	run    func(context.Context) (string, error)
}

// define returns a tool whose arguments are an A. properties is the inside of
// its schema's "properties".
func define[A any](name, description, properties string, required []string, prepare func(A) (plan, error)) tool {
	names, _ := json.Marshal(append([]string{}, required...)) // strings always encode
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":%s}`, properties, names)
	return tool{
		Tool: model.Tool{Name: name, Description: description, Schema: json.RawMessage(schema)},
		prepare: func(raw json.RawMessage) (plan, error) {
			var args A
			if json.Unmarshal(raw, &args) != nil {
				return plan{}, fmt.Errorf("the arguments must fit %s", schema)
			}
			return prepare(args)
		},
	}
}

// builtIn is define for a tool that starts no program. Its card shows the
// arguments as they were understood.
func builtIn[A any](name, description, properties string, required []string, run func(context.Context, A) (string, error)) tool {
	return define(name, description, properties, required, func(args A) (plan, error) {
		return plan{
			tool:   name,
			action: approval.Action{Kind: approval.Other, Title: "Use " + name, Input: args},
			run:    func(ctx context.Context) (string, error) { return run(ctx, args) },
		}, nil
	})
}

func (a *Agent) chooseTools() error {
	for _, t := range a.Manifest.Tools {
		a.tools = append(a.tools, a.programTool(t))
	}
	for _, n := range a.Manifest.Neighbors {
		a.tools = append(a.tools, neighborTool(n))
	}
	builtIns := slices.Concat(a.noteTools(), a.jobTools(), a.introspectionTools())
	var unknown []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(a.Manifest.Capabilities))) {
		if t, ok := named(builtIns, strings.ToLower(name)); ok {
			a.tools = append(a.tools, t)
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		a.Manifest.Warnings = append(a.Manifest.Warnings, "These capabilities are not offered here: "+strings.Join(unknown, ", ")+".")
	}
	for i, t := range a.tools {
		if _, taken := named(a.tools[:i], t.Name); taken {
			return fmt.Errorf("two tools are named %s; rename one", t.Name)
		}
	}
	return nil
}

func named(tools []tool, name string) (tool, bool) {
	i := slices.IndexFunc(tools, func(t tool) bool { return t.Name == name })
	if i < 0 {
		return tool{}, false
	}
	return tools[i], true
}

// ToolNames lists what the model can call.
func (a *Agent) ToolNames() (names []string) {
	for _, t := range a.tools {
		names = append(names, t.Name)
	}
	return names
}

// useTool returns a call's output, or an error that is worded for the model.
func (a *Agent) useTool(ctx context.Context, call model.ToolCall, gate Gate) (output string, err error) {
	t, ok := named(a.tools, call.Name)
	if !ok {
		return "", fmt.Errorf("there is no such tool; the tools are [%s]", strings.Join(a.ToolNames(), ", "))
	}
	p, err := t.prepare(call.Args)
	if err != nil {
		return "", err
	}
	if gate == nil {
		return p.run(ctx)
	}
	err = gate(ctx, p.tool, p.action, func() (err error) {
		output, err = p.run(ctx)
		return err
	})
	return output, err
}
