package reply_test

import (
	"reflect"
	"testing"

	"free4chat-agent/acp"
	"free4chat-agent/internal/redact"
	"free4chat-agent/runtime/output"
	"free4chat-agent/runtime/resident/reply"
)

func TestAMisplacedAppLeavesTheReplyWholeAndDisablesItsControls(t *testing.T) {
	const block = output.Open + "\n<html><head><title>A</title></head><body>b</body></html>\n" + output.Close
	for name, text := range map[string]string{
		"not last":       block + "\nEnjoy.",
		"twice":          block + block,
		"unclosed":       output.Open + "<html>",
		"unopened":       "Hi " + output.Close,
		"targets before": "Hi\n[[free4chat:targets p1]]\n" + block,
		"targets after":  block + "\n[[free4chat:targets p1]]",
		"leave before":   "[[free4chat:lifecycle leave]]\n" + block,
		"leave after":    "[[free4chat:task-output other]]\n[[free4chat:lifecycle leave]]",
		"not a document": output.Open + "<p>Hi</p>" + output.Close,
		"outside a Task": block,
	} {
		said := reply.Read(acp.Result{Text: text, Stop: acp.StopEndTurn}, "", redact.New())
		bundle, err := said.TakeApp(name != "outside a Task")
		if bundle != nil || err == nil || said.Text != text || !reflect.DeepEqual(said.Controls, reply.Controls{}) {
			t.Errorf("%s: got %v, %v and %+v", name, bundle, err, said)
		}
	}
}
