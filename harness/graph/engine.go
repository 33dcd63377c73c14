// Package graph is the built-in coding agent: an Architect that reads, edits and
// may delegate, workers for those who do, and a Verifier that runs the checks.
//
// Models only propose. Package loop runs each role, package approval gates every
// effect, and a run's status comes from the files and from what ran.
package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"free4chat-agent/harness/config"
	"free4chat-agent/harness/graph/response"
	"free4chat-agent/harness/history"
	"free4chat-agent/harness/loom"
	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/catalog"
	"free4chat-agent/harness/workspace"
	"free4chat-agent/internal/env"
	"free4chat-agent/internal/proc"
	"free4chat-agent/internal/project/checks"
)

// Options configure an Engine.
type Options struct {
	// Environ is the environment, as NAME=value.
	Environ []string
	// Model is "provider/name". It beats PROTOAGENT_MODEL and the config.
	Model string
	// Spec, if set, is the model whatever all those say.
	Spec *model.Spec
	// Connect opens a model: provider.Open, which links the providers' SDKs.
	Connect func(context.Context, model.Spec) (*model.Client, error)
	// Terminal says that the client is the operator's own terminal. The saved
	// approval mode then applies, and commands may change the configuration.
	Terminal bool
	// SingleAgent replaces the graph by one model that has all of its tools,
	// as a baseline to measure the graph against.
	SingleAgent bool
}

// Engine holds what sessions share. It is safe for concurrent use.
type Engine struct {
	opts      Options
	configDir string
	store     *history.Store

	mu       sync.Mutex // guards projects
	projects []*project // open until Close; of two with one path, the later is there now

	connecting chan struct{} // a lock on clients that a run can stop waiting for
	clients    []*client
}

type project struct {
	*workspace.Project
	index  *loom.Index
	folder os.FileInfo
}

// client is an open model. Opening one may start a server, so it is kept until
// some run needs another and nobody is using it.
type client struct {
	*model.Client
	chosen model.Spec
	users  atomic.Int32
}

// New returns an engine. It touches neither the disk nor the network.
func New(opts Options) (*Engine, error) {
	e := &Engine{opts: opts, connecting: make(chan struct{}, 1)}
	var err error
	e.configDir, err = config.Dir(e.getenv)
	e.store = history.NewStore(e.configDir)
	return e, err
}

// Close releases the projects and models. Close every session first.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var errs []error
	for _, p := range e.projects {
		p.index.Close()
		errs = append(errs, p.Close())
	}
	for _, c := range e.clients {
		errs = append(errs, c.Close())
	}
	e.projects, e.clients = nil, nil
	return errors.Join(errs...)
}

func (e *Engine) getenv(name string) string { return env.Get(e.opts.Environ, name) }

// ledger records the commands and the model server that are running.
func (e *Engine) ledger() proc.Ledger { return proc.Ledger(filepath.Join(e.configDir, "processes")) }

// shell returns the operator's shell in a project.
func (e *Engine) shell(root string) checks.Shell {
	return checks.Shell{Root: root, Environ: e.opts.Environ, Ledger: e.ledger()}
}

// Sessions lists the saved sessions of a project, or of all, newest first.
func (e *Engine) Sessions(project string) ([]history.Info, error) { return e.store.List(project) }

// Describe says which model a session would use, given the one that was chosen
// for it if any, or why there is none. It also lists the models to choose from.
func (e *Engine) Describe(ctx context.Context, chosen string) (about response.Session, choices []string) {
	cfg, err := e.config()
	if err != nil {
		return response.Session{Notice: err.Error()}, nil
	}
	spec, err := e.choose(ctx, cfg, chosen)
	if about = describe(spec); err != nil {
		about.Notice = err.Error()
	}
	return about, catalog.Choices(cfg, e.getenv)
}

func describe(spec model.Spec) response.Session {
	if spec.Provider == "" {
		return response.Session{}
	}
	return response.Session{Provider: spec.Provider, Model: strings.TrimPrefix(spec.Label(), spec.Provider+"/")}
}

// choose fails with model.NoModel in scaffold mode, asked for or not.
func (e *Engine) choose(ctx context.Context, cfg *config.Config, chosen string) (model.Spec, error) {
	if s, _ := readSettings(e.getenv); s.scaffold {
		spec := model.Spec{Provider: cfg.ActiveProvider, Name: cfg.Providers[cfg.ActiveProvider].Model}
		return spec, model.Errorf(model.NoModel, "PROTOAGENT_SCAFFOLD is set, so there is no model. Unset it to use one.")
	}
	if e.opts.Spec != nil {
		return *e.opts.Spec, nil
	}
	return catalog.Choose(ctx, cfg, cmp.Or(chosen, e.opts.Model), e.getenv)
}

// connect returns the client for spec, which the caller must release.
func (e *Engine) connect(ctx context.Context, spec model.Spec) (_ *model.Client, release func(), err error) {
	select {
	case e.connecting <- struct{}{}:
		defer func() { <-e.connecting }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	spec.Ledger = e.ledger()
	i := slices.IndexFunc(e.clients, func(c *client) bool { return reflect.DeepEqual(c.chosen, spec) })
	if i < 0 {
		e.clients = slices.DeleteFunc(e.clients, (*client).closeIfIdle)
		opened, err := e.opts.Connect(ctx, spec)
		if err != nil {
			return nil, nil, err
		}
		i, e.clients = len(e.clients), append(e.clients, &client{Client: opened, chosen: spec})
	}
	c := e.clients[i]
	c.users.Add(1)
	return c.Client, func() { c.users.Add(-1) }, nil
}

func (c *client) closeIfIdle() bool {
	if c.users.Load() > 0 {
		return false
	}
	_ = c.Close() // nothing more can be done about a server that will not stop
	return true
}

// project opens the folder that is at dir now, which need not be the one that
// was there for the last run.
func (e *Engine) project(dir string) (*project, error) {
	folder, err := os.Stat(dir)
	if err != nil || !folder.IsDir() {
		return nil, fmt.Errorf("%s is not a directory: start the session in the project's folder", dir)
	}
	root := config.Canonical(dir)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.projects {
		if p.Root() == root && os.SameFile(p.folder, folder) {
			return p, nil
		}
	}
	opened, err := workspace.Open(dir, e.configDir)
	if err != nil {
		return nil, err
	}
	p := &project{opened, loom.New(opened, e.configDir), folder}
	e.projects = append(e.projects, p)
	return p, nil
}
