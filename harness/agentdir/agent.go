// Package agentdir runs an agent directory: a folder with etc/agent.yaml,
// context files and tool programs. Its sub-packages serve an Agent over gRPC
// and over ACP.
//
// The turns of one session run in order, and each is on disk before its answer
// is returned. Whatever a tool starts ends with the tool, or with the Agent.
package agentdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"free4chat-agent/harness/agentdir/manifest"
	"free4chat-agent/harness/agentdir/memory"
	"free4chat-agent/harness/config"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/redact"
)

// ErrInvalid marks a request that can never succeed.
var ErrInvalid = errors.New("invalid request")

// Options say which directory to run, and how.
type Options struct {
	Root string
	manifest.Overrides
	APIKey, APIBase string

	Environ []string
	Connect func(context.Context, model.Spec) (*model.Client, error)
	// Warn hears of what went wrong without failing anything.
	Warn func(string)
}

// Agent is an open agent directory. It is safe for concurrent use.
type Agent struct {
	Manifest *manifest.Manifest
	Memory   *memory.Store

	model   *model.Client
	secrets *redact.Secrets
	warn    func(string)
	environ []string
	tools   []tool
	queues  queues
	jobs    *jobs
}

// Open reads the directory and opens its memory. It makes no inference.
func Open(ctx context.Context, opts Options) (_ *Agent, err error) {
	m, err := manifest.Load(opts.Root, opts.Overrides)
	if err != nil {
		return nil, err
	}
	a := &Agent{Manifest: m, warn: opts.Warn, environ: opts.Environ, secrets: redact.New(redact.FromEnv(opts.Environ)...), jobs: newJobs()}
	spec, err := a.spec(opts)
	if err != nil {
		return nil, err
	}
	a.secrets.Add(spec.APIKey)
	for _, n := range m.Neighbors {
		a.secrets.Add(n.Token)
	}
	if err := a.chooseTools(); err != nil {
		return nil, err
	}
	for _, folder := range []string{"etc/context", "etc/data", "usr/bin", "workspace", "tmp", filepath.Dir(memory.Path)} {
		_ = os.MkdirAll(filepath.Join(m.Root, folder), 0o755) // parts may be read-only; the one that matters fails below
	}
	if a.Memory, err = memory.Open(filepath.Join(m.Root, memory.Path)); err != nil {
		return nil, err
	}
	if _, err := a.ledger().Sweep(exitGrace); err != nil {
		a.warn("The tools of an earlier run may still be running: " + err.Error())
	}
	spec.Ledger = a.ledger()
	if a.model, err = opts.Connect(ctx, spec); err != nil {
		return nil, errors.Join(err, a.Memory.Close())
	}
	if _, err := os.Stat(filepath.Join(m.Root, "var/lib/memory.db")); err == nil {
		m.Warnings = append(m.Warnings, "The history in var/lib/memory.db is another runtime's: it is left as it is, and not read.")
	}
	if unset := slices.DeleteFunc(slices.Clone(m.Variables), func(name string) bool { return a.getenv(name) != "" }); len(unset) > 0 {
		m.Warnings = append(m.Warnings, "The tools go without these variables, which are not set (in a Room, each needs --agent-env): "+strings.Join(unset, ", ")+".")
	}
	for _, warning := range m.Warnings {
		a.warn(warning)
	}
	return a, nil
}

// Close ends the jobs and releases the memory. No turn may be running.
func (a *Agent) Close() error {
	a.jobs.close()
	return errors.Join(a.model.Close(), a.Memory.Close())
}

func (a *Agent) getenv(name string) string { return env.Get(a.environ, name) }

// spec chooses the model. A provider that the catalog does not know is taken
// to be OpenAI-compatible, with variables named after it.
func (a *Agent) spec(opts Options) (model.Spec, error) {
	id, name, _ := strings.Cut(a.Manifest.Model, "/")
	if id == "" || name == "" {
		return model.Spec{}, errors.New("name a model as PROVIDER/NAME, such as ollama/qwen3, with --model or under model in etc/agent.yaml")
	}
	keyName, baseName := manifest.ProviderVariables(a.Manifest.Model)
	settings := config.Provider{
		APIKey:        strings.TrimSpace(cmp.Or(opts.APIKey, a.getenv(keyName))),
		BaseURL:       cmp.Or(opts.APIBase, a.getenv(baseName)),
		ContextWindow: a.Manifest.ContextWindow,
	}
	getenv := a.getenv
	provider, unknown := catalog.Lookup(id)
	if unknown != nil {
		if settings.BaseURL == "" {
			return model.Spec{}, fmt.Errorf("the provider %q needs an address; give --api-base, or set %s", id, baseName)
		}
		provider, _ = catalog.Lookup("openai-compatible")
		getenv = func(string) string { return "" } // that provider's key is not this one's
	}
	spec, err := provider.Spec(&config.Config{Providers: map[string]config.Provider{provider.ID: settings}}, name, getenv)
	if unknown != nil {
		spec.KeyName = keyName
	}
	if err == nil && provider.Hosted && spec.APIKey == "" {
		err = fmt.Errorf("the provider %s needs a key; set %s, or give --api-key", provider.ID, spec.KeyName)
	}
	return spec, err
}
