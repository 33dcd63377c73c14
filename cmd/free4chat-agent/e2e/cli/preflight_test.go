package cli

import (
	"net/http"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
)

func TestAModelThatCannotWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Setenv("OPENAI_BASE_URL", rig.DeadURL(t))
	for model, want := range map[string]string{"nonsense": "PROVIDER/NAME", "openai/gpt-5": "OPENAI_API_KEY", "llama.cpp-local/none.gguf": "model file"} {
		for _, command := range [][]string{{"up", "--no-open", "--listen", "127.0.0.1:0"}, {"room", "create"}} {
			r := m.Run(append(command, "--model", model)...)
			if r.Code != 1 || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, want) {
				t.Errorf("%s --model %s gave %+v, want one line with %q", command, model, r, want)
			}
		}
	}
	wantNothingLeft(t, m)
}

func TestUpWarnsOfAModelServerThatIsDown(t *testing.T) {
	t.Parallel()
	wantText(t, rig.New(t).Up("--model", "ollama/qwen3").Output(), "Warning: Cannot reach")
}

func TestUpLetsNoStrangerCreateARoom(t *testing.T) {
	t.Parallel()
	for want, flags := range map[bool][]string{true: nil, false: {"--public-url", "https://rooms.example"}} {
		up := rig.New(t).Up(append(flags, "--agent-command", acptest.Agent(t))...)
		response, err := http.Post(strings.TrimSuffix(up.MCPURL, "/mcp")+"/api/rooms", "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if created := response.StatusCode < 300; created != want {
			t.Errorf("with %q, creating a Room gave %s", flags, response.Status)
		}
	}
}
