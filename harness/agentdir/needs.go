package agentdir

import (
	"path/filepath"

	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/internal/sandbox"
	"free4chat-agent/internal/sandbox/proxy"
)

// Needs returns what the directory needs in order to work on a project in a
// sandbox. It starts there as it is now, and what it writes stays with the Task.
func Needs(opts Options, project string) (sandbox.Policy, error) {
	m, err := manifest.Load(opts.Root, opts.Overrides)
	if err != nil {
		return sandbox.Policy{}, err
	}
	spec, err := (&Agent{Manifest: m, environ: opts.Environ}).spec(opts)
	p := catalog.Needs(spec).With(sandbox.Private(filepath.Join(m.Root, "var/run")))
	if rel, _ := filepath.Rel(project, m.Root); filepath.IsLocal(rel) { // it comes with the copy, but its memory is no part of the Change
		p = p.With(sandbox.Overlay(filepath.Join(m.Root, "var")))
	} else {
		p = p.With(sandbox.Overlay(m.Root))
	}
	for _, n := range m.Neighbors {
		p.Hosts = append(p.Hosts, proxy.Endpoints(n.URL)...)
	}
	return p, err
}
