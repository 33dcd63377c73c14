package resident

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"free4chat-agent/room"
	"free4chat-agent/runtime/resident/outbox"
	"free4chat-agent/runtime/resident/reply"
)

// postApp publishes the App that a reply ends with, and reports whether it had
// one. That keeps its Task open, for a person to try the App and answer.
func (r *Resident) postApp(t *task, said *reply.Reply) bool {
	bundle, err := said.TakeApp(t.ID != "")
	if t.AppFault = ""; err != nil {
		t.AppFault = strings.TrimSuffix(err.Error(), ".")
		said.Notices = append(said.Notices, "The App in that reply was not published: "+reply.Code(t.AppFault)+".")
		if said.Status == room.Completed {
			said.Summary = "Finished, but with no App."
		}
	}
	if bundle == nil {
		return false
	}
	t.AppLetter = r.post(outbox.Letter{Title: t.Title, App: &outbox.App{TaskID: t.ID, Bundle: *bundle}})
	said.Text = cmp.Or(said.Text, "Here is the App "+reply.Code(bundle.Manifest.Title)+".")
	return true
}

// appRefused fails the Task whose App the Room would not take, unless it has
// moved on since.
func (r *Resident) appRefused(letter uint64, refusal error) {
	for _, t := range r.Tasks {
		if t.AppLetter != letter {
			continue
		}
		t.AppFault, r.changed = refusal.Error(), true
		if t.Asker == room.Human && t.open() && r.jobs[t.scope()] == nil && !r.instructed(t) {
			r.conclude(t, verdict{status: room.Failed, summary: "The App could not be published."})
			r.commitSoon()
		}
	}
}

// PublishLiveView replaces a Task's Live View, and returns the Room's result.
func (r *Resident) PublishLiveView(ctx context.Context, taskID string, draft json.RawMessage) (json.RawMessage, error) {
	view, err := room.PreflightLiveView(r.redactJSON(draft))
	if err != nil {
		return nil, err
	}
	return r.link.Seat().PublishLiveView(ctx, taskID, view)
}

// PublishApp gives a Task its Generated App, and returns the Room's result.
func (r *Resident) PublishApp(ctx context.Context, taskID string, draft json.RawMessage) (json.RawMessage, error) {
	bundle, err := room.PreflightBundle(r.redactJSON(draft))
	if err != nil {
		return nil, err
	}
	return r.link.Seat().PublishApp(ctx, taskID, bundle)
}

// RequestApp asks a Room App, and returns the Room's result.
func (r *Resident) RequestApp(ctx context.Context, request room.AppRequest) (json.RawMessage, error) {
	request.Payload = r.redactJSON(request.Payload)
	return r.link.Seat().RequestApp(ctx, request)
}

// redactJSON looks for secrets in the decoded strings, where no escape can hide
// one. It gives nothing for what is not JSON.
func (r *Resident) redactJSON(data json.RawMessage) json.RawMessage {
	var walk func(any) any
	walk = func(v any) any {
		switch v := v.(type) {
		case string:
			return r.secrets.String(v)
		case []any:
			for i := range v {
				v[i] = walk(v[i])
			}
		case map[string]any:
			redacted := make(map[string]any, len(v))
			for key, value := range v {
				redacted[r.secrets.String(key)] = walk(value)
			}
			return redacted
		}
		return v
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	data, _ = json.Marshal(walk(value)) // it was JSON before
	return data
}
