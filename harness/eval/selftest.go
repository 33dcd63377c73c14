package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/ollama"
	"free4chat-agent/harness/model/scripted"
)

// SelfTest tries the harness itself, offline, with two scripted models: one
// makes a task's reference fix, and one only says that it did. Each runs in the
// graph and as a single agent. It fails unless just the first completes.
func SelfTest(ctx context.Context, report func(Result)) error {
	tasks := CodingTasks()
	i := slices.IndexFunc(tasks, func(t Task) bool { return t.missing() == "" })
	if i < 0 {
		return errors.New("this needs one of go, python3 or node with npm: install one")
	}
	var faults []error
	for _, c := range []struct {
		name  string
		edits files
		want  response.Status
	}{{"scripted-fix", tasks[i].reference, response.Completed}, {"scripted-claim", nil, response.Incomplete}} {
		for _, single := range []bool{false, true} {
			err := Subject{Spec: model.Spec{Name: c.name, Profile: model.Small}, Single: single}.runScripted(ctx, solver(tasks[i], c.edits), tasks[i:i+1], func(r Result) {
				r.Task = c.name
				if report(r); r.Status != c.want || r.Solved != (c.edits != nil) {
					faults = append(faults, fmt.Errorf("%s, as %s, ended %s and not as expected", c.name, r.Agent, r.Status))
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return errors.Join(faults...)
}

// runScripted is Run with a script for the model, served on the loopback
// interface. The user's settings of the agent do not apply.
func (s Subject) runScripted(ctx context.Context, script func(scripted.Request) scripted.Reply, tasks []Task, report func(Result)) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("serve the scripted model: %w", err)
	}
	server := &http.Server{Handler: scripted.Handler(script), ReadHeaderTimeout: time.Minute}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = server.Serve(listener) // if it fails, so does the run
	}()
	defer func() { server.Close(); <-closed }()
	s.Spec.Provider, s.Spec.BaseURL, s.Connect = "ollama", "http://"+listener.Addr().String(), ollama.Open
	s.Spec.Local, s.Spec.Window, s.Spec.ToolMode = true, 8192, model.NativeTools
	s.Environ = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PROTOAGENT_") })
	return s.Run(ctx, tasks, report)
}

// solver is a model that makes the given edits, if any, and then claims success.
func solver(t Task, edits files) func(scripted.Request) scripted.Reply {
	names := slices.Sorted(maps.Keys(edits))
	return func(r scripted.Request) scripted.Reply {
		switch made := len(r.Results("replace_file")); {
		case len(names) == 0:
		case r.Offers("replace_file") && made < len(names):
			return scripted.Call("replace_file", map[string]string{"path": names[made], "content": edits[names[made]]})
		case !r.Offers("replace_file") && len(r.Results("coder")) == 0:
			return scripted.Call("coder", map[string]string{"task": t.Request})
		case r.Offers("run_check") && len(r.Results("run_check")) == 0:
			return scripted.Call("run_check", map[string]string{"check_id": t.lang.check})
		}
		return scripted.Text("Fixed, and the tests pass.")
	}
}
