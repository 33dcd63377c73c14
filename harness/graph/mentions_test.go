package graph_test

import (
	"testing"

	acp "github.com/coder/acp-go-sdk"
)

func TestMentionOfAParticipantIsNoFileTag(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string]string{
		"@Proto hello": "hello",
		"@proto, explain @calc.src to @Ada Lovelace.": "explain @calc.src to Ada Lovelace.",
		"@calc is that right, @Proto?":                "calc is that right, Proto?",
	} {
		r.architect(say("Well."))
		res := r.begin(obj{"text": text, "names": []string{"Proto", "Ada Lovelace", "calc"}}, acp.TextBlock(bootstrap))()
		equal(t, "request and warning", []string{res.TaskRecord.Objective, res.Warning}, []string{want, ""})
	}
}
