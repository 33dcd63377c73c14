//go:build interop

package interop

import (
	"encoding/base64"
	"encoding/json"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/testenv"
)

// grpcurl learns the API by reflection alone.
func TestGrpcurlCallsEveryRPCOfAnAgentDirectory(t *testing.T) {
	grpcurl := testenv.Program(t, "grpcurl", "micromamba create -p DIR -c conda-forge grpcurl")
	model := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		switch found := r.Results("find_book"); {
		case len(r.Tools) == 0:
			return scripted.Text(`{"shelf":"C1"}`)
		case len(found) == 0:
			return scripted.Call("find_book", args{"args": []string{"Flatland"}})
		default:
			return scripted.Text(found[0])
		}
	}))
	t.Cleanup(model.Close)
	m := rig.New(t)
	m.OK("agentdir", "init", ".")
	server := m.Start("agentdir", "serve", "--json", "--addr", "127.0.0.1:0", "--model", "local/scripted", "--api-base", model.URL+"/v1", "--token", "dummy-bearer")
	var ready struct{ Addr string }
	if err := json.Unmarshal([]byte(server.WaitFor("}\n")), &ready); err != nil {
		t.Fatal(err)
	}
	run := func(data string, words ...string) string {
		flags := []string{"-plaintext", "-H", "authorization: Bearer dummy-bearer", "-d", data, ready.Addr}
		out, _ := exec.Command(grpcurl, append(flags, words...)...).CombinedOutput() // a failure shows in the output
		return string(out)
	}

	const service = "openotters.agent.v1.AgentRuntime"
	schema := base64.StdEncoding.EncodeToString([]byte(`{"type":"object","required":["shelf"]}`))
	calls := []struct{ method, data, want string }{
		{"Health", `{}`, `"librarian"`},
		{"Ready", `{}`, `"ready": true`},
		{"Chat", `{"session_id":"a","prompt":"Where is Flatland?"}`, "mathematics,C1"},
		{"ChatStream", `{"session_id":"b","prompt":"Where is Flatland?"}`, `"type": "tool.result"`},
		{"PromptObject", `{"prompt":"Which shelf?","schema_json":"` + schema + `"}`, `{\"shelf\":\"C1\"}`},
		{"DeleteSession", `{"session_id":"b"}`, "{}"},
		{"ListSessions", `{}`, `"id": "a"`},
		{"ListSessionMessages", `{"session_id":"a"}`, `"role": "assistant"`},
		{"SaveNote", `{"key":"loan","content":"Flatland"}`, `"preview": "Flatland"`},
		{"SetNoteInContext", `{"key":"loan","in_context":true}`, `: true`},
		{"ListNotes", `{"only_in_context":true}`, `"key": "loan"`},
		{"GetNote", `{"key":"loan"}`, `"content": "Flatland"`},
		{"DeleteNote", `{"key":"loan"}`, `"deleted": true`},
	}
	if listed := run("", "list", service); strings.Count(listed, service+".") != len(calls) {
		t.Errorf("the service has:\n%s", listed)
	}
	for _, c := range calls {
		if got := run(c.data, service+"/"+c.method); !strings.Contains(got, c.want) {
			t.Errorf("%s gave:\n%s\nwant %s", c.method, got, c.want)
		}
	}
}
