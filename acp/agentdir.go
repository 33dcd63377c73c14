package acp

import (
	"path/filepath"
	"strings"
)

// AgentDirectory returns the launcher of the agent directory at root, whose
// allowed tools run without asking.
func AgentDirectory(root string, allowed []string) Launcher {
	l := Launcher{
		ID: "agentdir", Name: filepath.Base(root), Args: []string{"agentdir", "acp", "--root=" + root},
		Lanes: 4, builtIn: true, modelVariable: "OTTERS_MODEL",
		inherits: strings.Fields(`OTTERS_API_KEY OTTERS_API_BASE OTTERS_NEIGHBORS OTTERS_MODEL OTTERS_MAX_* OTTERS_MEMORY_*
			GEMINI_BASE_URL DEEPSEEK_BASE_URL OPENROUTER_BASE_URL OLLAMA_* LMSTUDIO_* LLAMACPP_* OPENAI_COMPATIBLE_*`),
		signIn: "check the model's API key",
	}
	for _, tool := range allowed {
		l.Args = append(l.Args, "--allow-tool="+tool)
	}
	if len(allowed) > 0 {
		l.caveats = []string{"uses these tools without asking: " + strings.Join(allowed, ", ")}
	}
	return l
}
