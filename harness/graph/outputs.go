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

	"free4chat-agent/harness/loop"
)

// outputs publishes Task outputs and uses Room Apps.
type outputs struct {
	*roomClient
	tools []tool
}

// outputTools returns room_apps, and the three tools that it describes and
// calls. Few requests need those, so the others pay for one short tool alone.
func outputTools(c *roomClient) []tool {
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
	o := &outputs{roomClient: c}
	o.tools = []tool{
		define(loop.Serial, "publish_app", "Shows a small web App to everyone in this Task, in place of its last.", func(ctx context.Context, a app) (string, error) {
			const none = "/* none */" // a Room takes no empty source
			return o.publish(ctx, "generated-app", map[string]any{
				"version": 1, "manifest": map[string]any{"title": a.Title, "networkOrigins": []string{}},
				"html": a.HTML, "css": cmp.Or(a.CSS, none), "js": cmp.Or(a.JS, none), "initialState": struct{}{},
			})
		}),
		define(loop.Serial, "publish_live_view", "Shows a few figures in this Task, with no code.", func(ctx context.Context, a view) (string, error) {
			return o.publish(ctx, "live-view", a.View)
		}),
		define(loop.Serial, "room_app_request", `Asks a Room App that <context> lists as open. Send {"type":"describe"} first.`, func(ctx context.Context, a request) (string, error) {
			return o.callWithFile(ctx, a.Payload, "--payload-file=", "room-app", "request", "--app-instance="+a.Instance)
		}),
	}
	for i := range o.tools {
		o.tools[i].Unlisted, o.tools[i].kind = true, "other"
	}
	return append(o.tools, define(loop.Serial, "room_apps", "Apps, panels, checklists. Call it bare first.", o.use).shownAs("other").selfPaged())
}

type outputArgs struct {
	Tool string                     `json:"tool,omitempty"`
	Args map[string]json.RawMessage `json:"args,omitempty"`
}

func (o *outputs) use(ctx context.Context, a outputArgs) (string, error) {
	if i := slices.IndexFunc(o.tools, func(t tool) bool { return t.Name == a.Tool }); i >= 0 {
		args, _ := json.Marshal(a.Args) // it was JSON a moment ago
		return o.tools[i].Run(ctx, args)
	}
	app, badApp := o.rules(ctx, "generated-app")
	view, badView := o.rules(ctx, "live-view")
	parts := []string{"Call room_apps again, with one of these as tool and its arguments as args. None of them changes a file, so they need no plan and no coder."}
	for i, rules := range []string{app, view, ""} {
		parts = append(parts, fmt.Sprintf("%s: %s Arguments: %s\n%s", o.tools[i].Name, o.tools[i].Description, o.tools[i].Schema, rules))
	}
	return paragraphs(parts...), cmp.Or(badApp, badView)
}

// rules returns the rules and the first example of one of the Runtime's contracts.
func (o *outputs) rules(ctx context.Context, kind string) (string, error) {
	text, err := o.run(ctx, kind, "describe")
	if err != nil {
		return "", err
	}
	var contract struct {
		Rules    []string
		Examples []json.RawMessage
	}
	if json.Unmarshal([]byte(text), &contract) != nil || len(contract.Examples) == 0 {
		return "", fmt.Errorf("the Runtime does not describe a %s", kind)
	}
	return fmt.Sprintf("- %s\nExample: %s", strings.Join(contract.Rules, "\n- "), contract.Examples[0]), nil
}

func (o *outputs) publish(ctx context.Context, kind string, content map[string]any) (string, error) {
	if o.TaskID == "" {
		return "", errors.New("only a Task can show this; ask the user to start one")
	}
	return o.callWithFile(ctx, content, "--file=", kind, "publish", "--task-request-id="+o.TaskID)
}

// callWithFile runs a Runtime command that takes content as a file, named by flag.
func (o *outputs) callWithFile(ctx context.Context, content map[string]any, flag string, args ...string) (string, error) {
	file, err := os.CreateTemp("", "free4chat-*.json")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // the limit is on the file
	if err = encoder.Encode(content); err == nil {
		_, err = file.WriteString(o.gate.log.secrets.String(text.String()))
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", err
	}
	return o.call(ctx, append(args, flag+file.Name())...)
}
