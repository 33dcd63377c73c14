package graph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"free4chat-agent/harness/graph/task"
)

// outputsTool gives Architect the tools and the rules for Task outputs and Room
// Apps. Few requests need them, so the others pay for one short tool alone.
func (r *run) outputsTool(c *conversation) tool {
	tools := r.outputTools()
	return define(task.Architect, task.RoomAct, "room_apps", "Get tools for Apps, panels, checklists.", func(ctx context.Context, _ struct{}) (string, error) {
		if !slices.ContainsFunc(c.tools, func(t tool) bool { return t.Name == tools[0].Name }) {
			c.tools = append(c.tools, tools...)
		}
		app, badApp := r.describe(ctx, "generated-app")
		view, badView := r.describe(ctx, "live-view")
		if err := cmp.Or(badApp, badView); err != nil {
			return "", err
		}
		return "You now have three more tools. None of them changes a file, so they need no plan and no coder.\n\n" +
			"publish_app shows a small web App to everyone in this Task.\n" + app +
			"\npublish_live_view shows a few figures, with no code.\n" + view +
			"\nroom_app_request asks a Room App that <context> lists as open. Send {\"type\":\"describe\"} first.", nil
	}).selfPaged()
}

// describe returns the rules and the first example of one of the Runtime's contracts.
func (r *run) describe(ctx context.Context, kind string) (string, error) {
	text, err := r.runRuntime(ctx, kind, "describe")
	if err != nil {
		return "", err
	}
	var contract struct {
		Rules    []string
		Examples []json.RawMessage
	}
	if json.Unmarshal([]byte(text), &contract) != nil || len(contract.Examples) == 0 {
		return "", miss{fmt.Errorf("the Runtime does not describe a %s", kind)}
	}
	return fmt.Sprintf("- %s\nExample: %s\n", strings.Join(contract.Rules, "\n- "), contract.Examples[0]), nil
}

func (r *run) outputTools() []tool {
	type (
		app struct {
			Title string `json:"title"`
			HTML  string `json:"html" help:"the content of the body, with no script"`
			CSS   string `json:"css,omitempty"`
			JS    string `json:"js,omitempty" help:"the shared state starts as {}"`
		}
		view struct {
			View map[string]any `json:"view" help:"surfaceId, revision, root, data"`
		}
		request struct {
			Instance string         `json:"instance"`
			Payload  map[string]any `json:"payload"`
		}
	)
	return []tool{
		define(task.Architect, task.RoomAct, "publish_app", "Show an App in this Task, in place of its last.", func(ctx context.Context, a app) (string, error) {
			const none = "/* none */" // a Room takes no empty source
			return r.publish(ctx, "generated-app", map[string]any{
				"version": 1, "manifest": map[string]any{"title": a.Title, "networkOrigins": []string{}},
				"html": a.HTML, "css": cmp.Or(a.CSS, none), "js": cmp.Or(a.JS, none), "initialState": struct{}{},
			})
		}).shownAs("other"),
		define(task.Architect, task.RoomAct, "publish_live_view", "Show a Live View in this Task, in place of its last.", func(ctx context.Context, a view) (string, error) {
			return r.publish(ctx, "live-view", a.View)
		}).shownAs("other"),
		define(task.Architect, task.RoomAct, "room_app_request", "Read or update a Room App.", func(ctx context.Context, a request) (string, error) {
			result, err := r.callWithFile(ctx, a.Payload, "--payload-file=", "room-app", "request", "--app-instance="+a.Instance)
			if kind := a.Payload["type"]; err == nil && kind != "describe" && kind != "observe" { // which only read
				r.noteDelivery()
			}
			return result, err
		}).shownAs("other"),
	}
}

func (r *run) publish(ctx context.Context, kind string, content map[string]any) (string, error) {
	if r.req.Room == nil || r.req.Room.TaskID == "" {
		return "", miss{errors.New("only a Task can show this; ask the user to start one")}
	}
	result, err := r.callWithFile(ctx, content, "--file=", kind, "publish", "--task-request-id="+r.req.Room.TaskID)
	if err == nil {
		r.noteDelivery()
	}
	return result, err
}

// callWithFile runs a Runtime command that takes content as a file, named by flag.
func (r *run) callWithFile(ctx context.Context, content map[string]any, flag string, args ...string) (string, error) {
	file, err := os.CreateTemp("", "free4chat-*.json")
	if err != nil {
		return "", miss{err}
	}
	defer os.Remove(file.Name())
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the limit is on the file
	if err = encoder.Encode(content); err == nil {
		_, err = file.WriteString(r.secrets.String(text.String()))
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", miss{err}
	}
	return r.callRuntime(ctx, append(args, flag+file.Name())...)
}

// noteDelivery takes a change in the Room as the receipt of a request such as
// "create a poll", which reads like a change to the project but is none.
func (r *run) noteDelivery() {
	if !r.planned && !slices.Contains(r.res.RunReport.Roles, string(task.Coder)) && len(r.writes) == 0 {
		r.delivered = true
		r.record.BecomeQuestion()
	}
}

// withoutEdits adds to the reply of a run that worked in the Room alone what its
// words might otherwise leave in doubt.
func (r *run) withoutEdits(reply string) string {
	if !r.delivered || r.record.IsChange() {
		return reply
	}
	return strings.TrimSpace(reply + "\n\nNo file in the project was changed.")
}
