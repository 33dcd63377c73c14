package agentdir

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"free4chat-agent/harness/approval"
	"free4chat-agent/harness/loop"
)

// Gate runs effect if the action may go ahead. tool is the name under which
// the operator could have allowed it.
type Gate func(ctx context.Context, tool string, action approval.Action, effect func() error) error

// tool is something that the model can call, once it is given a turn's gate.
type tool struct {
	name string
	bind func(Gate) loop.Tool
}

// plan is a call that is ready to be approved and run.
type plan struct {
	tool   string
	action approval.Action
	run    func(context.Context) (string, error)
}

// define returns a tool whose arguments are an A. prepare checks them, and has
// no effect.
func define[A any](name, description string, prepare func(A) (plan, error)) tool {
	return tool{name, func(gate Gate) loop.Tool {
		return loop.Define(loop.Serial, name, description, func(ctx context.Context, args A) (output string, err error) {
			p, err := prepare(args)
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
		})
	}}
}

// builtIn is define for a tool that starts no program. Its card shows the
// arguments as they were understood.
func builtIn[A any](name, description string, run func(context.Context, A) (string, error)) tool {
	return define(name, description, func(args A) (plan, error) {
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
		if _, taken := named(a.tools[:i], t.name); taken {
			return fmt.Errorf("two tools are named %s; rename one", t.name)
		}
	}
	return nil
}

func named(tools []tool, name string) (tool, bool) {
	i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name })
	if i < 0 {
		return tool{}, false
	}
	return tools[i], true
}

// ToolNames lists what the model can call.
func (a *Agent) ToolNames() (names []string) {
	for _, t := range a.tools {
		names = append(names, t.name)
	}
	return names
}
