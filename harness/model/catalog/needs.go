package catalog

import (
	"path/filepath"
	"strings"

	"free4chat-agent/harness/model"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/sandbox/proxy"
)

// Needs returns what a sandbox must have for a model to be used in it: its
// server, or its file with the other parts of that.
func Needs(spec model.Spec) sandbox.Policy {
	if spec.Provider != llamaFile {
		return sandbox.Policy{Hosts: proxy.Endpoints(spec.BaseURL)}
	}
	files := []string{spec.Name}
	if stem, _, split := strings.Cut(spec.Name, "-00001-of-"); split {
		files, _ = filepath.Glob(stem + "-*-of-*.gguf")
	}
	var p sandbox.Policy
	for _, file := range files {
		if filepath.IsAbs(file) { // any other is in the project
			p = p.With(sandbox.ReadOnly(file))
		}
	}
	return p
}
