package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/harness/model/scripted/strict"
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

func TestCheckFailsForAModelThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		provider, name string
		window, code   int
		says           string
	}{
		{"deepseek", "deepseek-flash", 0, 0, "deepseek/deepseek-flash"},
		{"deepseek", "deepseek-chat", 0, 1, "has no model"},
		{"lmstudio", "qwen3-32b", 2048, 1, "2048 tokens"},
	} {
		m, provider := rig.New(t), strict.New(c.provider, nil)
		provider.Model, provider.Window = c.name, c.window
		server := httptest.NewServer(provider)
		t.Cleanup(server.Close)
		for _, entry := range provider.Environ(server.URL) {
			name, value, _ := strings.Cut(entry, "=")
			m.Setenv(name, value)
		}
		if r := m.Run("code", "check"); r.Code != c.code || !strings.Contains(r.Stdout, c.says) {
			t.Errorf("%s gave %+v, want code %d and %q", c.name, r, c.code, c.says)
		}
	}
}

func TestUpWarnsOfAModelServerThatIsDown(t *testing.T) {
	t.Parallel()
	rig.New(t).Up("--model", "ollama/qwen3").WaitFor("Warning: Cannot reach")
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
