package acp

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestGoosesOwnToolsGetTheirKindAndDiff(t *testing.T) {
	_, s := start(t, scripted(t))
	for _, tc := range []struct {
		extension, tool, input, kind string
		diffs                        []Diff
	}{
		{"developer", "edit", `{"path":"a.txt","before":"two","after":"2"}`, "edit", []Diff{{"a.txt", "two", "2", false}}},
		{"developer", "write", `{"path":"a.txt","content":"text"}`, "edit", []Diff{{"a.txt", "", "text", true}}},
		{"developer", "shell", `{"command":"make"}`, "execute", nil},
		{"wiki", "write", `{"path":"a.txt","content":"text"}`, "other", nil},
	} {
		var got ToolCall
		play(t, s, `permit {"toolCall":{"toolCallId":"g","kind":"other","rawInput":`+tc.input+
			`,"_meta":{"goose":{"toolCall":{"toolName":"`+tc.tool+`","extensionName":"`+tc.extension+`"}}}}}`,
			Handler{Permission: func(_ context.Context, r PermissionRequest) Decision {
				got = r.Call
				return Decision{}
			}})
		if got.Kind != tc.kind || !cmp.Equal(got.Diffs, tc.diffs) {
			t.Errorf("%s of %s is of the kind %q, with %+v", tc.tool, tc.extension, got.Kind, got.Diffs)
		}
	}
}

func TestQwensRequestForAnswersIsAQuestion(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	_, s := start(t, scripted(t, "--log", log))
	const asks = `permit {"toolCall":{"_meta":{"qwenQuestions":[{"question":"Which colour?","options":[{"label":"Red"}]}]}},"options":[{"optionId":"submit","kind":"allow_once"}]}`
	for answer, want := range map[string]string{"Teal": "chose submit", "": "cancelled"} {
		wantText(t, play(t, s, asks, Handler{Question: func(_ context.Context, q Question) Answer {
			wantText(t, q.Text+q.Fields[0].Choices[0].Name, "Which colour?Red")
			return Answer{q.Fields[0].ID: {answer}}
		}}).Text, want)
	}
	heard, _ := os.ReadFile(log)
	wantText(t, string(heard), `"answers":{"0":"Teal"}`)
}

func TestCopilotsExitCodeIsTakenFromItsLastLine(t *testing.T) {
	c := ToolCall{}.merged(wireToolCall{ToolKind: "execute", Status: ToolCompleted, RawOutput: []byte(`"FAIL\n<shellId: 1 completed with exit code 3>"`)})
	if c.Output != "FAIL\n" || c.ExitCode == nil || *c.ExitCode != 3 {
		t.Errorf("the call is %+v", c)
	}
}

func TestOnlyGeminisTitleIsTakenForItsCommand(t *testing.T) {
	for id, want := range map[string]string{"run_shell_command__1": "make\nmake test", "call_1": ""} {
		if got := (ToolCall{}).merged(wireToolCall{ToolCallID: id, ToolKind: "execute", Title: "make\nmake test"}).Command(); got != want {
			t.Errorf("the command of %s is %q, want %q", id, got, want)
		}
	}
}
