package graph_test

import (
	"os"
	"path/filepath"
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

func TestArchitectPublishesOutputsWithNoChangeToItsTools(t *testing.T) {
	r := outputsRig(t)
	r.architect(call("room_apps", obj{}),
		call("room_apps", obj{"tool": "publish_app", "args": obj{"title": "Poll", "html": "<p>?</p>"}}).And("publish_live_view", obj{"view": obj{"revision": 1}}).
			And("room_app_request", obj{"instance": "checklist:1", "payload": obj{"type": "observe"}}),
		say("I created the poll."))
	res := r.begin(obj{"text": "create a poll", "instanceId": "i1", "taskRequestId": "t1"}, acp.TextBlock(bootstrap))()

	equal(t, "tools", r.tools("Architect", 2), r.tools("Architect", 0))
	last := r.sent("Architect")[2]
	contains(t, last.Results("room_apps")[0], "Rule of generated-app.", "Rule of live-view.")
	contains(t, last.Results("room_apps")[1], "[generated-app][publish][--task-request-id=t1][--instance=i1]", `"html":"<p>?</p>"`, `"title":"Poll"`)
	contains(t, last.Results("publish_live_view")[0], `[live-view][publish][--task-request-id=t1][--instance=i1][{"revision":1}]`)
	contains(t, last.Results("room_app_request")[0], `[room-app][request][--app-instance=checklist:1][--instance=i1][{"type":"observe"}]`)
	equal(t, "status", res.Status, response.Completed)
	equal(t, "answer", res.Answer+" "+res.Note, "I created the poll. Answered. No files changed.")
}

func TestAnOutputDoesNotStandInForAPlannedEdit(t *testing.T) {
	r := outputsRig(t)
	r.architect(plan("calc.src"), call("publish_app", obj{"title": "Sum", "html": "bad"}), call("publish_app", obj{"title": "Sum", "html": "fine"}), say("I fixed it."))
	res := r.begin(obj{"text": "fix the sum and show it", "taskRequestId": "t1"}, acp.TextBlock(bootstrap))()
	equal(t, "status", res.Status, response.Incomplete)
	contains(t, r.heard("Architect", 2), "not valid")
}
