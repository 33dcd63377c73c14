package graph_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/graph/response"
)

// outputsRig has a Runtime that prints its arguments and the file that it is
// given, and refuses a file that says "bad".
func outputsRig(t *testing.T) *rig {
	bin := filepath.Join(t.TempDir(), "runtime")
	r := newRig(t, "FREE4CHAT_AGENT_BIN="+bin)
	r.must(os.WriteFile(bin, []byte(`#!/bin/sh
[ "$2 $3" = "describe " ] && { echo '{"rules":["Rule of '$1'."],"examples":[{}]}'; exit; }
read -r content < "${4#*=}"
case $content in *bad*) echo 'not valid' >&2; exit 1;; esac
printf '[%s]' "$1" "$2" "$3" "$5" "$content"
`), 0o755))
	return r
}

func TestArchitectPublishesOutputsAndThatMeetsARequestToCreateOne(t *testing.T) {
	r := outputsRig(t)
	r.architect(call("room_apps", obj{}),
		call("publish_app", obj{"title": "Poll", "html": "<p>?</p>"}).And("publish_live_view", obj{"view": obj{"revision": 1}}).
			And("room_app_request", obj{"instance": "checklist:1", "payload": obj{"type": "observe"}}),
		say("I created the poll."))
	res := r.begin(obj{"text": "create a poll", "instanceId": "i1", "taskRequestId": "t1"}, acp.TextBlock(bootstrap))()

	equal(t, "offered at first", slices.Contains(r.tools("Architect", 0), "publish_app"), false)
	last := r.sent("Architect")[2]
	contains(t, last.Results("room_apps")[0], "Rule of generated-app.", "Rule of live-view.")
	contains(t, last.Results("publish_app")[0], "[generated-app][publish][--task-request-id=t1][--instance=i1]", `"html":"<p>?</p>"`, `"title":"Poll"`)
	contains(t, last.Results("publish_live_view")[0], `[live-view][publish][--task-request-id=t1][--instance=i1][{"revision":1}]`)
	contains(t, last.Results("room_app_request")[0], `[room-app][request][--app-instance=checklist:1][--instance=i1][{"type":"observe"}]`)
	equal(t, "status", res.Status, response.Completed)
	equal(t, "answer", res.Answer, "I created the poll.\n\nNo file in the project was changed.")
}

func TestAnOutputDoesNotStandInForAPlannedEditNorARefusedOneForAnything(t *testing.T) {
	for name, html := range map[string]string{"planned": "<p>fine</p>", "refused": "<p>bad</p>"} {
		t.Run(name, func(t *testing.T) {
			r := outputsRig(t)
			if name == "planned" {
				r.architect(plan("calc.src"))
			}
			r.architect(call("room_apps", obj{}), call("publish_app", obj{"title": "Sum", "html": html}), say("I fixed it."), say("I fixed it."))
			res := r.begin(obj{"text": "fix the sum and show it", "taskRequestId": "t1"}, acp.TextBlock(bootstrap))()
			equal(t, "status", res.Status, response.Incomplete)
			lacks(t, res.Answer, "I fixed it")
		})
	}
}

func TestReadingARoomAppMeetsNoRequestForAChange(t *testing.T) {
	for kind, want := range map[string]response.Status{"describe": response.Incomplete, "observe": response.Incomplete, "add": response.Completed} {
		t.Run(kind, func(t *testing.T) {
			r := outputsRig(t)
			request := call("room_app_request", obj{"instance": "checklist:1", "payload": obj{"type": kind}})
			r.architect(call("room_apps", obj{}), request, say("I added it."), say("I added it."))
			res := r.begin(obj{"text": "add the release to the checklist", "taskRequestId": "t1"}, acp.TextBlock(bootstrap))()
			equal(t, "status", res.Status, want)
		})
	}
}
