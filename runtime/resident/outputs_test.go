package resident_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"free4chat-agent/room"
	"free4chat-agent/runtime/output"
)

func appBlock(title string) string {
	return output.Open + "<html><head><title>" + title + "</title></head><body><p>Hi</p></body></html>" + output.Close
}

func (g *rig) waitApp(title string) (app room.Publication) {
	g.Wait("the App "+title, func(s room.State) bool {
		for _, app = range s.GeneratedApps {
			if app.Title == title {
				return true
			}
		}
		return false
	})
	return app
}

func TestAnAppInAReplyIsPublishedAndLeavesItsTaskOpen(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		id := g.start().task("say Try this. " + appBlock("Poll"))
		first := g.waitApp("Poll")
		g.WaitEvent("the reply alone", func(e room.Event) bool { return e.Text == "Try this." })
		g.idle()
		g.contains(g.lastPrompt().text(), output.Open, "live-view publish")

		g.SayInTask(id, "say "+appBlock("Better"))
		if second := g.waitApp("Better"); second.AppInstanceID != first.AppInstanceID || second.BundleRevision != 2 {
			g.t.Errorf("%+v followed %+v", second, first)
		}
		g.WaitText("Here is the App `Better`.")
		g.want(g.steps(id), "accepted")

		g.SayInTask(id, "say Glad that it works.")
		g.WaitTask(id, room.TaskCompleted)
	})
}

func TestABadAppStaysTextAndTheHarnessIsToldWhy(t *testing.T) {
	g := ours(t).start()
	id := g.run("say Look. " + appBlock(""))
	g.WaitEvent("the whole reply", func(e room.Event) bool { return e.Text == "Look. "+appBlock("") })
	g.WaitText("was not published")
	g.ask(id, "say Sorry.")
	g.contains(g.lastPrompt().text(), "The App in your last reply was not published", "the title must have")
	if apps := g.State().GeneratedApps; len(apps) > 0 {
		t.Errorf("published %v", apps)
	}
}

func TestATaskFailsIfTheRoomRefusesItsApp(t *testing.T) {
	profiles(t, func(_ *testing.T, g *rig) {
		g.start()
		for i := range room.MaxGeneratedApps {
			g.task("say " + appBlock(fmt.Sprint("App ", i)))
			g.waitApp(fmt.Sprint("App ", i))
		}
		id := g.task("say One more. " + appBlock("Fifth"))
		g.WaitTask(id, room.TaskFailed)
		g.WaitText("The Room would not take my App")
		g.WaitEvent("the reply", func(e room.Event) bool { return e.Text == "One more." && e.ScopeID == room.Scope(id) })
	})
}

func TestSecretsAreRedactedFromAnOutputHoweverTheyAreEscaped(t *testing.T) {
	g := ours(t).start()
	id := g.run("say Hi")
	key := g.keys.OwnerKey
	escaped := fmt.Sprintf(`\u%04x%s`, key[0], key[1:])
	_, err := g.agent.PublishLiveView(t.Context(), id, json.RawMessage(`{"surfaceId":"s","revision":1,"data":{},"root":{"type":"Text","text":"key `+escaped+`"}}`))
	must(t, err)
	text := fmt.Sprint(g.State().LiveViews[id].Root)
	g.contains(text, "key ")
	g.lacks(text, key)
}

func TestADeliveredAppOutlastsARestartAndIsNoFailure(t *testing.T) {
	g := ours(t).loadable().start()
	task := g.task("say " + appBlock("Tally"))
	g.WaitText("Here is the App")
	g.idle()
	g.agent.Close()
	g.config.Resume = true
	g.start().idle()
	g.WaitTask(task, room.TaskWorking)
	must(t, g.agent.Leave(t.Context()))
	g.WaitTask(task, room.TaskCompleted)
}
