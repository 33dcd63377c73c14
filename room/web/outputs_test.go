package web_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/runtime/output"
)

// example returns the first example of a contract, as its describe command prints it.
func example(m *rig.Machine, kind string) json.RawMessage {
	var contract struct{ Examples []json.RawMessage }
	m.JSON(&contract, kind, "describe")
	return contract.Examples[0]
}

func TestAHarnessPublishesBothOutputsAndUsesTheChecklist(t *testing.T) {
	t.Parallel()
	in, m := newInspector(t), rig.New(t)
	var app struct{ Bundle json.RawMessage }
	if err := json.Unmarshal(example(m, "generated-app"), &app); err != nil {
		t.Fatal(err)
	}
	m.WriteFile("bundle.json", string(app.Bundle))
	m.WriteFile("view.json", string(example(m, "live-view")))
	m.WriteFile("add.json", `{"type":"add","items":["Rotate the staging keys","Tell support about the new limits before Friday's release"]}`)
	up, browser := m.Up("--agent-command", acptest.Agent(t)), browsertest.Start(t)
	ada := browser.Join(up.OwnerURL, "Ada")
	const run = `exec "$FREE4CHAT_AGENT_BIN" `

	ada.StartTask("say Here it is. " + output.Open + `<html><head><title>Hello</title></head><body><p></p>` +
		`<script>free4chat.events.onParticipants(() => document.querySelector("p").append("Hello, ", free4chat.self.name))</script></body></html>` + output.Close)
	ada.App("Hello").See("p", "Hello, Ada")
	ada.See(`#task-state[data-state="waiting"]`, "Ready to try")

	task := " --task-request-id " + browsertest.Eval[string](ada, `() => new URLSearchParams(location.search).get("task")`)
	ada.Say(run + "live-view publish --file view.json" + task)
	ada.Click(".live-view button", "Add one")
	ada.See(".live-view output", "3")
	ada.WaitTask("completed")
	in.inspect(ada, "live-view")

	ada.Say(run + "generated-app publish --file bundle.json" + task)
	ada.App("Ship today?").Click("button", "Yes")
	browser.Join(up.RoomURL, "Bo").App("Ship today?").See("output", "1 in favour")
	in.inspect(ada, "generated-app")

	checklist := ada.OpenRoomApp("Checklist")
	ada.Say("meta")
	instance := regexp.MustCompile(`checklist:[0-9a-f]{8}`).FindString(ada.Read("Room Apps that are open"))
	ada.Say(run + "room-app request --payload-file add.json --app-instance " + instance)
	checklist.Click("label:has(:enabled)", "Rotate") // once it is saved
	checklist.See("#progress", "1 of 2 done")
	in.inspect(ada, "checklist")
}

func TestTheBuiltInAgentPublishesAnApp(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.UseModel(scripted.Handler(func(r scripted.Request) scripted.Reply {
		switch results := r.Results("room_apps"); {
		case len(results) == 0:
			return scripted.Call("room_apps", map[string]any{})
		case len(results) == 1 && r.Mentions("onSharedChange"):
			return scripted.Call("room_apps", map[string]any{"tool": "publish_app", "args": map[string]any{"title": "Poll", "html": "<h1>Lunch?</h1>"}})
		case len(results) == 2 && strings.Contains(results[1], `"bundleRevision":1`):
			return scripted.Text("I created the poll.")
		}
		return scripted.Fail(400, "off the script")
	}))
	p := browsertest.Start(t).Join(m.Up().OwnerURL, "Ada")
	p.StartTask("Create a poll about lunch")
	p.App("Poll").See("h1", "Lunch?")
	p.WaitTask("completed")
	p.Read("No files changed.")
}
