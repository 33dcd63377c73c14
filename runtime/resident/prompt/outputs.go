package prompt

import "free4chat-agent/runtime/output"

const maxRoomApps = 32

// outputRules come with every turn of a Task, since a Harness that compacts its
// history would otherwise lose the exact markers.
const outputRules = `
## If a person asks for something interactive
End your reply with one whole HTML document between these markers, with no code fence and no control line. It runs in a sandbox beside the Task, and replaces the Task's earlier App.
` + output.Open + `
<!doctype html><html><head><title>NAME</title><style>CSS</style></head><body>MARKUP<script>CODE</script></body></html>
` + output.Close + `
- One title, styles only in head, at most one script, last in body. At most 20 KB of markup, 12 KB of CSS, 32 KB of code and 48 KB in all.
- No network, storage, dialogs, form submission, links, frames or javascript: addresses. Images are data: addresses. Fit a width of 350 pixels.
- State shared by everyone starts as {}. Draw it in free4chat.events.onSharedChange(state => ...), and replace it with free4chat.shared.set(next).
- For the whole bridge: ` + binary + ` generated-app describe
For figures that you update as you work, a Live View is enough: live-view publish takes a file such as {"surfaceId":"build","revision":1,"data":{},"root":{"type":"Text","text":"3 of 8 done"}}.`

func (w *writer) outputs(t Turn) {
	if t.TaskID != "" {
		w.line("%s", outputRules)
	}
	if t.AppFault != "" {
		w.line("The App in your last reply was not published: %q.", t.AppFault)
	}
}

func (w *writer) roomApps(t Turn) {
	if len(t.RoomApps) > 0 {
		w.line("\n## Room Apps that are open")
	}
	for _, app := range t.RoomApps[:min(len(t.RoomApps), maxRoomApps)] {
		state := "It takes requests."
		if !app.Callable {
			state = "It takes no request while several people have it open."
		}
		w.line("- %.64q, app %.32q, instance %.96q, source %.16q. %s", app.Title, app.AppID, app.AppInstanceID, app.Source, state)
	}
}
